//! `collplan history`: every run of one name over time.

use std::path::PathBuf;

use clap::Args;

use super::{Global, output};
use crate::error::{Error, Exit, Result};
use crate::model::{Condition, Selector};
use crate::report::TextTable;
use crate::report::history::{History, HistoryView};
use crate::store::{Run, Runs};

/// Show every run of a name over time, with the changes of its stack
#[derive(Args)]
#[command(after_help = "Examples:\n  collplan history quickstart\n  \
                        collplan history a3 --where op=all_reduce --where message_bytes=1MiB --out trend")]
pub struct HistoryArgs {
    /// The name of a plan or an import
    name: String,
    /// Only these cases, such as `op=all_reduce` or `from_bytes=1MiB`
    #[arg(long = "where", value_name = "COLUMN=VALUE")]
    conditions: Vec<Condition>,
    /// Also write the history's files into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl HistoryArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let selector = Selector::from_iter(self.conditions);
        let runs = Runs::list(&global.runs_dir)?;
        let acceptances = runs.acceptances(&self.name).unwrap_or_else(|error| {
            output::warn(&format!("the accepted runs are not known: {error}"));
            Default::default()
        });
        let directories = runs.all_of(&self.name)?;
        // One set of weights for all runs, so that the line moves only when the times do.
        let mut newest_first = directories.iter().rev().flatten();
        let job =
            newest_first.find_map(|path| Run::open(path).ok()?.job().ok()).unwrap_or_default();
        let runs = directories.into_iter().map(|directory| Run::open(&directory?));
        let history = History::new(&self.name, runs, &acceptances, &selector, &job);
        for error in &history.unreadable {
            output::warn(&format!("a run is left out: {error}"));
        }
        if history.runs.iter().all(|run| run.figures.cases == 0) {
            return Err(Error::Input(match history.runs.is_empty() {
                true => format!("no run of {} can be read", self.name),
                false => format!("no run of {} has a case with {selector}", self.name),
            }));
        }
        if global.json {
            output::json(&history)?;
        } else {
            output::print(&table(HistoryView::new(&history)))?;
        }
        if let Some(folder) = &self.out {
            history.write(folder)?;
            output::say(&format!("wrote the history into {}", folder.display()));
        }
        Ok(Exit::Done)
    }
}

fn table(view: HistoryView) -> String {
    let headings = [
        ">",
        "run",
        "label",
        "status",
        ">ok",
        ">step",
        ">latency floor",
        ">peak bus GB/s",
        ">time",
        "verdict",
        "since accepted",
        "what changed",
    ];
    let rows = view.lines.into_iter().map(|l| {
        [
            l.number,
            l.run,
            l.label,
            l.status,
            l.ok,
            l.step,
            l.floor,
            l.peak,
            l.change,
            l.verdict,
            l.since_accepted,
            l.changes,
        ]
    });
    let mut table = TextTable::whole(headings, rows);
    if let Some(at) = headings.iter().position(|&it| it == ">step" && !view.has_step) {
        table.columns.remove(at);
        table.rows.iter_mut().for_each(|row| drop(row.remove(at)));
    }
    output::line_for_each_row(&table)
}
