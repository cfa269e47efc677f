//! The second stream of a rank that runs on CPUs: a thread that multiplies matrices.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::product::Products;
use crate::backend::vendor::check_bounds;
use crate::backend::{Fault, RankInfo, Result, SecondStream};
use crate::system::cpu;
use crate::workload::{Matmul, Region};

/// The values of the state that the rank and its thread share, in their order.
const STARTING: u8 = 0;
const READY: u8 = 1;
const RUNNING: u8 = 2;
const STOPPING: u8 = 3;

pub struct ProductThread {
    cpu: u32,
    arena: (*mut u8, u64),
    /// The last product, whose scratch memory is then already mapped.
    kept: Option<Job>,
    running: Option<Running>,
}

struct Job(Matmul, Products);

// SAFETY: its pointers are into the arena, which any thread may use, and it has one owner.
unsafe impl Send for Job {}

struct Running {
    thread: JoinHandle<(Job, Instant)>,
    state: Arc<AtomicU8>,
    started: Instant,
    /// Whether it repeats the product until it is stopped.
    is_endless: bool,
}

impl ProductThread {
    /// Call it before the rank is pinned. Ranks take the CPUs from the first on, and their threads
    /// from the last. With fewer than two CPUs for each rank, a thread shares its rank's.
    pub fn new(rank_info: RankInfo) -> Self {
        let cpus = cpu::cores_first();
        let index = cpus.iter().position(|&cpu| cpu == rank_info.device);
        let cpu = match index {
            Some(index) if cpus.len() >= 2 * rank_info.on_node as usize => {
                cpus[cpus.len() - 1 - index]
            }
            Some(_) => rank_info.device,
            // The launcher has bound the rank elsewhere.
            None => cpus.last().copied().unwrap_or(rank_info.device),
        };
        Self { cpu, arena: (std::ptr::null_mut(), 0), kept: None, running: None }
    }

    /// # Safety
    /// The bytes stay mapped until this is called again or `self` is dropped. [`Self::join`] comes
    /// before any other use of a product's regions.
    pub unsafe fn set_arena(&mut self, start: *mut u8, bytes: u64) {
        self.join();
        (self.arena, self.kept) = ((start, bytes), None);
    }

    /// Waits for the thread, if it runs. Returns how long it ran.
    pub fn join(&mut self) -> Option<Duration> {
        let Running { thread, state, started, is_endless } = self.running.take()?;
        if is_endless {
            state.store(STOPPING, SeqCst);
        }
        let (job, ended) = thread.join().ok()?;
        self.kept = Some(job);
        Some(ended - started)
    }

    fn spawn(&mut self, product: &Matmul, count: Option<u32>) -> Result<()> {
        self.join();
        let ((start, bytes), cpu) = (self.arena, self.cpu);
        let address = |region: Region| {
            check_bounds(region, bytes).map(|()| start.wrapping_add(region.offset as usize))
        };
        let job = match self.kept.take().filter(|job| job.0 == *product) {
            Some(job) => job,
            None => Job(*product, Products::new(&[*product], address)?),
        };
        let state = Arc::new(AtomicU8::new(STARTING));
        let shared = state.clone();
        let work = move || {
            let mut job = job;
            // If this fails the thread stays on the rank's CPU, as it does where none is spare.
            let _ = cpu::pin(cpu);
            shared.store(READY, SeqCst);
            while shared.load(SeqCst) == READY {
                thread::yield_now();
            }
            for _ in 0..count.unwrap_or(u32::MAX) {
                // SAFETY: as the caller of `set_arena` promised.
                unsafe { job.1.run() };
                if shared.load(SeqCst) == STOPPING {
                    break;
                }
            }
            (job, Instant::now())
        };
        let thread = thread::Builder::new().spawn(work);
        let thread = thread.map_err(|error| Fault::Call(format!("starting a thread: {error}")))?;
        while state.load(SeqCst) == STARTING {
            thread::yield_now();
        }
        // The time starts here, so it includes any wait of the thread for a shared CPU.
        let started = Instant::now();
        state.store(RUNNING, SeqCst);
        self.running = Some(Running { thread, state, started, is_endless: count.is_none() });
        Ok(())
    }
}

impl SecondStream for ProductThread {
    fn start(&mut self, product: &Matmul, count: u32) -> Result<()> {
        self.spawn(product, Some(count))
    }

    fn keep_busy(&mut self, product: &Matmul, _count: u32) -> Result<()> {
        self.spawn(product, None)
    }

    fn is_busy(&mut self) -> Result<bool> {
        Ok(self.running.as_ref().is_some_and(|running| !running.thread.is_finished()))
    }

    /// A product always ends, so only the coordinator's deadline bounds this.
    fn wait(&mut self, _timeout: Duration) -> Result<f64> {
        let time =
            self.join().ok_or_else(|| Fault::Call("the product's thread has failed".into()))?;
        Ok(time.as_nanos() as f64 / 1e3)
    }
}

impl Drop for ProductThread {
    fn drop(&mut self) {
        self.join();
    }
}
