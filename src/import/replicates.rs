//! Numbers the timings of each case as its replicates, and makes them the rows of a run.

use std::collections::{BTreeMap, HashMap};

use super::log::{Reading, Timing};
use crate::model::units::stored;
use crate::model::{CaseId, CaseKey, CaseRow, Outcome, ReplicateRow, SampleRow, Status, text};

/// The rows of one test keep one number, even where an earlier test died before some of its sizes.
/// Tests of different sizes or ops share a number, so a sweep may be spread over tests and files.
pub fn rows(files: Vec<Vec<Timing>>) -> (Vec<CaseRow>, Vec<Outcome>) {
    let mut latest = BTreeMap::<CaseKey, u32>::new();
    let mut outcomes = Vec::new();
    for test in files.iter().flat_map(|file| file.chunk_by(|a, b| a.test == b.test)) {
        let mut floors = HashMap::<CaseKey, u32>::new();
        for timing in test {
            let floor = floors.entry(timing.key.series()).or_default();
            *floor = latest.get(&timing.key).copied().unwrap_or(0).max(*floor);
        }
        for timing in test {
            let replicate = latest.entry(timing.key.clone()).or_default();
            *replicate = floors[&timing.key.series()].max(*replicate) + 1;
            outcomes.push(outcome(timing, timing.key.id(), *replicate));
        }
    }
    let cases = latest.into_keys().map(|key| CaseRow { id: key.id(), key, skip_reason: None });
    (cases.collect(), outcomes)
}

fn outcome(timing: &Timing, case_id: CaseId, replicate: u32) -> Outcome {
    let bare = |status, reason: &str| {
        ReplicateRow::without_figures(case_id, replicate, status, text::cell(reason))
    };
    let row = match &timing.reading {
        Reading::Wrong(reason) => bare(Status::Wrong, reason),
        Reading::Failed(reason) => bare(Status::Failed, reason),
        &Reading::Time { us, checked } => ReplicateRow {
            verified: checked,
            samples: 1,
            median_us: Some(stored(us)),
            calls: timing.test.calls,
            warmup: timing.test.warmup,
            ..bare(Status::Ok, "")
        },
    };
    let sample = row.median_us.map(|duration_us| SampleRow {
        case_id,
        replicate,
        session: 1,
        sample: 1,
        duration_us,
        total_us: None,
        host_us: None,
        slowest_rank: None,
    });
    Outcome { replicate: row, samples: Vec::from_iter(sample), ranks: Vec::new() }
}
