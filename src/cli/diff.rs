//! `collplan diff`: what got slower between two runs, and what changed in the stack.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::junit::{Junit, JunitArgs};
use super::{Global, output};
use crate::analysis::diff::{FailOn, Options, Threshold};
use crate::error::{Exit, Result};
use crate::model::{Column, Condition, text};
use crate::report::diff::{Diff, DiffView, FindingView, Side};
use crate::store::{Before, Run, Runs};

/// With these the text fits one screen.
const MAX_FINDINGS: usize = 8;
const MAX_UNMATCHED: usize = 3;
const MAX_STARTUP_ROWS: usize = 4;
const MAX_DETAIL_CHARS: usize = 80;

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
            Format::Text => output::print(&page(&diff))?,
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

/// The diff for a terminal.
pub fn page(diff: &Diff) -> String {
    let view = DiffView::new(diff);
    // The verdict of the times would mislead in front of another reason.
    let about_times = diff.reasons.first().is_none_or(|reason| reason.kind.is_verdict());
    let verdict = if about_times { format!("{}: ", view.verdict) } else { String::new() };
    let lead = format!("{}  {verdict}{}", view.decision.to_uppercase(), view.headline);
    let step = view.step.as_ref().map(|step| step.claim.clone());
    let lead = Vec::from_iter([lead].into_iter().chain(step).chain([view.counts]));
    let lead = lead.iter().chain(&view.reasons).chain(&view.cautions);
    let mut parts = vec![text::join(lead.map(|line| line.replace(char::is_control, " ")), "\n")];
    parts.extend(view.step.map(|step| super::job::details(step, super::job::MOST_CALLS)));
    parts.push(match view.stack_changes.is_empty() {
        true => "No stack change in what the runs record.".into(),
        false => output::table(["stack change", "old", "new"], view.stack_changes),
    });
    if !view.other_changes.is_empty() {
        parts.push(output::table(["also differs", "old", "new"], view.other_changes));
    }
    if !view.findings.is_empty() {
        let unrecorded = view.unrecorded.iter().map(|line| format!("\n{line}"));
        parts.push(findings(&view.findings) + &text::join(unrecorded, ""));
    }
    if !view.unmatched.is_empty() {
        let lines = view.unmatched.iter().take(MAX_UNMATCHED);
        let lines = lines.map(|one| format!("{}: {}: {}", one.verdict, one.series, one.sizes));
        parts.push(text::join(lines, "\n") + &more(view.unmatched.len(), MAX_UNMATCHED));
    }
    if let Some(sentence) = view.startup {
        let table = view.startup_table.at_most(MAX_STARTUP_ROWS);
        let table =
            (!table.rows.is_empty()).then(|| output::aligned(&table) + &more(table.left_out, 0));
        parts.push(text::join([sentence].into_iter().chain(table), "\n"));
    }
    let runs = [format!("old: {}", view.old), format!("new: {}", view.new)];
    let lines = view.unconfirmed.iter().chain(&view.sensitivity).chain(&view.notes).chain(&runs);
    parts.push(text::join(lines.map(|line| text::one_line(line)), "\n"));
    parts.join("\n\n")
}

/// A table, in which each row is followed by its evidence.
fn findings(all: &[FindingView]) -> String {
    let shown = || all.iter().take(MAX_FINDINGS);
    let rows = shown().map(|finding| {
        [
            finding.kind.to_string(),
            finding.change.clone(),
            finding.series.clone(),
            finding.sizes.clone(),
            shortened(&finding.detail),
        ]
    });
    let table = output::table(["finding", ">time", "series", "sizes", "worst case"], rows);
    let evidence = [&[][..]].into_iter().chain(shown().map(|finding| &finding.evidence[..]));
    let lines = table.lines().zip(evidence).flat_map(|(row, evidence)| {
        let evidence = evidence.iter().map(|line| format!("      {}", text::one_line(line)));
        [row.to_owned()].into_iter().chain(evidence)
    });
    text::join(lines, "\n") + &more(all.len(), MAX_FINDINGS)
}

fn more(count: usize, shown: usize) -> String {
    match count.saturating_sub(shown) {
        0 => String::new(),
        rest => format!("\n  and {rest} more, which `diff --format markdown` lists"),
    }
}

fn shortened(detail: &str) -> String {
    match detail.char_indices().nth(MAX_DETAIL_CHARS) {
        Some((end, _)) => format!("{}...", &detail[..end]),
        None => detail.into(),
    }
}
