//! What is derived from a run: its summary tables, its plots and its report.

mod about;
pub mod alike;
mod answers;
pub mod budget;
pub mod cases;
mod causes;
mod comparison;
mod context;
mod devices;
pub mod diff;
mod dispatch;
mod document;
pub mod history;
pub mod job;
pub mod load;
mod naming;
mod nodes;
mod overlap;
mod panel;
mod pictures;
mod plot;
mod rankings;
mod rare_faults;
mod remarks;
pub mod scaling;
mod soak;
mod stack;
mod startup;
mod table;
mod template;
mod terms;
mod time_spent;
mod trace;
mod view;
mod winners;

pub use rare_faults::RareFaults;
pub use table::TextTable;
pub use template::Template;
pub use view::View;

use self::context::{OwnContext, ReportContext};
use self::document::Document;
use self::rankings::Rankings;
use crate::analysis::curve::AlphaBeta;
use crate::analysis::{CaseSummary, Figures, SeriesFigures};
use crate::error::Result;
use crate::model::CaseKey;
use crate::store::Run;
use crate::store::tables::{self, columns};

pub const SUMMARY: &str = "summary.csv";
pub const SERIES: &str = "series.csv";
const TERMS: &str = "terms.csv";
pub const REPORT: &str = "report.md";
pub const PAGE: &str = "report.html";

/// Writes every derived file. They depend only on the run's own files, so this can be repeated.
pub fn rebuild(run: &Run, summary: &[CaseSummary]) -> Result<()> {
    rebuild_with(run, summary, None)
}

/// Does the computing of [`rebuild`] and writes nothing, so that it can be timed.
pub fn rehearse(run: &Run) -> Result<()> {
    let (summary, mut document) = (run.summary()?, Document::new("report"));
    let view = View::new(run, &summary);
    let rankings = Rankings::new(&view);
    let markdown = template::render(REPORT, &ReportContext::new(&view, &rankings, &mut document))?;
    document.html(&run.manifest.name, &markdown).map(drop)
}

/// Nothing is written until the template has been rendered.
pub fn rebuild_with(run: &Run, summary: &[CaseSummary], own: Option<&Template>) -> Result<()> {
    let view = View::new(run, summary);
    let mut document = Document::new("report");
    let rankings = Rankings::new(&view);
    let context = ReportContext::new(&view, &rankings, &mut document);
    let render = |own: &Template| own.render(&OwnContext::new(&context, &view));
    let markdown = match own {
        Some(own) if !own.is_html() => render(own)?,
        _ => template::render(REPORT, &context)?,
    };
    let html = match own {
        Some(own) if own.is_html() => render(own)?,
        _ => document.html(&run.manifest.name, &markdown)?,
    };

    let rows = summary.iter().map(|case| (case.case_id, &case.key, &case.figures));
    tables::write(
        &run.directory.join(SUMMARY),
        &[&["case_id"], &CaseKey::COLUMNS, columns::<Figures>()],
        rows,
    )?;

    const SIZE: &[&str] = &["message_bytes"];
    let rows =
        view.series.iter().map(|series| (without(SIZE, series.key.cells()), &series.figures));
    tables::write(
        &run.directory.join(SERIES),
        &[&without(SIZE, CaseKey::COLUMNS), columns::<SeriesFigures>()],
        rows,
    )?;

    let terms = Vec::from_iter(terms::all(&view).map(|(key, it)| (without(SIZE, key.cells()), it)));
    let path = run.directory.join(TERMS);
    if !terms.is_empty() || path.exists() {
        tables::write(&path, &[&without(SIZE, CaseKey::COLUMNS), columns::<AlphaBeta>()], terms)?;
    }

    rankings.write(run)?;
    crate::export::run_tables::rebuild(run, summary)?;
    document.write(&run.directory, &markdown, &html)
}

/// The values of the identifying columns, less those that are left out.
fn without<T>(left_out: &[&str], values: impl IntoIterator<Item = T>) -> Vec<T> {
    let named = CaseKey::COLUMNS.into_iter().zip(values);
    named.filter(|(column, _)| !left_out.contains(column)).map(|(_, value)| value).collect()
}
