//! `collplan diff`: what got slower between two runs, and what changed underneath.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::{Global, output};
use crate::analysis::diff::{Options, Threshold};
use crate::error::{Exit, Result};
use crate::model::{Column, Condition, Verdict, Word, text};
use crate::report::diff::{Diff, DiffView, Side};
use crate::store::{Before, Run, Runs};

/// With these the text fits one screen.
const MOST_FINDINGS: usize = 8;
const MOST_UNMATCHED: usize = 3;
const LONGEST_DETAIL: usize = 80;

/// Compare two runs, or two variants, and exit 1 on a regression
#[derive(Args)]
#[command(after_help = "Examples:\n  collplan diff previous latest\n  \
                        collplan diff before after --where op=all_reduce --out upgrade\n  \
                        collplan diff latest:ring latest:tree")]
pub struct Compare {
    /// A path, run ID, label, unique prefix, `latest` or `previous`; RUN:VARIANT for one variant
    old: String,
    /// The run to hold against it, named likewise
    new: String,
    /// The smallest change of time that matters
    #[arg(long, value_name = "PERCENT", default_value_t = Threshold::DEFAULT, allow_negative_numbers = true)]
    threshold: Threshold,
    /// Only these cases, such as `op=all_reduce` or `from_bytes=1MiB`
    #[arg(long = "where", value_name = "COLUMN=VALUE")]
    conditions: Vec<Condition>,
    /// Match cases that differ in this column, such as `dtype`
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    ignore: Vec<Column>,
    /// The case verdicts that exit 1, such as `regression,removed`, or `none`
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "regression")]
    #[arg(value_parser = failing)]
    fail_on: Vec<Failing>,
    /// What to print
    #[arg(long, ignore_case = true, default_value = "text")]
    format: Format,
    /// Also write the diff's files into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    #[value(alias = "md")]
    Markdown,
}

#[derive(Clone, Copy)]
struct Failing(Option<Verdict>);

fn failing(word: &str) -> std::result::Result<Failing, String> {
    match word.trim() {
        none if none.eq_ignore_ascii_case("none") => Ok(Failing(None)),
        word => Verdict::parse(word).map(|verdict| Failing(Some(verdict))),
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

impl Compare {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let [old, new] = self.open(global)?;
        let options = Options {
            threshold: self.threshold,
            selector: self.conditions.into_iter().collect(),
            ignore: self.ignore,
        };
        let diff = Diff::new([old.side(), new.side()], &options)?;
        match self.format {
            _ if global.json => output::json(&diff)?,
            Format::Text => output::print(&page(&diff))?,
            Format::Markdown => output::print(diff.markdown()?.trim_end())?,
        }
        if let Some(folder) = &self.out {
            diff.write(folder)?;
            output::say(&format!("wrote the diff into {}", folder.display()));
        }
        let mut failing = self.fail_on.iter().filter_map(|failing| failing.0);
        let fails = failing.any(|verdict| diff.comparison.count(verdict) > 0);
        Ok(if fails { Exit::Finding } else { Exit::Done })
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
    let lead = [format!("{}: {}", view.verdict, view.headline), view.counts];
    let mut parts = vec![text::join(lead.iter().chain(&view.cautions), "\n")];
    parts.push(match view.stack_changes.is_empty() {
        true => "No stack change in what the runs record.".into(),
        false => output::table(["stack change", "old", "new"], view.stack_changes),
    });
    if !view.other_changes.is_empty() {
        parts.push(output::table(["also differs", "old", "new"], view.other_changes));
    }
    if !view.findings.is_empty() {
        let count = view.findings.len();
        let rows = view.findings.into_iter().take(MOST_FINDINGS).map(|finding| {
            [
                finding.kind.to_string(),
                finding.change,
                finding.series,
                finding.sizes,
                shortened(finding.detail),
            ]
        });
        let table = output::table(["finding", ">time", "series", "sizes", "worst case"], rows);
        parts.push(table + &more(count, MOST_FINDINGS));
    }
    if !view.unmatched.is_empty() {
        let lines = view.unmatched.iter().take(MOST_UNMATCHED);
        let lines = lines.map(|one| format!("{}: {}: {}", one.verdict, one.series, one.sizes));
        parts.push(text::join(lines, "\n") + &more(view.unmatched.len(), MOST_UNMATCHED));
    }
    let runs = [format!("old: {}", view.old), format!("new: {}", view.new)];
    let lines = view.unconfirmed.iter().chain(&view.sensitivity).chain(&view.notes).chain(&runs);
    parts.push(text::join(lines.map(|line| text::one_line(line)), "\n"));
    parts.join("\n\n")
}

fn more(count: usize, shown: usize) -> String {
    match count.saturating_sub(shown) {
        0 => String::new(),
        rest => format!("\n  and {rest} more, which `diff --format markdown` lists"),
    }
}

fn shortened(detail: String) -> String {
    match detail.char_indices().nth(LONGEST_DETAIL) {
        Some((end, _)) => format!("{}...", &detail[..end]),
        None => detail,
    }
}
