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
/// Ranks that are all on a CPU pass a barrier well within this time.
const SIMULTANEOUS: Duration = Duration::from_micros(100);
/// The time that a rank may spend waiting for the others to get a CPU: this much, plus one part
/// in `CATCH_UP_DIVISOR` of the age of the launch.
const CATCH_UP: Duration = Duration::from_millis(20);
const CATCH_UP_DIVISOR: u32 = 8;

pub struct Barrier {
    rank_info: RankInfo,
    /// The barriers that this rank has entered.
    passed: u32,
    pub timeout: Duration,
    created: Instant,
    catch_up_spent: Duration,
}

impl Barrier {
    pub fn new(rank_info: RankInfo) -> Self {
        let (created, catch_up_spent) = (Instant::now(), Duration::ZERO);
        Self { rank_info, passed: 0, timeout: Duration::MAX, created, catch_up_spent }
    }

    /// Alternates from one barrier to the next, alike on all ranks.
    pub fn parity(&self) -> usize {
        self.passed as usize % 2
    }

    /// Returns when all ranks are running at the same moment, so that a call can be timed.
    ///
    /// A hypervisor may run two virtual CPUs in turn on one core, and keeps doing so while each
    /// sleeps half of the time. Every barrier then costs the whole of `AWAKE`, and a small call
    /// reads as 0.7 ms. So the ranks time a barrier, and repeat it without sleeping until it is
    /// fast for all. Two busy virtual CPUs are soon moved apart.
    pub fn align(&mut self, [arrivals, sleepers, delayed]: [&AtomicU32; 3]) -> Result<()> {
        let words = [arrivals, sleepers];
        // This one may have to wake ranks.
        self.pass(words)?;
        // Ranks that share a CPU never run at the same moment.
        let (mut repeat, mut awake) = (self.rank_info.crowding == 1, AWAKE);
        while repeat {
            let start = Instant::now();
            self.pass_spinning(words, awake)?;
            let (waited, attempt) = (start.elapsed(), self.passed);
            if waited > SIMULTANEOUS
                && self.catch_up_spent < CATCH_UP + self.created.elapsed() / CATCH_UP_DIVISOR
            {
                self.catch_up_spent += waited;
                delayed.store(attempt, SeqCst);
            }
            // After this barrier all ranks read the same word, and so decide alike.
            self.pass_spinning(words, awake)?;
            (repeat, awake) = (delayed.load(SeqCst) == attempt, CATCH_UP);
        }
        self.pass(words)
    }

    /// Returns once every rank has arrived. What each wrote before is then visible to all.
    #[inline]
    pub fn pass(&mut self, words: [&AtomicU32; 2]) -> Result<()> {
        self.pass_spinning(words, AWAKE)
    }

    /// Spins for the time `awake` before it sleeps.
    fn pass_spinning(
        &mut self,
        [arrivals, sleepers]: [&AtomicU32; 2],
        awake: Duration,
    ) -> Result<()> {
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
            if waited >= awake {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::cpu;

    #[test]
    fn ranks_that_cannot_run_together_retry_alike_and_then_give_up() {
        const ALIGNMENTS: u32 = 10;
        let (words, cpu) = ([0; 3].map(AtomicU32::new), cpu::allowed()[0]);
        let barriers_of = |rank| {
            cpu::pin(cpu).unwrap();
            let info = RankInfo {
                rank,
                ranks: 2,
                device: cpu,
                crowding: 1,
                on_node: 2,
                launched: 2,
                spans_nodes: false,
            };
            let mut barrier = Barrier::new(info);
            (0..ALIGNMENTS).for_each(|_| barrier.align(words.each_ref()).unwrap());
            barrier.passed
        };
        let [first, second] = std::thread::scope(|scope| {
            [0, 1].map(|rank| scope.spawn(move || barriers_of(rank))).map(|it| it.join().unwrap())
        });
        assert_eq!(first, second);
        assert!(first > 4 * ALIGNMENTS, "{first}");
    }
}
