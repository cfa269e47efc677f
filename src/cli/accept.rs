//! `collplan accept`: makes a run the baseline of the nightly gate.

use clap::Args;

use super::{Global, RunName, output};
use crate::error::{Error, Exit, Result};
use crate::model::RunStatus;
use crate::store::{Run, Runs};

/// Accept a run as the baseline that `run --baseline previous` compares with
#[derive(Args)]
#[command(after_help = "Example:\n  collplan accept latest")]
pub struct AcceptArgs {
    #[command(flatten)]
    name: RunName,
}

impl AcceptArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let run = global.open(&self.name.run)?;
        require_complete(&run, "be accepted")?;
        let directory = run.directory.display().to_string();
        let in_runs_dir = global.runs_dir.join(run.directory_name());
        if in_runs_dir.canonicalize().ok() != run.directory.canonicalize().ok() {
            return Err(Error::Input(format!(
                "{directory} is not in {}, where the gate looks for its baseline; \
                 copy it there, or give its folder as --runs-dir",
                global.runs_dir.display()
            )));
        }
        run.accept(&Runs::list(&global.runs_dir)?)?;
        let (name, plan_hash) = (&run.manifest.name, &run.manifest.plan_hash);
        if global.json {
            output::json(
                &serde_json::json!({ "directory": directory, "name": name, "plan_hash": plan_hash }),
            )?;
        } else {
            output::print(&format!(
                "accepted as the baseline of {name} (plan hash {plan_hash}); \
                 commit the directory to share that\n{directory}"
            ))?;
        }
        Ok(Exit::Done)
    }
}

/// Later runs are only checked on the cases that their reference has figures for, so a reference
/// must have them all. `purpose` ends the sentence "it cannot ...".
pub fn require_complete(run: &Run, purpose: &str) -> Result<()> {
    let manifest = &run.manifest;
    let flaw = match manifest.all_damage(&run.directory).first() {
        Some(damage) => format!("it is damaged: {damage}"),
        None if manifest.status != RunStatus::Complete => {
            format!("it is {} ({})", manifest.status, manifest.counts)
        }
        None if manifest.counts.ok == 0 => "it has no measured case".into(),
        None => return Ok(()),
    };
    Err(Error::Input(format!("{} cannot {purpose}: {flaw}", run.directory.display())))
}
