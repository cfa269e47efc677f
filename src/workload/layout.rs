//! Where a collective's buffers lie in a rank's arena, and what they should hold.

use super::ROOT;
use super::pattern::{Content, Piece};
use super::sizes::BufferShape;
use crate::model::{Collective, Op};

/// Separate buffers start on a page, as they would if each were allocated alone.
const ALIGNMENT: u64 = 4096;
/// CANN demands this much after each buffer that is cut from a larger allocation.
const SPARE_BYTES: u64 = 32;

/// From the start of a buffer of that size to the start of the next.
pub(super) fn spaced(bytes: u64) -> u64 {
    (bytes + SPARE_BYTES).next_multiple_of(ALIGNMENT)
}

/// A range of bytes in a rank's arena.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub offset: u64,
    pub bytes: u64,
}

impl Region {
    pub fn end(self) -> u64 {
        self.offset + self.bytes
    }

    /// The `bytes` that start `at` bytes into it.
    pub fn part(self, at: u64, bytes: u64) -> Self {
        Self { offset: self.offset + at, bytes }
    }

    /// Consecutive parts of at most `most` bytes.
    pub fn chunks(self, most: u64) -> impl Iterator<Item = Self> {
        let offsets = (self.offset..self.end()).step_by(most as usize);
        offsets.map(move |offset| Self { offset, bytes: most.min(self.end() - offset) })
    }
}

/// One rank's share of a collective.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    pub collective: Collective,
    /// Counted within the group.
    pub rank: u32,
    pub input: Region,
    pub output: Region,
    /// Where the collective's buffers start, on every rank.
    base: u64,
}

impl Collective {
    /// The memory that each rank needs.
    pub fn arena_bytes(&self) -> u64 {
        let work = Work::new(*self, 0);
        work.input.end().max(work.output.end())
    }
}

impl Work {
    pub fn new(collective: Collective, rank: u32) -> Self {
        Self::at(collective, rank, 0)
    }

    /// Another rank's share of the same collective.
    pub fn of_rank(&self, rank: u32) -> Self {
        Self::at(self.collective, rank, self.base)
    }

    pub(super) fn at(collective: Collective, rank: u32, base: u64) -> Self {
        let (message, total) = (collective.message_bytes, collective.total_bytes());
        let own_slot = message * u64::from(rank);
        // The offsets are those in place.
        let ([input_bytes, output_bytes], offsets) = match collective.op.buffer_shape() {
            BufferShape::Gathered => ([message, total], [own_slot, 0]),
            BufferShape::Scattered => ([total, message], [0, own_slot]),
            BufferShape::Equal | BufferShape::Exchanged => ([message, total], [0, 0]),
        };
        let [input_offset, output_offset] =
            if collective.in_place { offsets } else { [0, spaced(input_bytes)] };
        Self {
            collective,
            rank,
            input: Region { offset: base + input_offset, bytes: input_bytes },
            output: Region { offset: base + output_offset, bytes: output_bytes },
            base,
        }
    }

    /// The ranks before and after this one in the ring of `send_recv`.
    pub fn ring_neighbours(&self) -> (u32, u32) {
        let ranks = self.collective.ranks;
        ((self.rank + ranks - 1) % ranks, (self.rank + 1) % ranks)
    }

    /// What to write before a verified call: the input, and poison in the rest of the output.
    pub fn before(&self) -> Vec<Piece> {
        let (input, output) = (self.input, self.output);
        let poison = |offset: u64, end: u64| {
            Piece::new(Region { offset, bytes: end.saturating_sub(offset) }, Content::Poison, 0)
        };
        if self.collective.op == Op::Broadcast && self.rank != ROOT {
            return vec![poison(output.offset, output.end())];
        }
        vec![
            Piece::new(input, Content::InputOf(self.rank), 0),
            poison(output.offset, input.offset.min(output.end())),
            poison(input.end().max(output.offset), output.end()),
        ]
    }

    /// What the output must hold after it.
    pub fn after(&self) -> Vec<Piece> {
        let Collective { op, ranks, dtype, .. } = self.collective;
        let count = self.collective.count();
        let own_part = count * u64::from(self.rank);
        let whole = |content, first| vec![Piece::new(self.output, content, first)];
        let from_each_rank = |first| {
            let parts = (0..ranks).zip(self.output.chunks(count * dtype.bytes()));
            parts.map(|(source, part)| Piece::new(part, Content::InputOf(source), first)).collect()
        };
        match op {
            Op::Reduce if self.rank != ROOT => Vec::new(),
            Op::AllReduce | Op::Reduce => whole(Content::Reduced, 0),
            Op::ReduceScatter => whole(Content::Reduced, own_part),
            Op::AllGather => from_each_rank(0),
            Op::AllToAll => from_each_rank(own_part),
            Op::Broadcast => whole(Content::InputOf(ROOT), 0),
            Op::SendRecv => whole(Content::InputOf(self.ring_neighbours().0), 0),
        }
    }
}
