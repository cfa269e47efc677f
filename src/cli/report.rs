//! `collplan report`: rebuilds the files that are derived from a run's measurements.

use std::path::{Path, PathBuf};

use clap::Args;

use super::{Global, RunName, output, plan_file};
use crate::error::{Error, Exit, Result};
use crate::plan::limits;
use crate::report::{self, Template};

/// Rebuild a run's summaries, plots and reports from its measurements
#[derive(Args)]
#[command(
    after_help = "Examples:\n  collplan report latest\n  collplan report latest --template ticket.md"
)]
pub struct ReportArgs {
    #[command(flatten)]
    name: RunName,
    /// A Tera template for report.md, or for report.html if its name ends in .html
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,
}

impl ReportArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let template = self.template.as_deref().map(read).transpose()?;
        let run = global.open(&self.name.run)?;
        run.manifest.all_damage(&run.directory).iter().for_each(|damage| output::warn(damage));
        if run.manifest.is_unfinished() {
            output::warn(&format!("the run is unfinished ({})", run.manifest.status));
        }
        let summary = run.summary()?;
        report::rebuild_with(&run, &summary, template.as_ref())?;
        crate::store::unreported::clear(&run.directory);
        super::export::mention_tables(&run, &summary);
        let directory = run.directory.display().to_string();
        let [report, page] =
            [report::REPORT, report::PAGE].map(|file| format!("{directory}/{file}"));
        if global.json {
            output::json(
                &serde_json::json!({ "directory": directory, "report": report, "html": page, "status": run.manifest.status }),
            )?;
        } else {
            output::print(&format!("{page}\n{report}"))?;
        }
        Ok(Exit::Done)
    }
}

fn read(path: &Path) -> Result<Template> {
    let bytes = plan_file::read_bytes(path, limits::PLAN_BYTES)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        return Err(Error::reading(path, "a template must be saved as UTF-8"));
    }
    Ok(Template { name: path.display().to_string(), text: text.replace("\r\n", "\n") })
}
