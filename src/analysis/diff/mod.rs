//! Compares two runs: which cases really changed, and what changed underneath. Pure.

mod findings;
mod matching;
mod method;
mod outcome;
pub mod stack;

use std::collections::BTreeSet;

pub use method::Threshold;
pub use outcome::{CaseDiff, Comparison, Figures, Finding, Sensitivity};

use self::matching::Pair;
use self::method::{Judgement, Paired, Point, Student};
use super::CaseSummary;
use crate::error::Result;
use crate::model::{
    CaseId, CaseKey, CaseRow, Column, ReplicateRow, Selector, Status, Verdict, text, units,
};

/// One case of one run.
#[derive(Clone, Debug)]
pub struct Measured {
    pub id: CaseId,
    pub key: CaseKey,
    pub status: Status,
    pub reason: String,
    pub median_us: Option<f64>,
    /// Each good replicate's number and median.
    pub times_us: Vec<(u32, f64)>,
}

impl Measured {
    pub fn pending(CaseRow { id, key, .. }: CaseRow) -> Self {
        let (reason, times_us) = Default::default();
        Self { id, key, status: Status::Pending, reason, median_us: None, times_us }
    }

    pub fn all(summary: Vec<CaseSummary>, rows: &[ReplicateRow]) -> Vec<Self> {
        let by_case = super::by_case(rows);
        let cases = summary.into_iter().map(|CaseSummary { case_id, key, figures }| {
            let rows = by_case.get(&case_id).into_iter().flatten();
            // The summary gives no figures for a case that was ever wrong.
            let good = rows.filter(|row| row.status == Status::Ok && figures.median_us.is_some());
            Self {
                id: case_id,
                key,
                times_us: good.filter_map(|row| Some((row.replicate, row.median_us?))).collect(),
                status: figures.status,
                reason: figures.reason,
                median_us: figures.median_us,
            }
        });
        cases.collect()
    }
}

pub struct Options {
    pub threshold: Threshold,
    pub selector: Selector,
    pub ignore: Vec<Column>,
}

impl Default for Options {
    fn default() -> Self {
        Self { threshold: Threshold::DEFAULT, selector: Selector::default(), ignore: Vec::new() }
    }
}

/// `runs` are the old and the new. It is an error if they have no case in common.
pub fn compare(runs: [&[Measured]; 2], options: &Options) -> Result<Comparison> {
    let matching::Matched { series, mut notes } = matching::pair(runs, options)?;
    let numbers = runs.map(replicate_numbers);
    let (mut cases, mut found, mut curves) = (Vec::new(), Vec::new(), Vec::new());
    let student = &mut Student::default();
    let skipped = |case: Option<&Measured>| case.is_some_and(|c| c.status == Status::Skipped);
    let mut spans = Vec::new();
    for pairs in &series {
        let (first, mut curve) = (cases.len(), Vec::new());
        for &pair in pairs.iter().filter(|pair| !pair.iter().copied().all(skipped)) {
            let mut case = by_status(pair);
            if let Some(point) = point(pair, &case, cases.len(), &numbers) {
                judge_alone(&mut case, &point, options.threshold, student);
                curve.push(point);
            }
            cases.push(case);
        }
        found.extend(findings::of_statuses(&Vec::from_iter(first..cases.len()), &cases));
        curves.push(curve);
        spans.extend((cases.len() > first).then_some(first..cases.len()));
    }

    let compared: Vec<_> = curves.iter().flatten().map(|point| point.case).collect();
    let judgement = method::judge(curves, options.threshold);
    for moved in &judgement.moves {
        let finding = findings::of_move(moved, &cases);
        moved.cases.iter().for_each(|&index| cases[index].verdict = finding.kind);
        found.push(finding);
    }
    findings::sort(&mut found);
    notes.extend(never_passed(&cases));
    // Added and removed cases decide nothing, and without any others nothing is known.
    let verdicts = cases.iter().map(|case| case.verdict);
    let verdict = verdicts.filter(|&verdict| verdict <= Verdict::Unchanged).min();
    Ok(Comparison {
        verdict: verdict.unwrap_or(Verdict::Inconclusive),
        threshold_percent: options.threshold.percent,
        findings: found,
        sensitivity: sensitivity(&judgement, &compared, &cases, options.threshold),
        cases,
        spans,
        notes,
    })
}

fn replicate_numbers(cases: &[Measured]) -> Vec<u32> {
    let all = cases.iter().flat_map(|case| &case.times_us).map(|&(number, _)| number);
    all.collect::<BTreeSet<_>>().into_iter().collect()
}

