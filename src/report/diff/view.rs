//! A diff in words and human units, for every rendering alike.

use serde::Serialize;

use super::{Compared, Diff};
use crate::analysis::diff::{CaseDiff, Comparison, Finding, Sensitivity};
use crate::model::units::{exact_size, percent_change, rough_time};
use crate::model::{Scope, Status, Verdict, Word, text};
use crate::report::document::Plots;
use crate::report::naming::size_range;
use crate::report::table::{MOST_CASE_ROWS, NO_FIGURE};

/// So that the Markdown of a run that moved everywhere still fits a comment on a git host.
const MOST_SERIES_DETAILED: usize = 20;

#[derive(Serialize)]
pub struct DiffView {
    pub verdict: Verdict,
    /// What the verdict rests on: "4 cases got slower".
    pub headline: String,
    /// "96 cases: 4 regressed, 92 unchanged".
    pub counts: String,
    pub cautions: Vec<String>,
    /// The key, the old value and the new.
    pub stack_changes: Vec<[String; 3]>,
    /// The same for recorded facts outside the stack hash.
    pub other_changes: Vec<[String; 3]>,
    /// The worst first.
    pub findings: Vec<FindingView>,
    /// Sizes that only one run measured.
    pub unmatched: Vec<Unmatched>,
    /// Where nothing was found: the largest change, which may well be chance.
    pub unconfirmed: Option<String>,
    /// How small a change these runs could have shown.
    pub sensitivity: Vec<String>,
    pub notes: Vec<String>,
    pub old: String,
    pub new: String,
    /// Those with a finding first.
    pub series: Vec<SeriesView>,
    pub cases_left_out: usize,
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

    pub(super) fn whole(diff: &Diff, plots: Plots) -> Self {
        let mut series = Vec::from_iter(diff.comparison.series());
        series.sort_by_key(|cases| !has_finding(cases));
        let view = Self::with(diff, series.into_iter());
        let shown: usize = view.series.iter().map(|series| series.rows.len()).sum();
        Self { plots, cases_left_out: diff.comparison.cases.len() - shown, ..view }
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
            verdict: comparison.verdict,
            headline: headline(comparison),
            counts: counts(comparison),
            cautions: diff.cautions.clone(),
            stack_changes: diff.stack_changes.iter().map(|change| change.row()).collect(),
            other_changes: diff.other_changes.iter().map(|change| change.row()).collect(),
            findings: (comparison.findings.iter())
                .map(|finding| FindingView::new(finding, &comparison.cases[finding.worst]))
                .collect(),
            unmatched: comparison.series().flat_map(unmatched).collect(),
            unconfirmed: unconfirmed(comparison),
            sensitivity: sensitivity(comparison.sensitivity, comparison.threshold_percent),
            notes: diff.notes.clone(),
            old: named(&diff.old),
            new: named(&diff.new),
            series: series.take_while(|series| !series.rows.is_empty()).collect(),
            cases_left_out: 0,
            plots: Plots::default(),
        }
    }
}

fn has_finding(cases: &[CaseDiff]) -> bool {
    cases.iter().any(|case| case.verdict.is_change())
}

