//! How a workload's calls lie in the arena and add up to one submission.

use super::region::spaced;
use super::{Matmul, Work};
use crate::model::{Redop, Task, Workload};

/// If a held queue fills up, the host blocks and cannot release it. CUDA's takes about a thousand
/// entries, and one call can make several.
const MOST_GATED_LAUNCHES: u32 = 128;
/// On some drivers each node of a graph takes an entry at each launch.
const MOST_GATED_REPLAYS: u32 = 32;
const MOST_GATED_UNITS: u32 = 512;

/// The calls that one `Device::enqueue` makes, in order. No two write the same bytes.
#[derive(Clone, Debug)]
pub enum Pass {
    /// One library call after another.
    Sequential(Vec<Work>),
    /// The same inside one group call. A library that has no groups gets this only for a graph,
    /// and makes the calls one after another.
    Grouped(Vec<Work>),
    Products(Vec<Matmul>),
}

impl Workload {
    pub fn pass(&self, rank: u32) -> Pass {
        match (self.task, self.submit) {
            (Task::Projection(projection), _) => Pass::Products(projection.products()),
            (_, submit) if !submit.is_grouped() => Pass::Sequential(self.works(rank).collect()),
            _ => Pass::Grouped(self.works(rank).collect()),
        }
    }

    /// The rank's share of each collective.
    pub fn works(&self, rank: u32) -> impl Iterator<Item = Work> + use<> {
        let collectives = match self.task {
            Task::Collectives(collective, width) => Some((collective, u64::from(width))),
            Task::Projection(_) => None,
        };
        collectives.into_iter().flat_map(move |(collective, width)| {
            let stride = spaced(collective.arena_bytes());
            (0..width).map(move |index| Work::at(collective, rank, index * stride))
        })
    }

    /// The memory that each rank needs.
    pub fn arena_bytes(&self) -> u64 {
        self.overlapped().map_or(self.task_bytes(), |product| product.other.output.end())
    }

    /// The first part of the arena, without the matrices of `overlap`.
    pub fn task_bytes(&self) -> u64 {
        match self.task {
            Task::Collectives(collective, width) => {
                let last = collective.arena_bytes();
                let others = spaced(last).saturating_mul(u64::from(width) - 1);
                others.saturating_add(last)
            }
            Task::Projection(projection) => projection.arena_bytes(),
        }
    }

    /// The collectives or products of one submission: `total_us` over `duration_us`.
    pub fn units(&self) -> u32 {
        let each_pass = match self.task {
            Task::Collectives(_, width) => width,
            Task::Projection(projection) => projection.layers,
        };
        each_pass * self.replays
    }

    /// How often one submission hands work to the device. For collectives it is also the number
    /// of records that a profiler must give.
    pub fn launches(&self) -> u32 {
        if self.submit.is_grouped() { self.replays } else { self.units() }
    }

    /// The passes in that many submissions.
    pub fn passes(&self, submissions: u32) -> u64 {
        u64::from(submissions) * u64::from(self.replays)
    }

    pub fn fits_behind_gate(&self) -> bool {
        self.launches() <= MOST_GATED_LAUNCHES
            && self.replays <= MOST_GATED_REPLAYS
            && self.units() <= MOST_GATED_UNITS
    }

    /// Whether each call sums or multiplies the results of the one before.
    pub fn accumulates(&self) -> bool {
        matches!(self.task, Task::Collectives(collective, _)
            if collective.in_place && matches!(collective.redop, Some(Redop::Sum | Redop::Prod)))
    }
}
