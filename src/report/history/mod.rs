//! Every run of one name over time: its data, and the files made of it.

mod pictures;
mod view;

use std::path::Path;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

pub use view::HistoryView;

use super::diff::{self, Side};
use super::document::Document;
use crate::analysis::diff::stack::StackChange;
use crate::analysis::diff::{Measured, Options, compare};
use crate::analysis::{Series, SeriesFigures};
use crate::error::{Error, Result};
use crate::model::{RunStatus, Selector, Status, Verdict, text};
use crate::store::Run;
use crate::store::tables::{self, columns};

const TABLE: &str = "history.csv";

/// Field names are those of the JSON.
#[derive(Serialize)]
pub struct History {
    pub name: String,
    /// The cases that count, in words.
    pub selector: String,
    /// Oldest first.
    pub runs: Vec<Entry>,
    /// Why each run that is left out cannot be read.
    pub unreadable: Vec<String>,
}

#[derive(Serialize)]
pub struct Entry {
    #[serde(flatten)]
    pub figures: Figures,
    /// Against the run on the line before.
    pub stack_changes: Vec<StackChange>,
    pub series: Vec<SeriesEntry>,
}

/// The columns of `history.csv` but the last. Figures come from the selected `ok` cases.
#[derive(Clone, Serialize, Deserialize)]
pub struct Figures {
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
    /// The number of the run that the next two compare it with.
    pub compared_with: Option<usize>,
    /// Of time: the geometric mean over the cases that both have.
    pub change_percent: Option<f64>,
    pub verdict: Option<Verdict>,
    pub plan_changed: bool,
    /// Why its figures must not be taken at face value.
    pub note: Option<String>,
}

#[derive(Serialize)]
pub struct SeriesEntry {
    pub title: String,
    #[serde(flatten)]
    pub figures: SeriesFigures,
}

/// A run that later ones can be compared with.
struct Earlier {
    number: usize,
    plan_hash: String,
    cases: Vec<Measured>,
}

impl History {
    /// `runs` come oldest first, and are opened one at a time.
    pub fn new(name: &str, runs: impl Iterator<Item = Result<Run>>, selector: &Selector) -> Self {
        let mut history = Self {
            name: name.into(),
            selector: selector.to_string(),
            runs: Vec::new(),
            unreadable: Vec::new(),
        };
        let (mut last, mut earlier) = (None, Vec::new());
        for run in runs {
            match run {
                Ok(run) => {
                    let number = history.runs.len() + 1;
                    history.runs.push(entry(number, &run, last.as_ref(), &mut earlier, selector));
                    last = Some(run);
                }
                Err(error) => history.unreadable.push(error.to_string()),
            }
        }
        history
    }

    /// Writes every file of `--out`.
    pub fn write(&self, folder: &Path) -> Result<()> {
        std::fs::create_dir_all(folder).map_err(|error| Error::writing(folder, error))?;
        let rows = self.runs.iter().map(|Entry { figures, stack_changes, .. }| {
            let [directory, run_id] = [&figures.directory, &figures.run_id].map(|t| text::cell(t));
            let [label, note] =
                [&figures.label, &figures.note].map(|t| t.as_deref().map(text::cell));
            let figures = Figures { directory, run_id, label, note, ..*figures };
            (figures, text::cell(&text::join(stack_changes, "; ")))
        });
        tables::write(&folder.join(TABLE), &[columns::<Figures>(), &["stack_changes"]], rows)?;
        let mut document = Document::new("history");
        let plots = pictures::of(self, &mut document);
        let view = HistoryView { plots, ..HistoryView::new(self) };
        document.publish(folder, &format!("History of {}", self.name), &view)
    }
}

/// A run is compared with the last sound one of its plan, or else of any, so that a quick or an
/// interrupted run in between hides nothing. `earlier` keeps one for each plan, the newest last.
fn entry(
    number: usize,
    run: &Run,
    last: Option<&Run>,
    earlier: &mut Vec<Earlier>,
    selector: &Selector,
) -> Entry {
    let manifest = &run.manifest;
    let mut summary = run.medians();
    summary.retain(|case| selector.selects(&case.key));
    let series = Series::all(&summary)
        .into_iter()
        .map(|Series { key, figures, .. }| SeriesEntry { title: key.series_title(), figures });
    let series = Vec::from_iter(series);
    let all = |figure: fn(&SeriesFigures) -> Option<f64>| {
        series.iter().filter_map(move |series| figure(&series.figures))
    };
    let cases = Measured::all(summary, &run.replicates);
    let same_plan = |old: &Earlier| old.plan_hash == manifest.plan_hash;
    let compared = earlier.iter().find(|old| same_plan(old)).or(earlier.last()).and_then(|old| {
        Some((old.number, compare([&old.cases, &cases], &Options::default()).ok()?))
    });
    let (compared_with, comparison) = compared.unzip();
    let damage = run.damage();
    let note = text::join(manifest.note.iter().chain(&damage), "; ");
    let figures = Figures {
        number,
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
        change_percent: comparison.as_ref().and_then(|diff| diff.mean_change_percent()),
        verdict: comparison.map(|diff| diff.verdict),
        plan_changed: last.is_some_and(|last| last.manifest.plan_hash != manifest.plan_hash),
        note: Some(note).filter(|note| !note.is_empty()),
    };
    if figures.ok_cases > 0 && !manifest.is_unfinished() && damage.is_empty() {
        earlier.retain(|old| !same_plan(old));
        earlier.push(Earlier { number, plan_hash: manifest.plan_hash.clone(), cases });
    }
    let whole = |run| Side { run, variant: None };
    let options = Options { selector: selector.clone(), ..Options::default() };
    let stack_changes = last.map(|last| diff::stack_changes([last, run].map(whole), &options));
    Entry { figures, stack_changes: stack_changes.unwrap_or_default(), series }
}
