//! Which bytes each rank moves. Pure.

use std::ops::Range;

use super::shared::STAGE_BYTES;
use crate::model::{Collective, Op};
use crate::workload::Work;

/// Up to this many bytes, it is cheaper for a rank to reduce everything than to pass two barriers.
const MOST_STAGED_READING: u64 = 16 << 10;
/// Slices start on a cache line, so that no two ranks write to the same one.
const CACHE_LINE: u64 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Each rank copies its input to a staging slot, and after one barrier reads from the slots.
    /// Two slots alternate, so no second barrier has to protect them.
    Staged,
    /// Between two barriers the ranks read and write each other's buffers.
    Direct,
}

/// Reduces or copies the same range of some ranks' inputs into some ranks' outputs.
pub struct Transfer {
    pub sources: Range<u32>,
    pub input_at: u64,
    pub targets: Range<u32>,
    pub output_at: u64,
    pub bytes: u64,
}

impl Route {
    /// For `width` such collectives in one group. Where each rank has a CPU, a second barrier
    /// costs less than moving one more cache line between CPUs.
    pub fn of(work: &Work, width: u64, crowding: u32) -> Self {
        let Collective { op, ranks, .. } = work.collective;
        let read_whole =
            if matches!(op, Op::AllReduce | Op::Reduce) { u64::from(ranks) } else { 1 };
        let bytes = work.input.bytes * width;
        let small = bytes <= STAGE_BYTES && bytes * read_whole <= MOST_STAGED_READING;
        if op == Op::Barrier || small && crowding > 1 { Self::Staged } else { Self::Direct }
    }

    /// This rank's transfers. No rank writes bytes that another reads or writes.
    pub fn transfers(self, work: &Work) -> Vec<Transfer> {
        let Collective { op, ranks, root, message_bytes, .. } = work.collective;
        let (me, all) = (work.rank, 0..ranks);
        let one = |rank: u32| rank..rank + 1;
        let part = message_bytes;
        let slot = |rank: u32| part * u64::from(rank);
        let pull = |sources, input_at, output_at| Transfer {
            sources,
            input_at,
            targets: one(me),
            output_at,
            bytes: part,
        };
        // Each rank starts with itself, so that they do not all crowd one peer.
        let peers = (0..ranks).map(|step| (me + step) % ranks);
        match (op, self) {
            (Op::AllReduce | Op::Reduce, Self::Direct) => {
                let slice = message_bytes.div_ceil(ranks.into()).next_multiple_of(CACHE_LINE);
                let at = (slice * u64::from(me)).min(message_bytes);
                let targets = if op == Op::Reduce { one(root) } else { all.clone() };
                vec![Transfer {
                    sources: all,
                    input_at: at,
                    targets,
                    output_at: at,
                    bytes: slice.min(message_bytes - at),
                }]
            }
            (Op::Barrier, _) => Vec::new(),
            (Op::Reduce | Op::Gather, Self::Staged) if me != root => Vec::new(),
            (Op::AllReduce | Op::Reduce, Self::Staged) => vec![pull(all, 0, 0)],
            (Op::AllGather, Self::Direct) => {
                vec![Transfer { targets: all, ..pull(one(me), 0, slot(me)) }]
            }
            (Op::Gather, Self::Direct) => {
                vec![Transfer { targets: one(root), ..pull(one(me), 0, slot(me)) }]
            }
            (Op::AllGather | Op::Gather, Self::Staged) => {
                peers.map(|peer| pull(one(peer), 0, slot(peer))).collect()
            }
            (Op::ReduceScatter, _) => vec![pull(all, slot(me), 0)],
            (Op::Scatter, _) => vec![pull(one(root), slot(me), 0)],
            (Op::AllToAll, _) => {
                let parts = Vec::from_iter(work.collective.exchange().received_by(me));
                let size = work.collective.dtype.bytes();
                let from = |peer: u32| {
                    let (first, part) = &parts[peer as usize];
                    let bytes = (part.end - part.start) * size;
                    Transfer { bytes, ..pull(one(peer), first * size, part.start * size) }
                };
                peers.map(from).filter(|transfer| transfer.bytes > 0).collect()
            }
            (Op::Broadcast, _) => vec![pull(one(root), 0, 0)],
            (Op::SendRecv, _) => vec![pull(one(work.ring_neighbours().0), 0, 0)],
        }
    }
}
