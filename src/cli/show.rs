//! `collplan show`: one run's results.

use clap::Args;
use serde::Serialize;

use super::screen::Screen;
use super::{Global, RunName, output};
use crate::analysis::CaseSummary;
use crate::analysis::diff::Measured;
use crate::analysis::expect::Checked;
use crate::analysis::job::Step;
use crate::analysis::rounds::{self, Undecided};
use crate::error::{Error, Exit, Result};
use crate::model::{Condition, NamedCause, Selector, Status, text};
use crate::report::alike::{self, StatusGroup};
use crate::report::cases::{self, Room};
use crate::report::diff::Diff;
use crate::report::job::StepView;
use crate::report::scaling::ScalingFinding;
use crate::report::{RareFaults, View, load};
use crate::store::{Manifest, Run};

const REST: &str = "collplan show RUN --all";
const MOST_CASES_IN_PLACE_OF_OVERVIEW: usize = 12;

/// Show a run's results: an overview, and as much more as fits a screen
#[derive(Args)]
#[command(after_help = "Examples:\n  collplan show latest\n  \
                        collplan show latest --where op=all_reduce --where from_bytes=1MiB")]
pub struct ShowArgs {
    #[command(flatten)]
    name: RunName,
    /// List these cases, such as `op=all_reduce` or `from_bytes=1MiB`
    #[arg(long = "where", value_name = "COLUMN=VALUE")]
    conditions: Vec<Condition>,
    /// List every case, skip and failure
    #[arg(long)]
    all: bool,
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
        let selector = Selector::from_iter(self.conditions);
        let selected = (!selector.is_empty()).then(|| {
            Vec::from_iter(summary.iter().filter(|case| selector.selects(&case.key)).cloned())
        });
        if selected.as_ref().is_some_and(Vec::is_empty) {
            let run_id = &run.manifest.run_id;
            return Err(Error::Input(format!("{run_id} has no case with {selector}")));
        }
        if global.json {
            print_json(&run, &summary, selected.as_ref().unwrap_or(&summary), None)?;
            return Ok(Exit::Done);
        }
        let view = View::new(&run, &summary);
        let mut screen = Screen::new(REST, self.all || selected.is_some());
        match &selected {
            Some(cases) => {
                let selection = View::new(&run, cases);
                add_figures(&mut screen, &selection);
                add_unmeasured(&mut screen, &selection);
                let all = text::count(summary.len(), "case");
                screen.text(format!("Shown: {} of {all}, with {selector}.", cases.len()));
            }
            None => add_results(&mut screen, &view),
        }
        add_verdict(&mut screen, &view);
        output::print(&screen.into_text())?;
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
        return print_json(run, summary, summary, diff);
    }
    let (view, mut screen) = (View::new(run, summary), Screen::new(REST, false));
    add_results(&mut screen, &view);
    add_verdict(&mut screen, &view);
    diff.into_iter().for_each(|diff| super::diff_text::add(&mut screen, diff));
    screen.text(run.directory.display().to_string());
    output::print(&screen.into_text())
}

