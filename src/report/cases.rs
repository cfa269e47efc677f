//! A panel's cases as a table, with the columns that suit its kind of run.

use super::panel::Panel;
use super::table::{TextTable, cell};
use crate::analysis::CaseSummary;
use crate::model::units::{exact_size, factor, rough_time, three_digits};
use crate::model::{Status, Submit};

/// With two replicates an interval can be wider than this factor, and its ends then mean nothing.
const WIDEST_INTERVAL: f64 = 1000.0;

/// How many columns there is room for.
#[derive(Clone, Copy, PartialEq)]
pub enum Room {
    Terminal,
    Page,
}

type Columns = &'static [(&'static str, fn(&CaseSummary) -> String)];

const SIZE: Columns = &[(">Message", |case| exact_size(case.key.message_bytes))];
const TOTAL_SIZE: Columns = &[(">Total", |case| cell(case.figures.total_bytes, exact_size))];
const TIME: Columns = &[
    (">Median", |case| time(case.figures.median_us)),
    (">95% interval", interval),
    (">Whole stack", whole_stack),
    (">Speedup", |case| cell(case.figures.speedup, factor)),
];
const SPREAD: Columns = &[
    (">Mean", |case| time(case.figures.mean_us)),
    (">Deviation", |case| time(case.figures.stddev_us)),
    (">Minimum", |case| time(case.figures.min_us)),
    (">Maximum", |case| time(case.figures.max_us)),
    (">CV", |case| cell(case.figures.cv_percent, |cv| format!("{cv:.1}%"))),
];
const SUBMISSION: Columns = &[
    (">Host time", |case| time(case.figures.median_host_us)),
    (">Host p95", |case| time(case.figures.p95_host_us)),
    (">Total time", |case| time(case.figures.median_total_us)),
    (">Total p95", |case| time(case.figures.p95_total_us)),
    (">Capture", |case| time(case.figures.capture_us)),
    (">Graph nodes", |case| cell(case.figures.graph_nodes, |nodes| nodes.to_string())),
];
const BRIEF_SUBMISSION: Columns = &[SUBMISSION[0], SUBMISSION[2]];
const TAIL: Columns = &[(">p99", |case| time(case.figures.p99_us))];
const ALGORITHM: Columns =
    &[(">Algorithm GB/s", |case| cell(case.figures.algbw_gb_per_s, three_digits))];
const BUS: Columns = &[
    (">Bus GB/s", |case| cell(case.figures.busbw_gb_per_s, three_digits)),
    ("Algorithm", |case| case.figures.algorithm.clone().unwrap_or_default()),
    ("Protocol", |case| case.figures.protocol.clone().unwrap_or_default()),
];

/// `planned` is the run's number of replicates.
pub fn table(panel: &Panel, planned: u32, room: Room) -> TextTable {
    let any = |test: &dyn Fn(&CaseSummary) -> bool| panel.cases().any(|(_, case)| test(case));
    let on_page = room == Room::Page;
    let compares = any(&|case| case.figures.speedup.is_some());
    let has_variants = any(&|case| case.key.variant != panel.series[0].1.key.variant);
    let submits = any(&is_submission);
    let is_plain = on_page && !has_variants && !submits;
    let wanted = [
        (SIZE, panel.has_curves()),
        (TOTAL_SIZE, any(&|case| case.figures.total_bytes != Some(case.key.message_bytes))),
        (TIME, true),
        (SPREAD, on_page && has_variants),
        (SUBMISSION, on_page && submits),
        (BRIEF_SUBMISSION, !on_page && any(&submits_collectives)),
        // A log gives one figure for a replicate, which has no tail.
        (TAIL, is_plain && any(&|case| case.figures.samples > case.figures.replicates.into())),
        (ALGORITHM, is_plain),
        (BUS, true),
    ];
    let columns = wanted.into_iter().filter(|&(_, wanted)| wanted).flat_map(|(columns, _)| columns);
    let is_all_ok = !any(&|case| case.figures.status != Status::Ok || !case.figures.verified);

    let mut cases = Vec::from_iter(panel.cases());
    if compares && panel.has_curves() {
        cases.sort_by_key(|(_, case)| case.key.message_bytes);
    }
    let rows = cases.into_iter().map(|(label, case)| {
        let figures = columns.clone().map(|(_, write)| write(case));
        let status = if is_all_ok { String::new() } else { status(case, planned) };
        Vec::from_iter([label.to_owned()].into_iter().chain(figures).chain([status]))
    });
    let figures = columns.clone().map(|&(heading, _)| heading);
    TextTable::new(["Series"].into_iter().chain(figures).chain(["Status"]), rows)
}

/// Whether a sample is more than one call.
pub fn is_submission(CaseSummary { key, .. }: &CaseSummary) -> bool {
    key.submit != Submit::Sequential || key.width > 1 || key.layers.is_some()
}

/// The same, but not for the layers of a projection.
pub fn submits_collectives(case: &CaseSummary) -> bool {
    is_submission(case) && case.key.layers.is_none()
}

fn time(us: Option<f64>) -> String {
    cell(us, rough_time)
}

pub fn interval(CaseSummary { figures, .. }: &CaseSummary) -> String {
    cell(figures.ci_low_us.zip(figures.ci_high_us), |(low, high)| {
        if high > low * WIDEST_INTERVAL {
            return "very wide".into();
        }
        format!("{} to {}", rough_time(low), rough_time(high))
    })
}

/// The time of one pass through all layers of a projection.
pub fn whole_stack(case: &CaseSummary) -> String {
    time(case.figures.median_us.zip(case.key.layers).map(|(us, layers)| us * f64::from(layers)))
}

fn status(CaseSummary { figures, .. }: &CaseSummary, planned: u32) -> String {
    match (figures.status, figures.replicates) {
        (Status::Ok, _) if !figures.verified => "ok, not verified".into(),
        (status, good) if good == 0 || status == Status::Ok => status.to_string(),
        (status, good) if good >= planned => format!("{status} ({good} good)"),
        (status, good) => format!("{status} ({good} of {planned} good)"),
    }
}