fn headline(comparison: &Comparison) -> String {
    let threshold = comparison.threshold_percent;
    let changed = |by_time: &str, by_status: &str| {
        let findings = || comparison.findings.iter().filter(|f| f.kind == comparison.verdict);
        let statuses = findings().filter(|finding| finding.scope == Scope::Status);
        let statuses: usize = statuses.map(|finding| finding.case_ids.len()).sum();
        let parts =
            [(statuses, by_status), (comparison.count(comparison.verdict) - statuses, by_time)];
        let parts = parts.into_iter().filter(|&(count, _)| count > 0);
        text::join(parts.map(|(n, what)| format!("{} {what}", text::count(n, "case"))), " and ")
    };
    match (comparison.verdict, comparison.count(Verdict::Inconclusive)) {
        (Verdict::Regression, _) => changed("got slower", "stopped passing"),
        (Verdict::Improvement, _) => {
            changed("got faster", "stopped failing") + ", and no regression was found"
        }
        (Verdict::Unchanged, _) => format!("no case moved by more than {threshold}%"),
        (_, 0) => "no case was measured in both runs".into(),
        (_, open) => format!(
            "no regression was found, but a change of {threshold}% is not ruled out in {}",
            text::count(open, "case")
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

fn unconfirmed(comparison: &Comparison) -> Option<String> {
    let open = comparison.cases.iter().filter(|case| case.verdict == Verdict::Inconclusive);
    let changes = open.filter_map(|case| Some((case.figures.change_percent?, case)));
    let factor = |percent: f64| (percent / 100.0).ln_1p().abs();
    let (percent, case) = changes.max_by(|a, b| factor(a.0).total_cmp(&factor(b.0)))?;
    (comparison.findings.is_empty() && percent.abs() > comparison.threshold_percent).then(|| {
        format!("The largest change could be chance: {} at {}.", percent_change(percent), case.key)
    })
}

fn sensitivity(sensitivity: Sensitivity, threshold: f64) -> Vec<String> {
    let Sensitivity { old_replicates: old, new_replicates: new, .. } = sensitivity;
    let reaches = [
        (sensitivity.sizes_percent, "on four adjacent sizes"),
        (sensitivity.run_percent, "in the whole run"),
    ];
    let reaches = reaches.into_iter().filter_map(|(p, place)| Some(format!("{:.0}% {place}", p?)));
    let reaches = text::join(reaches, ", or ");
    let shown = (!reaches.is_empty()).then(|| {
        format!("With {old} and {new} replicates, a slowdown shows from about {reaches}.")
    });
    let needed = sensitivity.replicates_needed.map(|count| {
        let wanted = 2.0 * threshold;
        match count {
            Sensitivity::MOST_REPLICATES => {
                format!("More replicates alone will not show {wanted}%: the times are too noisy.")
            }
            _ => format!("To show {wanted}%, run about {count} replicates a side."),
        }
    });
    let screened = (sensitivity.screened_cases > 0).then(|| {
        format!(
            "This is only a screening of the {} with one replicate a side: it flags large changes \
             that adjacent sizes share. Five replicates a side make it a test.",
            text::count(sensitivity.screened_cases, "case")
        )
    });
    [shown, needed, screened].into_iter().flatten().collect()
}

fn named(run: &Compared) -> String {
    let variant = run.variant.iter().map(|variant| format!(":{variant}"));
    let label = run.label.iter().map(|label| format!(" ({label})"));
    run.directory.clone() + &text::join(variant.chain(label), "")
}

fn unmatched(series: &[CaseDiff]) -> impl Iterator<Item = Unmatched> {
    let stretches = series.chunk_by(|a, b| a.verdict == b.verdict);
    stretches.filter(|cases| cases[0].verdict > Verdict::Unchanged).map(|cases| Unmatched {
        verdict: cases[0].verdict,
        series: cases[0].key.series_title(),
        sizes: size_range(cases[0].key.message_bytes, cases[cases.len() - 1].key.message_bytes),
    })
}

impl FindingView {
    fn new(finding: &Finding, worst: &CaseDiff) -> Self {
        let figures = &worst.figures;
        let (change, detail) = match finding.change_percent {
            Some(percent) => {
                let CaseView { message, old, new, .. } = CaseView::new(worst);
                let place = match finding.series_count {
                    1 => worst.key.if_collective(format!(" at {message}")).unwrap_or_default(),
                    _ => format!(" at {}", worst.key),
                };
                (percent_change(percent), format!("{old} to {new}{place}"))
            }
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
        }
    }
}

impl CaseView {
    pub(super) fn new(case: &CaseDiff) -> Self {
        let figures = &case.figures;
        let time = |us: Option<f64>, status: Option<Status>| match (us, status) {
            (Some(us), Some(Status::Ok)) => rough_time(us),
            (Some(us), Some(status)) => format!("{} ({status})", rough_time(us)),
            (_, status) => status.map_or(NO_FIGURE, Status::name).into(),
        };
        let interval = figures.ci_low_percent.zip(figures.ci_high_percent);
        Self {
            message: case
                .key
                .if_collective(case.key.message_bytes)
                .map_or(NO_FIGURE.into(), exact_size),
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