/// Only the `listed` cases are printed. All else is about the whole run.
fn print_json(
    run: &Run,
    summary: &[CaseSummary],
    listed: &[CaseSummary],
    diff: Option<&Diff>,
) -> Result<()> {
    #[derive(Serialize)]
    struct RunWithVerdicts<'a> {
        #[serde(flatten)]
        run: RunJson<'a>,
        /// Null if the run's plan is damaged.
        expectations: Option<Vec<Checked>>,
        causes: Vec<NamedCause>,
        /// That of the first variant.
        #[serde(skip_serializing_if = "Option::is_none")]
        step: Option<&'a Step>,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        steps: &'a [Step],
        #[serde(skip_serializing_if = "Option::is_none")]
        undecided: Option<Vec<Undecided>>,
        scaling: Vec<ScalingFinding>,
        #[serde(skip_serializing_if = "Option::is_none")]
        diff: Option<&'a Diff>,
        #[serde(flatten)]
        rare_faults: RareFaults<'a>,
    }

    let directory = run.directory.display().to_string();
    let steps = crate::report::job::steps(&run.job().unwrap_or_default(), run, summary);
    output::json(&RunWithVerdicts {
        causes: View::new(run, summary).explanation().causes,
        step: steps.first(),
        steps: &steps,
        run: RunJson { directory, manifest: &run.manifest, cases: Some(listed) },
        expectations: run.checked(summary).ok(),
        undecided: undecided(run, summary),
        scaling: View::new(run, summary).scaling_findings(),
        rare_faults: RareFaults::new(run, summary),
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

/// What the run found.
fn add_results(screen: &mut Screen, view: &View) {
    if let Some(step) = StepView::of_steps(&view.steps()) {
        let most_calls = if screen.is_limited() { super::job::MOST_CALLS } else { usize::MAX };
        screen.text(super::job::page(step, most_calls));
    }
    let winners = view.winners();
    if winners.is_none() || !screen.is_limited() {
        add_figures(screen, view);
    }
    let times = if screen.is_limited() { &format!("; `{REST}` has the times") } else { "" };
    let title = format!("Fastest variant at each size{times}");
    winners.into_iter().for_each(|table| screen.table(&title, table));
    screen.list("", view.answers());
    screen.text(decision(view).unwrap_or_default());
    screen.problems("", RareFaults::new(view.run, view.cases).lines());
    add_unmeasured(screen, view);
}

/// The overview, and below it the cases if there is room.
fn add_figures(screen: &mut Screen, view: &View) {
    let panels = view.panels();
    let count: usize = panels.iter().map(|panel| panel.cases().count()).sum();
    let tables = screen.may_hold(count).then(|| {
        let tables = panels.iter().map(|panel| {
            let table = cases::table(panel, view.run.manifest.replicates, Room::Terminal);
            format!("{}\n{}", panel.title, output::aligned(&table))
        });
        text::join(tables, "\n\n")
    });
    let overview = view.overview();
    let brief = format!("The {count} cases are left out. `{REST}` lists them, or `--where` some.");
    let is_short = count <= MOST_CASES_IN_PLACE_OF_OVERVIEW || !screen.is_limited();
    match tables {
        // With one size in each series, the cases would only repeat the overview.
        Some(tables) if count == overview.rows.len() && is_short => screen.text(tables),
        _ if count == overview.rows.len() => screen.table(&view.shared(), overview),
        tables => {
            screen.table(&view.shared(), overview);
            screen.details_or(tables.unwrap_or_else(|| brief.clone()), brief);
        }
    }
}

fn add_unmeasured(screen: &mut Screen, view: &View) {
    let group = if screen.is_limited() { alike::across_series } else { alike::in_each_series };
    let lines = |wanted: fn(Status) -> bool| {
        let groups = group(&view.with_status(wanted), &view.run.manifest.tier_names);
        Vec::from_iter(groups.iter().map(StatusGroup::lines))
    };
    screen.list("", lines(|status| status == Status::Skipped));
    screen.problems("", lines(Status::is_failure));
}

/// How the whole run ended.
fn add_verdict(screen: &mut Screen, view: &View) {
    let mut expectations = Vec::from_iter(&view.expectations);
    expectations.sort_by_key(|one| one.met);
    let (count, each) = super::check::listed(&expectations);
    match each.is_empty() && !expectations.is_empty() {
        true => screen.text(count),
        false => screen.problems(&count, each),
    }
    screen.text(crate::report::budget::precision(view.run).unwrap_or_default());
    screen.text(load::retakes(&view.run.replicates).unwrap_or_default());
    screen.problems("", view.cautions());
    let manifest = &view.run.manifest;
    let label = manifest.label.as_ref().map(|label| format!(" ({label})")).unwrap_or_default();
    screen.text(format!("{}{label} on {}: {}", manifest.run_id, manifest.backend, view.verdict()));
}