/// The case with the verdict that its statuses give; times may then improve on `Inconclusive`.
fn by_status(pair @ [old, new]: Pair) -> CaseDiff {
    let verdict = match (old, new) {
        (None, _) => Verdict::Added,
        (_, None) => Verdict::Removed,
        (Some(old), Some(new)) => match new.status {
            Status::Pending => Verdict::Inconclusive,
            Status::Ok if old.status == Status::Skipped => Verdict::Added,
            Status::Ok if old.status.is_failure() && old.median_us.is_none() => {
                Verdict::Improvement
            }
            Status::Ok => Verdict::Inconclusive,
            // It passed, as far as the old run got.
            _ if old.median_us.is_some() && !old.status.is_failure() => Verdict::Regression,
            // Crashing now and then was better than a wrong result, or none at all.
            _ if old.median_us.is_some() && new.median_us.is_none() => Verdict::Regression,
            _ => Verdict::Inconclusive,
        },
    };
    let [old_us, new_us] = pair.map(|case| case?.median_us);
    let [old_replicates, new_replicates] = pair.map(|case| case.map_or(0, |c| c.times_us.len()));
    let reason = [new, old].into_iter().flatten().find(|case| case.status != Status::Ok);
    let mut figures = Figures {
        old_status: old.map(|case| case.status),
        new_status: new.map(|case| case.status),
        old_replicates,
        new_replicates,
        old_us,
        new_us,
        change_percent: None,
        ci_low_percent: None,
        ci_high_percent: None,
        reason: reason.map(|case| case.reason.clone()).unwrap_or_default(),
    };
    figures.change_percent = figures.change().map(percent);
    let case = new.or(old).expect("a pair has a case");
    CaseDiff { case_id: case.id, key: case.key.clone(), figures, verdict }
}

/// The case's times, if they are what decides it.
fn point(pair: Pair, case: &CaseDiff, index: usize, numbers: &[Vec<u32>; 2]) -> Option<Point> {
    let change = case.figures.change().filter(|_| case.verdict == Verdict::Inconclusive)?;
    let side = |side: usize| {
        // An unfinished case is never judged by a single replicate.
        let case = pair[side].filter(|c| c.status != Status::Pending || c.times_us.len() > 1)?;
        let mut values = vec![None; numbers[side].len()];
        for (number, us) in case.times_us.iter().filter(|(_, us)| *us > 0.0) {
            values[numbers[side].binary_search(number).ok()?] = Some(us.ln());
        }
        values.iter().any(Option::is_some).then_some(values)
    };
    Some(Point { case: index, times: Paired([side(0)?, side(1)?]), change })
}

/// Gives the case its interval, and calls it unchanged if that lies inside the threshold.
fn judge_alone(case: &mut CaseDiff, point: &Point, threshold: Threshold, student: &mut Student) {
    let Some(margin) = point.times.margin(student) else { return };
    let ends = [point.change - margin, point.change + margin];
    let figures = &mut case.figures;
    [figures.ci_low_percent, figures.ci_high_percent] = ends.map(|end| Some(percent(end)));
    let finished = [figures.old_status, figures.new_status] == [Some(Status::Ok); 2];
    if finished && ends.into_iter().all(|end| threshold.contains(end)) {
        case.verdict = Verdict::Unchanged;
    }
}

fn never_passed(cases: &[CaseDiff]) -> Option<String> {
    let fails = |case: &&CaseDiff| {
        case.verdict != Verdict::Regression
            && case.figures.new_status.is_some_and(Status::is_failure)
    };
    let count = cases.iter().filter(fails).count();
    (count > 0).then(|| {
        let cases = text::count(count, "case");
        format!("The new run has {cases} with failures that did not pass in the old run either.")
    })
}

fn sensitivity(
    judgement: &Judgement,
    compared: &[usize],
    cases: &[CaseDiff],
    threshold: Threshold,
) -> Sensitivity {
    let typical = |count: fn(&Figures) -> usize| {
        let mut counts: Vec<_> = compared.iter().map(|&i| count(&cases[i].figures)).collect();
        counts.sort_unstable();
        counts.get(counts.len() / 2).copied().unwrap_or(0)
    };
    let shown = |change: f64| percent(change).max(threshold.percent);
    Sensitivity {
        old_replicates: typical(|figures| figures.old_replicates),
        new_replicates: typical(|figures| figures.new_replicates),
        sizes_percent: judgement.power.and_then(|power| power.sizes).map(|s| shown(s.detectable())),
        run_percent: judgement.power.map(|power| shown(power.run.detectable())),
        replicates_needed: judgement.power.and_then(|power| power.replicates_for(threshold)),
        screened_cases: judgement.screened,
    }
}

impl Figures {
    /// The logarithm of the ratio of the times. A log may round a time to zero, which has none.
    fn change(&self) -> Option<f64> {
        Some((self.new_us? / self.old_us?).ln()).filter(|change| change.is_finite())
    }
}

fn percent(change: f64) -> f64 {
    units::stored(change.exp_m1() * 100.0)
}

#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
