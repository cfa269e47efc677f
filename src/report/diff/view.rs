//! A diff in words and human units, for the terminal and the page.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Compared, Diff, advice};
use crate::analysis::diff::{CaseDiff, Comparison, Finding};
use crate::model::units::{exact_size, percent_change, rough_time};
use crate::model::{Scope, Status, Verdict, Word, text};
use crate::report::document::Plots;
use crate::report::job::StepView;
use crate::report::naming::size_range;
use crate::report::table::{MOST_CASE_ROWS, NO_FIGURE, TextTable};
use crate::report::{plot, startup};

/// So that the Markdown of a run that moved everywhere still fits a comment on a git host.
const MOST_SERIES_DETAILED: usize = 20;

#[derive(Serialize)]
pub struct DiffView {
    /// "Go" or "No go".
    pub decision: &'static str,
    pub verdict: Verdict,
    /// What the decision rests on: "4 cases got slower".
    pub headline: String,
    /// The other reasons against the new run, and how to settle suspect cases.
    pub reasons: Vec<String>,
    /// "96 cases: 4 regressed, 92 unchanged".
    pub counts: String,
    pub cautions: Vec<String>,
    pub step: Option<StepView>,
    /// The key, the old value and the new.
    pub stack_changes: Vec<[String; 3]>,
    /// The same for recorded facts outside the stack hash.
    pub other_changes: Vec<[String; 3]>,
    /// The worst first.
    pub findings: Vec<FindingView>,
    /// False if all findings are of a status, which has its reason instead.
    pub has_evidence: bool,
    /// What could not be looked at for the causes of the findings.
    pub unrecorded: BTreeSet<String>,
    /// A sentence, if both runs have measured their start-up.
    pub startup: Option<String>,
    /// Its figures that moved, or in the whole diff all of them.
    pub startup_table: TextTable,
    /// Sizes that only one run measured.
    pub unmatched: Vec<Unmatched>,
    /// Where nothing was found: the largest change, which may be chance.
    pub unconfirmed: Option<String>,
    /// What these runs rule out, and how small a change they could have shown.
    pub sensitivity: Vec<String>,
    pub notes: Vec<String>,
    pub old: String,
    pub new: String,
    /// Those with a finding first.
    pub series: Vec<SeriesView>,
    pub cases_left_out: usize,
    pub worst_plot: Plots,
    pub heat_map: Plots,
    pub plots: Plots,
}

#[derive(Serialize)]
pub struct FindingView {
    pub kind: Verdict,
    /// "+35%", or "ok to failed".
    pub change: String,
    pub series: String,
    pub sizes: String,
    /// The case that changed most, or the reason for the status.
    pub detail: String,
    /// Its causes, and what else the runs show of it, a line each.
    pub evidence: Vec<String>,
}

#[derive(Serialize)]
pub struct Unmatched {
    pub verdict: Verdict,
    pub series: String,
    pub sizes: String,
}

#[derive(Serialize)]
pub struct SeriesView {
    pub title: String,
    pub has_finding: bool,
    pub rows: Vec<CaseView>,
}

#[derive(Serialize)]
pub struct CaseView {
    pub message: String,
    pub old: String,
    pub new: String,
    pub change: String,
    pub interval: String,
    pub verdict: Verdict,
}

impl DiffView {
    /// With the cases of only the series that have a finding.
    pub fn new(diff: &Diff) -> Self {
        let found = diff.comparison.series().filter(|cases| has_finding(cases));
        Self::with(diff, found.take(MOST_SERIES_DETAILED))
    }

    pub(super) fn whole(diff: &Diff) -> Self {
        let mut series = Vec::from_iter(diff.comparison.series());
        series.sort_by_key(|cases| !has_finding(cases));
        let view = Self::with(diff, series.into_iter());
        let shown: usize = view.series.iter().map(|series| series.rows.len()).sum();
        let startup_table = startup::changes(diff.startup.iter());
        Self { cases_left_out: diff.comparison.cases.len() - shown, startup_table, ..view }
    }

    fn with<'a>(diff: &Diff, series: impl Iterator<Item = &'a [CaseDiff]>) -> Self {
        let comparison = &diff.comparison;
        let mut room = 0..MOST_CASE_ROWS;
        let series = series.map(|cases| SeriesView {
            title: cases[0].key.series_title(),
            has_finding: has_finding(cases),
            rows: cases.iter().zip(&mut room).map(|(case, _)| CaseView::new(case)).collect(),
        });
        Self {
            decision: if diff.go { "Go" } else { "No go" },
            verdict: comparison.verdict,
            headline: headline(diff),
            reasons: (diff.reasons.iter().skip(1))
                .map(|reason| format!("Also, {}.", reason.message))
                .chain(advice::settle(diff))
                .collect(),
            counts: counts(comparison),
            step: diff.step.as_ref().map(StepView::of_change),
            cautions: diff.cautions.clone(),
            stack_changes: diff.stack_changes.iter().map(|change| change.row()).collect(),
            other_changes: diff.other_changes.iter().map(|change| change.row()).collect(),
            findings: (comparison.findings.iter())
                .map(|finding| FindingView::new(finding, &comparison.cases[finding.worst]))
                .collect(),
            has_evidence: comparison.findings.iter().any(|it| it.scope != Scope::Status),
            unrecorded: (comparison.findings.iter())
                .filter_map(|finding| finding.explanation.unrecorded_line())
                .collect(),
            startup: startup::summary(&diff.startup),
            startup_table: startup::changes(
                diff.startup.iter().filter(|it| it.verdict != Verdict::Unchanged),
            ),
            unmatched: comparison.series().flat_map(unmatched).collect(),
            unconfirmed: advice::unconfirmed(comparison),
            sensitivity: advice::sensitivity(comparison),
            notes: diff.notes.clone(),
            old: named(&diff.old),
            new: named(&diff.new),
            series: series.take_while(|series| !series.rows.is_empty()).collect(),
            cases_left_out: 0,
            worst_plot: Plots::default(),
            heat_map: Plots::default(),
            plots: Plots::default(),
        }
    }
}

