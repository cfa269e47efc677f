//! A barrier between processes: one counter that only ever rises.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::time::{Duration, Instant};

use rustix::thread::futex;

use crate::backend::{Fault, RankInfo, Result};

/// How long a rank stays awake. Sleeping costs a wake-up; never sleeping lets one busy
/// neighbour on a core stall every rank for whole time slices.
const AWAKE: Duration = Duration::from_micros(300);
const SPINS_BETWEEN_CLOCKS: u32 = 256;

pub struct Barrier {
    rank_info: RankInfo,
    /// The barriers that this rank has entered.
    passed: u32,
    pub timeout: Duration,
}

impl Barrier {
    pub fn new(rank_info: RankInfo) -> Self {
        Self { rank_info, passed: 0, timeout: Duration::MAX }
    }

    /// Alternates from one barrier to the next, alike on all ranks.
    pub fn parity(&self) -> usize {
        self.passed as usize % 2
    }

    /// Returns once every rank has come. What each wrote before is then visible to all.
    pub fn pass(&mut self, [arrivals, sleepers]: [&AtomicU32; 2]) -> Result<()> {
        self.passed = self.passed.wrapping_add(1);
        let goal = self.passed.wrapping_mul(self.rank_info.ranks);
        if arrivals.fetch_add(1, SeqCst).wrapping_add(1) == goal {
            if sleepers.load(SeqCst) > 0 {
                // Waking fails only for a bad address, and sleepers have a timeout.
                let _ = futex::wake(arrivals, futex::Flags::empty(), i32::MAX as u32);
            }
            return Ok(());
        }
        let reached = |count: u32| count.wrapping_sub(goal) as i32 >= 0;
        // A lone waiter looks by a write that changes nothing. That keeps the cache line its own
        // for its next arrival, but several waiters would fight over it.
        let look = || match self.rank_info.ranks {
            2 => arrivals
                .compare_exchange(goal, goal, Acquire, Acquire)
                .unwrap_or_else(|count| count),
            _ => arrivals.load(Acquire),
        };
        let mut since = None;
        while !self.linger(|| reached(look())) {
            let waited = since.get_or_insert_with(Instant::now).elapsed();
            if waited >= self.timeout {
                return Err(Fault::Stalled);
            }
            if waited >= AWAKE {
                // Announced before looking, so the last rank either sees the sleeper or is seen.
                sleepers.fetch_add(1, SeqCst);
                let count = arrivals.load(SeqCst);
                if !reached(count) {
                    let nap = futex::Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
                    // However it ends, the loop looks at the counter again.
                    let _ = futex::wait(arrivals, futex::Flags::empty(), count, Some(&nap));
                }
                sleepers.fetch_sub(1, SeqCst);
            }
        }
        Ok(())
    }

    /// Waits a moment for `done`. Where ranks share CPUs, spinning would only keep the awaited
    /// rank from running.
    fn linger(&self, done: impl Fn() -> bool) -> bool {
        if self.rank_info.crowding > 1 {
            return done() || {
                std::thread::yield_now();
                done()
            };
        }
        (0..SPINS_BETWEEN_CLOCKS).any(|_| {
            std::hint::spin_loop();
            done()
        })
    }
}
