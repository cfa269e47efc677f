//! `collplan verify`: checks that a run's files are unchanged.

use clap::Args;

use super::{Global, RunName, output};
use crate::error::{Exit, Result};
use crate::model::text;
use crate::store::{Manifest, Run, Runs};

/// Check a run's files against their checksums
#[derive(Args)]
#[command(after_help = "Example:\n  collplan verify latest")]
pub struct VerifyArgs {
    #[command(flatten)]
    name: RunName,
}

impl VerifyArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let directory = Runs::find(&global.runs_dir, &self.name.run)?;
        Manifest::refuse_newer(&directory)?;
        let manifest = Manifest::read(&directory);
        let mut damage = manifest.as_ref().map_or_else(
            |error| vec![error.to_string()],
            |manifest| manifest.all_damage(&directory),
        );
        if damage.is_empty() {
            // A killed run has no checksums for its measurements, so their row counts are checked.
            let read = Run::open(&directory).and_then(|run| run.each_sample(|_| ()));
            damage.extend(read.err().map(|error| error.to_string()));
        }
        let (files, unfinished) = manifest
            .map_or((0, false), |manifest| (manifest.checksums.len(), manifest.is_unfinished()));
        let directory = directory.display().to_string();
        if global.json {
            let intact = damage.is_empty();
            output::json(
                &serde_json::json!({ "directory": directory, "intact": intact, "files": files, "unfinished": unfinished, "damage": damage }),
            )?;
        } else if damage.is_empty() {
            let state = if unfinished { "intact but unfinished" } else { "intact" };
            output::print(&format!(
                "{directory} is {state}: {} match their checksums",
                text::count(files, "file")
            ))?;
        } else {
            output::print(&format!("{directory} is damaged:\n  {}", damage.join("\n  ")))?;
        }
        Ok(if damage.is_empty() { Exit::Done } else { Exit::Finding })
    }
}
