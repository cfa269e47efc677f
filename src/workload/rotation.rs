//! Several sets of a workload's buffers, which the calls of a batch use in turn so that none
//! finds its data in a cache.

use super::Pass;
use super::region::spaced;
use crate::model::{Submit, Task, Workload};

/// The most memory that the sets take together: several times the largest L2 cache of a GPU.
const ROTATION_BYTES: u64 = 512 << 20;
/// Bounds the time to fill and check them.
const MOST_COLLECTIVES: u32 = 1024;

impl Workload {
    /// One set for each call, as far as they fit. A graph is bound to its addresses, and each layer
    /// of a projection has its own weights, so those have one.
    pub fn buffer_sets(&self, calls: u32) -> u32 {
        match (self.task, self.submit) {
            (Task::Collectives(_, width), Submit::Sequential | Submit::Grouped) => {
                let fitting = ROTATION_BYTES / spaced(self.task_bytes().min(ROTATION_BYTES));
                calls.min(fitting as u32).min(MOST_COLLECTIVES / width).max(1)
            }
            _ => 1,
        }
    }

    /// The workload whose buffers are those of all the sets.
    pub fn all_sets(self, sets: u32) -> Self {
        match self.task {
            Task::Collectives(collective, width) => {
                Self { task: Task::Collectives(collective, width * sets), ..self }
            }
            Task::Projection(_) => self,
        }
    }

    /// The rank's pass over each set.
    pub fn pass_for_each_set(&self, rank: u32, sets: u32) -> Vec<Pass> {
        let split = |works: Vec<_>, pass: fn(Vec<_>) -> Pass| {
            works.chunks(works.len() / sets as usize).map(|set| pass(set.to_vec())).collect()
        };
        match self.all_sets(sets).pass(rank) {
            Pass::Sequential(works) => split(works, Pass::Sequential),
            Pass::Grouped(works) => split(works, Pass::Grouped),
            products @ Pass::Products(_) => vec![products],
        }
    }
}
