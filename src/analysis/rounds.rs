//! Decides which series a run measures further, for `replicates = "auto"` and `--baseline`.
//!
//! The decision depends only on the replicates so far, so a resumed run continues where it was.
//! It is made only after the numbers of rounds in [`LOOKS`], among which the paired tests divide
//! their chance of a false alarm.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use super::diff::{CaseDiff, Comparison, LOOKS, Measured, Threshold};
use super::{Baselines, gains, stats};
use crate::model::{CaseId, CaseKey, Status, Verdict};

/// Variants take turns, so every round narrows their comparison.
const MAX_PAIRED_ROUNDS: u32 = LOOKS[LOOKS.len() - 1];
/// Between separate runs more rounds soon stop helping, since the runs differ as a whole.
const MAX_UNPAIRED_ROUNDS: u32 = 24;
/// But a slowdown on a noisy machine must last this long, in case it is a passing disturbance.
const MAX_CONFIRMING_ROUNDS: u32 = 96;

/// A series that the rounds so far do not decide. Field names are those of the JSON.
#[derive(Clone, Debug, Serialize)]
pub struct Undecided {
    pub title: String,
    /// Its `ok` cases, and those of the variant that it is compared with.
    pub case_ids: Vec<CaseId>,
    pub rounds: u32,
    /// The rounds after which to look again. `None` if no more are measured.
    pub next_rounds: Option<u32>,
}

impl Undecided {
    fn new(key: &CaseKey, cases: &[&Measured], max_rounds: u32) -> Self {
        let rounds = cases.iter().map(|case| last_round(case)).min().unwrap_or_default();
        Self {
            title: key.series_title(),
            case_ids: cases.iter().map(|case| case.id).collect(),
            rounds,
            next_rounds: LOOKS
                .into_iter()
                .find(|&look| look > rounds)
                .filter(|_| rounds < max_rounds),
        }
    }
}

/// The series in which a variant is neither different from its baseline nor known to be close to
/// it. `None` if the run compares nothing.
pub fn of_variants(
    cases: &[Measured],
    baselines: Baselines,
    threshold: Threshold,
) -> Option<Vec<Undecided>> {
    let groups = gains::pairs(cases, baselines);
    let mut undecided = Vec::new();
    for pairs in groups.values() {
        let Some(comparison) = gains::compare(pairs, threshold) else { continue };
        let pair_of: HashMap<_, _> = pairs.iter().map(|&pair| (pair[1].id, pair)).collect();
        undecided.extend(comparison.undecided().map(|series| {
            let cases = Vec::from_iter(series.iter().flat_map(|case| pair_of[&case.case_id]));
            Undecided::new(&series[0].key, &cases, MAX_PAIRED_ROUNDS)
        }));
    }
    (!groups.is_empty()).then_some(undecided)
}

/// The series with suspects in a `comparison` of an earlier run with these `cases`. Under `auto`,
/// also those that are not cleared, and those with a regression among noisy replicates.
///
/// A series stops early only if it passes, or is clearly slower. So looking again adds no false
/// alarm to those of a diff at the first or the last look.
pub fn against_baseline(
    comparison: &Comparison,
    cases: &[Measured],
    threshold: Threshold,
    is_auto: bool,
) -> Vec<Undecided> {
    let by_id: HashMap<_, _> = ok(cases).map(|case| (case.id, case)).collect();
    let uncleared: HashSet<_> = comparison.undecided().map(|series| series[0].case_id).collect();
    let undecided = comparison.series().filter_map(|series| {
        let own = |wanted: &dyn Fn(&CaseDiff) -> bool| {
            let wanted = series.iter().filter(|case| wanted(case));
            Vec::from_iter(wanted.filter_map(|case| by_id.get(&case.case_id).copied()))
        };
        let [suspects, regressed] = [Verdict::Suspect, Verdict::Regression]
            .map(|verdict| own(&|case| case.verdict == verdict));
        let is_doubtful = !regressed.is_empty() && !is_steady(&regressed, threshold);
        let max_rounds = match (is_auto, !suspects.is_empty()) {
            (true, has_suspect) if has_suspect || is_doubtful => MAX_CONFIRMING_ROUNDS,
            (true, _) if uncleared.contains(&series[0].case_id) => MAX_UNPAIRED_ROUNDS,
            (false, true) => MAX_UNPAIRED_ROUNDS,
            _ => return None,
        };
        Some(Undecided::new(&series[0].key, &own(&|_| true), max_rounds))
    });
    undecided.collect()
}

/// For a run that compares nothing: the series whose typical median is not yet known to within
/// the threshold. Such a run is the baseline of later ones.
pub fn imprecise(cases: &[Measured], threshold: Threshold) -> Vec<Undecided> {
    let undecided = by_series(cases).into_iter().filter_map(|(key, cases)| {
        let series = Undecided::new(&key, &cases, MAX_UNPAIRED_ROUNDS);
        let two_errors = 2.0 * deviation_percent(&cases)? / f64::from(series.rounds).sqrt();
        (two_errors > threshold.percent).then_some(series)
    });
    undecided.collect()
}

