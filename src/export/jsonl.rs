//! JSON Lines: each row of `summary.csv` with the run that it is from.

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::Chosen;
use crate::analysis::CaseSummary;
use crate::model::units::stored;
use crate::model::{RunStatus, text};
use crate::plan::Overheads;

#[derive(Serialize)]
struct Line<'a> {
    run_id: &'a str,
    name: &'a str,
    label: Option<&'a str>,
    started: DateTime<Utc>,
    run_status: RunStatus,
    plan_hash: &'a str,
    stack_hash: &'a str,
    #[serde(flatten)]
    case: &'a CaseSummary,
    #[serde(flatten)]
    overhead: Option<WithOverhead>,
}

/// Separate from the measured figures, so that a column means the same in every file.
#[derive(Serialize)]
struct WithOverhead {
    dispatch_overhead_us: f64,
    median_with_overhead_us: Option<f64>,
}

/// The lines, without a line end after the last.
pub fn lines(chosen: &[Chosen], overheads: Option<&Overheads>) -> String {
    let lines = chosen.iter().map(|&Chosen { run, case }| {
        let manifest = &run.manifest;
        let overhead =
            overheads.map(|all| all.us(&case.key).unwrap_or(0.0)).map(|us| WithOverhead {
                dispatch_overhead_us: us,
                median_with_overhead_us: case.figures.median_us.map(|median| stored(median + us)),
            });
        let line = Line {
            run_id: &manifest.run_id,
            name: &manifest.name,
            label: manifest.label.as_deref(),
            started: manifest.started,
            run_status: manifest.status,
            plan_hash: &manifest.plan_hash,
            stack_hash: &manifest.stack_hash,
            case,
            overhead,
        };
        serde_json::to_string(&line).expect("a line is plain data")
    });
    text::join(lines, "\n")
}
