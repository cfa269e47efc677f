//! One rank of the host back end. Nothing is queued: a call returns when its work is done.

#![allow(unsafe_code)]

use std::path::Path;
use std::slice;
use std::time::{Duration, Instant};

use super::barrier::Barrier;
use super::copy::{self, Stores};
use super::profiler::Stopwatch;
use super::reduce::{self, Kernel};
use super::route::{Route, Transfer};
use super::shared::Shared;
use crate::backend::{Call, Device, Fault, Mark, Profiler, Seat};
use crate::workload::{Region, Work};

pub struct HostDevice {
    seat: Seat,
    shared: Shared,
    barrier: Barrier,
    program: Option<Program>,
    marks: [Instant; 2],
    stopwatch: Stopwatch,
}

/// A collective with every address worked out.
struct Program {
    route: Route,
    stores: Stores,
    /// For each parity of the barrier: the moves before it, and those after.
    phases: [[Vec<Move>; 2]; 2],
}

struct Move {
    sources: Vec<*const u8>,
    targets: Vec<*mut u8>,
    bytes: usize,
    /// `None` copies the only source.
    kernel: Option<Kernel>,
}

impl HostDevice {
    pub fn new(seat: Seat, shared: Shared) -> Self {
        Self {
            seat,
            shared,
            barrier: Barrier::new(seat),
            program: None,
            marks: [Instant::now(); 2],
            stopwatch: Stopwatch::default(),
        }
    }

    fn phases(&self, work: &Work, route: Route, slot: usize) -> Call<[Vec<Move>; 2]> {
        let mut staging = Vec::new();
        if route == Route::Staged {
            staging.push(Move {
                sources: vec![self.shared.arena(work.rank, work.input)?],
                targets: vec![self.shared.stage(
                    work.rank,
                    slot,
                    Region { offset: 0, ..work.input },
                )],
                bytes: work.input.bytes as usize,
                kernel: None,
            });
        }
        let transfers = route.transfers(work).into_iter();
        let moves = transfers.map(|transfer| self.resolve(work, route, slot, transfer));
        Ok([staging, moves.collect::<Call<_>>()?])
    }

    fn resolve(&self, work: &Work, route: Route, slot: usize, transfer: Transfer) -> Call<Move> {
        let Transfer { sources, input_at, targets, output_at, bytes } = transfer;
        let (collective, at) = (work.collective, |offset| Region { offset, bytes });
        let source = |rank| match route {
            Route::Staged => Ok(self.shared.stage(rank, slot, at(input_at))),
            Route::Direct => {
                self.shared.arena(rank, at(Work::new(collective, rank).input.offset + input_at))
            }
        };
        let target = |rank| {
            self.shared.arena(rank, at(Work::new(collective, rank).output.offset + output_at))
        };
        let sources: Vec<_> =
            sources.map(|rank| Ok(source(rank)?.cast_const())).collect::<Call<_>>()?;
        let mut targets: Vec<_> = targets.map(target).collect::<Call<_>>()?;
        let kernel = collective
            .redop
            .filter(|_| sources.len() > 1)
            .map(|redop| reduce::kernel(collective.dtype, redop));
        // In place, a rank's own part is where it belongs already.
        targets.retain(|target| kernel.is_some() || target.cast_const() != sources[0]);
        Ok(Move { sources, targets, bytes: bytes as usize, kernel })
    }

    fn own_bytes(&mut self, region: Region) -> Call<&mut [u8]> {
        let start = self.shared.arena(self.seat.rank, region)?;
        // SAFETY: the region is in bounds. Other ranks touch this arena only between the barriers
        // of a collective, which this rank cannot enter while the slice lives.
        Ok(unsafe { slice::from_raw_parts_mut(start, region.bytes as usize) })
    }
}

impl Move {
    /// # Safety
    /// The ranks are in the phase of the collective that this move was made for.
    unsafe fn run(&self, stores: Stores) {
        // SAFETY: `Shared` checked every range, layouts align them, and in one phase no rank
        // writes what another reads or writes.
        unsafe {
            match self.kernel {
                Some(kernel) => kernel(&self.sources, &self.targets, self.bytes, stores),
                None => copy::to_all(self.sources[0], &self.targets, self.bytes, stores),
            }
        }
    }
}

impl Device for HostDevice {
    fn set_patience(&mut self, patience: Duration) {
        self.barrier.patience = patience;
    }

    fn free_bytes(&mut self) -> Call<u64> {
        Ok(super::usable_bytes()? / u64::from(self.seat.ranks))
    }

    fn alloc(&mut self, bytes: u64) -> Call<()> {
        self.program = None;
        self.shared.alloc(bytes)
    }

    fn write(&mut self, region: Region, fill: &mut dyn FnMut(&mut [u8])) -> Call<()> {
        self.own_bytes(region).map(fill)
    }

    fn read(&mut self, region: Region, inspect: &mut dyn FnMut(&[u8])) -> Call<()> {
        self.own_bytes(region).map(|bytes| inspect(bytes))
    }

    fn prepare(&mut self, work: &Work) -> Call<()> {
        let route = Route::of(work);
        let stores = match route {
            Route::Staged => Stores::Cached,
            Route::Direct => Stores::for_outputs(work.output.bytes * u64::from(self.seat.ranks)),
        };
        let phases = [self.phases(work, route, 0)?, self.phases(work, route, 1)?];
        self.program = Some(Program { route, stores, phases });
        Ok(())
    }

    fn enqueue(&mut self) -> Call<()> {
        let program =
            self.program.as_ref().ok_or_else(|| Fault::Call("no collective is prepared".into()))?;
        let started = self.stopwatch.begin();
        let [before, after] = &program.phases[self.barrier.parity()];
        // SAFETY: this slot's last readers have all passed the previous barrier.
        before.iter().for_each(|step| unsafe { step.run(program.stores) });
        self.barrier.pass(self.shared.words())?;
        // SAFETY: every rank is now inside this collective, with its input ready.
        after.iter().for_each(|step| unsafe { step.run(program.stores) });
        if program.route == Route::Direct {
            program.stores.publish();
            self.barrier.pass(self.shared.words())?;
        }
        self.stopwatch.end(started);
        Ok(())
    }

    /// The first barrier may have to wake ranks; they leave the second together.
    fn align(&mut self) -> Call<()> {
        self.barrier.pass(self.shared.words())?;
        self.barrier.pass(self.shared.words())
    }

    fn mark(&mut self, mark: Mark) -> Call<Instant> {
        self.marks[mark as usize] = Instant::now();
        Ok(self.marks[mark as usize])
    }

    fn wait(&mut self) -> Call<()> {
        Ok(())
    }

    fn elapsed_us(&mut self) -> Call<f64> {
        let [start, stop] = self.marks;
        Ok((stop - start).as_nanos() as f64 / 1e3)
    }

    fn profiler(&mut self, _folder: &Path) -> Call<&mut dyn Profiler> {
        Ok(&mut self.stopwatch)
    }

    fn release(self: Box<Self>) -> Call<()> {
        Ok(())
    }
}
