//! What a diff concludes. Field names are those of the JSON.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::analysis::stats;
use crate::model::{CaseId, CaseKey, Scope, Status, Verdict};

#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub verdict: Verdict,
    pub threshold_percent: f64,
    /// The worst first.
    pub findings: Vec<Finding>,
    pub cases: Vec<CaseDiff>,
    pub sensitivity: Sensitivity,
    /// The cases of each series, which their keys do not tell once a column is ignored.
    #[serde(skip)]
    pub(super) spans: Vec<Range<usize>>,
    #[serde(skip)]
    pub notes: Vec<String>,
}

impl Comparison {
    /// The cases of each series, by size.
    pub fn series(&self) -> impl Iterator<Item = &[CaseDiff]> {
        self.spans.iter().map(|span| &self.cases[span.clone()])
    }

    /// The geometric mean over the cases that have a time in both runs.
    pub fn mean_change_percent(&self) -> Option<f64> {
        let changes = self.cases.iter().filter_map(|case| case.figures.change());
        stats::mean(&Vec::from_iter(changes)).map(super::percent)
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.cases.iter().filter(|case| case.verdict == verdict).count()
    }
}

/// Cases that changed together.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// `Regression` or `Improvement`.
    pub kind: Verdict,
    pub scope: Scope,
    pub case_ids: Vec<CaseId>,
    /// The identifying columns but the size; null where its cases differ.
    #[serde(flatten)]
    pub columns: serde_json::Map<String, serde_json::Value>,
    /// The series in words.
    pub title: String,
    pub from_bytes: u64,
    pub to_bytes: u64,
    /// The geometric mean over its cases; `None` for a change of status.
    pub change_percent: Option<f64>,
    /// The case that changed most, as an index into the comparison's cases.
    #[serde(skip)]
    pub worst: usize,
    #[serde(skip)]
    pub series_count: usize,
}

/// One case of either run. Where both have it, the ID and the columns are the new run's.
#[derive(Clone, Debug, Serialize)]
pub struct CaseDiff {
    pub case_id: CaseId,
    #[serde(flatten)]
    pub key: CaseKey,
    #[serde(flatten)]
    pub figures: Figures,
    pub verdict: Verdict,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Figures {
    pub old_status: Option<Status>,
    pub new_status: Option<Status>,
    pub old_replicates: usize,
    pub new_replicates: usize,
    pub old_us: Option<f64>,
    pub new_us: Option<f64>,
    pub change_percent: Option<f64>,
    /// The 95% interval of the change, for this case taken alone.
    pub ci_low_percent: Option<f64>,
    pub ci_high_percent: Option<f64>,
    /// Why the case is not `ok` in the new run, or else in the old.
    pub reason: String,
}

/// How small a slowdown the runs would have shown, four times in five.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Sensitivity {
    /// The replicates of a typical compared case.
    pub old_replicates: usize,
    pub new_replicates: usize,
    /// Over four adjacent sizes of a typical series.
    pub sizes_percent: Option<f64>,
    pub run_percent: Option<f64>,
    /// The replicates a side that would show twice the threshold, where these runs could not.
    pub replicates_needed: Option<u32>,
    /// The cases with one replicate on each side, which were only screened.
    pub screened_cases: usize,
}

impl Sensitivity {
    /// What `replicates_needed` is where no smaller count would do.
    pub const MOST_REPLICATES: u32 = 1000;
}
