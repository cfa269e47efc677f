//! One rank of the host back end. Nothing is queued: a call returns when its work is done.

#![allow(unsafe_code)]

use std::path::Path;
use std::slice;
use std::time::{Duration, Instant};

use super::barrier::Barrier;
use super::product::Products;
use super::product_thread::ProductThread;
use super::profiler::Stopwatch;
use super::program::Program;
use super::rewrite::Rewrite;
use super::shared::Shared;
use crate::backend::clock::HostClock;
use crate::backend::{self, Device, Mark, Profiler, RankInfo, Result, SecondStream, Slot};
use crate::workload::{Pass, Region};

pub struct HostDevice {
    rank_info: RankInfo,
    /// It uses the arena, so it is dropped first.
    thread: ProductThread,
    shared: Shared,
    barrier: Barrier,
    /// Each with the number of its collectives or products.
    prepared: Vec<(List, usize)>,
    clock: HostClock,
    stopwatch: Stopwatch,
}

enum List {
    Collectives(Vec<Program>, Rewrite),
    Products(Products),
}

impl HostDevice {
    pub fn new(rank_info: RankInfo, shared: Shared, thread: ProductThread) -> Self {
        Self {
            thread,
            rank_info,
            shared,
            barrier: Barrier::new(rank_info),
            prepared: Vec::new(),
            clock: HostClock::new(),
            stopwatch: Stopwatch::default(),
        }
    }

    fn own_bytes(&mut self, region: Region) -> Result<&mut [u8]> {
        self.thread.join();
        let start = self.shared.arena(self.rank_info.rank, region)?;
        // SAFETY: the region is in bounds. Other ranks touch this arena only between the barriers
        // of a collective, which this rank cannot enter while the slice lives.
        Ok(unsafe { slice::from_raw_parts_mut(start, region.bytes as usize) })
    }
}

impl Device for HostDevice {
    fn set_timeout(&mut self, timeout: Duration) {
        self.barrier.timeout = timeout;
    }

    fn free_bytes(&mut self) -> Result<u64> {
        Ok(super::usable_bytes()? / u64::from(self.rank_info.on_node))
    }

    fn alloc(&mut self, bytes: u64) -> Result<()> {
        self.prepared.clear();
        self.thread.join();
        self.shared.alloc(bytes)?;
        let start = self.shared.arena(self.rank_info.rank, Region { offset: 0, bytes })?;
        // SAFETY: only this method replaces the arena, and it and `own_bytes` join the thread. The
        // layout keeps the product apart from the collectives.
        unsafe { self.thread.set_arena(start, bytes) };
        Ok(())
    }

    fn write(&mut self, region: Region, fill: &mut dyn FnMut(&mut [u8])) -> Result<()> {
        self.own_bytes(region).map(fill)
    }

    fn read(&mut self, region: Region, inspect: &mut dyn FnMut(&[u8])) -> Result<()> {
        self.own_bytes(region).map(|bytes| inspect(bytes))
    }

    fn prepare(&mut self, pass: &Pass) -> Result<Slot> {
        let programs = |works: &[_], together| {
            let groups = works.chunks(together);
            let programs = groups.map(|group| {
                Program::new(group, works.len(), self.rank_info.crowding, &self.shared)
            });
            let rewrite = Rewrite::new(works, |it| self.shared.arena(self.rank_info.rank, it))?;
            let programs = programs.collect::<Result<_>>();
            programs.map(|programs| (List::Collectives(programs, rewrite), works.len()))
        };
        let list = match pass {
            Pass::Sequential(works) => programs(works, 1)?,
            Pass::Grouped(works) => programs(works, works.len())?,
            Pass::Products(products) => {
                let list =
                    Products::new(products, |it| self.shared.arena(self.rank_info.rank, it))?;
                (List::Products(list), products.len())
            }
        };
        Ok(backend::keep(&mut self.prepared, list))
    }

    /// On the host, a graph is only the prepared list.
    fn capture(&mut self, slot: Slot) -> Result<Option<u32>> {
        Ok(Some(self.prepared[slot].1 as u32))
    }

    fn enqueue(&mut self, slot: Slot) -> Result<()> {
        match &mut self.prepared[slot].0 {
            // SAFETY: `alloc` drops all that was prepared, and a projection has only this rank.
            List::Products(products) => unsafe { products.run() },
            List::Collectives(programs, _) => {
                for program in programs {
                    let started = self.stopwatch.begin();
                    // SAFETY: `alloc` drops all that was prepared, and all ranks make the same calls.
                    unsafe { program.run(&mut self.barrier, &self.shared) }?;
                    self.stopwatch.end(started);
                }
            }
        }
        Ok(())
    }

    fn rewrite_inputs(&mut self, slot: Slot) -> Result<()> {
        let List::Collectives(_, rewrite) = &self.prepared[slot].0 else { return Ok(()) };
        self.clock.paused(|| {
            // SAFETY: `alloc` drops all that was prepared, and other ranks touch this arena only
            // between the barriers of a collective.
            unsafe { rewrite.run() };
            self.barrier.align(self.shared.words())
        })
    }

    fn forget(&mut self) -> Result<()> {
        self.prepared.clear();
        Ok(())
    }

    fn align(&mut self) -> Result<()> {
        self.barrier.align(self.shared.words())
    }

    fn mark(&mut self, mark: Mark) -> Result<Instant> {
        Ok(self.clock.mark(mark))
    }

    fn wait(&mut self) -> Result<()> {
        Ok(())
    }

    fn elapsed_us(&mut self) -> Result<f64> {
        Ok(self.clock.elapsed_us())
    }

    fn host_us(&self) -> Option<f64> {
        Some(self.clock.elapsed_us())
    }

    fn second_stream(&mut self) -> Result<&mut dyn SecondStream> {
        Ok(&mut self.thread)
    }

    fn profiler(&mut self, _folder: &Path) -> Result<&mut dyn Profiler> {
        Ok(&mut self.stopwatch)
    }

    fn release(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
