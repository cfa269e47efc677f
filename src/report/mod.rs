//! What is derived from a run: its summary tables and its report.

pub mod diff;
pub mod history;
pub mod markdown;
mod view;

pub use view::{SeriesView, View};

use crate::analysis::{CaseSummary, Figures, Series, SeriesFigures};
use crate::error::Result;
use crate::model::CaseKey;
use crate::store::tables::{self, columns};
use crate::store::{Run, files};

pub const SUMMARY: &str = "summary.csv";
pub const SERIES: &str = "series.csv";
pub const REPORT: &str = "report.md";

/// Writes every derived file. They depend only on the run's own files, so this can be repeated.
pub fn rebuild(run: &Run, summary: &[CaseSummary]) -> Result<()> {
    let report = markdown::render(
        REPORT,
        include_str!("../../templates/report.md"),
        &View::new(run, summary),
    )?;

    let rows = summary.iter().map(|case| (case.case_id, &case.key, &case.figures));
    tables::write(
        &run.directory.join(SUMMARY),
        &[&["case_id"], &CaseKey::COLUMNS, columns::<Figures>()],
        rows,
    )?;

    let all = Series::all(summary);
    let rows = all.iter().map(|series| (without_size(series.key.cells()), &series.figures));
    tables::write(
        &run.directory.join(SERIES),
        &[&without_size(CaseKey::COLUMNS), columns::<SeriesFigures>()],
        rows,
    )?;

    crate::export::run_tables::rebuild(run, summary)?;
    files::replace(&run.directory.join(REPORT), report)
}

/// The values of the columns that identify a series.
fn without_size<T>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    let named = CaseKey::COLUMNS.into_iter().zip(values);
    named.filter(|(column, _)| *column != "message_bytes").map(|(_, value)| value).collect()
}
