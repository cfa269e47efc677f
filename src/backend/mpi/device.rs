//! One rank of the mpi back end. Nothing is queued: a call returns when its work is done.

use std::path::Path;
use std::time::{Duration, Instant};

use memmap2::{MmapMut, MmapOptions};

use super::communicator::{Communicator, Submission};
use crate::backend::clock::HostClock;
use crate::backend::vendor::check_bounds;
use crate::backend::{Call, Device, Fault, Mark, Profiler, Seat, Slot, host, keep, lacks};
use crate::model::Op;
use crate::workload::{Pass, Region};

pub struct MpiRank {
    communicator: Communicator,
    seat: Seat,
    prepared: Vec<Vec<Submission>>,
    arena: Option<MmapMut>,
    /// What has run since the arena was last read or written.
    last_run: Option<Slot>,
    clock: HostClock,
}

impl MpiRank {
    pub fn new(communicator: Communicator, seat: Seat) -> Self {
        let (prepared, clock) = (Vec::new(), HostClock::new());
        Self { communicator, seat, prepared, arena: None, last_run: None, clock }
    }

    fn bytes(&mut self, region: Region) -> Call<&mut [u8]> {
        let arena = self.arena.as_deref_mut().unwrap_or_default();
        // In place, MPI leaves a rank's part at the start of the buffer. Moving it to where the
        // other libraries leave it is no part of the collective, so it is not timed.
        for Submission { work, .. } in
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
    fn set_patience(&mut self, _patience: Duration) {}

    /// The library may take as much again for a reduction's partial results.
    fn free_bytes(&mut self) -> Call<u64> {
        Ok(host::usable_bytes()? / u64::from(self.seat.on_node) / 2)
    }

    fn alloc(&mut self, bytes: u64) -> Call<()> {
        self.forget()?;
        let arena = MmapOptions::new().len(bytes as usize).populate().map_anon();
        self.arena = Some(arena.map_err(|error| Fault::OutOfMemory(format!("mmap: {error}")))?);
        Ok(())
    }

    fn write(&mut self, region: Region, fill: &mut dyn FnMut(&mut [u8])) -> Call<()> {
        self.bytes(region).map(fill)
    }

    fn read(&mut self, region: Region, inspect: &mut dyn FnMut(&[u8])) -> Call<()> {
        self.bytes(region).map(|bytes| inspect(bytes))
    }

    fn prepare(&mut self, pass: &Pass) -> Call<Slot> {
        let Pass::Sequential(works) = pass else { return Err(lacks("such submission")) };
        let arena = self.arena.as_deref_mut().unwrap_or_default();
        let submissions = works.iter().map(|work| {
            check_bounds(work.input, arena.len() as u64)?;
            check_bounds(work.output, arena.len() as u64)?;
            self.communicator.submission(work, arena.as_mut_ptr())
        });
        let submissions = submissions.collect::<Call<_>>()?;
        Ok(keep(&mut self.prepared, submissions))
    }

    fn enqueue(&mut self, slot: Slot) -> Call<()> {
        self.last_run = Some(slot);
        // SAFETY: `prepare` checked the regions, and a new arena forgets what was prepared.
        self.prepared[slot].iter().try_for_each(|call| unsafe { self.communicator.run(call) })
    }

    fn forget(&mut self) -> Call<()> {
        (self.prepared, self.last_run) = (Vec::new(), None);
        Ok(())
    }

    fn align(&mut self) -> Call<()> {
        self.communicator.barrier()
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
        Err(lacks("profiler"))
    }

    fn release(self: Box<Self>) -> Call<()> {
        self.communicator.leave()
    }
}
