//! Which variant is the fastest at which sizes, where the difference is significant.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::diff::{self, Measured, Options};
use super::stats;
use crate::model::units::stored;
use crate::model::{CaseId, CaseKey, Status, VariantRecord, Verdict, text};

/// Adjacent sizes of a series with the same outcome.
pub struct BestRange {
    /// With neither variant nor size.
    pub key: CaseKey,
    pub figures: BestFigures,
}

/// The columns of `best.csv` after the identifying ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BestFigures {
    /// Variants are compared with those whose baselines lead to the same one.
    pub baseline: String,
    pub from_bytes: u64,
    pub to_bytes: u64,
    /// The variant that a diff finds faster than each of the others.
    pub winner: Option<String>,
    /// Without a winner: the fastest, and those that are not significantly slower.
    pub contenders: String,
    /// The baseline's time over the winner's or the contenders', as a geometric mean. Empty where
    /// the baseline is a contender.
    pub speedup: Option<f64>,
}

/// The variants' cases of one size that have figures, the fastest first.
type AtSize<'a> = Vec<&'a Measured>;

pub fn ranges(cases: &[Measured], variants: &[VariantRecord]) -> Vec<BestRange> {
    let roots = roots(variants);
    let mut series = BTreeMap::<_, BTreeMap<u64, AtSize>>::new();
    for case in cases.iter().filter(|case| case.status == Status::Ok) {
        let Some(&root) = roots.get(&*case.key.variant) else { continue };
        let key = CaseKey { variant: String::new(), ..case.key.series() };
        let sizes = series.entry((root, key)).or_default();
        sizes.entry(case.key.message_bytes).or_default().push(case);
    }
    let time = |case: &Measured| case.median_us.unwrap_or(f64::INFINITY);
    for cases in series.values_mut().flat_map(BTreeMap::values_mut) {
        cases.sort_by(|a, b| time(a).total_cmp(&time(b)));
    }
    let slower = significantly_slower(series.values());

    let mut ranges = Vec::new();
    for ((root, key), sizes) in &series {
        let is_contender = |case: &&&Measured| !slower.contains(&case.id);
        let names = |cases: &AtSize| -> BTreeSet<String> {
            cases.iter().filter(is_contender).map(|case| case.key.variant.clone()).collect()
        };
        // A variant is no winner just because all others failed.
        let outcomes = sizes.values().map(|cases| (cases, (names(cases), cases.len() > 1)));
        for alike in Vec::from_iter(outcomes).chunk_by(|(_, a), (_, b)| a == b) {
            let (names, is_compared) = &alike[0].1;
            let winner = names.first().filter(|_| *is_compared && names.len() == 1).cloned();
            // The fastest of several equal variants is fast by chance, so all of them count.
            let speedups = alike.iter().map(|(cases, _)| {
                let baseline = cases.iter().find(|case| case.key.variant == *root)?;
                let times = Vec::from_iter(cases.iter().filter(is_contender).map(|it| time(it)));
                Some(time(baseline) / stats::geometric_mean(&times)?)
            });
            let speedups: Option<Vec<_>> = speedups.collect();
            let speedups = speedups.filter(|_| winner.is_some() || !names.contains(*root));
            let figures = BestFigures {
                baseline: (*root).into(),
                from_bytes: alike[0].0[0].key.message_bytes,
                to_bytes: alike[alike.len() - 1].0[0].key.message_bytes,
                contenders: if winner.is_some() { String::new() } else { word_list(names) },
                winner,
                speedup: speedups.and_then(|all| stats::geometric_mean(&all)).map(stored),
            };
            ranges.push(BestRange { key: key.clone(), figures });
        }
    }
    ranges
}

/// For each variant, the one at which its chain of baselines ends.
fn roots(variants: &[VariantRecord]) -> HashMap<&str, &str> {
    let baselines: HashMap<_, _> =
        variants.iter().map(|variant| (&*variant.name, &*variant.baseline)).collect();
    let root = |name| {
        let chain = std::iter::successors(Some(name), |name| baselines.get(name).copied());
        // Every chain ends in a cycle, and after this many steps it is inside that cycle.
        chain.skip(variants.len()).take(variants.len()).min().unwrap_or(name)
    };
    baselines.keys().map(|&name| (name, root(name))).collect()
}

/// The cases that are significantly slower than the fastest of their size. Each pair of variants
/// is one diff, over all series in which one of them is the fastest anywhere.
fn significantly_slower<'a>(
    series: impl Iterator<Item = &'a BTreeMap<u64, AtSize<'a>>>,
) -> HashSet<CaseId> {
    // For each pair of variants: their cases, and whether the second is the fastest of its size.
    let mut comparisons = BTreeMap::<[&str; 2], Vec<([&Measured; 2], bool)>>::new();
    for sizes in series {
        let leaders: BTreeSet<_> = sizes.values().map(|cases| &cases[0].key.variant).collect();
        for cases in sizes.values() {
            for &leader in cases.iter().filter(|case| leaders.contains(&case.key.variant)) {
                for &other in cases.iter().filter(|other| other.id != leader.id) {
                    let pairs = comparisons.entry([&other.key.variant, &leader.key.variant]);
                    pairs.or_default().push(([other, leader], leader.id == cases[0].id));
                }
            }
        }
    }
    let mut slower = HashSet::new();
    for mut pairs in comparisons.into_values() {
        // One replicate gives no variance.
        pairs.retain(|(pair, _)| pair.iter().all(|case| case.times_us.len() > 1));
        let [others, leaders] =
            [0, 1].map(|side| Vec::from_iter(pairs.iter().map(|(pair, _)| pair[side].clone())));
        let Ok(compared) = diff::compare_paired([&others, &leaders], &Options::default()) else {
            continue;
        };
        let faster = compared.cases.iter().filter(|case| case.verdict == Verdict::Improvement);
        let faster: HashSet<_> = faster.map(|case| case.case_id).collect();
        let won = pairs.iter().filter(|([_, leader], leads)| *leads && faster.contains(&leader.id));
        slower.extend(won.map(|([other, _], _)| other.id));
    }
    slower
}

