//! What a report's template is given. `docs/reports.md` describes every field.

use std::collections::BTreeSet;

use serde::Serialize;

use super::cases::{self, Room};
use super::comparison::{self, Answer};
use super::document::{Document, Plots};
use super::job::StepView;
use super::rankings::Rankings;
use super::rare_faults::RareFaults;
use super::scaling::ScalingSection;
use super::soak::SoakSection;
use super::table::{MOST_CASE_ROWS, TextTable};
use super::view::View;
use super::{about, nodes, pictures, remarks, stack, trace};
use crate::analysis::expect::Checked;
use crate::analysis::remarks::NOISY_CV_PERCENT;
use crate::analysis::{CaseSummary, SeriesFigures};
use crate::export::run_tables::RunTables;
use crate::model::{BackendKind, BenchMode, CaseKey, Operation, Word, text};
use crate::store::Manifest;

const MOST_ROWS: usize = 200;
const MOST_FAILURES: usize = 50;

#[derive(Serialize)]
pub struct ReportContext<'a> {
    name: &'a str,
    run_id: &'a str,
    description: Option<String>,
    manifest: &'a Manifest,
    verdict: String,
    cautions: Vec<String>,
    step: Option<StepView>,
    answers: Vec<Answer>,
    suspects: Option<Answer>,
    /// A sentence each.
    causes: Vec<String>,
    rare_faults: Vec<String>,
    soaks: Vec<SoakSection>,
    stalls: TextTable,
    stack_line: String,
    failures: TextTable,
    /// Those that were missed come first.
    expectations: Vec<&'a Checked>,
    missed: usize,
    best: TextTable,
    nodes: TextTable,
    nodes_title: Option<&'static str>,
    heat_map: Plots,
    shared: String,
    overview: TextTable,
    plots: Plots,
    scaling: Option<ScalingSection>,
    tables: Vec<Titled>,
    cases_left_out: usize,
    dispatch_overhead: TextTable,
    overlap: TextTable,
    trace: TextTable,
    cliffs: TextTable,
    terms: TextTable,
    noisy: TextTable,
    noisy_cv_percent: u32,
    skips: TextTable,
    variants: TextTable,
    stack: TextTable,
    startup: TextTable,
    devices: TextTable,
    time_spent: TextTable,
    about: TextTable,
    reproduce: Option<String>,
    modes: BTreeSet<BenchMode>,
    ops: BTreeSet<Operation>,
    submits: bool,
    on_host: bool,
    /// Whether `hcom/` is written, in a run of HCCL kernels.
    hcom_tables: Option<bool>,
}

#[derive(Serialize)]
struct Titled {
    title: String,
    table: TextTable,
}

/// A user's template gets every figure as a number too.
#[derive(Serialize)]
pub struct OwnContext<'a> {
    #[serde(flatten)]
    context: &'a ReportContext<'a>,
    cases: &'a [CaseSummary],
    series: Vec<SeriesRow<'a>>,
}

#[derive(Serialize)]
struct SeriesRow<'a> {
    title: String,
    #[serde(flatten)]
    key: &'a CaseKey,
    #[serde(flatten)]
    figures: &'a SeriesFigures,
}

