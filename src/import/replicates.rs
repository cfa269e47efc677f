//! Numbers the timings of each case as its replicates, and makes them the rows of a run.

use std::collections::{BTreeMap, HashMap};

use super::table::{LogTable, LoggedTiming, Reading};
use crate::model::units::stored;
use crate::model::{CaseId, CaseKey, CaseRow, Outcome, ReplicateRow, SampleRow, Status, text};

/// The rows of one table get one number, even where an earlier test died before some of its sizes.
/// Tables of different sizes or ops share a number, so a sweep may be spread over tables and files.
pub fn rows(tables: &[LogTable]) -> (Vec<CaseRow>, Vec<Outcome>) {
    let mut latest = BTreeMap::<CaseKey, u32>::new();
    let mut outcomes = Vec::new();
    for table in tables {
        let mut latest_of_series = HashMap::<CaseKey, u32>::new();
        for timing in &table.timings {
            let number = latest_of_series.entry(timing.key.series()).or_default();
            *number = latest.get(&timing.key).copied().unwrap_or(0).max(*number);
        }
        for timing in &table.timings {
            let replicate = latest.entry(timing.key.clone()).or_default();
            *replicate = latest_of_series[&timing.key.series()].max(*replicate) + 1;
            outcomes.push(outcome(table, timing, timing.key.id(), *replicate));
        }
    }
    let cases = latest.into_keys().map(|key| CaseRow { id: key.id(), key, skip_reason: None });
    (cases.collect(), outcomes)
}

fn outcome(table: &LogTable, timing: &LoggedTiming, case_id: CaseId, replicate: u32) -> Outcome {
    let without_figures = |status, reason: &str| {
        ReplicateRow::without_figures(case_id, replicate, status, text::cell(reason))
    };
    let details = timing.details.as_deref().cloned().unwrap_or_default();
    let time = |us: Option<f64>| us.filter(|us| us.is_finite() && *us >= 0.0).map(stored);
    let row = match &timing.reading {
        Reading::Wrong(reason) => without_figures(Status::Wrong, reason),
        Reading::Failed(reason) => without_figures(Status::Failed, reason),
        &Reading::Time { us, checked } => ReplicateRow {
            verified: checked,
            samples: 1,
            median_us: Some(stored(us)),
            calls: table.calls,
            warmup: table.warmup,
            min_us: time(details.min_us),
            p50_us: time(details.p50_us),
            p90_us: time(details.p90_us),
            p95_us: time(details.p95_us),
            p99_us: time(details.p99_us),
            max_us: time(details.max_us),
            algorithm: details.algorithm,
            protocol: details.protocol,
            ..without_figures(Status::Ok, "")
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
        fastest_us: None,
    });
    Outcome { replicate: row, samples: Vec::from_iter(sample), ranks: Vec::new() }
}