fn has_finding(cases: &[CaseDiff]) -> bool {
    cases.iter().any(|case| case.verdict.is_change())
}

/// The most serious reason against the new run, or else what the verdict rests on.
fn headline(Diff { comparison, reasons, .. }: &Diff) -> String {
    let threshold = comparison.threshold_percent;
    match (reasons.first(), comparison.verdict) {
        (Some(reason), _) => reason.message.clone(),
        (_, Verdict::Improvement) => {
            comparison.summary_of(Verdict::Improvement) + ", and no regression was found"
        }
        (_, Verdict::Unchanged) => format!("no case moved by more than {threshold}%"),
        _ => format!(
            "no regression was found, but a change of {threshold}% is not ruled out in {}",
            text::count(comparison.count(Verdict::Inconclusive), "case")
        ),
    }
}

fn counts(comparison: &Comparison) -> String {
    let counted = Verdict::ALL.iter().map(|&verdict| (comparison.count(verdict), verdict));
    let parts = counted.filter(|&(count, _)| count > 0).map(|(count, verdict)| match verdict {
        Verdict::Regression => format!("{count} regressed"),
        Verdict::Improvement => format!("{count} improved"),
        _ => format!("{count} {verdict}"),
    });
    format!("{}: {}", text::count(comparison.cases.len(), "case"), text::join(parts, ", "))
}

fn named(run: &Compared) -> String {
    let variant = run.variant.iter().map(|variant| format!(":{variant}"));
    let label = run.label.iter().map(|label| format!(" ({label})"));
    run.directory.clone() + &text::join(variant.chain(label), "")
}

fn unmatched(series: &[CaseDiff]) -> impl Iterator<Item = Unmatched> {
    let ranges = series.chunk_by(|a, b| a.verdict == b.verdict);
    ranges.filter(|cases| cases[0].verdict > Verdict::Unchanged).map(|cases| Unmatched {
        verdict: cases[0].verdict,
        series: cases[0].key.series_title(),
        sizes: size_range(cases[0].key.message_bytes, cases[cases.len() - 1].key.message_bytes),
    })
}

impl FindingView {
    fn new(finding: &Finding, worst: &CaseDiff) -> Self {
        let figures = &worst.figures;
        let (change, detail) = match finding.change_percent {
            Some(percent) => (percent_change(percent), time_detail(finding, worst)),
            None => {
                let statuses = [figures.old_status, figures.new_status];
                (text::join(statuses.iter().flatten(), " to "), figures.reason.clone())
            }
        };
        Self {
            kind: finding.kind,
            change,
            series: finding.title.clone(),
            sizes: size_range(finding.from_bytes, finding.to_bytes),
            detail,
            evidence: finding.explanation.lines(),
        }
    }
}

/// The times of a finding's worst case, or how many launches were slow.
fn time_detail(finding: &Finding, worst: &CaseDiff) -> String {
    if let Some(slow) = finding.slow_launches {
        return format!("two speeds: {slow} of {} launches are slow", worst.figures.new_replicates);
    }
    let CaseView { message, old, new, .. } = CaseView::new(worst);
    let place = match finding.series_count {
        1 => worst.key.if_sized(format!(" at {message}")).unwrap_or_default(),
        _ => format!(" at {}", worst.key),
    };
    match finding.percentile {
        Some(percentile) => {
            let times = worst.figures.tail_us(percentile).into_iter().flatten().map(rough_time);
            format!("p{percentile} {}{place}", text::join(times, " to "))
        }
        None => format!("{old} to {new}{place}"),
    }
}

impl CaseView {
    /// The case in one line, for a plot.
    pub(super) fn hover(case: &CaseDiff) -> String {
        let Self { message, old, new, change, interval, verdict } = Self::new(case);
        let interval = case.figures.ci_low_percent.map(|_| format!(" ({interval})"));
        let change = case.figures.change_percent.map(|_| change + &interval.unwrap_or_default());
        plot::hover([
            case.key.if_sized(message).unwrap_or_default(),
            format!("{old} to {new}"),
            change.unwrap_or_default(),
            verdict.to_string(),
        ])
    }

    pub(super) fn new(case: &CaseDiff) -> Self {
        let figures = &case.figures;
        let time = |us: Option<f64>, status: Option<Status>| match (us, status) {
            (Some(us), Some(Status::Ok)) => rough_time(us),
            (Some(us), Some(status)) => format!("{} ({status})", rough_time(us)),
            (_, status) => status.map_or(NO_FIGURE, Status::name).into(),
        };
        let interval = figures.ci_low_percent.zip(figures.ci_high_percent);
        Self {
            message: case.key.if_sized(case.key.message_bytes).map_or(NO_FIGURE.into(), exact_size),
            old: time(figures.old_us, figures.old_status),
            new: time(figures.new_us, figures.new_status),
            change: figures.change_percent.map_or(NO_FIGURE.into(), percent_change),
            interval: interval.map_or(NO_FIGURE.into(), |(low, high)| {
                format!("{} to {}", percent_change(low), percent_change(high))
            }),
            verdict: case.verdict,
        }
    }
}
