//! `collplan list`: the stored runs.

use clap::Args;

use super::show::RunJson;
use super::{Global, output};
use crate::error::{Exit, Result};
use crate::model::{RunStatus, text};
use crate::store::{Run, Runs};

/// With their heading they fit a screen.
const MOST_RUNS: usize = 45;

/// List the runs, oldest first
#[derive(Args)]
#[command(after_help = "Example:\n  collplan list --runs-dir results")]
pub struct ListArgs {
    /// Also list the older runs, which do not fit a screen
    #[arg(long)]
    all: bool,
}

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
            let older = if self.all { 0 } else { readable.len().saturating_sub(MOST_RUNS) };
            let (older, newest) = readable.split_at(older);
            if !older.is_empty() {
                let is_complete = |status| status == RunStatus::Complete;
                let incomplete = older.iter().filter(|run| !is_complete(run.manifest.status));
                output::print(&format!(
                    "`collplan list --all` also lists {}, {} of them not complete",
                    text::count(older.len(), "older run"),
                    incomplete.count()
                ))?;
            }
            let rows = newest.iter().map(|run| {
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
            output::print(&output::table(["run", "back end", "status", ">ok", "label"], rows))?;
        }
        Ok(Exit::Done)
    }
}
