//! `collplan report`: rebuilds what is derived from a run's measurements.

use clap::Args;

use super::{Global, RunName, output};
use crate::error::{Exit, Result};
use crate::report;

/// Rebuild a run's summaries and report from its measurements
#[derive(Args)]
#[command(after_help = "Example:\n  collplan report latest")]
pub struct Report {
    #[command(flatten)]
    name: RunName,
}

impl Report {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let run = global.open(&self.name.run)?;
        run.manifest.all_damage(&run.directory).iter().for_each(|damage| output::warn(damage));
        if run.manifest.is_unfinished() {
            output::warn(&format!("the run is unfinished ({})", run.manifest.status));
        }
        let summary = run.summary()?;
        report::rebuild(&run, &summary)?;
        super::export::mention_tables(&run, &summary);
        let [directory, report] = [run.directory.clone(), run.directory.join(report::REPORT)]
            .map(|path| path.display().to_string());
        if global.json {
            output::json(
                &serde_json::json!({ "directory": directory, "report": report, "status": run.manifest.status }),
            )?;
        } else {
            output::print(&report)?;
        }
        Ok(Exit::Done)
    }
}
