//! The MPI collectives that OSU and the Intel MPI Benchmarks measure.

use super::setup::{FactKind, LoggedSetup};
use crate::model::{Op, Word};

/// Calls that take a count for each rank or a block size, and the op that each equals when the
/// counts are equal, as they are in both benchmarks.
const OTHER_CALLS: [(&str, &str); 6] = [
    ("allgatherv", "all_gather"),
    ("alltoallv", "all_to_all"),
    ("alltoallw", "all_to_all"),
    ("gatherv", "gather"),
    ("scatterv", "scatter"),
    ("reducescatterblock", "reduce_scatter"),
];

#[derive(Clone, Copy, PartialEq)]
pub struct MpiCall {
    pub op: Op,
    /// The name of the call, if it is not the op's usual one.
    other_call: Option<&'static str>,
}

impl MpiCall {
    /// `None` for anything but a blocking collective.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_lowercase().replace(['-', '_'], "");
        let other = OTHER_CALLS.into_iter().find(|(call, _)| *call == name);
        let op = Op::read(other.map_or(&name, |(_, op)| op))?;
        let is_collective = op != Op::SendRecv;
        is_collective.then(|| Self { op, other_call: other.map(|(call, _)| call) })
    }

    /// Keeps tables of `MPI_Alltoallv` from becoming replicates of those of `MPI_Alltoall`.
    pub fn describe(self, setup: &mut LoggedSetup) {
        if let Some(call) = self.other_call {
            setup.add(FactKind::Tuning, "call", call);
        }
    }

    pub fn is_block(self) -> bool {
        self.other_call.is_some_and(|call| call.ends_with("block"))
    }

    /// The `total_bytes` of a size that is given for one rank, or for one peer.
    pub fn total_bytes(op: Op, bytes: u64, ranks: u32) -> u64 {
        match op {
            Op::AllReduce | Op::Broadcast | Op::Reduce => bytes,
            _ => bytes.saturating_mul(ranks.into()),
        }
    }
}