/// The names separated by blanks. A name with a blank, a quote or a backslash is quoted as in a shell.
fn word_list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let word = |name: &str| match name.contains(|c: char| c.is_whitespace() || "'\"\\".contains(c))
    {
        true => shlex::try_quote(name).unwrap_or_default().into_owned(),
        false => name.to_owned(),
    };
    text::join(names.into_iter().map(|name| word(name.as_ref())), " ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::stats::Sorted;
    use crate::matrix::{Machine, Matrix};
    use crate::plan::Plan;

    /// For twelve sizes whose times are `factor` times a common curve, with 10% of noise. Each
    /// variant comes with its baseline.
    fn best(
        variants: &[[&str; 2]],
        (seed, replicates): (u64, u32),
        factor: impl Fn(&str, u64) -> f64,
    ) -> Vec<BestRange> {
        let tables = variants.iter().map(|[name, _]| format!("[[variant]]\nname = '{name}'\n"));
        let top = "ops = 'reduce'\nnum_devices = 2\ndtype = 'i8'\n\
                   bytes_grid = { from = 1, to = 12, step = 1 }\n";
        let plan = Plan::of(&format!("{top}{}", String::from_iter(tables)));
        let mut rng = fastrand::Rng::with_seed(seed);
        let cases =
            Matrix::new(&plan, &Machine::default()).unwrap().cases.into_iter().map(|case| {
                let us = 10.0 * factor(&case.key.variant, case.key.message_bytes);
                let times_us: Vec<_> =
                    (1..=replicates).map(|n| (n, us * (0.9 + rng.f64() / 5.0))).collect();
                let median_us = Sorted::new(times_us.iter().map(|&(_, us)| us).collect()).median();
                Measured {
                    status: Status::Ok,
                    times_us,
                    median_us,
                    ..Measured::pending(case.row())
                }
            });
        let records = variants.iter().map(|&[name, baseline]| VariantRecord {
            name: name.into(),
            baseline: baseline.into(),
            backend: String::new(),
            command: None,
            env: BTreeMap::new(),
        });
        ranges(&Vec::from_iter(cases), &Vec::from_iter(records))
    }

    /// "from-to winner(contenders)" for each range.
    fn outcome(
        variants: &[[&str; 2]],
        draw: (u64, u32),
        factor: impl Fn(&str, u64) -> f64,
    ) -> Vec<String> {
        let line = |BestRange { figures: it, .. }| {
            let winner = it.winner.unwrap_or_default();
            format!("{}-{} {winner}({})", it.from_bytes, it.to_bytes, it.contenders)
        };
        best(variants, draw, factor).into_iter().map(line).collect()
    }

    const THREE: [[&str; 2]; 3] = [["a", "a"], ["b", "a"], ["c", "a"]];

    #[test]
    fn each_range_goes_to_its_winner_and_a_tie_to_nobody() {
        let factor = |variant: &str, bytes| match (variant, bytes) {
            ("b", 1..=8) | ("c", 5..) => 0.5,
            _ => 1.0,
        };
        assert_eq!(outcome(&THREE, (1, 5), factor), ["1-4 b()", "5-8 (b c)", "9-12 c()"]);
        assert_eq!(outcome(&THREE, (1, 1), factor), ["1-12 (a b c)"]);
    }

    #[test]
    fn equal_variants_have_no_speedup_and_chance_adds_nothing_to_a_real_one() {
        let speedups = |factor: f64| {
            let ranges = best(&THREE, (1, 5), |name, _| if name == "a" { 1.0 } else { factor });
            Vec::from_iter(ranges.iter().map(|it| it.figures.speedup.map(|x| (x * 10.0).round())))
        };
        assert_eq!([speedups(1.0), speedups(0.5)], [[None], [Some(20.0)]]);
    }

    #[test]
    fn noise_alone_seldom_makes_a_winner() {
        let has_winner = |&seed: &u64| {
            outcome(&THREE[..2], (seed, 5), |_, _| 1.0).iter().any(|line| line.ends_with("()"))
        };
        assert!((0..100).filter(has_winner).count() <= 5);
    }

    #[test]
    fn a_variant_that_is_its_own_baseline_starts_another_comparison() {
        let variants = [["a", "a"], ["b", "a"], ["c", "c"], ["d", "c"]];
        let factor = |variant: &str, _| f64::from(variant.as_bytes()[0] - b'a' + 1).powi(2);
        assert_eq!(outcome(&variants, (1, 5), factor), ["1-12 a()", "1-12 c()"]);
    }
}
