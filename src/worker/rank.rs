//! The worker loop: fill, verify, warm up, sample and profile on any device.

mod soak;

use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::path::Path;
use std::time::{Duration, Instant};

use super::channel::{Channel, unexpected};
use super::startup::StartupMeter;
use super::verify::Arena;
use super::watch::Watcher;
use crate::backend::{Device, Fault, Mark, RankInfo, Result, Slot};
use crate::model::{BenchMode, Buffers, Op, Task, Used, Workload};
use crate::protocol::wire::{Action, Capture, Check, Reply, Request, Timing};
use crate::system::load::LoadMeter;
use crate::workload::{Matmul, Pass, Patterns, Region};

struct Rank<'a> {
    device: &'a mut dyn Device,
    channel: &'a mut Channel,
    rank_info: RankInfo,
    buffers: Buffers,
    /// Each is verified and timed through the same slots, one for each set of its buffers.
    prepared: HashMap<Workload, Vec<Slot>>,
    /// The workload of the last fill, with its salt.
    filled: Option<(Workload, u64)>,
    patterns: Option<Patterns>,
    profile_folder: &'a Path,
    load: LoadMeter,
    startup: StartupMeter,
    watcher: Watcher,
    /// As the last check reported it.
    used: Option<Used>,
    /// How many products run on the second stream beside each sample.
    products: u32,
    /// Whether they have lasted through every sample.
    have_products_lasted: bool,
    /// Set by the first request of a soak.
    watches: Option<soak::Watches>,
    /// That of the current request.
    timeout: Duration,
}

