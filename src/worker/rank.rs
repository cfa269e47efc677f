//! The worker loop: fill, verify, warm up, sample and profile on any device.

use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::path::Path;
use std::time::{Duration, Instant};

use super::channel::{Channel, unexpected};
use super::verify::Arena;
use crate::backend::{Device, Fault, Mark, RankInfo, Result, Slot};
use crate::model::{BenchMode, Buffers, Task, Workload};
use crate::protocol::wire::{Action, Capture, Reply, Request, Timing};
use crate::workload::{Pass, Patterns, Region};

struct Rank<'a> {
    device: &'a mut dyn Device,
    channel: &'a mut Channel,
    rank_info: RankInfo,
    buffers: Buffers,
    /// Each is verified and timed through the one slot that it was given.
    prepared: HashMap<Workload, Slot>,
    /// The workload of the last fill, with its salt.
    filled: Option<(Workload, u64)>,
    patterns: Option<Patterns>,
    profile_folder: &'a Path,
}

/// Serves requests until `Close`, and returns the reply to that.
pub fn serve(
    device: Box<dyn Device>,
    rank_info: RankInfo,
    profile_folder: &Path,
    channel: &mut Channel,
) -> Result<Reply> {
    // After a fault the device is never dropped, since that could wait for ever.
    let mut device = ManuallyDrop::new(device);
    channel.send(&Reply::Joined { free_bytes: device.free_bytes()?, gated: device.is_gated() });
    let mut rank = Rank {
        device: device.as_mut(),
        channel,
        rank_info,
        buffers: Buffers::Plain,
        prepared: HashMap::new(),
        filled: None,
        patterns: None,
        profile_folder,
    };
    loop {
        let request = rank.channel.receive();
        rank.device.set_timeout(request.timeout);
        if matches!(request.action, Action::Close) {
            break;
        }
        let reply = rank.handle(request)?;
        rank.channel.send(&reply);
    }
    ManuallyDrop::into_inner(device).release().map(|()| Reply::Done)
}

