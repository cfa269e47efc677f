//! Measures a case again if its ranks were kept from their CPUs.
//!
//! The decision never looks at the times, so it cannot hide a library that is sometimes slow. It
//! is made for each case: over a whole launch, a burst that spoils one case would not show.

use super::measure::{Measurer, Sampled};
use crate::matrix::Case;
use crate::model::{BenchMode, MachineLoad};
use crate::protocol::LaunchError;

/// For each case.
const MAX_RETAKES: usize = 2;
/// A case is disturbed if a rank lost its CPU for this share of the time.
const LOST_SHARE: f64 = 0.1;
/// Less than this is normal, since the coordinator shares the CPUs.
const MIN_WAIT_MS: f64 = 5.0;
/// Steal is counted in ticks of 10 ms, so one tick says little.
const MIN_STEAL_MS: f64 = 20.0;

/// How a launch's ranks use the CPUs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CpuUse {
    /// The collectives run on them, and each rank has one to itself.
    OneEach,
    /// They run on them, and ranks wait for each other's turn.
    Shared,
    /// The ranks only queue work, for accelerators or for the library's own threads.
    Queueing,
}

/// A case's samples, with the conditions under which they were taken.
pub struct Monitored {
    pub sampled: Sampled,
    pub load: MachineLoad,
    pub is_disturbed: bool,
    /// The disturbed attempts before this one.
    pub discarded: Vec<Sampled>,
}

/// The retakes of one launch.
pub struct Retakes {
    cpu_use: CpuUse,
    /// Set once retakes have not helped. On a busy machine they would only triple the time.
    given_up: bool,
}

impl Retakes {
    pub fn new(cpu_use: CpuUse) -> Self {
        Self { cpu_use, given_up: false }
    }

    pub fn measure(
        &mut self,
        measurer: &mut Measurer,
        case: &Case,
    ) -> Result<Monitored, LaunchError> {
        let mut discarded = Vec::<Sampled>::new();
        loop {
            let mut sampled = measurer.measure(case)?;
            let load = measurer.client.machine_load()?;
            // A device's clock does not see the CPU if the work was queued before the timing.
            let is_timed_by_device = self.cpu_use == CpuUse::Queueing
                && case.key.bench_mode == BenchMode::Event
                && sampled.gated == Some(true);
            let is_disturbed = !is_timed_by_device && self.is_disturbed(load);
            if self.should_retake(is_disturbed, discarded.len()) {
                discarded.push(sampled);
                continue;
            }
            if let Some(first) = discarded.first() {
                sampled.warmed.first_call_us = first.warmed.first_call_us;
            }
            measurer.remember(case, &sampled);
            return Ok(Monitored { sampled, load, is_disturbed, discarded });
        }
    }

    fn is_disturbed(&self, load: MachineLoad) -> bool {
        let is_much = |lost_ms: Option<f64>, min_ms: f64| {
            lost_ms.is_some_and(|lost| lost >= min_ms.max(LOST_SHARE * load.elapsed_ms))
        };
        is_much(load.steal_ms, MIN_STEAL_MS)
            || (self.cpu_use == CpuUse::OneEach && is_much(load.cpu_wait_ms, MIN_WAIT_MS))
    }

    fn should_retake(&mut self, is_disturbed: bool, retakes: usize) -> bool {
        self.given_up |= is_disturbed && retakes == MAX_RETAKES;
        is_disturbed && !self.given_up
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_loss_that_is_long_and_not_the_ranks_own_doing_disturbs() {
        for (cpu_use, [elapsed_ms, steal, wait], expected) in [
            (CpuUse::OneEach, [40.0, 0.0, 20.0], true),
            (CpuUse::OneEach, [3.0, 10.0, 2.0], false),
            (CpuUse::OneEach, [900.0, 50.0, 50.0], false),
            (CpuUse::Shared, [40.0, 0.0, 20.0], false),
            (CpuUse::Queueing, [40.0, 0.0, 20.0], false),
            (CpuUse::Shared, [40.0, 20.0, 0.0], true),
        ] {
            let (steal_ms, cpu_wait_ms) = (Some(steal), Some(wait));
            let load = MachineLoad { load: None, elapsed_ms, steal_ms, cpu_wait_ms };
            assert_eq!(Retakes::new(cpu_use).is_disturbed(load), expected, "{load:?}");
        }
    }

    #[test]
    fn retakes_end_for_the_launch_once_they_have_not_helped() {
        let mut retakes = Retakes::new(CpuUse::OneEach);
        let attempts = [(true, 0), (false, 1), (true, 0), (true, 1), (true, 2), (true, 0)];
        let decisions =
            attempts.map(|(is_disturbed, count)| retakes.should_retake(is_disturbed, count));
        assert_eq!(decisions, [true, false, true, true, false, false]);
    }
}
