//! The part of a report that shows its soaks.

mod findings;
mod pictures;
mod words;

use serde::Serialize;

pub use self::findings::SoakFindings;
use self::words::clock;
use super::document::{Document, Plots};
use super::naming::{self, Naming};
use super::table::{TextTable, cell};
use crate::model::units::{factor, rough_time};
use crate::model::{CaseId, Column, SoakTimes};
use crate::store::{self, Manifest};

/// Further soaks of a run get only their sentences.
const MOST_SECTIONS: usize = 4;
const MOST_ROWS: usize = 20;
const MOST_CASE_ROWS: usize = 200;

#[derive(Serialize)]
pub struct SoakSection {
    title: String,
    findings: Vec<String>,
    file: String,
    wrong_calls: TextTable,
    stalls: TextTable,
    stall_plot: Plots,
    cases: TextTable,
    slowest_calls: TextTable,
    plots: Plots,
}

impl SoakSection {
    /// Adds the plots to the `document`.
    pub fn all(soaks: &[SoakFindings], manifest: &Manifest, document: &mut Document) -> Vec<Self> {
        let each = soaks.iter().enumerate().map(|(place, soak)| {
            let brief = Self {
                title: soak.title.clone(),
                findings: soak.findings.clone(),
                file: store::soak_file(soak.record.launch),
                wrong_calls: TextTable::default(),
                stalls: TextTable::default(),
                stall_plot: Plots::default(),
                cases: TextTable::default(),
                slowest_calls: TextTable::default(),
                plots: Plots::default(),
            };
            if place < MOST_SECTIONS { brief.in_full(soak, manifest, document) } else { brief }
        });
        each.collect()
    }

    fn in_full(self, soak: &SoakFindings, manifest: &Manifest, document: &mut Document) -> Self {
        let record = &soak.record;
        let mut varying =
            naming::varying(record.cases.iter().filter_map(|it| soak.key(it.case_id)));
        if varying.is_empty() {
            varying = vec![Column::OP, Column::MESSAGE_BYTES];
        }
        let naming = Naming { tier_names: &manifest.tier_names };
        let label = |case: CaseId| cell(soak.key(case), |key| naming.label(key, &varying));

        let wrong = record.first_wrong_calls.iter().map(|it| {
            let ranks = words::ranks(&it.ranks);
            [clock(it.at_s), label(it.case_id), it.call.to_string(), ranks, it.reason.clone()]
        });
        let stalls = record.longest_stalls.iter().map(|it| {
            let (lost, why) = (rough_time(it.lost_us), soak.blame(&it.blame));
            [lost, clock(it.at_s), label(it.case_id), it.call.to_string(), why]
        });
        // Those with a wrong call first, then those with the longest tail.
        let mut timed = Vec::from_iter(record.cases.iter().filter_map(|it| Some((it, it.times?))));
        let reach = |times: &SoakTimes| times.max_us / times.median_us;
        timed.sort_by(|a, b| {
            b.0.wrong_calls.cmp(&a.0.wrong_calls).then(reach(&b.1).total_cmp(&reach(&a.1)))
        });
        let stalled = Vec::from_iter((!record.longest_stalls.is_empty()).then_some(soak));
        Self {
            wrong_calls: TextTable::new([">After", "Case", ">Call", "Wrong on", "Found"], wrong)
                .at_most(MOST_ROWS),
            stalls: TextTable::new([">Lost", ">After", "Case", ">Call", "What happened"], stalls)
                .at_most(MOST_ROWS),
            stall_plot: document.add_plots(&stalled, |soak| pictures::stalls(soak, manifest)),
            cases: cases(soak, label).at_most(MOST_CASE_ROWS),
            slowest_calls: slowest_calls(soak, label).at_most(MOST_ROWS),
            plots: document.add_plots(&timed, |(case, _)| pictures::case(soak, case, manifest)),
            ..self
        }
    }
}

fn cases(soak: &SoakFindings, label: impl Fn(CaseId) -> String) -> TextTable {
    let rows = soak.record.cases.iter().map(|case| {
        let time = |us: fn(SoakTimes) -> f64| cell(case.times.map(us), rough_time);
        let drift = soak.drifts.iter().find(|it| it.case_id == case.case_id && it.is_clear);
        [
            label(case.case_id),
            case.calls.to_string(),
            case.wrong_calls.to_string(),
            time(|it| it.median_us),
            time(|it| it.p99_us),
            time(|it| it.p999_us),
            time(|it| it.max_us),
            cell(drift, words::change),
        ]
    });
    let headings = ["Case", ">Calls", ">Wrong", ">Median", ">p99", ">p99.9", ">Slowest", ">Drift"];
    TextTable::new(headings, rows)
}

/// The furthest beyond its case's median first.
fn slowest_calls(soak: &SoakFindings, label: impl Fn(CaseId) -> String) -> TextTable {
    let timed = soak.record.cases.iter().filter_map(|case| Some((case, case.times?.median_us)));
    let mut calls = Vec::from_iter(timed.flat_map(|(case, median_us)| {
        case.slowest_calls
            .iter()
            .map(move |call| (call.duration_us / median_us, case.case_id, call))
    }));
    calls.sort_by(|a, b| b.0.total_cmp(&a.0));
    let rows = calls.into_iter().map(|(ratio, case, call)| {
        let rank = match &call.blame {
            Some(blame) => soak.blame(blame),
            None => format!("no stall; measured on rank {}", call.slowest_rank),
        };
        let (time, number) = (rough_time(call.duration_us), call.call.to_string());
        [time, factor(ratio), clock(call.at_s), label(case), number, rank]
    });
    TextTable::new([">Time", ">Of the median", ">After", "Case", ">Call", "Rank"], rows)
}
