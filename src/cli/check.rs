//! `collplan check`: a run against floors and ceilings.

use std::path::PathBuf;

use clap::Args;

use super::{Global, RunName, output, plan_file};
use crate::analysis::expect::{self, Checked};
use crate::error::{Error, Exit, Result};
use crate::model::text;
use crate::plan::{Expectation, Source};
use crate::report::diff::cautions_of;

/// Hold a run against `[[expect]]`, and exit 1 if any is missed
#[derive(Args)]
#[command(
    after_help = "Examples:\n  collplan check latest\n  collplan check latest --plan acceptance.toml"
)]
pub struct CheckArgs {
    #[command(flatten)]
    name: RunName,
    /// Use this file's expectations in place of the run's own; it may hold nothing else
    #[arg(long, value_name = "PLAN")]
    plan: Option<PathBuf>,
}

impl CheckArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let run = global.open(&self.name.run)?;
        let checked = match &self.plan {
            Some(path) => {
                let source = Source { path, text: &plan_file::read(path)? };
                expect::check(&Expectation::all_of(source)?, &run.medians())
            }
            None => run.checked(&run.medians())?,
        };
        if checked.is_empty() {
            return Err(Error::Input(match &self.plan {
                Some(path) => format!("{} has no [[expect]]", path.display()),
                None => format!(
                    "{} has no [[expect]]; --plan names a file that has some",
                    run.manifest.run_id
                ),
            }));
        }
        let (met, cautions) = (expect::all_met(&checked), cautions_of("The run", &run));
        let directory = run.directory.display().to_string();
        if global.json {
            output::json(&serde_json::json!({
                "directory": directory, "met": met, "cautions": cautions, "expectations": checked,
            }))?;
        } else {
            let lines = [lines(&checked)].into_iter().chain(cautions).chain([directory]);
            output::print(&text::join(lines, "\n"))?;
        }
        Ok(if met { Exit::Done } else { Exit::Finding })
    }
}

/// The count, then each expectation in the plan's order.
pub fn lines(checked: &[Checked]) -> String {
    let all = text::count(checked.len(), "expectation");
    let count = match checked.iter().filter(|one| !one.met).count() {
        0 => format!("{all} met"),
        missed => format!("{missed} of {all} missed"),
    };
    let each = checked.iter().map(|Checked { met, selector, limit, outcome, .. }| {
        let word = if *met { "met" } else { "missed" };
        format!("  {word:6}  {limit} for {selector}\n          {outcome}")
    });
    text::join([count].into_iter().chain(each), "\n")
}
