//! Checks a run's cases against expectations.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::CaseSummary;
use super::node_ranking::NodeRanking;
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
    /// The selected cases, without those that the plan skips.
    pub cases: usize,
    pub missed_case_ids: Vec<CaseId>,
}

impl Checked {
    fn missed(limit: &str, selector: &str, outcome: String) -> Self {
        let (limit, selector) = (limit.into(), selector.into());
        Self {
            met: false,
            selector,
            limit,
            outcome,
            worst: None,
            cases: 0,
            missed_case_ids: Vec::new(),
        }
    }
}

#[derive(Clone, Copy)]
enum Limit {
    MinBusbw(f64),
    MaxMedian(f64),
    MaxP99(f64),
}

impl Limit {
    fn figure(self, case: &CaseSummary) -> Option<f64> {
        let figures = Some(&case.figures).filter(|figures| figures.status == Status::Ok)?;
        match self {
            Self::MinBusbw(_) => figures.busbw_gb_per_s,
            Self::MaxMedian(_) => figures.median_us,
            Self::MaxP99(_) => figures.p99_us,
        }
    }

    /// Negative if the figure misses the limit.
    fn margin(self, figure: f64) -> f64 {
        match self {
            Self::MinBusbw(min) => figure - min,
            Self::MaxMedian(max) | Self::MaxP99(max) => max - figure,
        }
    }

    fn shown(self, figure: f64) -> String {
        match self {
            Self::MinBusbw(_) => format!("{} GB/s", three_digits(figure)),
            Self::MaxMedian(_) | Self::MaxP99(_) => rough_time(figure),
        }
    }
}

/// `plan_skips` are the cases that no machine would run. They are the only ones not judged.
pub fn check(
    expectations: &[Expectation],
    summary: &[CaseSummary],
    plan_skips: &HashSet<CaseId>,
) -> Vec<Checked> {
    let each = expectations.iter().flat_map(|expectation| {
        let selector = &expectation.selector;
        let selected = summary.iter().filter(|case| selector.selects(&case.key));
        let (ignored, selected): (Vec<_>, Vec<_>) =
            selected.partition(|case| plan_skips.contains(&case.case_id));
        let limits = [
            expectation.min_busbw_gb_per_s.map(Limit::MinBusbw),
            expectation.max_us.map(Limit::MaxMedian),
            expectation.max_p99_us.map(Limit::MaxP99),
        ];
        limits.map(|limit| Some(checked(selector.to_string(), limit?, &selected, ignored.len())))
    });
    each.flatten().collect()
}

/// A missed expectation if any node is suspect.
pub fn of_nodes(ranking: &NodeRanking) -> Option<Checked> {
    let suspects = ranking.nodes.iter().filter(|node| node.suspect);
    let suspects =
        suspects.map(|node| format!("{} on {} ({})", node.member, node.host, node.reason));
    let suspects = text::some_of(suspects);
    (!suspects.is_empty())
        .then(|| Checked::missed("suspect = false", "every node", format!("suspect: {suspects}")))
}

/// The cause may be a case that hung, whose timeout would have failed the run.
pub fn of_stopped_round(round: u32) -> Checked {
    let outcome = format!("the budget stopped round {round}, and a case may have hung");
    Checked::missed("whole rounds", "the run", outcome)
}

/// A missed expectation if the files that the figures come from are damaged.
pub fn of_damage(damage: &[String]) -> Option<Checked> {
    (!damage.is_empty()).then(|| Checked::missed("intact files", "the run", damage.join("; ")))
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

/// A selected case without a figure has not shown that it meets the limit, so it misses.
/// `ignored` is the number of selected cases that the plan itself skips.
fn checked(selector: String, limit: Limit, selected: &[&CaseSummary], ignored: usize) -> Checked {
    let misses = |case: &&&CaseSummary| limit.figure(case).is_none_or(|f| limit.margin(f) < 0.0);
    let missed = Vec::from_iter(selected.iter().filter(misses).map(|case| case.case_id));
    let figures = selected.iter().filter_map(|case| Some((limit.figure(case)?, case)));
    let worst = figures.min_by(|a, b| limit.margin(a.0).total_cmp(&limit.margin(b.0)));

    let cases = text::count(selected.len(), "case");
    let mut parts = vec![match (selected.len(), missed.len()) {
        (0, _) => "it selects no measured case".into(),
        (_, 0) => format!("met by {cases}"),
        (_, count) => format!("missed by {count} of {cases}"),
    }];
    parts.extend(worst.map(|(figure, case)| {
        let is_one_series = selected.iter().all(|other| other.key.series() == case.key.series());
        let size = case.key.if_sized(case.key.message_bytes).filter(|_| is_one_series);
        let location = size.map_or_else(|| case.key.to_string(), exact_size);
        format!("the worst is {} at {location}", limit.shown(figure))
    }));
    let mut without_figure = BTreeMap::<Status, Vec<&str>>::new();
    for case in selected.iter().filter(|case| limit.figure(case).is_none()) {
        without_figure.entry(case.figures.status).or_default().push(&case.figures.reason);
    }
    parts.extend(without_figure.into_iter().map(|(status, reasons)| match status {
        Status::Ok => format!("{} without such a figure", reasons.len()),
        Status::Skipped => format!("{} skipped on this machine ({})", reasons.len(), reasons[0]),
        status => format!("{} not ok ({status})", reasons.len()),
    }));
    parts.extend((ignored > 0).then(|| format!("{ignored} skipped by the plan")));
    Checked {
        met: missed.is_empty() && !selected.is_empty(),
        selector,
        limit: match limit {
            Limit::MinBusbw(min) => format!("min_busbw_gb_per_s = {min}"),
            Limit::MaxMedian(max) => format!("max_us = {max}"),
            Limit::MaxP99(max) => format!("max_p99_us = {max}"),
        },
        outcome: parts.join("; "),
        worst: worst.map(|(figure, _)| figure),
        cases: selected.len(),
        missed_case_ids: missed,
    }
}