/// Serves requests until `Close`, and returns the reply to that.
pub fn serve(
    (device, mut startup): (Box<dyn Device>, StartupMeter),
    rank_info: RankInfo,
    profile_folder: &Path,
    channel: &mut Channel,
) -> Result<Reply> {
    // After a fault the device is never dropped, since that could wait for ever.
    let mut device = ManuallyDrop::new(device);
    if device.connects_per_case() {
        // Such a library takes its buffers in its first call. Here that falls under the deadline
        // for starting, and comes before the free memory is read.
        startup.align_once(device.as_mut())?;
    }
    let (gated, rotates) = (device.is_gated(), device.rotates_buffers());
    let (free_bytes, connects_per_case) = (device.free_bytes()?, device.connects_per_case());
    channel.send(&Reply::Joined { free_bytes, gated, rotates, connects_per_case });
    let mut rank = Rank {
        device: device.as_mut(),
        channel,
        rank_info,
        buffers: Buffers::Plain,
        prepared: HashMap::new(),
        filled: None,
        patterns: None,
        profile_folder,
        load: LoadMeter::start(),
        startup,
        watcher: Watcher::default(),
        used: None,
        products: 0,
        have_products_lasted: true,
        watches: None,
        timeout: Duration::ZERO,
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
        self.timeout = timeout;
        match action {
            Action::Alloc(bytes) => {
                self.device.alloc(bytes)?;
                self.load = LoadMeter::start();
                Ok(Reply::Done)
            }
            Action::Load => Ok(Reply::Load(self.load.read())),
            Action::Begin(buffers) => self.begin(buffers).map(done),
            Action::Fill { workload, sets, salt } => self.fill(workload, sets, salt).map(done),
            Action::Startup => Ok(Reply::Startup(self.startup.figures())),
            Action::Watch(watched) => {
                self.watcher = Watcher::start(watched, self.rank_info, timeout);
                Ok(Reply::Watching(self.watcher.has_sensors()))
            }
            Action::LoadDevice { passes, lead } => {
                if self.filled.is_some() {
                    self.watcher.load_begins(lead);
                    self.call(passes)?;
                }
                Ok(Reply::GaugesRead(self.watcher.load_ends()))
            }
            Action::DeviceStates => Ok(Reply::DeviceStates(self.watcher.complete(timeout))),
            Action::Call => {
                let (workload, ..) = self.current()?;
                self.startup.before_call(self.device, workload)?;
                let reply = self.call_each_set()?;
                if let Reply::Took { us } = reply {
                    self.startup.after_call(self.device, us);
                }
                Ok(reply)
            }
            Action::Capture => self.capture(),
            Action::Check => self.check(),
            Action::Zero(bytes) => self.arena().set(Region { offset: 0, bytes }, 0).map(done),
            Action::Warm { calls } => self.call(self.current()?.0.passes(calls)),
            Action::Sample { mode, calls, samples, gated } => {
                self.sample(mode, calls, samples, gated).map(Reply::Sampled)
            }
            Action::Overlap { products } => {
                self.products = products;
                Ok(Reply::Overlapped(std::mem::replace(&mut self.have_products_lasted, true)))
            }
            Action::TimeProduct { calls, samples } => {
                self.time_product(calls, samples).map(Reply::ProductTimes)
            }
            Action::Soak(request) => self.soak(request).map(Reply::Soaked),
            Action::Burst(parts) => self.burst(&parts).map(done),
            Action::LogWorkItems => Ok(Reply::Logging(self.device.log_work_items())),
            Action::ProfiledItems(collective) => {
                Ok(Reply::WorkItems(Vec::from_iter(self.device.profiled_item(&collective))))
            }
            Action::WorkItems => self.device.work_items().map(Reply::WorkItems),
            Action::StartProfile | Action::StopProfile | Action::Collect | Action::Kernels
                if self.rank_info.rank > 0 =>
            {
                Ok(Reply::Done)
            }
            Action::StartProfile => self.device.profiler(self.profile_folder)?.start().map(done),
            Action::StopProfile => {
                self.device.profiler(self.profile_folder)?.stop().map(Reply::ProfilerStopped)
            }
            wanted @ (Action::Collect | Action::Kernels) => {
                let profiler = self.device.profiler(self.profile_folder)?;
                while profiler.export_part(timeout)? {
                    self.channel.send(&Reply::Alive);
                }
                match wanted {
                    Action::Kernels => profiler.kernels().map(Reply::Kernels),
                    _ => Ok(Reply::Collected(profiler.collect(), self.device.used()?)),
                }
            }
            other => Err(unexpected(&other)),
        }
    }

    fn arena(&mut self) -> Arena<'_> {
        Arena { device: self.device, channel: self.channel }
    }

    fn slots(&self, workload: &Workload) -> Result<Vec<Slot>> {
        let slots = self.prepared.get(workload).cloned();
        slots.ok_or_else(|| Fault::Call(format!("{workload:?} is not prepared")))
    }

    /// The workload of the last fill, with its slots and salt.
    fn current(&self) -> Result<(Workload, Vec<Slot>, u64)> {
        let (workload, salt) =
            self.filled.ok_or_else(|| Fault::Call("nothing is filled".into()))?;
        Ok((workload, self.slots(&workload)?, salt))
    }

    fn begin(&mut self, buffers: Buffers) -> Result<()> {
        self.prepared.clear();
        self.products = 0;
        self.device.forget()?;
        if std::mem::replace(&mut self.buffers, buffers) != buffers {
            self.device.use_buffers(buffers)?;
        }
        Ok(())
    }

    fn fill(&mut self, workload: Workload, sets: u32, salt: u64) -> Result<()> {
        let rank = self.rank_info.rank;
        if !self.prepared.contains_key(&workload) {
            let passes = workload.pass_for_each_set(rank, sets);
            let slots =
                passes.iter().map(|pass| self.device.prepare(pass)).collect::<Result<_>>()?;
            self.prepared.insert(workload, slots);
        }
        self.filled = Some((workload, salt));
        let mut arena = Arena { device: self.device, channel: self.channel };
        if let Some(overlapped) = workload.all_sets(sets).overlapped() {
            arena.fill_overlapped(&overlapped)?;
        }
        match workload.task {
            Task::Projection(projection) => arena.fill_projection(&projection),
            Task::Collectives(collective, _) => {
                let patterns = Patterns::kept_for(&mut self.patterns, &collective, rank);
                let works = Vec::from_iter(workload.all_sets(sets).works(rank));
                arena.fill_collectives(&works, patterns, salt)
            }
        }
    }

    fn check(&mut self) -> Result<Reply> {
        let (rank, (workload, slots, salt)) = (self.rank_info.rank, self.current()?);
        let mut arena = Arena { device: self.device, channel: self.channel };
        let wrong = match workload.task {
            Task::Projection(projection) => {
                let other = arena.device.prepare(&Pass::Products(projection.other_products()))?;
                arena.check_projection(&projection, slots[0], other)?
            }
            Task::Collectives(collective, _) if collective.op == Op::Barrier => {
                arena.check_barrier(slots[0], rank, (salt % u64::from(collective.ranks)) as u32)?
            }
            Task::Collectives(collective, _) => {
                let patterns = Patterns::kept_for(&mut self.patterns, &collective, rank);
                let works = Vec::from_iter(workload.all_sets(slots.len() as u32).works(rank));
                arena.check_collectives(&works, patterns, salt)?
            }
        };
        let wrong = match (wrong, workload.all_sets(slots.len() as u32).overlapped()) {
            (None, Some(overlapped)) => arena.check_overlapped(&overlapped, self.timeout)?,
            (wrong, _) => wrong,
        };
        let used = Some(self.device.used()?);
        let newly_used = if used == self.used { None } else { used.clone() };
        self.used = used;
        Ok(Reply::Checked(Check { wrong, newly_used }))
    }

    fn capture(&mut self) -> Result<Reply> {
        let (_, slots, _) = self.current()?;
        self.synchronize()?;
        let start = Instant::now();
        let nodes = self.device.capture(slots[0])?;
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
        let (_, slots, _) = self.current()?;
        self.synchronize()?;
        let start = Instant::now();
        enqueue_in_turn(self.device, &slots, passes)?;
        self.device.wait()?;
        Ok(Reply::Took { us: microseconds(start.elapsed()) })
    }

    /// The product that the current workload overlaps with.
    fn product(&self) -> Result<Option<Matmul>> {
        let (workload, slots, _) = self.current()?;
        Ok(workload.all_sets(slots.len() as u32).overlapped().map(|it| it.product))
    }

    /// The ranks start their products together, so that none spends them waiting for another.
    fn keep_busy(&mut self, product: &Matmul, count: u32) -> Result<()> {
        self.device.second_stream()?;
        self.synchronize()?;
        self.device.second_stream()?.keep_busy(product, count)
    }

    /// `None` if the calls ended before the product.
    fn time_product(&mut self, calls: u32, samples: u32) -> Result<Option<Vec<f64>>> {
        let (workload, slots, _) = self.current()?;
        let product = self.product()?.ok_or_else(|| Fault::Call("nothing is overlapped".into()))?;
        let mut times = Vec::new();
        for _ in 0..samples {
            self.synchronize()?;
            let device = &mut *self.device;
            device.second_stream()?.start(&product, 1)?;
            device.mark(Mark::Start)?;
            enqueue_in_turn(device, &slots, workload.passes(calls))?;
            device.mark(Mark::Stop)?;
            device.wait()?;
            let us = device.second_stream()?.wait(self.timeout)?;
            times.push((calls == 0 || device.elapsed_us()? >= us).then_some(us));
        }
        Ok(times.into_iter().collect())
    }

    /// An overlapped product runs beside it, so that both are verified as they are timed.
    fn call_each_set(&mut self) -> Result<Reply> {
        let product = self.product()?;
        if let Some(product) = &product {
            self.keep_busy(product, self.products.max(1))?;
        }
        let first = self.call(1)?;
        if product.is_some() {
            self.device.second_stream()?.wait(self.timeout)?;
        }
        self.current()?.1[1..].iter().try_for_each(|&slot| self.device.enqueue(slot))?;
        self.device.wait().map(|()| first)
    }

    /// `None` if a gate had to open early.
    fn sample(
        &mut self,
        mode: BenchMode,
        calls: u32,
        samples: u32,
        gated: bool,
    ) -> Result<Option<Vec<Timing>>> {
        let (workload, slots, _) = self.current()?;
        let (passes, mut opened_early) = (workload.passes(calls), false);
        let mut timings = Vec::with_capacity(samples as usize);
        let product = self.product()?.filter(|_| self.products > 0);
        for _ in 0..samples {
            if let Some(product) = &product {
                self.keep_busy(product, self.products)?;
            }
            self.device.rewrite_inputs(slots[0])?;
            if mode == BenchMode::Event {
                // The other ranks still need this one's calls, but it need not block again.
                if gated && !opened_early {
                    self.device.gate()?;
                }
                self.device.align()?;
            } else {
                // A batch starts as in the vendor's own benchmark: on an idle device, or behind
                // queued calls. Those add at most half to its length.
                self.synchronize()?;
                let untimed = self.device.calls_before_batch().min(calls.div_ceil(2));
                enqueue_in_turn(self.device, &slots, workload.passes(untimed))?;
            }
            let device = &mut *self.device;
            let start = device.mark(Mark::Start)?;
            enqueue_in_turn(device, &slots, passes)?;
            let stop = device.mark(Mark::Stop)?;
            device.wait()?;
            if product.is_some() {
                let stream = device.second_stream()?;
                self.have_products_lasted &= stream.is_busy()?;
                stream.wait(self.timeout)?;
            }
            opened_early |= gated && device.gate_opened_early();
            let [total_us, host_us] =
                [device.elapsed_us()?, device.host_us().unwrap_or(microseconds(stop - start))]
                    .map(|us| us / f64::from(calls));
            timings.push(Timing { total_us, host_us });
        }
        Ok((!opened_early).then_some(timings))
    }

    fn burst(&mut self, parts: &[(Workload, u32)]) -> Result<()> {
        let resolve = |(workload, calls): &(Workload, u32)| {
            Ok((self.slots(workload)?, workload.passes(*calls)))
        };
        for (slots, passes) in parts.iter().map(resolve).collect::<Result<Vec<_>>>()? {
            self.device.rewrite_inputs(slots[0])?;
            enqueue_in_turn(self.device, &slots, passes)?;
        }
        self.device.wait()
    }
}

/// The caller sees to the inputs of the first pass.
fn enqueue_in_turn(device: &mut dyn Device, slots: &[Slot], passes: u64) -> Result<()> {
    for (pass, &slot) in (0..passes).zip(slots.iter().cycle()) {
        if pass > 0 {
            device.rewrite_inputs(slot)?;
        }
        device.enqueue(slot)?;
    }
    Ok(())
}

fn microseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}
