//! The worker loop: fill, verify, warm up, sample and profile on any device.

use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::time::Instant;

use super::channel::Channel;
use super::out_of_turn;
use super::wire::{Order, Reply, Request, Timing};
use crate::backend::{CHUNK_BYTES, Call, Device, Mark, Seat};
use crate::model::{BenchMode, Collective};
use crate::workload::{Mismatch, Patterns, Work};

struct Rank<'a> {
    device: &'a mut dyn Device,
    channel: &'a mut Channel,
    seat: Seat,
    filled: Option<Filled>,
    /// Set once this rank has started its profiler.
    profile_folder: Option<PathBuf>,
}

struct Filled {
    work: Work,
    patterns: Patterns,
    salt: u64,
}

/// Obeys orders until `Close`, and returns the reply to that.
pub fn serve(device: Box<dyn Device>, seat: Seat, channel: &mut Channel) -> Call<Reply> {
    // After a fault the device is never dropped, since that could wait for ever.
    let mut device = ManuallyDrop::new(device);
    channel.send(&Reply::Joined { free_bytes: device.free_bytes()?, gated: device.is_gated() });
    let mut rank =
        Rank { device: device.as_mut(), channel, seat, filled: None, profile_folder: None };
    loop {
        let order = rank.channel.receive();
        rank.device.set_patience(order.patience);
        if matches!(order.request, Request::Close) {
            break;
        }
        let reply = rank.obey(order)?;
        rank.channel.send(&reply);
    }
    ManuallyDrop::into_inner(device).release().map(|()| Reply::Done)
}

impl Rank<'_> {
    fn obey(&mut self, Order { request, patience }: Order) -> Call<Reply> {
        let done = |()| Reply::Done;
        match (request, &self.profile_folder) {
            (Request::Alloc(bytes), _) => self.device.alloc(bytes).map(done),
            (Request::Fill(collective, salt), _) => self.fill(collective, salt).map(done),
            (Request::Call, _) => self.call(1),
            (Request::Check, _) => self.check(),
            (Request::Zero(collective), _) => self.zero(collective).map(done),
            (Request::Warm { calls }, _) => self.call(calls),
            (Request::Sample { mode, calls, samples }, _) => self.sample(mode, calls, samples),
            (Request::Burst(parts), _) => self.burst(&parts).map(done),
            (Request::StartProfile(_) | Request::StopProfile | Request::Collect, _)
                if self.seat.rank > 0 =>
            {
                Ok(Reply::Done)
            }
            (Request::StartProfile(folder), _) => {
                let profiler = self.device.profiler(self.profile_folder.insert(folder))?;
                profiler.start()?;
                Ok(Reply::Profiling { exports_slowly: profiler.exports_slowly() })
            }
            (Request::StopProfile, Some(folder)) => self.device.profiler(folder)?.stop().map(done),
            (Request::Collect, Some(folder)) => {
                self.device.profiler(folder)?.collect(patience).map(Reply::Collected)
            }
            (other, _) => Err(out_of_turn(&other)),
        }
    }

    fn fill(&mut self, collective: Collective, salt: u64) -> Call<()> {
        let work = Work::new(collective, self.seat.rank);
        let earlier = self
            .filled
            .take()
            .map(|filled| filled.patterns)
            .filter(|patterns| patterns.serve(&collective));
        let patterns = earlier.unwrap_or_else(|| Patterns::new(&collective, self.seat.rank));
        self.device.prepare(&work)?;
        for piece in work.before() {
            for chunk in piece.region.chunks(CHUNK_BYTES) {
                self.device
                    .write(chunk, &mut |bytes| patterns.fill(&piece, salt, chunk.offset, bytes))?;
                self.channel.progress();
            }
        }
        self.filled = Some(Filled { work, patterns, salt });
        Ok(())
    }

    fn check(&mut self) -> Call<Reply> {
        let Filled { work, patterns, salt } =
            self.filled.as_ref().ok_or_else(|| out_of_turn(&Request::Check))?;
        for piece in work.after() {
            for chunk in piece.region.chunks(CHUNK_BYTES) {
                let mut mismatch = None;
                self.device.read(chunk, &mut |bytes| {
                    mismatch = patterns.check(&piece, *salt, chunk.offset, bytes)
                })?;
                if let Some(Mismatch { offset, expected, seen, untouched }) = mismatch {
                    let index = (offset - work.output.offset) / work.collective.dtype.bytes();
                    let remark = if untouched { " (never written)" } else { "" };
                    return Ok(Reply::Wrong(format!(
                        "index {index}: expected {expected}, seen {seen}{remark}"
                    )));
                }
                self.channel.progress();
            }
        }
        Ok(Reply::Done)
    }

    fn zero(&mut self, collective: Collective) -> Call<()> {
        for chunk in Work::new(collective, self.seat.rank).input.chunks(CHUNK_BYTES) {
            self.device.write(chunk, &mut |bytes| bytes.fill(0))?;
            self.channel.progress();
        }
        Ok(())
    }

    /// Calls that the host's clock times until they are done. These are never gated: a library
    /// may connect or load kernels in them, which a held stream would block.
    fn call(&mut self, calls: u32) -> Call<Reply> {
        self.device.align()?;
        self.device.wait()?;
        let start = Instant::now();
        (0..calls).try_for_each(|_| self.device.enqueue())?;
        self.device.wait()?;
        Ok(Reply::Took { us: start.elapsed().as_nanos() as f64 / 1e3 })
    }

    fn sample(&mut self, mode: BenchMode, calls: u32, samples: u32) -> Call<Reply> {
        let device = &mut *self.device;
        let mut timings = Vec::with_capacity(samples as usize);
        for _ in 0..samples {
            if mode == BenchMode::Event {
                device.gate()?;
                device.align()?;
            } else {
                // As in nccl-tests, a batch starts on an idle device and pays for its launches.
                device.align()?;
                device.wait()?;
            }
            let start = device.mark(Mark::Start)?;
            (0..calls).try_for_each(|_| device.enqueue())?;
            let stop = device.mark(Mark::Stop)?;
            device.wait()?;
            let calls = f64::from(calls);
            let host_us = (stop - start).as_nanos() as f64 / 1e3;
            timings
                .push(Timing { total_us: device.elapsed_us()? / calls, host_us: host_us / calls });
        }
        Ok(Reply::Sampled(timings))
    }

    fn burst(&mut self, parts: &[(Collective, u32)]) -> Call<()> {
        for &(collective, calls) in parts {
            self.device.prepare(&Work::new(collective, self.seat.rank))?;
            (0..calls).try_for_each(|_| self.device.enqueue())?;
        }
        self.device.wait()
    }
}