impl Rank<'_> {
    fn handle(&mut self, Request { action, timeout }: Request) -> Result<Reply> {
        let done = |()| Reply::Done;
        match action {
            Action::Alloc(bytes) => self.device.alloc(bytes).map(done),
            Action::Begin(buffers) => self.begin(buffers).map(done),
            Action::Fill(workload, salt) => self.fill(workload, salt).map(done),
            Action::Call => self.call(1),
            Action::Capture => self.capture(),
            Action::Check => self.check(),
            Action::Zero(bytes) => self.arena().set(Region { offset: 0, bytes }, 0).map(done),
            Action::Warm { calls } => self.call(self.current()?.0.passes(calls)),
            Action::Sample { mode, calls, samples } => self.sample(mode, calls, samples),
            Action::Burst(parts) => self.burst(&parts).map(done),
            Action::WorkItems => self.device.work_items().map(Reply::WorkItems),
            Action::StartProfile | Action::StopProfile | Action::Collect | Action::Kernels
                if self.rank_info.rank > 0 =>
            {
                Ok(Reply::Done)
            }
            Action::StartProfile => {
                let profiler = self.device.profiler(self.profile_folder)?;
                profiler.start()?;
                Ok(Reply::Profiling { exports_slowly: profiler.exports_slowly() })
            }
            Action::StopProfile => self.device.profiler(self.profile_folder)?.stop().map(done),
            wanted @ (Action::Collect | Action::Kernels) => {
                let profiler = self.device.profiler(self.profile_folder)?;
                while profiler.export_part(timeout)? {
                    self.channel.send(&Reply::Alive);
                }
                match wanted {
                    Action::Kernels => profiler.kernels().map(Reply::Kernels),
                    _ => profiler.collect(timeout).map(Reply::Collected),
                }
            }
            other => Err(unexpected(&other)),
        }
    }

    fn arena(&mut self) -> Arena<'_> {
        Arena { device: self.device, channel: self.channel }
    }

    fn slot(&self, workload: &Workload) -> Result<Slot> {
        let slot = self.prepared.get(workload).copied();
        slot.ok_or_else(|| Fault::Call(format!("{workload:?} is not prepared")))
    }

    /// The workload of the last fill, with its slot and salt.
    fn current(&self) -> Result<(Workload, Slot, u64)> {
        let (workload, salt) =
            self.filled.ok_or_else(|| Fault::Call("nothing is filled".into()))?;
        Ok((workload, self.slot(&workload)?, salt))
    }

    fn begin(&mut self, buffers: Buffers) -> Result<()> {
        self.prepared.clear();
        self.device.forget()?;
        if std::mem::replace(&mut self.buffers, buffers) != buffers {
            self.device.use_buffers(buffers)?;
        }
        Ok(())
    }

    fn fill(&mut self, workload: Workload, salt: u64) -> Result<()> {
        let rank = self.rank_info.rank;
        if !self.prepared.contains_key(&workload) {
            self.prepared.insert(workload, self.device.prepare(&workload.pass(rank))?);
        }
        self.filled = Some((workload, salt));
        let mut arena = Arena { device: self.device, channel: self.channel };
        match workload.task {
            Task::Projection(projection) => arena.fill_projection(&projection),
            Task::Collectives(collective, _) => {
                let patterns = Patterns::kept_for(&mut self.patterns, &collective, rank);
                arena.fill_collectives(&Vec::from_iter(workload.works(rank)), patterns, salt)
            }
        }
    }

    fn check(&mut self) -> Result<Reply> {
        let (rank, (workload, slot, salt)) = (self.rank_info.rank, self.current()?);
        let mut arena = Arena { device: self.device, channel: self.channel };
        let wrong = match workload.task {
            Task::Projection(projection) => {
                let rival = arena.device.prepare(&Pass::Products(projection.rival_products()))?;
                arena.check_projection(&projection, slot, rival)?
            }
            Task::Collectives(collective, _) => {
                let patterns = Patterns::kept_for(&mut self.patterns, &collective, rank);
                arena.check_collectives(&Vec::from_iter(workload.works(rank)), patterns, salt)?
            }
        };
        Ok(Reply::Checked(wrong))
    }

    fn capture(&mut self) -> Result<Reply> {
        let (_, slot, _) = self.current()?;
        self.synchronize()?;
        let start = Instant::now();
        let nodes = self.device.capture(slot)?;
        Ok(Reply::Captured(Capture { us: microseconds(start.elapsed()), nodes }))
    }

    /// Returns when every rank has reached this point, with the device idle.
    fn synchronize(&mut self) -> Result<()> {
        self.device.align()?;
        self.device.wait()
    }

    /// Passes that the host's clock times until they are done. These are never gated: a library
    /// may connect or load kernels in them, which a held stream would block.
    fn call(&mut self, passes: u64) -> Result<Reply> {
        let (_, slot, _) = self.current()?;
        self.synchronize()?;
        let start = Instant::now();
        (0..passes).try_for_each(|_| self.device.enqueue(slot))?;
        self.device.wait()?;
        Ok(Reply::Took { us: microseconds(start.elapsed()) })
    }

    fn sample(&mut self, mode: BenchMode, calls: u32, samples: u32) -> Result<Reply> {
        let (workload, slot, _) = self.current()?;
        let passes = workload.passes(calls);
        let mut timings = Vec::with_capacity(samples as usize);
        for _ in 0..samples {
            if mode == BenchMode::Event {
                if workload.fits_behind_gate() {
                    self.device.gate()?;
                }
                self.device.align()?;
            } else {
                // As in nccl-tests, a batch starts on an idle device and pays for its launches.
                self.synchronize()?;
            }
            let device = &mut *self.device;
            let start = device.mark(Mark::Start)?;
            (0..passes).try_for_each(|_| device.enqueue(slot))?;
            let stop = device.mark(Mark::Stop)?;
            device.wait()?;
            let [total_us, host_us] =
                [device.elapsed_us()?, microseconds(stop - start)].map(|us| us / f64::from(calls));
            timings.push(Timing { total_us, host_us });
        }
        Ok(Reply::Sampled(timings))
    }

    fn burst(&mut self, parts: &[(Workload, u32)]) -> Result<()> {
        let resolve = |(workload, calls): &(Workload, u32)| {
            Ok((self.slot(workload)?, workload.passes(*calls)))
        };
        for (slot, passes) in parts.iter().map(resolve).collect::<Result<Vec<_>>>()? {
            (0..passes).try_for_each(|_| self.device.enqueue(slot))?;
        }
        self.device.wait()
    }
}

fn microseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}