impl<'a> ReportContext<'a> {
    /// Adds the plots to the `document`.
    pub fn new(view: &'a View, rankings: &Rankings, document: &mut Document) -> Self {
        let (manifest, panels) = (&view.run.manifest, view.panels());
        let (fleet, best) = (rankings.fleet.as_ref(), rankings.best.as_deref().unwrap_or_default());
        let heat_map = fleet.map(|fleet| nodes::heat_map(fleet, manifest, document));
        let rare = RareFaults::new(view.run, view.cases);
        let soaks = SoakSection::all(&rare.soaks, manifest, document);
        let drawable = Vec::from_iter(panels.iter().filter(|panel| panel.has_figures()));
        let plots = document
            .add_plots(&drawable, |panel| (panel.title.clone(), pictures::of(panel, manifest)));

        let (mut tables, mut room, mut cases_left_out) = (Vec::new(), MOST_CASE_ROWS, 0);
        for panel in &panels {
            if room == 0 {
                cases_left_out += panel.cases().count();
                continue;
            }
            let table = cases::table(panel, manifest.replicates, Room::Page).at_most(room);
            room -= table.rows.len();
            tables.push(Titled { title: panel.title.clone(), table });
        }

        let failures = view.failures().into_iter();
        let failures =
            failures.map(|one| [one.series, one.sizes, one.status.to_string(), one.reason]);
        let skips = view.skips().into_iter().map(|one| [one.series, one.sizes, one.reason]);
        let measured = view.measured_series();
        let mut expectations = Vec::from_iter(&view.expectations);
        expectations.sort_by_key(|one| one.met);
        Self {
            missed: expectations.iter().filter(|one| !one.met).count(),
            expectations,
            name: &manifest.name,
            run_id: &manifest.run_id,
            description: manifest.description.as_deref().map(text::one_line),
            manifest,
            verdict: view.verdict(),
            cautions: view.cautions(),
            rare_faults: rare.sentences(),
            soaks,
            stalls: rare.stall_table().at_most(MOST_FAILURES),
            stack_line: stack::line(&manifest.nodes),
            failures: TextTable::new(["Series", "Message sizes", "Status", "Reason"], failures)
                .at_most(MOST_FAILURES),
            overview: view.overview().at_most(MOST_ROWS),
            plots,
            scaling: ScalingSection::new(view, document),
            tables,
            cases_left_out,
            dispatch_overhead: super::dispatch::table(view).at_most(MOST_ROWS),
            overlap: super::overlap::table(view).at_most(MOST_ROWS),
            trace: trace::table(view).at_most(MOST_ROWS),
            cliffs: remarks::cliffs(view),
            terms: super::terms::table(view).at_most(MOST_ROWS),
            step: StepView::of_steps(&view.steps()),
            noisy: remarks::noisy(view),
            noisy_cv_percent: NOISY_CV_PERCENT as u32,
            skips: TextTable::new(["Series", "Message sizes", "Reason"], skips).at_most(MOST_ROWS),
            stack: stack::table(&manifest.nodes).at_most(MOST_ROWS),
            startup: super::startup::table(view.run),
            devices: super::devices::table(view.run),
            time_spent: super::time_spent::table(view.run),
            about: about::table(view.run),
            reproduce: about::reproduce(manifest),
            modes: measured.iter().map(|series| series.key.bench_mode).collect(),
            ops: measured.iter().map(|series| series.key.op).collect(),
            submits: measured.iter().any(|series| cases::is_submission(series.cases[0])),
            answers: comparison::answers(view),
            variants: comparison::variants(manifest).at_most(MOST_ROWS),
            suspects: fleet.and_then(nodes::answer),
            causes: view.explanation().causes.into_iter().map(|cause| cause.sentence).collect(),
            best: comparison::best(best, view).at_most(MOST_ROWS),
            nodes_title: fleet.map(nodes::title),
            nodes: fleet.map(nodes::table).unwrap_or_default().at_most(MOST_ROWS),
            heat_map: heat_map.unwrap_or_default(),
            shared: view.shared(),
            on_host: manifest.backend == BackendKind::Host.name(),
            hcom_tables: RunTables::of(view.run, view.cases).map(|tables| tables.are_written()),
        }
    }
}

impl<'a> OwnContext<'a> {
    pub fn new(context: &'a ReportContext, view: &'a View) -> Self {
        let series = view.series.iter().map(|series| SeriesRow {
            title: view.naming().series(&series.key),
            key: &series.key,
            figures: &series.figures,
        });
        Self { context, cases: view.cases, series: series.collect() }
    }
}
