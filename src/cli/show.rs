//! `collplan show`: one run's table.

use clap::Args;
use serde::Serialize;

use super::{Global, RunName, output};
use crate::analysis::CaseSummary;
use crate::analysis::diff::Measured;
use crate::analysis::expect::Checked;
use crate::analysis::job::Step;
use crate::analysis::rounds::{self, Undecided};
use crate::error::{Exit, Result};
use crate::model::text;
use crate::report::cases::{self, Room};
use crate::report::diff::Diff;
use crate::report::job::StepView;
use crate::report::{View, load};
use crate::store::{Manifest, Run};

/// With more cases, `run` prints a line for each series instead of each case.
const MAX_BRIEF_CASES: u64 = 60;
const MAX_BRIEF_FINDINGS: usize = 20;

/// Show a run's results
#[derive(Args)]
#[command(after_help = "Example:\n  collplan show latest")]
pub struct ShowArgs {
    #[command(flatten)]
    name: RunName,
}

/// A run in JSON: its directory and the fields of its manifest.
#[derive(Serialize)]
pub struct RunJson<'a> {
    pub directory: String,
    #[serde(flatten)]
    pub manifest: &'a Manifest,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cases: Option<&'a [CaseSummary]>,
}

impl ShowArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let run = global.open(&self.name.run)?;
        run.manifest.all_damage(&run.directory).iter().for_each(|damage| output::warn(damage));
        let summary = run.summary()?;
        if global.json {
            print_json(&run, &summary, None)?;
        } else {
            let view = View::new(&run, &summary);
            output::print(&page(&view, panels(&view), usize::MAX))?;
        }
        Ok(Exit::Done)
    }
}

/// The final output of `run` and `import`. The last line of text is the run's directory.
pub fn print_briefly(
    run: &Run,
    summary: &[CaseSummary],
    diff: Option<&Diff>,
    global: &Global,
) -> Result<()> {
    if global.json {
        return print_json(run, summary, diff);
    }
    let view = View::new(run, summary);
    let counts = &run.manifest.counts;
    let tables = if counts.cases - counts.skipped <= MAX_BRIEF_CASES {
        panels(&view)
    } else {
        vec![format!("{}\n{}", view.shared(), output::aligned(&view.overview()))]
    };
    output::print(&format!(
        "{}\n{}{}",
        page(&view, tables, MAX_BRIEF_FINDINGS),
        diff.map(|diff| format!("\n{}\n\n", super::diff::page(diff))).unwrap_or_default(),
        run.directory.display()
    ))
}

fn print_json(run: &Run, summary: &[CaseSummary], diff: Option<&Diff>) -> Result<()> {
    #[derive(Serialize)]
    struct RunWithVerdicts<'a> {
        #[serde(flatten)]
        run: RunJson<'a>,
        /// Null if the run's plan is damaged.
        expectations: Option<Vec<Checked>>,
        /// That of the first variant.
        #[serde(skip_serializing_if = "Option::is_none")]
        step: Option<&'a Step>,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        steps: &'a [Step],
        #[serde(skip_serializing_if = "Option::is_none")]
        undecided: Option<Vec<Undecided>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        diff: Option<&'a Diff>,
    }

    let directory = run.directory.display().to_string();
    let steps = crate::report::job::steps(&run.job().unwrap_or_default(), run, summary);
    output::json(&RunWithVerdicts {
        step: steps.first(),
        steps: &steps,
        run: RunJson { directory, manifest: &run.manifest, cases: Some(summary) },
        expectations: run.checked(summary).ok(),
        undecided: undecided(run, summary),
        diff,
    })
}

/// `None` unless the run compares variants under `replicates = "auto"`.
fn undecided(run: &Run, summary: &[CaseSummary]) -> Option<Vec<Undecided>> {
    run.manifest.auto_threshold_percent?;
    let cases = Measured::all(summary.into(), &run.replicates);
    rounds::of_variants(&cases, run.manifest.baselines(), run.manifest.threshold())
}

fn decision(view: &View) -> Option<String> {
    let (undecided, threshold) = (undecided(view.run, view.cases)?, view.run.manifest.threshold());
    let each = undecided.iter().map(|it| format!("`{}` after {} rounds", it.title, it.rounds));
    Some(match undecided.len() {
        0 => format!(
            "At a threshold of {threshold}% every series is decided: it differs, or is within {}%.",
            2.0 * threshold.percent
        ),
        _ => format!("Undecided at a threshold of {threshold}%: {}.", text::some_of(each)),
    })
}

fn page(view: &View, mut parts: Vec<String>, max_findings: usize) -> String {
    let step = StepView::of_steps(&view.steps());
    parts.splice(0..0, step.map(|step| super::job::page(step, super::job::MOST_CALLS)));
    for findings in
        [view.skips(), view.failures()].into_iter().filter(|findings| !findings.is_empty())
    {
        let lines = findings.iter().take(max_findings).map(|finding| {
            format!(
                "{}: {}: {}\n  {}",
                finding.status, finding.series, finding.sizes, finding.reason
            )
        });
        let more = (findings.len() > max_findings).then(|| {
            format!("and {} more, which `collplan show` lists", findings.len() - max_findings)
        });
        parts.push(text::join(lines.chain(more), "\n"));
    }
    let mut answers = view.answers();
    answers.extend(decision(view));
    parts.extend((!answers.is_empty()).then(|| answers.join("\n")));
    parts.extend((!view.expectations.is_empty()).then(|| super::check::lines(&view.expectations)));
    parts.extend(load::retakes(&view.run.replicates));
    let manifest = &view.run.manifest;
    let label = manifest.label.as_ref().map(|label| format!(" ({label})")).unwrap_or_default();
    let verdict = format!("{}{label} on {}: {}", manifest.run_id, manifest.backend, view.verdict());
    parts.push(text::join(view.cautions().iter().chain([&verdict]), "\n"));
    parts.join("\n\n")
}

fn panels(view: &View) -> Vec<String> {
    let shown = view.panels().into_iter().map(|panel| {
        let table = cases::table(&panel, view.run.manifest.replicates, Room::Terminal);
        format!("{}\n{}", panel.title, output::aligned(&table))
    });
    shown.collect()
}
