//! Compares two runs: which cases really changed, and what changed in the stack. Pure.

mod curves;
mod findings;
mod matching;
mod measured;
mod method;
mod outcome;
mod reasons;
mod sensitivity;
pub mod stack;
mod statuses;
mod tails;

pub use measured::Measured;
pub use method::{Design, LARGE_FROM_BYTES, LEAST_RUNS, LOOKS, Threshold};
pub use outcome::{CaseChange, CaseDiff, Comparison, Finding, Sensitivity};
pub use reasons::{FailOn, Reason, ReasonKind};

use self::curves::Curves;
use self::method::{Curve, Settings, Statistic, Student};
use crate::error::Result;
use crate::model::{Column, Selector, Status, Verdict, units};

pub struct Options {
    pub threshold: Threshold,
    pub selector: Selector,
    pub ignore: Vec<Column>,
    pub fail_on: FailOn,
}

impl Default for Options {
    fn default() -> Self {
        let (selector, ignore, fail_on) = Default::default();
        Self { threshold: Threshold::DEFAULT, selector, ignore, fail_on }
    }
}

/// Compares the old and the new run, which were measured at different times. It is an error if
/// they have no case in common.
pub fn compare(runs: [&[Measured]; 2], options: &Options) -> Result<Comparison> {
    compare_as(Design::Separate, runs, &[], options)
}

/// Compares two variants of one run, round by round.
pub fn compare_paired(variants: [&[Measured]; 2], options: &Options) -> Result<Comparison> {
    compare_as(Design::Paired, variants, &[], options)
}

/// Like [`compare`], with the variance between runs from `earlier` runs of the old run's plan.
/// They come oldest first, the old run among them. One that differs from the old run is left out,
/// because a real change must not count as noise.
pub fn compare_with_history(
    runs @ [old, _]: [&[Measured]; 2],
    earlier: &[Vec<Measured>],
    options: &Options,
) -> Result<Comparison> {
    let mut passing = Vec::new();
    for run in earlier.iter().filter(|_| earlier.len() >= LEAST_RUNS) {
        let comparison = compare_as(Design::Separate, [old, run], &passing, options);
        if comparison.is_ok_and(|comparison| comparison.findings.is_empty()) {
            passing.push(&run[..]);
        }
    }
    let enough = if passing.len() >= LEAST_RUNS { &passing[..] } else { &[] };
    compare_as(Design::Separate, runs, enough, options)
}

fn compare_as(
    design: Design,
    runs: [&[Measured]; 2],
    earlier: &[&[Measured]],
    options: &Options,
) -> Result<Comparison> {
    let matching::Matched { mut series, notes } = matching::pair(runs, options)?;
    let skipped = |case: Option<&Measured>| case.is_some_and(|c| c.status == Status::Skipped);
    series.iter_mut().for_each(|pairs| pairs.retain(|pair| !pair.iter().copied().all(skipped)));
    let (mut cases, mut spans, mut found) = (Vec::new(), Vec::new(), Vec::new());
    for pairs in series.iter().filter(|pairs| !pairs.is_empty()) {
        let span = cases.len()..cases.len() + pairs.len();
        cases.extend(pairs.iter().copied().map(statuses::case_diff));
        found.extend(findings::of_statuses(span.clone(), &cases));
        spans.push(span);
    }

    let threshold = options.threshold;
    let curves = Curves::new(&series, &cases, earlier, design);
    let medians = curves.medians();
    let judgement =
        method::judge(&medians, Settings { threshold, design, statistic: Statistic::Median });
    judge_alone(&mut cases, &medians, design, threshold);
    let mut changes = Vec::from_iter(judgement.changes.into_iter().map(|change| (change, None)));
    changes.extend(tails::changes(&curves, &cases, design, threshold));
    found.extend(findings::of_changes(changes, &mut cases));
    findings::sort(&mut found);

    // Added and removed cases decide nothing, and without any others nothing is known.
    let verdicts = cases.iter().map(|case| case.verdict);
    let verdict = verdicts.filter(|&verdict| verdict <= Verdict::Unchanged).min();
    let open = sensitivity::open_bounds(judgement.bounds, &cases);
    let basis = sensitivity::Basis { curves: &medians, design, earlier_runs: earlier.len() };
    Ok(Comparison {
        verdict: verdict.unwrap_or(Verdict::Inconclusive),
        threshold_percent: threshold.percent,
        findings: found,
        sensitivity: Sensitivity::new(basis, judgement.power, &open, &cases, threshold),
        undecided: sensitivity::undecided(&open, &cases, threshold),
        cases,
        spans,
        notes,
    })
}

/// Gives each case its change and interval, and calls it unchanged if that is inside the threshold.
fn judge_alone(cases: &mut [CaseDiff], curves: &[Curve], design: Design, threshold: Threshold) {
    let student = &mut Student::default();
    for point in curves.iter().flat_map(|curve| &curve.points) {
        let CaseDiff { figures, verdict, .. } = &mut cases[point.case];
        if design == Design::Paired {
            figures.change_percent = Some(percent(point.change));
        }
        let Some(ends) = point.interval(design, student) else { continue };
        [figures.ci_low_percent, figures.ci_high_percent] = ends.map(|end| Some(percent(end)));
        let finished = [figures.old_status, figures.new_status] == [Some(Status::Ok); 2];
        if finished && ends.into_iter().all(|end| threshold.contains(end)) {
            *verdict = Verdict::Unchanged;
        }
    }
}

/// The logarithm of new over old. A log may round a time to zero, which gives none.
fn log_ratio([old, new]: [Option<f64>; 2]) -> Option<f64> {
    Some((new? / old?).ln()).filter(|change| change.is_finite())
}

fn percent(change: f64) -> f64 {
    units::stored(change.exp_m1() * 100.0)
}

#[cfg(test)]
mod tests;
