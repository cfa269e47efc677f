//! What a soak measures and keeps. The field names of a record are those of its JSON.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::CaseId;

/// One pass of a rank through the soak's loop: fill, align, call and check.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct SoakCycle {
    /// The call, or the whole batch, by the back end's clock.
    pub timed_us: f32,
    /// The host's time to queue it.
    pub host_us: f32,
    /// The alignment and the call by the host's clock. In them a rank may wait for others.
    pub shared_us: f32,
    /// The fill and the check, in which it waits for no other rank.
    pub own_us: f32,
    /// For how long its process did not run at all, since the cycle before.
    pub paused_us: f32,
    /// For how long it was ready to run, but had no CPU.
    pub cpu_wait_us: f32,
    /// Counted from the arrival of the request.
    pub ended_us: f32,
    /// Whether the stream was held until the call was queued.
    pub gated: bool,
}

/// The soak of one group in one launch. Times in seconds count from `started`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SoakRecord {
    pub variant: String,
    pub ranks: String,
    pub replicate: u32,
    pub launch: u32,
    pub started: DateTime<Utc>,
    pub planned_s: f64,
    pub elapsed_s: f64,
    /// Whether it ran for the planned time.
    pub complete: bool,
    /// Why it ended early, unless it was killed.
    pub reason: Option<String>,
    pub first_wrong_calls: Vec<WrongCall>,
    /// These count every stall, and the two lists hold some.
    pub stall_counts: Vec<StallCount>,
    pub longest_stalls: Vec<SoakStall>,
    pub first_stalls: Vec<SoakStall>,
    pub cases: Vec<SoakedCase>,
}

/// Its times are those of the slowest rank, for one collective.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SoakedCase {
    pub case_id: CaseId,
    /// Each was checked.
    pub calls: u64,
    pub wrong_calls: u64,
    /// `None` until a call has been timed.
    pub times: Option<SoakTimes>,
    pub slowest_calls: Vec<SlowCall>,
    /// The lower end of each bucket that is not empty, in microseconds, and its samples.
    pub histogram: Vec<(f64, u64)>,
    pub windows: Vec<SoakWindow>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SoakTimes {
    pub min_us: f64,
    pub median_us: f64,
    pub p95_us: f64,
    pub p99_us: f64,
    pub p999_us: f64,
    pub max_us: f64,
}

/// A case's samples in one stretch of a soak.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SoakWindow {
    pub at_s: f64,
    pub samples: u64,
    pub median_us: f64,
    pub max_us: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SlowCall {
    pub at_s: f64,
    /// Counts from 1 in each case, here and below.
    pub call: u64,
    pub duration_us: f64,
    /// The rank that measured it. It may only have waited for another.
    pub slowest_rank: u32,
    /// Set if the call was part of a stall.
    pub blame: Option<StallBlame>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WrongCall {
    pub at_s: f64,
    pub case_id: CaseId,
    pub call: u64,
    /// Those whose output was wrong.
    pub ranks: Vec<u32>,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SoakStall {
    pub at_s: f64,
    pub case_id: CaseId,
    pub call: u64,
    /// The time beyond the usual.
    pub lost_us: f64,
    #[serde(flatten)]
    pub blame: StallBlame,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StallBlame {
    pub cause: StallCause,
    /// Those that held the others up, never one that only waited. Empty if that is not known.
    pub ranks: Vec<u32>,
    /// The node that has all of those ranks.
    pub node: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StallCause {
    /// The rank's process did not run.
    Paused,
    /// The rank was slow to fill or to check its buffers.
    Late,
    /// The call was slow on one rank, and no other rank was held up in it.
    SlowCall,
    /// Ranks waited for a CPU. A rank that waits for another gives up its CPU too, so one is named
    /// only if it was also late, or alone in being slow.
    CpuWait,
    Unknown,
}

/// The stalls with one cause and rank.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct StallCount {
    pub cause: StallCause,
    /// `None` for the stalls that name no rank, or several.
    pub rank: Option<u32>,
    pub stalls: u64,
    pub lost_us: f64,
    pub longest_us: f64,
}

impl StallBlame {
    pub fn only_rank(&self) -> Option<u32> {
        self.ranks.first().copied().filter(|_| self.ranks.len() == 1)
    }
}

impl SoakRecord {
    pub fn calls(&self) -> u64 {
        self.cases.iter().map(|case| case.calls).sum()
    }

    pub fn wrong_calls(&self) -> u64 {
        self.cases.iter().map(|case| case.wrong_calls).sum()
    }

    pub fn stalls(&self) -> u64 {
        self.stall_counts.iter().map(|count| count.stalls).sum()
    }
}
