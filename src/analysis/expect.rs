//! Holds a run's cases against a plan's expectations.

use serde::Serialize;

use super::CaseSummary;
use crate::model::units::{exact_size, rough_time, three_digits};
use crate::model::{CaseId, Status, Trace, text};
use crate::plan::Expectation;

/// One limit of one expectation. Field names are those of the JSON and of the templates.
#[derive(Clone, Debug, Serialize)]
pub struct Checked {
    pub met: bool,
    /// "op=all_reduce, from 256 MiB".
    pub selector: String,
    /// The key and its value: "max_us = 40".
    pub limit: String,
    /// What was found, in words.
    pub outcome: String,
    /// The figure of the `ok` case that did worst, in the limit's unit.
    pub worst: Option<f64>,
    /// The selected cases that were not skipped.
    pub cases: usize,
    pub missed_case_ids: Vec<CaseId>,
}

#[derive(Clone, Copy)]
enum Limit {
    MinBusbw(f64),
    MaxTime(f64),
}

impl Limit {
    fn figure(self, case: &CaseSummary) -> Option<f64> {
        let figures = Some(&case.figures).filter(|figures| figures.status == Status::Ok)?;
        match self {
            Self::MinBusbw(_) => figures.busbw_gb_per_s,
            Self::MaxTime(_) => figures.median_us,
        }
    }

    /// Below zero where the figure misses.
    fn margin(self, figure: f64) -> f64 {
        match self {
            Self::MinBusbw(least) => figure - least,
            Self::MaxTime(most) => most - figure,
        }
    }

    fn shown(self, figure: f64) -> String {
        match self {
            Self::MinBusbw(_) => format!("{} GB/s", three_digits(figure)),
            Self::MaxTime(_) => rough_time(figure),
        }
    }
}

pub fn check(expectations: &[Expectation], summary: &[CaseSummary]) -> Vec<Checked> {
    let each = expectations.iter().flat_map(|expectation| {
        let Expectation { selector, min_busbw_gb_per_s, max_us } = expectation;
        let selected = Vec::from_iter(summary.iter().filter(|case| selector.selects(&case.key)));
        let limits = [min_busbw_gb_per_s.map(Limit::MinBusbw), max_us.map(Limit::MaxTime)];
        limits.map(|limit| Some(checked(selector.to_string(), limit?, &selected)))
    });
    each.flatten().collect()
}

/// What `trace = true` expects, if any case was traced.
pub fn of_trace(trace: &Trace, summary: &[CaseSummary]) -> Option<Checked> {
    let problem = |case: &CaseSummary| trace.get(&case.case_id)?.problem();
    let missed = Vec::from_iter(summary.iter().filter_map(|case| Some((case, problem(case)?))));
    let cases = text::count(trace.len(), "case");
    (!trace.is_empty()).then(|| Checked {
        met: missed.is_empty(),
        selector: "every traced case".into(),
        limit: "trace = true".into(),
        outcome: match missed.first() {
            None => format!("met by {cases}"),
            Some((case, problem)) => {
                format!("missed by {} of {cases}; first by {}: {problem}", missed.len(), case.key)
            }
        },
        worst: None,
        cases: trace.len(),
        missed_case_ids: missed.iter().map(|(case, _)| case.case_id).collect(),
    })
}

pub fn all_met(checked: &[Checked]) -> bool {
    checked.iter().all(|one| one.met)
}

/// A case that failed or is still pending has not shown that it meets the limit, so it misses.
fn checked(selector: String, limit: Limit, selected: &[&CaseSummary]) -> Checked {
    let (skipped, due): (Vec<&CaseSummary>, Vec<_>) =
        selected.iter().partition(|case| case.figures.status == Status::Skipped);
    let misses = |case: &&&CaseSummary| limit.figure(case).is_none_or(|f| limit.margin(f) < 0.0);
    let missed = Vec::from_iter(due.iter().filter(misses).map(|case| case.case_id));
    let figures = due.iter().filter_map(|case| Some((limit.figure(case)?, case)));
    let worst = figures.min_by(|a, b| limit.margin(a.0).total_cmp(&limit.margin(b.0)));

    let cases = text::count(due.len(), "case");
    let mut parts = vec![match (due.len(), missed.len()) {
        (0, _) => "it selects no measured case".into(),
        (_, 0) => format!("met by {cases}"),
        (_, count) => format!("missed by {count} of {cases}"),
    }];
    parts.extend(worst.map(|(figure, case)| {
        let is_one_series = due.iter().all(|other| other.key.series() == case.key.series());
        let size = case.key.if_collective(case.key.message_bytes).filter(|_| is_one_series);
        let place = size.map_or_else(|| case.key.to_string(), exact_size);
        format!("the worst is {} at {place}", limit.shown(figure))
    }));
    let blank = Vec::from_iter(due.iter().filter(|case| limit.figure(case).is_none()));
    parts.extend(blank.iter().map(|case| case.figures.status).min().map(|status| match status {
        Status::Ok => format!("{} without such a figure", blank.len()),
        status => format!("{} not ok ({status})", blank.len()),
    }));
    parts.extend((!skipped.is_empty()).then(|| format!("{} skipped", skipped.len())));
    Checked {
        met: missed.is_empty() && !due.is_empty(),
        selector,
        limit: match limit {
            Limit::MinBusbw(least) => format!("min_busbw_gb_per_s = {least}"),
            Limit::MaxTime(most) => format!("max_us = {most}"),
        },
        outcome: parts.join("; "),
        worst: worst.map(|(figure, _)| figure),
        cases: due.len(),
        missed_case_ids: missed,
    }
}
