//! Which variant is the fastest at which sizes, where the replicates can tell.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::diff::{self, Measured, Options};
use super::stats;
use crate::model::units::stored;
use crate::model::{CaseId, CaseKey, Status, VariantRecord, Verdict, text};

/// Adjacent sizes of a series with the same outcome.
pub struct Stretch {
    /// With neither variant nor size.
    pub key: CaseKey,
    pub figures: StretchFigures,
}

/// The columns of `best.csv` after the identifying ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StretchFigures {
    /// Variants compete with those whose baselines lead to the same one.
    pub baseline: String,
    pub from_bytes: u64,
    pub to_bytes: u64,
    /// The variant that a diff finds faster than each of the others.
    pub winner: Option<String>,
    /// Without a winner: those that the fastest could not be told from, itself among them.
    pub contenders: String,
    /// The baseline's time over the fastest one's, as a geometric mean over the sizes.
    pub speedup: Option<f64>,
}

/// The variants' cases of one size that have figures, the fastest first.
type Heat<'a> = Vec<&'a Measured>;

pub fn stretches(cases: &[Measured], variants: &[VariantRecord]) -> Vec<Stretch> {
    let roots = roots(variants);
    let mut series = BTreeMap::<_, BTreeMap<u64, Heat>>::new();
    for case in cases.iter().filter(|case| case.status == Status::Ok) {
        let Some(&root) = roots.get(&*case.key.variant) else { continue };
        let key = CaseKey { variant: String::new(), ..case.key.series() };
        let sizes = series.entry((root, key)).or_default();
        sizes.entry(case.key.message_bytes).or_default().push(case);
    }
    let time = |case: &Measured| case.median_us.unwrap_or(f64::INFINITY);
    for heat in series.values_mut().flat_map(BTreeMap::values_mut) {
        heat.sort_by(|a, b| time(a).total_cmp(&time(b)));
    }
    let beaten = beaten(series.values());

    let mut stretches = Vec::new();
    for ((root, key), sizes) in &series {
        let standing = |heat: &Heat| -> BTreeSet<String> {
            let standing = heat.iter().filter(|case| !beaten.contains(&case.id));
            standing.map(|case| case.key.variant.clone()).collect()
        };
        // A variant that is left alone by the others' failures has beaten nobody.
        let heats = sizes.values().map(|heat| (heat, (standing(heat), heat.len() > 1)));
        for alike in Vec::from_iter(heats).chunk_by(|(_, a), (_, b)| a == b) {
            let (standing, contested) = &alike[0].1;
            let winner = standing.first().filter(|_| *contested && standing.len() == 1).cloned();
            let gains = alike.iter().map(|(heat, _)| {
                let baseline = heat.iter().find(|case| case.key.variant == *root)?;
                Some((time(baseline) / time(heat[0])).ln())
            });
            let gain = gains.collect::<Option<Vec<_>>>().and_then(|gains| stats::mean(&gains));
            let figures = StretchFigures {
                baseline: (*root).into(),
                from_bytes: alike[0].0[0].key.message_bytes,
                to_bytes: alike[alike.len() - 1].0[0].key.message_bytes,
                contenders: if winner.is_some() {
                    String::new()
                } else {
                    text::join(standing, " ")
                },
                winner,
                speedup: gain.map(|gain| stored(gain.exp())),
            };
            stretches.push(Stretch { key: key.clone(), figures });
        }
    }
    stretches
}

/// For each variant, the one at which its chain of baselines ends.
fn roots(variants: &[VariantRecord]) -> HashMap<&str, &str> {
    let baselines: HashMap<_, _> =
        variants.iter().map(|variant| (&*variant.name, &*variant.baseline)).collect();
    let root = |name| {
        let chain = std::iter::successors(Some(name), |name| baselines.get(name).copied());
        // So many steps end inside the circle that every chain runs into.
        chain.skip(variants.len()).take(variants.len()).min().unwrap_or(name)
    };
    baselines.keys().map(|&name| (name, root(name))).collect()
}

