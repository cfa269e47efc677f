//! What a diff concludes. Field names are those of the JSON.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Design, log_ratio};
use crate::analysis::stats;
use crate::model::{CaseId, CaseKey, Explanation, Scope, Status, Verdict};

#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub verdict: Verdict,
    pub threshold_percent: f64,
    /// The worst first. No case is in two of them.
    pub findings: Vec<Finding>,
    pub cases: Vec<CaseDiff>,
    pub sensitivity: Sensitivity,
    /// The cases of each series. Their keys do not show that if a column is ignored.
    #[serde(skip)]
    pub(super) spans: Vec<Range<usize>>,
    /// For each case, whether it needs more replicates.
    #[serde(skip)]
    pub(super) undecided: Vec<bool>,
    #[serde(skip)]
    pub notes: Vec<String>,
}

impl Comparison {
    /// The cases of each series, by size.
    pub fn series(&self) -> impl Iterator<Item = &[CaseDiff]> {
        self.spans.iter().map(|span| &self.cases[span.clone()])
    }

    /// The places of the cases in the series of the case at this place.
    pub fn span_of(&self, case: usize) -> Range<usize> {
        self.spans[self.spans.partition_point(|span| span.end <= case)].clone()
    }

    /// The series in which some sizes are suspect, or neither changed nor known to be within twice
    /// the threshold.
    pub fn undecided(&self) -> impl Iterator<Item = &[CaseDiff]> {
        let open = self.spans.iter().filter(|&span| self.undecided[span.clone()].contains(&true));
        open.map(|span| &self.cases[span.clone()])
    }

    /// The geometric mean over the cases that have a time in both runs.
    pub fn mean_change_percent(&self) -> Option<f64> {
        let changes = self.cases.iter().map(|case| [case.figures.old_us, case.figures.new_us]);
        let changes = changes.filter_map(log_ratio);
        stats::mean(&Vec::from_iter(changes)).map(super::percent)
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.cases.iter().filter(|case| case.verdict == verdict).count()
    }
}

/// Cases that changed together.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// `Regression`, `Suspect` or `Improvement`.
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
    /// With the scope `tail`: 95 or 99.
    pub percentile: Option<u32>,
    /// With the scope `launches`: how many of the new launches were slow. The change is theirs.
    pub slow_launches: Option<usize>,
    /// Empty until the runs' other records have been read.
    #[serde(flatten)]
    pub explanation: Explanation,
    /// The places of its cases among the comparison's.
    #[serde(skip)]
    pub members: Vec<usize>,
    /// The place of the case that changed most.
    #[serde(skip)]
    pub worst: usize,
    #[serde(skip)]
    pub series_count: usize,
}

/// One case of either run. Where both have it, the ID and the columns are the new run's.
#[derive(Clone, Debug, Serialize)]
pub struct CaseDiff {
    pub case_id: CaseId,
    #[serde(skip)]
    pub old_case_id: Option<CaseId>,
    #[serde(flatten)]
    pub key: CaseKey,
    #[serde(flatten)]
    pub figures: CaseChange,
    pub verdict: Verdict,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CaseChange {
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
    /// The median of the replicates' percentiles, where they have samples enough.
    pub old_p95_us: Option<f64>,
    pub new_p95_us: Option<f64>,
    pub old_p99_us: Option<f64>,
    pub new_p99_us: Option<f64>,
}

impl CaseChange {
    /// The old and the new value of one of the percentiles that are compared.
    pub fn tail_us(&self, percentile: u32) -> [Option<f64>; 2] {
        match percentile {
            95 => [self.old_p95_us, self.new_p95_us],
            _ => [self.old_p99_us, self.new_p99_us],
        }
    }
}

/// What the runs rule out, and how small a slowdown they would have shown.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Sensitivity {
    pub design: Design,
    /// The runs that the variance between runs comes from.
    pub earlier_runs: usize,
    /// The replicates of a typical compared case.
    pub old_replicates: usize,
    pub new_replicates: usize,
    /// The slowdown that would be confirmed four times in five, on four adjacent sizes alone.
    pub sizes_percent: Option<f64>,
    /// The same for a whole series, and for the whole run.
    pub series_percent: Option<f64>,
    pub run_percent: Option<f64>,
    /// Outside the findings, no four adjacent sizes that start below 2 MiB are slower by more
    /// than this.
    pub ruled_out_small_percent: Option<f64>,
    /// The same from 2 MiB on.
    pub ruled_out_large_percent: Option<f64>,
    /// The replicates a side that would show twice the threshold, if these do not and more will.
    pub replicates_needed: Option<u32>,
    /// The cases with one old replicate, which were only screened.
    pub screened_cases: usize,
}
