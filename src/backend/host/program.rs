//! Collectives with every address computed in advance, so that running them only moves bytes.

#![allow(unsafe_code)]

use super::barrier::Barrier;
use super::kernel::{self, Kernel};
use super::route::{Route, Transfer};
use super::shared::Shared;
use super::stores::Stores;
use crate::backend::Result;
use crate::workload::{Region, Work};

/// Collectives of one shape that share their barriers.
pub struct Program {
    route: Route,
    stores: Stores,
    /// For each parity of the barrier: the moves before it, and those after.
    phases: [[Vec<Move>; 2]; 2],
}

struct Move {
    sources: Vec<*const u8>,
    targets: Vec<*mut u8>,
    bytes: usize,
    kernel: Kernel,
}

impl Program {
    /// `works` are some of the `width` collectives of a pass, which all compete for the caches.
    pub fn new(works: &[Work], width: usize, crowding: u32, shared: &Shared) -> Result<Self> {
        let first = &works[0];
        let route = Route::of(first, works.len() as u64, crowding);
        let stores = match route {
            Route::Staged => Stores::Cached,
            Route::Direct => Stores::of(first, width, crowding),
        };
        let mut phases: [[Vec<Move>; 2]; 2] = Default::default();
        for (slot, [before, after]) in phases.iter_mut().enumerate() {
            for (work, place) in works.iter().zip(0..) {
                let staged = |rank, at: u64, bytes| {
                    shared.stage(
                        rank,
                        slot,
                        Region { offset: place * work.input.bytes + at, bytes },
                    )
                };
                let source = |rank, at: u64, bytes| match route {
                    Route::Staged => Ok(staged(rank, at, bytes)),
                    Route::Direct => shared.arena(rank, work.of_rank(rank).input.part(at, bytes)),
                };
                if route == Route::Staged && work.collective.message_bytes > 0 {
                    before.push(Move {
                        sources: vec![shared.arena(work.rank, work.input)?],
                        targets: vec![staged(work.rank, 0, work.input.bytes)],
                        bytes: work.input.bytes as usize,
                        kernel: kernel::COPY,
                    });
                }
                for transfer in route.transfers(work) {
                    after.extend(Move::new(work, transfer, source, shared)?);
                }
            }
        }
        Ok(Self { route, stores, phases })
    }

    /// # Safety
    /// `shared` has not been allocated again since [`Program::new`], and every rank now runs the
    /// program that it made from its share of the same collectives.
    pub unsafe fn run(&self, barrier: &mut Barrier, shared: &Shared) -> Result<()> {
        let [before, after] = &self.phases[barrier.parity()];
        // SAFETY: this slot's last readers have all passed the previous barrier.
        before.iter().for_each(|step| unsafe { step.run(self.stores) });
        barrier.pass(shared.words())?;
        // SAFETY: every rank is now inside this collective, with its input ready.
        after.iter().for_each(|step| unsafe { step.run(self.stores) });
        if self.route == Route::Direct {
            self.stores.publish();
            barrier.pass(shared.words())?;
        }
        Ok(())
    }
}

impl Move {
    /// `source` gives the address of a range of a rank's input. `None` if nothing has to move.
    fn new(
        work: &Work,
        transfer: Transfer,
        source: impl Fn(u32, u64, u64) -> Result<*mut u8>,
        shared: &Shared,
    ) -> Result<Option<Self>> {
        let Transfer { sources, input_at, targets, output_at, bytes } = transfer;
        let sources = sources.map(|rank| Ok(source(rank, input_at, bytes)?.cast_const()));
        let sources: Vec<_> = sources.collect::<Result<_>>()?;
        let target = |rank| shared.arena(rank, work.of_rank(rank).output.part(output_at, bytes));
        let mut targets: Vec<_> = targets.map(target).collect::<Result<_>>()?;
        let redop = work.collective.redop.filter(|_| sources.len() > 1);
        let kernel =
            redop.map_or(kernel::COPY, |redop| kernel::reducing(work.collective.dtype, redop));
        // In place, a rank's own part is where it belongs already.
        targets.retain(|target| redop.is_some() || target.cast_const() != sources[0]);
        Ok((!targets.is_empty()).then_some(Self {
            sources,
            targets,
            bytes: bytes as usize,
            kernel,
        }))
    }

    /// # Safety
    /// The ranks are in the phase of the collective that this move was made for.
    unsafe fn run(&self, stores: Stores) {
        // SAFETY: `Shared` checked every range, layouts align them alike in every arena, and in one
        // phase no rank writes what another reads or writes.
        unsafe { (self.kernel)(&self.sources, &self.targets, self.bytes, stores) }
    }
}
