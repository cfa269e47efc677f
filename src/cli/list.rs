//! `collplan list`: the stored runs.

use clap::Args;

use super::show::RunJson;
use super::{Global, output};
use crate::error::{Exit, Result};
use crate::model::text;
use crate::report::TextTable;
use crate::store::{Run, Runs};

/// List the runs, oldest first
#[derive(Args)]
#[command(after_help = "Example:\n  collplan list --runs-dir results")]
pub struct ListArgs {}

impl ListArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let Runs { mut readable, unreadable, .. } = Runs::list(&global.runs_dir)?;
        unreadable.iter().for_each(|(_, error)| output::warn(&error.to_string()));
        // The counts of an unfinished run must be computed from its rows.
        for listed in readable.iter_mut().filter(|listed| listed.manifest.is_unfinished()) {
            match Run::open(&listed.directory) {
                Ok(run) => listed.manifest = run.manifest,
                Err(error) => output::warn(&error.to_string()),
            }
        }
        if global.json {
            let runs = readable.iter().map(|run| RunJson {
                directory: run.directory.display().to_string(),
                manifest: &run.manifest,
                cases: None,
            });
            output::json(&Vec::from_iter(runs))?;
        } else if readable.is_empty() {
            output::say(&format!("no runs in {}", global.runs_dir.display()));
        } else {
            let rows = readable.iter().map(|run| {
                let manifest = &run.manifest;
                let note = manifest.note.as_ref().map(|note| format!("({note})"));
                let note =
                    note.or(manifest.is_cut_short().then(|| "(cut short by --budget)".into()));
                let cases = format!("{}/{}", manifest.counts.ok, manifest.counts.cases);
                let label = text::join(manifest.label.iter().chain(&note), " ");
                [
                    run.directory_name(),
                    manifest.backend.clone(),
                    manifest.status.to_string(),
                    cases,
                    label,
                ]
            });
            let table = TextTable::whole(["run", "back end", "status", ">ok", "label"], rows);
            output::print(&output::line_for_each_row(&table))?;
        }
        Ok(Exit::Done)
    }
}