/// The rounds that each `ok` case is to have before the next look. This also completes a series
/// that an interruption left uneven or, under `auto`, between two looks.
pub fn targets(cases: &[Measured], undecided: &[Undecided], is_auto: bool) -> HashMap<CaseId, u32> {
    let mut targets = HashMap::new();
    for series in by_series(cases).values() {
        let rounds = series.iter().map(|case| last_round(case)).max().unwrap_or_default();
        let look = LOOKS.into_iter().find(|&look| is_auto && look >= rounds);
        targets.extend(series.iter().map(|case| (case.id, look.unwrap_or(rounds))));
    }
    for series in undecided {
        for case in &series.case_ids {
            let target = targets.entry(*case).or_default();
            *target = series.next_rounds.unwrap_or_default().max(*target);
        }
    }
    targets
}

/// Whether the replicates of a typical one of these cases agree to within the threshold.
pub fn is_steady(cases: &[&Measured], threshold: Threshold) -> bool {
    deviation_percent(cases).is_some_and(|deviation| deviation <= threshold.percent)
}

/// The median case's standard deviation between replicates. `None` without two replicates.
fn deviation_percent(cases: &[&Measured]) -> Option<f64> {
    let each = cases.iter().filter_map(|case| {
        let logs = case.times_us.iter().map(|(_, us)| us.ln()).filter(|log| log.is_finite());
        stats::stddev(&Vec::from_iter(logs))
    });
    stats::median(each).map(|deviation| 100.0 * deviation)
}

/// Only these get more rounds. A case that failed would cost its timeout in each.
fn ok(cases: &[Measured]) -> impl Iterator<Item = &Measured> {
    cases.iter().filter(|case| case.status == Status::Ok)
}

fn by_series(cases: &[Measured]) -> BTreeMap<CaseKey, Vec<&Measured>> {
    let mut series = BTreeMap::<_, Vec<_>>::new();
    ok(cases).for_each(|case| series.entry(case.key.series()).or_default().push(case));
    series
}

fn last_round(case: &Measured) -> u32 {
    case.times_us.iter().map(|&(round, _)| round).max().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::{Machine, Matrix};
    use crate::model::{SpeedupOver, VariantRecord};
    use crate::plan::Plan;

    /// Measures two variants of eight sizes until they are decided, and returns the number of
    /// cases that fail. Launches differ by up to 15%, and sizes by 10% more. The middle four
    /// sizes of `b` take `factor` times as long.
    fn failing_cases(seed: u64, factor: f64) -> usize {
        let plan = Plan::of(
            "ops = 'reduce'\nnum_devices = 2\ndtype = 'i8'\nbytes_grid = { from = 1, to = 8, step = 1 }\n\
             [[variant]]\nname = 'a'\n[[variant]]\nname = 'b'",
        );
        let variants = ["a", "b"].map(|name| VariantRecord {
            name: name.into(),
            baseline: "a".into(),
            backend: String::new(),
            command: None,
            env: BTreeMap::new(),
        });
        let baselines = Baselines { over: SpeedupOver::Variant, variants: &variants };
        let planned = Matrix::new(&plan, &Machine::default()).unwrap().cases.into_iter();
        let ok = |case| Measured { status: Status::Ok, ..Measured::pending(case) };
        let mut cases = Vec::from_iter(planned.map(|case| ok(case.row())));
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut noise = |most: f64| 1.0 + most * (2.0 * rng.f64() - 1.0);
        let mut next = Some(LOOKS[0]);
        while let Some(last) = next {
            for round in last_round(&cases[0]) + 1..=last {
                let levels = [noise(0.15), noise(0.15)];
                for case in &mut cases {
                    let is_b = case.key.variant == "b";
                    let is_planted = is_b && (3..=6).contains(&case.key.message_bytes);
                    let us = levels[usize::from(is_b)] * noise(0.1);
                    case.times_us.push((round, if is_planted { factor * us } else { us }));
                    case.median_us = stats::median(case.times_us.iter().map(|&(_, us)| us));
                }
            }
            let undecided = of_variants(&cases, baselines, Threshold::DEFAULT).unwrap();
            next =
                undecided.first().map(|series| series.next_rounds.expect("it is decided in time"));
        }
        let pairs = gains::pairs(&cases, baselines).into_values().next().unwrap();
        let comparison = gains::compare(&pairs, Threshold::DEFAULT).unwrap();
        comparison.count(Verdict::Regression) + comparison.count(Verdict::Suspect)
    }

    #[test]
    fn looking_again_and_again_keeps_the_error_rates() {
        let failing = |factor| (0..50).filter(|&seed| failing_cases(seed, factor) > 0).count();
        let [false_alarms, found] = [1.0, 1.1].map(failing);
        assert!(false_alarms <= 1 && found >= 47, "{false_alarms} false alarms, {found} found");
    }
}
