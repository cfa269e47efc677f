//! The output of `export` for the formats that deploy a tuning run's winners.

use std::path::{Path, PathBuf};

use crate::cli::{Global, output};
use crate::error::{Error, Result};
use crate::export::tuning::Deployment;
use crate::model::text;

const MOST_SUMMARY_LINES: usize = 40;

/// Where the job will find the file. Workers may start in another folder.
pub fn final_path(out: &Path) -> Result<PathBuf> {
    let out = if out == Path::new("-") { "nccl_tuner.conf".as_ref() } else { out };
    std::path::absolute(out).map_err(|error| Error::writing(out, error))
}

/// Standard output is a plan, with all else as its comments, unless the file itself goes there.
pub fn report(deployment: &Deployment, out: &Path, global: &Global) -> Result<()> {
    let is_printed = out == Path::new("-");
    if global.json && !is_printed {
        let mut json = serde_json::json!(deployment);
        json["path"] = out.display().to_string().into();
        return output::json(&json);
    }
    let mut lines = deployment.summary.clone();
    if lines.len() > MOST_SUMMARY_LINES {
        // The last lines say how to deploy.
        let cut = MOST_SUMMARY_LINES - 5..lines.len() - 4;
        let more = format!("  and {} more lines, which --json has", cut.len());
        lines.splice(cut, [more]);
    }
    lines.splice(0..0, (!is_printed).then(|| format!("Wrote {}.", out.display())));
    lines.extend(deployment.check_plan.iter().map(|_| "Run this plan to check the result:".into()));
    let comments = lines.iter().map(|line| format!("# {}", line.replace(char::is_control, " ")));
    let plan = deployment.check_plan.iter().map(|plan| format!("\n{plan}"));
    let all = text::join(comments.chain(plan), "\n");
    if is_printed {
        output::say(&all);
        return Ok(());
    }
    output::print(&all)
}
