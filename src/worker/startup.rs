//! Measures what a rank's communicator costs: the time to make it, its first call and its memory.

use std::collections::HashSet;
use std::time::Instant;

use crate::backend::{Backend, Device, Peers, RankInfo, Result, Setup};
use crate::model::{RankStartup, Task, Workload};
use crate::system::memory;

/// A moment, and the memory that a process held at it.
#[derive(Clone, Copy)]
struct Start {
    process: u32,
    resident_bytes: Option<u64>,
    at: Instant,
}

impl Start {
    fn now(process: u32) -> Self {
        Self { process, resident_bytes: memory::resident_bytes(process), at: Instant::now() }
    }

    /// The microseconds and the bytes since then.
    fn cost(self) -> (f64, Option<i64>) {
        let us = self.at.elapsed().as_nanos() as f64 / 1e3;
        (us, growth(self.resident_bytes, memory::resident_bytes(self.process)))
    }
}

fn growth(from: Option<u64>, to: Option<u64>) -> Option<i64> {
    to?.checked_signed_diff(from?)
}

fn add(sum: &mut Option<i64>, more: Option<i64>) {
    *sum = sum.zip(more).map(|(sum, more)| sum + more);
}

#[derive(Default)]
pub struct StartupMeter {
    /// The one that holds the communicator.
    process: u32,
    init_us: f64,
    first_alignment_us: Option<f64>,
    first_call_us: Option<f64>,
    device_bytes: Option<i64>,
    host_bytes: Option<i64>,
    called: HashSet<Workload>,
    /// The device's free memory before a call in which the library may take more.
    free_bytes: Option<u64>,
}

/// Times what follows the exchange of the ID, which waits for the slowest process to start.
struct TimedPeers<'a> {
    peers: &'a mut dyn Peers,
    start: Option<Start>,
    meter: StartupMeter,
}

impl Peers for TimedPeers<'_> {
    fn broadcast(&mut self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        self.peers.broadcast(bytes).inspect(|_| self.creating(std::process::id()))
    }

    fn creating(&mut self, process: u32) {
        (self.meter.process, self.start) = (process, Some(Start::now(process)));
    }

    fn created(&mut self, [before, after]: [Option<u64>; 2]) {
        if let Some(start) = self.start.take() {
            (self.meter.init_us, self.meter.host_bytes) = start.cost();
            self.meter.device_bytes = growth(after, before);
        }
    }
}

pub fn open(
    backend: &dyn Backend,
    setup: &Setup,
    rank_info: RankInfo,
    peers: &mut dyn Peers,
) -> Result<(Box<dyn Device>, StartupMeter)> {
    let mut peers = TimedPeers { peers, start: None, meter: StartupMeter::default() };
    let device = backend.open(setup, rank_info, &mut peers)?;
    peers.created([None; 2]);
    // The free memory of a shared device falls by what all its ranks take.
    let device_bytes = peers.meter.device_bytes.filter(|_| rank_info.crowding == 1);
    Ok((device, StartupMeter { device_bytes, ..peers.meter }))
}

impl StartupMeter {
    /// Runs the communicator's first collective, which counts as a part of the first call.
    pub fn align_once(&mut self, device: &mut dyn Device) -> Result<()> {
        if self.first_alignment_us.is_some() {
            return Ok(());
        }
        let (free, start) = (device.free_device_bytes(), Start::now(self.process));
        device.align()?;
        device.wait()?;
        let (us, host_bytes) = start.cost();
        self.first_alignment_us = Some(us);
        add(&mut self.host_bytes, host_bytes);
        add(&mut self.device_bytes, growth(device.free_device_bytes(), free));
        Ok(())
    }

    pub fn before_call(&mut self, device: &mut dyn Device, workload: Workload) -> Result<()> {
        self.align_once(device)?;
        // What a matrix library takes is not the communicator's.
        let is_collective =
            matches!(workload.task, Task::Collectives(..)) && workload.overlapped().is_none();
        let is_new = is_collective && self.device_bytes.is_some() && self.called.insert(workload);
        self.free_bytes = if is_new { device.free_device_bytes() } else { None };
        Ok(())
    }

    pub fn after_call(&mut self, device: &mut dyn Device, us: f64) {
        self.first_call_us.get_or_insert(self.first_alignment_us.unwrap_or(0.0) + us);
        if let Some(free) = self.free_bytes.take() {
            add(&mut self.device_bytes, growth(device.free_device_bytes(), Some(free)));
        }
    }

    pub fn figures(&self) -> RankStartup {
        let [device_memory_bytes, host_memory_bytes] = [self.device_bytes, self.host_bytes]
            .map(|bytes| bytes.map(|bytes| bytes.max(0).unsigned_abs()));
        let (init_us, first_call_us) = (self.init_us, self.first_call_us);
        RankStartup { init_us, first_call_us, device_memory_bytes, host_memory_bytes }
    }
}
