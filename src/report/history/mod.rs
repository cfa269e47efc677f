//! Every run of one name over time: its data and its output files.

mod pictures;
mod step;
mod view;

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

pub use view::HistoryView;

use super::diff::{self, Side};
use super::document::Document;
use crate::analysis::diff::stack::StackChange;
use crate::analysis::diff::{Comparison, Measured, Options, compare};
use crate::analysis::{Series, SeriesFigures};
use crate::error::{Error, Result};
use crate::model::{RunStatus, Selector, Status, Verdict, text};
use crate::plan::JobCall;
use crate::store::Run;
use crate::store::tables::{self, columns};

const TABLE: &str = "history.csv";

/// Field names are those of the JSON.
#[derive(Serialize)]
pub struct History {
    pub name: String,
    /// The selection of cases, in words.
    pub selector: String,
    /// Oldest first.
    pub runs: Vec<HistoryEntry>,
    /// Why each run that is left out cannot be read.
    pub unreadable: Vec<String>,
}

#[derive(Serialize)]
pub struct HistoryEntry {
    #[serde(flatten)]
    pub figures: HistoryFigures,
    /// Against the run on the line before.
    pub stack_changes: Vec<StackChange>,
    pub series: Vec<SeriesEntry>,
}

/// The columns of `history.csv`, except the last. Figures come from the selected `ok` cases.
#[derive(Clone, Serialize, Deserialize)]
pub struct HistoryFigures {
    pub number: usize,
    pub directory: String,
    pub run_id: String,
    pub label: Option<String>,
    pub started: DateTime<Utc>,
    pub status: RunStatus,
    pub cases: usize,
    pub ok_cases: usize,
    pub latency_floor_us: Option<f64>,
    pub peak_busbw_gb_per_s: Option<f64>,
    /// The number of the run that the next two fields compare it with.
    pub compared_with: Option<usize>,
    /// The change of time: the geometric mean over the cases that both have.
    pub change_percent: Option<f64>,
    pub verdict: Option<Verdict>,
    pub plan_changed: bool,
    /// A warning about its figures.
    pub note: Option<String>,
    /// Whether it is, or once was, the accepted run of the nightly gate.
    pub accepted: bool,
    /// The number of the earlier accepted run that the next two fields compare it with.
    pub accepted_run: Option<usize>,
    pub since_accepted_percent: Option<f64>,
    pub since_accepted_verdict: Option<Verdict>,
    /// Communication per step of the newest run's job, in this run's first variant.
    pub step_us: Option<f64>,
    pub step_ci_low_us: Option<f64>,
    pub step_ci_high_us: Option<f64>,
    pub step_at_least: Option<bool>,
}

#[derive(Serialize)]
pub struct SeriesEntry {
    pub title: String,
    #[serde(flatten)]
    pub figures: SeriesFigures,
}

/// A run that later ones can be compared with.
struct Reference {
    number: usize,
    plan_hash: String,
    accepted: Option<DateTime<Utc>>,
    cases: Rc<[Measured]>,
}

/// One reference for each plan, the newest last.
#[derive(Default)]
struct References(Vec<Reference>);

impl References {
    /// The reference of this plan, or else of any, so that a quick run in between hides nothing.
    fn compare(&self, plan_hash: &str, cases: &[Measured]) -> Option<(usize, Comparison)> {
        let old = self.0.iter().find(|old| old.plan_hash == plan_hash).or(self.0.last())?;
        Some((old.number, compare([&old.cases, cases], &Options::default()).ok()?))
    }

    /// Replaces the reference of the same plan, unless that was accepted later.
    fn add(&mut self, new: Reference) {
        self.0.retain(|old| old.plan_hash != new.plan_hash || old.accepted > new.accepted);
        if self.0.iter().all(|old| old.plan_hash != new.plan_hash) {
            self.0.push(new);
        }
    }
}

/// Turns runs into entries, oldest first.
struct EntryBuilder<'a> {
    selector: &'a Selector,
    job: &'a [JobCall],
    acceptances: &'a HashMap<String, DateTime<Utc>>,
    last: Option<Run>,
    /// The last finished, undamaged runs.
    finished: References,
    accepted: References,
}

impl History {
    /// `runs` come oldest first, and are opened one at a time. `acceptances` has the time at which
    /// each accepted run was accepted, by the name of its directory.
    pub fn new(
        name: &str,
        runs: impl Iterator<Item = Result<Run>>,
        acceptances: &HashMap<String, DateTime<Utc>>,
        selector: &Selector,
        job: &[JobCall],
    ) -> Self {
        let mut history = Self {
            name: name.into(),
            selector: selector.to_string(),
            runs: Vec::new(),
            unreadable: Vec::new(),
        };
        let (finished, accepted) = Default::default();
        let mut builder =
            EntryBuilder { job, selector, acceptances, last: None, finished, accepted };
        for run in runs {
            match run {
                Ok(run) => history.runs.push(builder.entry(history.runs.len() + 1, run)),
                Err(error) => history.unreadable.push(error.to_string()),
            }
        }
        history
    }

