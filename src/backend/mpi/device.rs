//! One rank of the mpi back end. Nothing is queued: a call returns when its work is done.

use std::path::Path;
use std::time::{Duration, Instant};

use memmap2::{MmapOptions, MmapRaw};

use super::communicator::{MpiCommunicator, MpiSubmission};
use crate::backend::clock::HostClock;
use crate::backend::vendor::{check_bounds, ready};
use crate::backend::{
    Device, Fault, Mark, Profiler, RankInfo, Result, SecondStream, Slot, host, keep, lacks,
};
use crate::model::Op;
use crate::workload::{Pass, Region};

pub struct MpiRank {
    communicator: MpiCommunicator,
    rank_info: RankInfo,
    prepared: Vec<Vec<MpiSubmission>>,
    /// One for each slot, if the plan has `mpi_rewrite_inputs`.
    rewrites: Option<Vec<host::Rewrite>>,
    /// It uses the arena, so it is dropped first. It makes no MPI call.
    thread: host::ProductThread,
    arena: Option<MmapRaw>,
    /// What has run since the arena was last read or written.
    last_run: Option<Slot>,
    clock: HostClock,
}

impl MpiRank {
    pub fn new(
        communicator: MpiCommunicator,
        rank_info: RankInfo,
        thread: host::ProductThread,
        rewrites_inputs: bool,
    ) -> Self {
        let (prepared, clock) = (Vec::new(), HostClock::new());
        let rewrites = rewrites_inputs.then(Vec::new);
        Self {
            communicator,
            rank_info,
            prepared,
            rewrites,
            thread,
            arena: None,
            last_run: None,
            clock,
        }
    }

    fn bytes(&mut self, region: Region) -> Result<&mut [u8]> {
        self.thread.join();
        let arena = ready(&self.arena, "arena")?;
        // SAFETY: the mapping is initialised, and no MPI call can run while `self` is borrowed.
        let arena = unsafe { std::slice::from_raw_parts_mut(arena.as_mut_ptr(), arena.len()) };
        // In place, MPI leaves a rank's part at the start of the buffer. Moving it to where the
        // other libraries leave it is not part of the collective, so it is not timed.
        for MpiSubmission { work, .. } in
            self.last_run.take().iter().flat_map(|&it| &self.prepared[it])
        {
            if work.collective.in_place && work.collective.op == Op::ReduceScatter {
                let start = work.input.offset as usize;
                arena.copy_within(
                    start..start + work.output.bytes as usize,
                    work.output.offset as usize,
                );
            }
        }
        check_bounds(region, arena.len() as u64)?;
        Ok(&mut arena[region.offset as usize..region.end() as usize])
    }
}

impl Device for MpiRank {
    /// MPI's calls block, and only the coordinator's deadline bounds them.
    fn set_timeout(&mut self, _timeout: Duration) {}

    /// The library may take as much again for a reduction's partial results.
    fn free_bytes(&mut self) -> Result<u64> {
        Ok(host::usable_bytes()? / u64::from(self.rank_info.on_node) / 2)
    }

    fn alloc(&mut self, bytes: u64) -> Result<()> {
        self.forget()?;
        let arena = MmapOptions::new().len(bytes as usize).populate().map_anon().map(MmapRaw::from);
        let arena = arena.map_err(|error| Fault::OutOfMemory(format!("mmap: {error}")))?;
        // SAFETY: only this method replaces the arena, and `bytes` joins the thread. The layout
        // keeps the product apart from the collectives.
        unsafe { self.thread.set_arena(arena.as_mut_ptr(), bytes) };
        self.arena = Some(arena);
        Ok(())
    }

    fn write(&mut self, region: Region, fill: &mut dyn FnMut(&mut [u8])) -> Result<()> {
        self.bytes(region).map(fill)
    }

    fn read(&mut self, region: Region, inspect: &mut dyn FnMut(&[u8])) -> Result<()> {
        self.bytes(region).map(|bytes| inspect(bytes))
    }

    fn prepare(&mut self, pass: &Pass) -> Result<Slot> {
        let Pass::Sequential(works) = pass else { return Err(lacks("such submission")) };
        let arena = ready(&self.arena, "arena")?;
        let submissions = works.iter().map(|work| {
            check_bounds(work.input, arena.len() as u64)?;
            check_bounds(work.output, arena.len() as u64)?;
            self.communicator.submission(work, arena.as_mut_ptr())
        });
        let submissions = submissions.collect::<Result<_>>()?;
        if let Some(rewrites) = &mut self.rewrites {
            let at = |region: Region| Ok(arena.as_mut_ptr().wrapping_add(region.offset as usize));
            rewrites.push(host::Rewrite::new(works, at)?);
        }
        Ok(keep(&mut self.prepared, submissions))
    }

    fn enqueue(&mut self, slot: Slot) -> Result<()> {
        self.last_run = Some(slot);
        // SAFETY: `prepare` checked the regions, and a new arena forgets what was prepared.
        self.prepared[slot].iter().try_for_each(|call| unsafe { self.communicator.run(call) })
    }

    fn rewrite_inputs(&mut self, slot: Slot) -> Result<()> {
        let Some(rewrites) = &self.rewrites else { return Ok(()) };
        self.clock.paused(|| {
            // SAFETY: `prepare` checked the regions, and a new arena forgets what was prepared.
            unsafe { rewrites[slot].run() };
            self.communicator.barrier()
        })
    }

    fn forget(&mut self) -> Result<()> {
        self.rewrites.iter_mut().for_each(Vec::clear);
        (self.prepared, self.last_run) = (Vec::new(), None);
        Ok(())
    }

    fn align(&mut self) -> Result<()> {
        self.communicator.barrier()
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
        Err(lacks("profiler"))
    }

    fn release(self: Box<Self>) -> Result<()> {
        self.communicator.leave()
    }
}
