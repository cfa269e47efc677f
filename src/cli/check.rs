//! `collplan check`: a run against its expectations.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use clap::Args;

use super::accept::require_complete;
use super::junit::{Junit, JunitArgs};
use super::{Global, RunName, output, plan_file};
use crate::analysis::diff::Measured;
use crate::analysis::expect::{self, Checked};
use crate::analysis::limits;
use crate::error::{Error, Exit, Result};
use crate::model::text;
use crate::plan::{Expectation, Source};
use crate::report::diff::cautions_of;
use crate::store::{Run, files};

/// Starts a file of derived limits. No other file is replaced.
const DERIVED: &str = "# Written by `collplan check --write-expect`";

/// Check a run against `[[expect]]`, and exit 1 if a limit is missed or a node is suspect
#[derive(Args)]
#[command(after_help = "Examples:\n  collplan check latest\n  \
                        collplan check good-node --write-expect acceptance.toml\n  \
                        collplan check latest --plan acceptance.toml")]
pub struct CheckArgs {
    #[command(flatten)]
    name: RunName,
    /// Use the expectations of this file instead of the run's own: a plan, or only `[[expect]]` tables
    #[arg(long, value_name = "PLAN")]
    plan: Option<PathBuf>,
    /// Derive limits from this run, with a margin for its noise, and write them to this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["plan", "junit"])]
    write_expect: Option<PathBuf>,
    #[command(flatten)]
    junit: JunitArgs,
}

impl CheckArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        match &self.write_expect {
            Some(path) => write_expectations(&global.open(&self.name.run)?, path, global),
            None => self.junit.record(|junit| self.check(junit, global)),
        }
    }

    fn check(&self, junit: &mut Junit, global: &Global) -> Result<Exit> {
        let run = global.open(&self.name.run)?;
        let (expectations, job) = match &self.plan {
            Some(path) => {
                let source = Source { path, text: &plan_file::read(path)? };
                (Expectation::all_of(source)?, crate::plan::job_of(source)?)
            }
            None => (run.expectations()?, Vec::new()),
        };
        // Only a percentile needs the samples, which take far longer to read.
        let needs_samples = expectations.iter().any(|one| one.max_p99_us.is_some());
        let summary = if needs_samples { run.summary()? } else { run.medians() };
        let mut checked = match &self.plan {
            Some(path) if expectations.is_empty() => {
                return Err(Error::Input(format!("{} has no [[expect]]", path.display())));
            }
            Some(_) => run.checked_against(&expectations, &job, &summary)?,
            None => run.checked(&summary)?,
        };
        if checked.is_empty() {
            return Err(Error::Input(format!(
                "{} has no [[expect]]; --plan names a file that has some",
                run.manifest.run_id
            )));
        }
        checked.extend(expect::of_damage(&run.damage()));
        junit.add_expectations(&run.manifest.name, &checked);
        let (met, cautions) = (expect::all_met(&checked), cautions_of("The run", &run));
        let directory = run.directory.display().to_string();
        if global.json {
            output::json(&serde_json::json!({
                "directory": directory, "met": met, "cautions": cautions, "expectations": checked,
            }))?;
        } else {
            let (count, each) = listed(&Vec::from_iter(&checked));
            let lines = [count].into_iter().chain(each).chain(cautions).chain([directory]);
            output::print(&text::join(lines, "\n"))?;
        }
        Ok(if met { Exit::Done } else { Exit::Finding })
    }
}

fn write_expectations(run: &Run, path: &Path, global: &Global) -> Result<Exit> {
    require_complete(run, "give limits")?;
    let summary = run.medians();
    if let Some(suspects) = run.checked_against(&[], &[], &summary)?.first() {
        let (directory, outcome) = (run.directory.display(), &suspects.outcome);
        return Err(Error::Input(format!("{directory} cannot give limits: {outcome}")));
    }
    let shown = path.display().to_string();
    match fs::read(path) {
        Ok(bytes) if bytes.starts_with(DERIVED.as_bytes()) => {}
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        _ => return Err(Error::Input(format!("{shown} exists already; name another file"))),
    }
    cautions_of("The run", run).iter().for_each(|caution| output::warn(caution));
    let skipped = run.manifest.counts.skipped.saturating_sub(run.plan_skips()?.len() as u64);
    if skipped > 0 {
        let cases = text::count(skipped, "case");
        output::warn(&format!("no limit is written for {cases} that this machine had to skip"));
    }

    let expectations = limits::derive(&Measured::all(summary, &run.replicates))?;
    let (count, tables) = (expectations.len(), Expectation::file(expectations));
    let source = text::one_line(&run.directory_name());
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map_err(|error| Error::writing(folder, error))?;
    files::replace(path, format!("{DERIVED} from {source}.\n\n{tables}"))?;
    if global.json {
        output::json(&serde_json::json!({ "path": shown, "expectations": count }))?;
    } else {
        output::print(&format!(
            "wrote {} to {shown}; check another run with\n  collplan check latest --plan {}",
            text::count(count, "expectation"),
            shlex::try_quote(&shown).unwrap_or_default()
        ))?;
    }
    Ok(Exit::Done)
}

/// The count, then each expectation. Of a long list only the missed ones.
pub fn listed(checked: &[&Checked]) -> (String, Vec<String>) {
    const MAX_LISTED_IN_FULL: usize = 20;
    let all = text::count(checked.len(), "expectation");
    let count = match checked.iter().filter(|one| !one.met).count() {
        0 => format!("{all} met"),
        missed => format!("{missed} of {all} missed"),
    };
    let listed = checked.iter().filter(|one| !one.met || checked.len() <= MAX_LISTED_IN_FULL);
    let each = listed.map(|Checked { met, selector, limit, outcome, .. }| {
        let word = if *met { "met" } else { "missed" };
        format!("  {word:6}  {limit} for {selector}\n          {outcome}")
    });
    (count, each.collect())
}
