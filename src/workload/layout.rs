//! Where a collective's buffers lie in a rank's arena, and what they should hold.

use std::ops::Range;

use super::pattern::{Content, Piece};
use super::region::{Region, spaced};
use super::sizes::BufferShape;
use crate::model::{Collective, Dtype, Op};

/// A barrier has room for the one element that [`Work::barrier_as_all_reduce`] sums.
const BARRIER_DTYPE: Dtype = Dtype::F32;

/// One rank's share of a collective. Every rank has both buffers, with the same sizes, even if it
/// uses only a part of them.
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

/// A send or a receive.
#[derive(Clone, Copy, Debug)]
pub struct PeerTransfer {
    pub is_send: bool,
    pub peer: u32,
    pub region: Region,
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
        match self.collective.in_place {
            true => Self::at(self.collective, rank, self.base),
            false => Self { rank, ..*self },
        }
    }

    pub(super) fn at(collective: Collective, rank: u32, base: u64) -> Self {
        let (message, total) = (collective.message_bytes, collective.total_bytes());
        let own_slot = message * u64::from(rank);
        // The offsets are those in place.
        let ([input_bytes, output_bytes], offsets) = match collective.op.buffer_shape() {
            BufferShape::Gathered => ([message, total], [own_slot, 0]),
            BufferShape::Scattered => ([total, message], [0, own_slot]),
            BufferShape::Equal | BufferShape::Exchanged => ([message, total], [0, 0]),
            BufferShape::Empty => ([BARRIER_DTYPE.bytes(); 2], [0, 0]),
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

    /// For a library without a barrier: an all_reduce of one element, as in torch.distributed.
    /// Any other op stays as it is.
    pub fn barrier_as_all_reduce(&self) -> Self {
        let sum = Collective::new(Op::AllReduce, BARRIER_DTYPE, self.collective.ranks);
        match self.collective.op {
            Op::Barrier => {
                Self { collective: Collective { message_bytes: self.input.bytes, ..sum }, ..*self }
            }
            _ => *self,
        }
    }

    pub fn is_root(&self) -> bool {
        self.rank == self.collective.root
    }

    /// The ranks before and after this one in the ring of `send_recv`.
    pub fn ring_neighbours(&self) -> (u32, u32) {
        let ranks = self.collective.ranks;
        ((self.rank + ranks - 1) % ranks, (self.rank + 1) % ranks)
    }

    /// The arguments of an `alltoallv`, in elements and for each peer: the counts to send and
    /// where they start, then the counts to receive and where they start.
    pub fn counts_and_starts(&self) -> [Vec<u64>; 4] {
        let (exchange, mut arrays) = (self.collective.exchange(), <[Vec<u64>; 4]>::default());
        for (peer, (_, received)) in (0..).zip(exchange.received_by(self.rank)) {
            let sent = exchange.sent(self.rank, peer);
            let values =
                [sent.end - sent.start, sent.start, received.end - received.start, received.start];
            arrays.iter_mut().zip(values).for_each(|(array, value)| array.push(value));
        }
        arrays
    }

    /// The op as sends and receives, none of them empty. `None` if it is more than that.
    pub fn peer_transfers(&self) -> Option<Vec<PeerTransfer>> {
        let Collective { op, ranks, root, message_bytes, .. } = self.collective;
        let send = |peer, region| PeerTransfer { is_send: true, peer, region };
        let receive = |peer, region| PeerTransfer { is_send: false, peer, region };
        let slots = |buffer: Region| {
            (0..ranks).zip(buffer.chunks(message_bytes)).filter(|_| self.is_root())
        };
        let mut all: Vec<_> = match op {
            Op::SendRecv => {
                let (from, to) = self.ring_neighbours();
                vec![send(to, self.input), receive(from, self.output)]
            }
            Op::Gather => {
                let receives = slots(self.output).map(|(peer, slot)| receive(peer, slot));
                std::iter::once(send(root, self.input)).chain(receives).collect()
            }
            Op::Scatter => {
                let sends = slots(self.input).map(|(peer, slot)| send(peer, slot));
                sends.chain([receive(root, self.output)]).collect()
            }
            Op::AllToAll => {
                let exchange = self.collective.exchange();
                let with_peer = |(peer, (_, received))| {
                    let sent = self.elements(self.input, exchange.sent(self.rank, peer));
                    [send(peer, sent), receive(peer, self.elements(self.output, received))]
                };
                (0..).zip(exchange.received_by(self.rank)).flat_map(with_peer).collect()
            }
            Op::AllReduce | Op::AllGather | Op::ReduceScatter => return None,
            Op::Broadcast | Op::Reduce | Op::Barrier => return None,
        };
        all.retain(|transfer| transfer.region.bytes > 0);
        Some(all)
    }

    fn elements(&self, buffer: Region, range: Range<u64>) -> Region {
        let size = self.collective.dtype.bytes();
        buffer.part(range.start * size, (range.end - range.start) * size)
    }

    /// What to write before a verified call: the input, and poison in the rest of the output.
    pub fn before(&self) -> Vec<Piece> {
        let (input, output) = (self.input, self.output);
        let poison = |offset: u64, end: u64| {
            Piece::new(Region { offset, bytes: end.saturating_sub(offset) }, Content::Poison, 0)
        };
        if matches!(self.collective.op, Op::Broadcast | Op::Scatter) && !self.is_root() {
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
        let Collective { op, ranks, root, message_bytes, .. } = self.collective;
        let own_part = self.collective.count() * u64::from(self.rank);
        let whole = |content, first| vec![Piece::new(self.output, content, first)];
        match op {
            Op::Barrier => Vec::new(),
            Op::Reduce | Op::Gather if !self.is_root() => Vec::new(),
            Op::AllReduce | Op::Reduce => whole(Content::Reduced, 0),
            Op::ReduceScatter => whole(Content::Reduced, own_part),
            Op::Broadcast => whole(Content::InputOf(root), 0),
            Op::Scatter => whole(Content::InputOf(root), own_part),
            Op::SendRecv => whole(Content::InputOf(self.ring_neighbours().0), 0),
            Op::AllGather | Op::Gather => {
                let slots = (0..ranks).zip(self.output.chunks(message_bytes));
                slots.map(|(source, slot)| Piece::new(slot, Content::InputOf(source), 0)).collect()
            }
            Op::AllToAll => {
                let piece = |(source, (first, received))| {
                    Piece::new(
                        self.elements(self.output, received),
                        Content::InputOf(source),
                        first,
                    )
                };
                (0..).zip(self.collective.exchange().received_by(self.rank)).map(piece).collect()
            }
        }
    }
}