    /// Writes every file of `--out`.
    pub fn write(&self, folder: &Path) -> Result<()> {
        std::fs::create_dir_all(folder).map_err(|error| Error::writing(folder, error))?;
        let rows = self.runs.iter().map(|HistoryEntry { figures, stack_changes, .. }| {
            let [directory, run_id] = [&figures.directory, &figures.run_id].map(|t| text::cell(t));
            let [label, note] =
                [&figures.label, &figures.note].map(|t| t.as_deref().map(text::cell));
            let figures = HistoryFigures { directory, run_id, label, note, ..*figures };
            (figures, text::cell(&text::join(stack_changes, "; ")))
        });
        tables::write(
            &folder.join(TABLE),
            &[columns::<HistoryFigures>(), &["stack_changes"]],
            rows,
        )?;
        let mut document = Document::new("history");
        let plots = pictures::of(self, &mut document);
        let view = HistoryView { plots, ..HistoryView::new(self) };
        document.publish(folder, &format!("History of {}", self.name), &view)
    }
}

impl EntryBuilder<'_> {
    fn entry(&mut self, number: usize, run: Run) -> HistoryEntry {
        let (manifest, last) = (&run.manifest, self.last.as_ref());
        let mut summary = run.medians();
        summary.retain(|case| self.selector.selects(&case.key));
        let series = Series::all(&summary)
            .into_iter()
            .map(|Series { key, figures, .. }| SeriesEntry { title: key.series_title(), figures });
        let series = Vec::from_iter(series);
        let all = |figure: fn(&SeriesFigures) -> Option<f64>| {
            series.iter().filter_map(move |series| figure(&series.figures))
        };
        let cases: Rc<[_]> = Measured::all(summary, &run.replicates).into();
        let (compared_with, step) = self.finished.compare(&manifest.plan_hash, &cases).unzip();
        let (accepted_run, total) = self.accepted.compare(&manifest.plan_hash, &cases).unzip();
        let accepted = self.acceptances.get(&run.directory_name()).copied();
        let damage = run.damage();
        let note = text::join(manifest.note.iter().chain(&damage), "; ");
        let job_step = super::job::selected_step(self.job, &run, self.selector);
        let figures = HistoryFigures {
            number,
            step_us: job_step.as_ref().map(|step| step.us),
            step_ci_low_us: job_step.as_ref().and_then(|step| step.ci_low_us),
            step_ci_high_us: job_step.as_ref().and_then(|step| step.ci_high_us),
            step_at_least: job_step.map(|step| step.at_least),
            directory: run.directory.display().to_string(),
            run_id: manifest.run_id.clone(),
            label: manifest.label.clone(),
            started: manifest.started,
            status: manifest.status,
            cases: cases.len(),
            ok_cases: cases.iter().filter(|case| case.status == Status::Ok).count(),
            latency_floor_us: all(|figures| figures.latency_floor_us).reduce(f64::min),
            peak_busbw_gb_per_s: all(|figures| figures.peak_busbw_gb_per_s).reduce(f64::max),
            compared_with,
            change_percent: step.as_ref().and_then(Comparison::mean_change_percent),
            verdict: step.map(|step| step.verdict),
            plan_changed: last.is_some_and(|last| last.manifest.plan_hash != manifest.plan_hash),
            note: Some(note).filter(|note| !note.is_empty()),
            accepted: accepted.is_some(),
            accepted_run,
            since_accepted_percent: total.as_ref().and_then(Comparison::mean_change_percent),
            since_accepted_verdict: total.map(|total| total.verdict),
        };
        if figures.ok_cases > 0 && !manifest.is_unfinished() && damage.is_empty() {
            let reference = |accepted| {
                let plan_hash = manifest.plan_hash.clone();
                Reference { number, plan_hash, accepted, cases: Rc::clone(&cases) }
            };
            self.finished.add(reference(None));
            if accepted.is_some() {
                self.accepted.add(reference(accepted));
            }
        }
        let options = Options { selector: self.selector.clone(), ..Options::default() };
        let stack_changes = last.map(|last| {
            diff::stack_changes([last, &run].map(|run| Side { run, variant: None }), &options)
        });
        self.last = Some(run);
        HistoryEntry { figures, stack_changes: stack_changes.unwrap_or_default(), series }
    }
}
