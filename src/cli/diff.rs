//! `collplan diff`: what got slower between two runs, and what changed in the stack.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::junit::{Junit, JunitArgs};
use super::screen::Screen;
use super::{Global, diff_text, output};
use crate::analysis::diff::{FailOn, Options, Threshold};
use crate::error::{Exit, Result};
use crate::model::{Column, Condition};
use crate::report::diff::{Diff, Side};
use crate::store::{Before, Run, Runs};

/// Compare two runs, or two variants, and exit 1 if the new one is slower or broken
#[derive(Args)]
#[command(after_help = "Examples:\n  collplan diff previous latest\n  \
                        collplan diff before after --where op=all_reduce --out upgrade\n  \
                        collplan diff latest:ring latest:tree")]
pub struct DiffArgs {
    /// A path, run ID, label, unique prefix, `latest` or `previous`; RUN:VARIANT for one variant
    old: String,
    /// The run to compare with it, named in the same way
    new: String,
    #[command(flatten)]
    criteria: Criteria,
    /// Only these cases, such as `op=all_reduce` or `from_bytes=1MiB`
    #[arg(long = "where", value_name = "COLUMN=VALUE")]
    conditions: Vec<Condition>,
    /// Match cases that differ in this column, such as `dtype`
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    ignore: Vec<Column>,
    /// Lead with the change per step of this plan's [[collective]] calls [default: the runs' own]
    #[arg(long, value_name = "PLAN")]
    job: Option<PathBuf>,
    /// What to print
    #[arg(long, ignore_case = true, default_value = "text")]
    format: Format,
    /// Also write the diff's files into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    junit: JunitArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    #[value(alias = "md")]
    Markdown,
}

/// What makes a comparison fail.
#[derive(Args)]
pub struct Criteria {
    /// The smallest change of time that matters
    #[arg(long, value_name = "PERCENT", default_value_t = Threshold::DEFAULT, allow_negative_numbers = true)]
    threshold: Threshold,
    /// The case verdicts that exit 1. A broken new run does too, unless this is `none`
    #[arg(long, value_name = "LIST", default_value = "regression,suspect")]
    fail_on: Vec<FailOn>,
}

impl Criteria {
    pub fn options(&self) -> Options {
        let fail_on = self.fail_on.iter().cloned().collect();
        Options { threshold: self.threshold, fail_on, ..Options::default() }
    }
}

/// What `RUN` or `RUN:VARIANT` stands for.
pub struct Named {
    pub run: Run,
    variant: Option<String>,
}

impl Named {
    /// Paths, labels and variants may all hold colons, so the longest name of a run wins.
    pub fn open(name: &str, before: Option<Before>, global: &Global) -> Result<Self> {
        let find = |run| Runs::find_beside(&global.runs_dir, run, before);
        let mut found = find(name).map(|directory| (directory, None));
        for (colon, _) in name.rmatch_indices(':').filter(|&(colon, _)| colon > 0) {
            let variant = Some(name[colon + 1..].to_owned());
            found = found.or_else(|_| Ok((find(&name[..colon])?, variant)));
        }
        let (directory, variant) = found?;
        Ok(Self { run: Run::open(&directory)?, variant })
    }

    pub fn side(&self) -> Side<'_> {
        Side { run: &self.run, variant: self.variant.as_deref() }
    }
}

impl DiffArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        self.junit.record(|junit| self.compare(junit, global))
    }

    fn compare(&self, junit: &mut Junit, global: &Global) -> Result<Exit> {
        let [old, new] = self.open(global)?;
        let options = Options {
            selector: self.conditions.iter().cloned().collect(),
            ignore: self.ignore.clone(),
            ..self.criteria.options()
        };
        let job = self.job.as_deref().map(super::job::read).transpose()?;
        let sides = [old.side(), new.side()];
        let diff = match (Diff::with_job(sides, &options, job.as_deref()), &job) {
            (Err(cause), Some(job)) if self.out.is_none() => {
                return super::step_diff::compare(sides, job, &options, cause, junit, global);
            }
            (diff, _) => diff?,
        };
        junit.add_diff(&new.run.manifest.name, &diff);
        match self.format {
            _ if global.json => output::json(&diff)?,
            Format::Text => {
                let mut screen = Screen::new(diff_text::REST, false);
                diff_text::add(&mut screen, &diff);
                output::print(&screen.into_text())?;
            }
            Format::Markdown => output::print(diff.markdown()?.trim_end())?,
        }
        if let Some(folder) = &self.out {
            diff.write(folder)?;
            output::say(&format!("wrote the diff into {}", folder.display()));
        }
        Ok(if diff.fails() { Exit::Finding } else { Exit::Done })
    }

    /// `previous` is counted from the other run, so that one is opened first.
    fn open(&self, global: &Global) -> Result<[Named; 2]> {
        let is_previous = |name: &str| name.split(':').next() == Some(Runs::PREVIOUS);
        let both = |first, second| {
            let first = Named::open(first, None, global)?;
            let second = Named::open(second, Some(Before::run(&first.run.manifest)), global)?;
            Ok([first, second])
        };
        match is_previous(&self.old) {
            true => both(&self.new, &self.old).map(|[new, old]| [old, new]),
            false => both(&self.old, &self.new),
        }
    }
}
