//! How busy a node was while something was measured on it.

use serde::{Deserialize, Serialize};

/// Of one thread, over one stretch of time. A figure is `None` if the kernel does not give it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct MachineLoad {
    /// The node's load average over one minute, at the end.
    pub load: Option<f64>,
    pub elapsed_ms: f64,
    /// The time that a hypervisor gave to others, as a mean over the thread's CPUs.
    pub steal_ms: Option<f64>,
    /// The time for which the thread was ready to run, but waited for a CPU.
    pub cpu_wait_ms: Option<f64>,
}

impl MachineLoad {
    /// The larger of each figure, since a collective is as slow as its slowest rank.
    pub fn worse(self, other: Self) -> Self {
        let max = |a: Option<f64>, b: Option<f64>| a.into_iter().chain(b).reduce(f64::max);
        Self {
            load: max(self.load, other.load),
            elapsed_ms: self.elapsed_ms.max(other.elapsed_ms),
            steal_ms: max(self.steal_ms, other.steal_ms),
            cpu_wait_ms: max(self.cpu_wait_ms, other.cpu_wait_ms),
        }
    }
}
