//! One rank of the host back end. Nothing is queued: a call returns when its work is done.

#![allow(unsafe_code)]

use std::path::Path;
use std::slice;
use std::time::{Duration, Instant};

use super::barrier::Barrier;
use super::product::Products;
use super::profiler::Stopwatch;
use super::program::Program;
use super::shared::Shared;
use crate::backend::clock::HostClock;
use crate::backend::{self, Call, Device, Mark, Profiler, Seat, Slot};
use crate::workload::{Pass, Region};

pub struct HostDevice {
    seat: Seat,
    shared: Shared,
    barrier: Barrier,
    /// Each with the number of its collectives or products.
    prepared: Vec<(List, usize)>,
    clock: HostClock,
    stopwatch: Stopwatch,
}

enum List {
    Collectives(Vec<Program>),
    Products(Products),
}

impl HostDevice {
    pub fn new(seat: Seat, shared: Shared) -> Self {
        Self {
            seat,
            shared,
            barrier: Barrier::new(seat),
            prepared: Vec::new(),
            clock: HostClock::new(),
            stopwatch: Stopwatch::default(),
        }
    }

    fn own_bytes(&mut self, region: Region) -> Call<&mut [u8]> {
        let start = self.shared.arena(self.seat.rank, region)?;
        // SAFETY: the region is in bounds. Other ranks touch this arena only between the barriers
        // of a collective, which this rank cannot enter while the slice lives.
        Ok(unsafe { slice::from_raw_parts_mut(start, region.bytes as usize) })
    }
}

impl Device for HostDevice {
    fn set_patience(&mut self, patience: Duration) {
        self.barrier.patience = patience;
    }

    fn free_bytes(&mut self) -> Call<u64> {
        Ok(super::usable_bytes()? / u64::from(self.seat.on_node))
    }

    fn alloc(&mut self, bytes: u64) -> Call<()> {
        self.prepared.clear();
        self.shared.alloc(bytes)
    }

    fn write(&mut self, region: Region, fill: &mut dyn FnMut(&mut [u8])) -> Call<()> {
        self.own_bytes(region).map(fill)
    }

    fn read(&mut self, region: Region, inspect: &mut dyn FnMut(&[u8])) -> Call<()> {
        self.own_bytes(region).map(|bytes| inspect(bytes))
    }

    fn prepare(&mut self, pass: &Pass) -> Call<Slot> {
        let programs = |works: &[_], together| {
            let groups = works.chunks(together);
            let programs = groups
                .map(|group| Program::new(group, works.len(), self.seat.crowding, &self.shared));
            programs.collect::<Call<_>>().map(|programs| (List::Collectives(programs), works.len()))
        };
        let list = match pass {
            Pass::Sequential(works) => programs(works, 1)?,
            Pass::Grouped(works) => programs(works, works.len())?,
            Pass::Products(products) => {
                let list = Products::new(products, self.seat.rank, &self.shared)?;
                (List::Products(list), products.len())
            }
        };
        Ok(backend::keep(&mut self.prepared, list))
    }

    /// A prepared list is all the graph that the host has.
    fn capture(&mut self, slot: Slot) -> Call<Option<u32>> {
        Ok(Some(self.prepared[slot].1 as u32))
    }

    fn enqueue(&mut self, slot: Slot) -> Call<()> {
        match &mut self.prepared[slot].0 {
            List::Products(products) => products.run(),
            List::Collectives(programs) => {
                for program in programs {
                    let started = self.stopwatch.begin();
                    program.run(&mut self.barrier, &self.shared)?;
                    self.stopwatch.end(started);
                }
            }
        }
        Ok(())
    }

    fn forget(&mut self) -> Call<()> {
        self.prepared.clear();
        Ok(())
    }

    /// The first barrier may have to wake ranks; they leave the second together.
    fn align(&mut self) -> Call<()> {
        self.barrier.pass(self.shared.words())?;
        self.barrier.pass(self.shared.words())
    }

    fn mark(&mut self, mark: Mark) -> Call<Instant> {
        Ok(self.clock.mark(mark))
    }

    fn wait(&mut self) -> Call<()> {
        Ok(())
    }

    fn elapsed_us(&mut self) -> Call<f64> {
        Ok(self.clock.elapsed_us())
    }

    fn profiler(&mut self, _folder: &Path) -> Call<&mut dyn Profiler> {
        Ok(&mut self.stopwatch)
    }

    fn release(self: Box<Self>) -> Call<()> {
        Ok(())
    }
}