/// The cases that the fastest of their size has really beaten. Each pair of variants is one diff,
/// over all the series in which the first leads anywhere, so chance has few tries.
fn beaten<'a>(series: impl Iterator<Item = &'a BTreeMap<u64, Heat<'a>>>) -> HashSet<CaseId> {
    let mut duels = BTreeMap::<[&str; 2], Vec<([&Measured; 2], bool)>>::new();
    for sizes in series {
        let leaders: BTreeSet<_> = sizes.values().map(|heat| &heat[0].key.variant).collect();
        for heat in sizes.values() {
            for &leader in heat.iter().filter(|case| leaders.contains(&case.key.variant)) {
                for &other in heat.iter().filter(|other| other.id != leader.id) {
                    let duel = duels.entry([&other.key.variant, &leader.key.variant]).or_default();
                    duel.push(([other, leader], leader.id == heat[0].id));
                }
            }
        }
    }
    let mut beaten = HashSet::new();
    for mut duel in duels.into_values() {
        // One replicate says nothing of the noise.
        duel.retain(|(pair, _)| pair.iter().all(|case| case.times_us.len() > 1));
        let [others, leaders] =
            [0, 1].map(|side| Vec::from_iter(duel.iter().map(|(pair, _)| pair[side].clone())));
        let Ok(compared) = diff::compare([&others, &leaders], &Options::default()) else {
            continue;
        };
        let faster = compared.cases.iter().filter(|case| case.verdict == Verdict::Improvement);
        let faster: HashSet<_> = faster.map(|case| case.case_id).collect();
        let won = duel.iter().filter(|([_, leader], leads)| *leads && faster.contains(&leader.id));
        beaten.extend(won.map(|([other, _], _)| other.id));
    }
    beaten
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::stats::Sorted;
    use crate::matrix::{Machine, Matrix};
    use crate::plan::Plan;

    /// "from-to winner (contenders)" for twelve sizes whose times are `factor` times a common
    /// curve, with 10% of noise. Each variant comes with its baseline.
    fn outcome(
        variants: &[[&str; 2]],
        (seed, replicates): (u64, u32),
        factor: impl Fn(&str, u64) -> f64,
    ) -> Vec<String> {
        let tables = variants.iter().map(|[name, _]| format!("[[variant]]\nname = '{name}'\n"));
        let top = "ops = 'reduce'\nnum_devices = 2\ndtype = 'i8'\n\
                   bytes_grid = { from = 1, to = 12, step = 1 }\n";
        let plan = Plan::of(&format!("{top}{}", String::from_iter(tables)));
        let mut dice = fastrand::Rng::with_seed(seed);
        let cases =
            Matrix::new(&plan, &Machine::default()).unwrap().cases.into_iter().map(|case| {
                let us = 10.0 * factor(&case.key.variant, case.key.message_bytes);
                let times_us: Vec<_> =
                    (1..=replicates).map(|n| (n, us * (0.9 + dice.f64() / 5.0))).collect();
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
        let all = stretches(&Vec::from_iter(cases), &Vec::from_iter(records));
        let line = |Stretch { figures: it, .. }| {
            let winner = it.winner.unwrap_or_default();
            format!("{}-{} {winner}({})", it.from_bytes, it.to_bytes, it.contenders)
        };
        all.into_iter().map(line).collect()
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
    fn noise_alone_seldom_makes_a_winner() {
        let has_winner = |&seed: &u64| {
            outcome(&THREE[..2], (seed, 5), |_, _| 1.0).iter().any(|line| line.ends_with("()"))
        };
        assert!((0..100).filter(has_winner).count() <= 5);
    }

    #[test]
    fn a_variant_that_is_its_own_baseline_opens_another_contest() {
        let variants = [["a", "a"], ["b", "a"], ["c", "c"], ["d", "c"]];
        let factor = |variant: &str, _| f64::from(variant.as_bytes()[0] - b'a' + 1).powi(2);
        assert_eq!(outcome(&variants, (1, 5), factor), ["1-12 a()", "1-12 c()"]);
    }
}
