//! Reads the kernel's counters of load, steal and waiting for a CPU.

use std::time::Instant;

use super::{cpu, setting};
use crate::model::MachineLoad;

/// The counters of the calling thread at one moment.
pub struct LoadMeter {
    at: Instant,
    steal_ms: Option<f64>,
    cpu_wait_ms: Option<f64>,
}

impl LoadMeter {
    pub fn start() -> Self {
        let ticks = setting("/proc/stat").and_then(|stat| steal_ticks(&stat, &cpu::allowed()));
        let tick_ms = 1e3 / rustix::param::clock_ticks_per_second() as f64;
        Self {
            at: Instant::now(),
            steal_ms: ticks.map(|ticks| ticks * tick_ms),
            cpu_wait_ms: number_in("/proc/thread-self/schedstat", 1).map(|ns| ns / 1e6),
        }
    }

    /// The load since the last reading, or since the start.
    pub fn read(&mut self) -> MachineLoad {
        let before = std::mem::replace(self, Self::start());
        let rounded = |ms: f64| (ms.max(0.0) * 100.0).round() / 100.0;
        let since = |now: Option<f64>, before: Option<f64>| Some(rounded(now? - before?));
        MachineLoad {
            load: number_in("/proc/loadavg", 0),
            elapsed_ms: rounded((self.at - before.at).as_secs_f64() * 1e3),
            steal_ms: since(self.steal_ms, before.steal_ms),
            cpu_wait_ms: since(self.cpu_wait_ms, before.cpu_wait_ms),
        }
    }
}

fn number_in(path: &str, index: usize) -> Option<f64> {
    setting(path)?.split_whitespace().nth(index)?.parse().ok()
}

/// The mean over the `cpus`, which are sorted, from the text of `/proc/stat`.
fn steal_ticks(stat: &str, cpus: &[u32]) -> Option<f64> {
    const STEAL_COLUMN: usize = 7;
    let each = stat.lines().filter_map(|line| {
        let mut words = line.split_whitespace();
        let cpu = words.next()?.strip_prefix("cpu")?.parse().ok()?;
        cpus.binary_search(&cpu).ok()?;
        words.nth(STEAL_COLUMN)?.parse::<f64>().ok()
    });
    let each = Vec::from_iter(each);
    (!each.is_empty()).then(|| each.iter().sum::<f64>() / each.len() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steal_is_that_of_the_threads_own_cpus() {
        let stat = "cpu  9 9 9 9 9 9 9 900 9 9\ncpu0 1 2 3 4 5 6 7 100 8 9\n\
                    cpu1 1 2 3 4 5 6 7 300 8 9\ncpu2 1 2 3 4 5 6 7 500 8 9\nintr 1 2 3 4 5 6 7 8 9";
        assert_eq!(
            [&[1][..], &[0, 1], &[3]].map(|cpus| steal_ticks(stat, cpus)),
            [Some(300.0), Some(200.0), None]
        );
    }
}
