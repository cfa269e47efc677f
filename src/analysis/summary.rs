//! One row of figures for each case.

use serde::{Deserialize, Serialize};

use super::stats::{self, Sorted};
use crate::model::units::stored;
use crate::model::{CaseId, CaseKey, CaseRow, ReplicateRow, SampleRow, Status};

#[derive(Clone, Debug, Serialize)]
pub struct CaseSummary {
    pub case_id: CaseId,
    #[serde(flatten)]
    pub key: CaseKey,
    #[serde(flatten)]
    pub figures: Figures,
}

/// The columns of `summary.csv` after the identifying ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Figures {
    pub backend: String,
    pub total_bytes: Option<u64>,
    pub status: Status,
    pub reason: String,
    pub verified: bool,
    /// Those that the figures come from.
    pub replicates: u32,
    pub samples: u64,
    pub median_us: Option<f64>,
    pub mean_us: Option<f64>,
    pub stddev_us: Option<f64>,
    pub cv_percent: Option<f64>,
    pub ci_low_us: Option<f64>,
    pub ci_high_us: Option<f64>,
    pub min_us: Option<f64>,
    pub p95_us: Option<f64>,
    pub p99_us: Option<f64>,
    pub max_us: Option<f64>,
    pub algbw_gb_per_s: Option<f64>,
    pub busbw_gb_per_s: Option<f64>,
    pub speedup: Option<f64>,
    pub median_host_us: Option<f64>,
    pub p95_host_us: Option<f64>,
    pub median_total_us: Option<f64>,
    pub p95_total_us: Option<f64>,
    pub first_call_us: Option<f64>,
    pub capture_us: Option<f64>,
    pub graph_nodes: Option<u32>,
    pub algorithm: Option<String>,
    pub protocol: Option<String>,
    pub channels: Option<String>,
    /// The variables that were to force something else than ran, separated by blanks.
    pub unused_setting: Option<String>,
    /// With `overlap`: the time of each while the other runs, over its time alone.
    pub collective_slowdown: Option<f64>,
    pub matmul_slowdown: Option<f64>,
    pub matmul_us: Option<f64>,
    /// A caution about the whole run.
    pub note: String,
}

/// The samples of all of a case's good replicates.
#[derive(Default)]
pub struct Pooled {
    duration_us: Vec<f64>,
    total_us: Vec<f64>,
    host_us: Vec<f64>,
}

impl Pooled {
    pub fn add(&mut self, sample: &SampleRow) {
        self.duration_us.push(sample.duration_us);
        self.total_us.extend(sample.total_us);
        self.host_us.extend(sample.host_us);
    }
}

/// A case's status with its reason: the worst of the `planned` replicates, of which those with
/// no row are pending.
pub fn case_status(case: &CaseRow, rows: &[&ReplicateRow], planned: u32) -> (Status, String) {
    if let Some(reason) = &case.skip_reason {
        return (Status::Skipped, reason.clone());
    }
    let missing = (planned as usize).saturating_sub(rows.len());
    match rows.iter().min_by_key(|row| row.status) {
        Some(worst) if worst.status <= Status::Pending || missing == 0 => {
            (worst.status, worst.reason.clone())
        }
        _ => (Status::Pending, format!("{missing} of {planned} replicates not measured")),
    }
}

pub fn summarise(
    case: &CaseRow,
    rows: &[&ReplicateRow],
    planned: u32,
    pooled: Pooled,
    backend: &str,
    note: &str,
) -> CaseSummary {
    let (status, reason) = case_status(case, rows, planned);
    // A library that was wrong once may have been fast for that reason in the other replicates.
    let trusted = status != Status::Wrong;
    let good: Vec<_> = rows.iter().filter(|row| trusted && row.status == Status::Ok).collect();
    let pooled = if trusted { pooled } else { Pooled::default() };
    let [durations, totals, hosts] =
        [pooled.duration_us, pooled.total_us, pooled.host_us].map(Sorted::new);
    let across = |column: fn(&ReplicateRow) -> Option<f64>| {
        Vec::from_iter(good.iter().filter_map(|row| column(row)))
    };
    let median_of = |column| Sorted::new(across(column)).median().map(stored);

    let values = across(|row| row.median_us);
    let (median, mean, stddev) =
        (median_of(|row| row.median_us), stats::mean(&values), stats::stddev(&values));
    let interval = stats::time_interval(&values);
    let figures = Figures {
        backend: backend.into(),
        total_bytes: case.key.total_bytes(),
        status,
        reason,
        verified: !good.is_empty() && good.iter().all(|row| row.verified),
        replicates: good.len() as u32,
        samples: durations.len() as u64,
        median_us: median,
        mean_us: mean.map(stored),
        stddev_us: stddev.map(stored),
        cv_percent: stddev
            .zip(mean.filter(|&mean| mean > 0.0))
            .map(|(stddev, mean)| stored(100.0 * stddev / mean)),
        ci_low_us: interval.map(|[low, _]| stored(low)),
        ci_high_us: interval.map(|[_, high]| stored(high)),
        min_us: durations.quantile(0.0),
        p95_us: durations.quantile(0.95).map(stored),
        p99_us: durations.quantile(0.99).map(stored),
        max_us: durations.quantile(1.0),
        algbw_gb_per_s: median.and_then(|us| case.key.algbw_gb_per_s(us)).map(stored),
        busbw_gb_per_s: median.and_then(|us| case.key.busbw_gb_per_s(us)).map(stored),
        speedup: None,
        median_host_us: median_of(|row| row.median_host_us),
        p95_host_us: hosts.quantile(0.95).map(stored),
        median_total_us: median_of(|row| row.median_total_us),
        p95_total_us: totals.quantile(0.95).map(stored),
        first_call_us: median_of(|row| row.first_call_us),
        capture_us: median_of(|row| row.capture_us),
        graph_nodes: good.iter().find_map(|row| row.graph_nodes),
        algorithm: None,
        protocol: None,
        channels: None,
        unused_setting: None,
        collective_slowdown: median_of(|row| {
            Some(row.median_us? / row.alone_us.filter(|&us| us > 0.0)?)
        }),
        matmul_slowdown: median_of(|row| {
            Some(row.matmul_us? / row.matmul_alone_us.filter(|&us| us > 0.0)?)
        }),
        matmul_us: median_of(|row| row.matmul_us),
        note: note.into(),
    };
    CaseSummary { case_id: case.id, key: case.key.clone(), figures }
}
