//! The rows of a run's measurement files. Field names are column names.

use serde::{Deserialize, Serialize};

use super::{CaseId, CaseKey, MachineLoad, Status};

/// A row of `cases.csv`, without the columns that only describe how it was scheduled.
#[derive(Clone, Debug, PartialEq)]
pub struct CaseRow {
    pub id: CaseId,
    pub key: CaseKey,
    /// Set where the planner left the case out; such a case has no replicates.
    pub skip_reason: Option<String>,
}

/// A row of `raw_measurements.csv`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SampleRow {
    pub case_id: CaseId,
    pub replicate: u32,
    pub session: u32,
    pub sample: u32,
    pub duration_us: f64,
    pub total_us: Option<f64>,
    pub host_us: Option<f64>,
    pub slowest_rank: Option<u32>,
    /// `duration_us` on the fastest rank. The gap to the slowest holds any skew at the start.
    #[serde(default)]
    pub fastest_us: Option<f64>,
}

/// A row of `replicates.csv`. Only an `ok` replicate has figures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReplicateRow {
    pub case_id: CaseId,
    pub replicate: u32,
    pub status: Status,
    pub reason: String,
    pub verified: bool,
    pub samples: u32,
    pub median_us: Option<f64>,
    pub median_total_us: Option<f64>,
    pub median_host_us: Option<f64>,
    pub first_call_us: Option<f64>,
    pub capture_us: Option<f64>,
    pub graph_nodes: Option<u32>,
    /// The calls in one sample.
    pub calls: Option<u32>,
    pub warmup: Option<u32>,
    /// The verifying, warm-up and timed calls together, and those whose output was checked.
    pub total_calls: Option<u64>,
    pub verified_calls: Option<u64>,
    /// Whether the stream was held until each sample was queued.
    pub gated: Option<bool>,
    /// Counts up through the run, so it records the order.
    pub launch: Option<u32>,
    /// This and the next three are the [`MachineLoad`] of the worst rank.
    pub load: Option<f64>,
    pub elapsed_ms: Option<f64>,
    pub steal_ms: Option<f64>,
    pub cpu_wait_ms: Option<f64>,
    /// Whether the figures are those of a disturbed attempt, because retakes did not help.
    pub disturbed: Option<bool>,
    /// The medians of the disturbed attempts that were replaced, with spaces between them.
    pub discarded_us: Option<String>,
    /// With `overlap`: `median_us` without the product, and the product's time with and without
    /// the collective.
    pub alone_us: Option<f64>,
    pub matmul_us: Option<f64>,
    pub matmul_alone_us: Option<f64>,
    /// This and the following columns are filled only by `import`, with what the log prints.
    pub min_us: Option<f64>,
    pub p50_us: Option<f64>,
    pub p90_us: Option<f64>,
    pub p95_us: Option<f64>,
    pub p99_us: Option<f64>,
    pub max_us: Option<f64>,
    pub algorithm: Option<String>,
    pub protocol: Option<String>,
}

impl ReplicateRow {
    pub fn set_load(
        &mut self,
        MachineLoad { load, elapsed_ms, steal_ms, cpu_wait_ms }: MachineLoad,
    ) {
        (self.load, self.elapsed_ms) = (load, Some(elapsed_ms));
        (self.steal_ms, self.cpu_wait_ms) = (steal_ms, cpu_wait_ms);
    }

    pub fn without_figures(
        case_id: CaseId,
        replicate: u32,
        status: Status,
        reason: String,
    ) -> Self {
        Self {
            case_id,
            replicate,
            status,
            reason,
            verified: false,
            samples: 0,
            median_us: None,
            median_total_us: None,
            median_host_us: None,
            first_call_us: None,
            capture_us: None,
            graph_nodes: None,
            calls: None,
            warmup: None,
            total_calls: None,
            verified_calls: None,
            gated: None,
            launch: None,
            load: None,
            elapsed_ms: None,
            steal_ms: None,
            cpu_wait_ms: None,
            disturbed: None,
            discarded_us: None,
            alone_us: None,
            matmul_us: None,
            matmul_alone_us: None,
            min_us: None,
            p50_us: None,
            p90_us: None,
            p95_us: None,
            p99_us: None,
            max_us: None,
            algorithm: None,
            protocol: None,
        }
    }
}

/// A row of `ranks.csv`: one rank's times in a replicate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RankRow {
    pub case_id: CaseId,
    pub replicate: u32,
    pub rank: u32,
    pub host: String,
    pub device: u32,
    pub status: Status,
    pub samples: u32,
    pub median_us: Option<f64>,
    pub min_us: Option<f64>,
    pub max_us: Option<f64>,
}

/// All that one replicate of one case gave.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub replicate: ReplicateRow,
    pub samples: Vec<SampleRow>,
    pub ranks: Vec<RankRow>,
}
