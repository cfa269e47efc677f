//! A history in words and readable units, for the terminal, Markdown and HTML.

use std::path::Path;

use serde::Serialize;

use super::{History, HistoryEntry};
use crate::model::text;
use crate::model::units::{percent_change, rough_time, three_digits};
use crate::report::document::Plots;

#[derive(Serialize)]
pub struct HistoryView<'a> {
    pub name: &'a str,
    pub selector: &'a str,
    pub unreadable: &'a [String],
    pub has_step: bool,
    pub lines: Vec<HistoryLine>,
    pub plots: Plots,
}

#[derive(Serialize)]
pub struct HistoryLine {
    pub number: String,
    pub run: String,
    /// With the run's note.
    pub label: String,
    pub status: String,
    /// "22/24".
    pub ok: String,
    /// Empty without a job.
    pub step: String,
    pub floor: String,
    pub peak: String,
    pub change: String,
    pub verdict: String,
    /// "+8.2% since run 1, regression", or "accepted".
    pub since_accepted: String,
    /// The changes of the stack and the plan.
    pub changes: String,
}

impl<'a> HistoryView<'a> {
    pub fn new(history: &'a History) -> Self {
        let History { name, selector, runs, unreadable } = history;
        Self {
            name,
            selector,
            unreadable,
            has_step: runs.iter().any(|run| run.figures.step_us.is_some()),
            lines: runs.iter().map(HistoryLine::new).collect(),
            plots: Plots::default(),
        }
    }
}

impl HistoryLine {
    fn new(HistoryEntry { figures, stack_changes, .. }: &HistoryEntry) -> Self {
        let shown =
            |figure: Option<f64>, format: fn(f64) -> String| figure.map_or("-".into(), format);
        let note = figures.note.as_ref().map(|note| format!("({note})"));
        let plan = figures.plan_changed.then(|| "the plan".to_owned());
        let name = Path::new(&figures.directory).file_name().unwrap_or_default();
        let since_accepted =
            figures.accepted_run.zip(figures.since_accepted_verdict).map(|(old, verdict)| {
                format!(
                    "{} since run {old}, {verdict}",
                    shown(figures.since_accepted_percent, percent_change)
                )
            });
        let accepted = figures.accepted.then(|| "accepted".to_owned());
        Self {
            number: figures.number.to_string(),
            run: name.display().to_string(),
            label: text::join(figures.label.iter().chain(&note), " "),
            status: figures.status.to_string(),
            ok: format!("{}/{}", figures.ok_cases, figures.cases),
            step: super::step::words(figures).unwrap_or_default(),
            floor: shown(figures.latency_floor_us, rough_time),
            peak: shown(figures.peak_busbw_gb_per_s, three_digits),
            change: shown(figures.change_percent, percent_change),
            verdict: match figures.verdict.zip(figures.compared_with) {
                Some((verdict, old)) if old + 1 == figures.number => verdict.to_string(),
                Some((verdict, old)) => format!("{verdict} since run {old}"),
                None => "-".into(),
            },
            since_accepted: match text::join(since_accepted.into_iter().chain(accepted), "; ") {
                words if words.is_empty() => "-".into(),
                words => words,
            },
            changes: text::join(stack_changes.iter().map(ToString::to_string).chain(plan), "; "),
        }
    }
}
