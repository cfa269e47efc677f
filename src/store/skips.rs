//! Why cases were skipped. An expectation ignores only those that the plan itself skips.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{CASES, Run, tables};
use crate::error::Result;
use crate::model::CaseId;

/// The `skipped_by` column of `cases.csv`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SkippedBy {
    /// No machine would run the case.
    Plan,
    /// This machine lacks ranks, memory or a feature.
    Machine,
}

/// Runs of collplan 0.1.0 have no `skipped_by`. These words were in its reasons for `plan`.
const PLAN_REASONS_OF_0_1: [&str; 11] = [
    "cannot be split evenly across",
    "do not fit inside tier",
    "of the grid has length 1",
    ", and grid_shape [",
    "places its own ranks",
    "a projection is of",
    "products cannot be grouped",
    "its records cannot be counted",
    "cannot run in place",
    "rounds down to nothing",
    "over max_total_bytes",
];

impl Run {
    /// The cases that no machine would run.
    pub fn plan_skips(&self) -> Result<HashSet<CaseId>> {
        #[derive(Deserialize)]
        struct SkipColumns {
            case_id: CaseId,
            skip_reason: String,
            skipped_by: Option<SkippedBy>,
        }

        let mut cases = HashSet::new();
        if self.cases.iter().all(|case| case.skip_reason.is_none()) {
            return Ok(cases);
        }
        tables::read(&self.directory.join(CASES), &[], |record, header| {
            let row: SkipColumns = record.deserialize(header)?;
            let by_plan = match row.skipped_by {
                Some(by) => by == SkippedBy::Plan,
                None => PLAN_REASONS_OF_0_1.iter().any(|words| row.skip_reason.contains(words)),
            };
            cases.extend(by_plan.then_some(row.case_id));
            Ok(())
        })?;
        Ok(cases)
    }
}
