//! The two sizes of a collective, and its bandwidths.

use super::exchange::PART_ALIGNMENT;
use crate::model::{CaseKey, Collective, Op, SizeBasis, Splits};

impl CaseKey {
    /// `None` for a projection and a barrier.
    pub fn total_bytes(&self) -> Option<u64> {
        self.if_sized(self.collective()?.total_bytes())
    }

    pub fn algbw_gb_per_s(&self, us: f64) -> Option<f64> {
        self.collective()?.algbw_gb_per_s(us)
    }

    pub fn busbw_gb_per_s(&self, us: f64) -> Option<f64> {
        self.collective()?.busbw_gb_per_s(us)
    }
}

/// What the two buffers of an op hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum BufferShape {
    /// One message each.
    Equal,
    /// One message each, cut into a part for each rank.
    Exchanged,
    /// The input is one message, and the output one from each rank.
    Gathered,
    /// The input has one message for each rank, and the output is one.
    Scattered,
    Empty,
}

impl Op {
    pub(super) fn buffer_shape(self) -> BufferShape {
        match self {
            Self::AllReduce | Self::Broadcast | Self::Reduce | Self::SendRecv => BufferShape::Equal,
            Self::AllToAll => BufferShape::Exchanged,
            Self::AllGather | Self::Gather => BufferShape::Gathered,
            Self::ReduceScatter | Self::Scatter => BufferShape::Scattered,
            Self::Barrier => BufferShape::Empty,
        }
    }

    /// A rank that sends and receives different data in the same bytes would overwrite its input.
    pub fn runs_in_place(self) -> bool {
        self.buffer_shape() != BufferShape::Exchanged && self != Self::SendRecv
    }
}

impl Collective {
    /// How many messages the larger buffer holds.
    fn messages(&self) -> u64 {
        match self.op.buffer_shape() {
            BufferShape::Gathered | BufferShape::Scattered => self.ranks.into(),
            BufferShape::Equal | BufferShape::Exchanged | BufferShape::Empty => 1,
        }
    }

    pub fn is_uneven(&self) -> bool {
        self.splits != Splits::Even
    }

    /// Whether the group's first rank can be done while data is still on its way to others.
    pub fn first_rank_may_finish_early(&self) -> bool {
        self.root != 0 || self.op == Op::Scatter || self.is_uneven()
    }

    /// The size that nccl-tests prints. With uneven splits, the most that a rank sends or receives.
    pub fn total_bytes(&self) -> u64 {
        if self.has_known_uneven_splits() {
            return self.exchange().busiest().0 * self.dtype.bytes();
        }
        self.message_bytes.saturating_mul(self.messages())
    }

    fn has_known_uneven_splits(&self) -> bool {
        self.is_uneven() && self.splits != Splits::Unknown
    }

    /// The equal parts.
    fn parts_in_message(&self) -> u64 {
        if self.op.buffer_shape() == BufferShape::Exchanged && !self.is_uneven() {
            self.ranks.into()
        } else {
            1
        }
    }

    /// The smallest message: one element, or one for each peer.
    pub fn granule_bytes(&self) -> u64 {
        self.dtype.bytes() * self.parts_in_message()
    }

    /// This collective at a size from `bytes_grid`. A size that splits evenly among the ranks
    /// stays exact. One that must be rounded anyway gets aligned parts, as in nccl-tests.
    pub fn planned(self, bytes: u64, basis: SizeBasis) -> Self {
        let parts = match basis {
            SizeBasis::Message => self.parts_in_message(),
            SizeBasis::Total => self.parts_in_message() * self.messages(),
        };
        let must_round = parts > 1 && !bytes.is_multiple_of(parts * self.dtype.bytes());
        let sized = self.sized(bytes, basis);
        if must_round { sized.with_aligned_parts() } else { sized }
    }

    /// With each rank's part rounded down to whole 16 bytes. A smaller part stays as it is, and so
    /// does a buffer that is not split.
    pub fn with_aligned_parts(self) -> Self {
        let parts = self.parts_in_message();
        let part = self.message_bytes / parts;
        if parts * self.messages() <= 1 || part < PART_ALIGNMENT {
            return self;
        }
        Self { message_bytes: (part - part % PART_ALIGNMENT) * parts, ..self }
    }

    /// This collective with the most whole elements that fit the size.
    pub fn sized(self, bytes: u64, basis: SizeBasis) -> Self {
        let message = match basis {
            SizeBasis::Message => bytes,
            SizeBasis::Total => bytes / self.messages(),
        };
        Self { message_bytes: message - message % self.granule_bytes(), ..self }
    }

    /// The elements that go to or come from one peer, which is the count that libraries take.
    /// With uneven splits, all those of the busiest rank.
    pub fn count(&self) -> u64 {
        (if self.is_uneven() { self.total_bytes() } else { self.message_bytes })
            / self.granule_bytes()
    }

    /// `None` for a barrier, and for a time of zero, which a call that does nothing can have.
    pub fn algbw_gb_per_s(&self, us: f64) -> Option<f64> {
        (us > 0.0 && self.op != Op::Barrier).then(|| self.total_bytes() as f64 / us / 1e3)
    }

    pub fn busbw_gb_per_s(&self, us: f64) -> Option<f64> {
        self.algbw_gb_per_s(us).map(|algbw| algbw * self.bus_factor())
    }

    /// busbw / algbw.
    pub fn bus_factor(&self) -> f64 {
        let n = f64::from(self.ranks);
        match self.op {
            Op::AllReduce => 2.0 * (n - 1.0) / n,
            Op::AllToAll if self.has_known_uneven_splits() => {
                let (all, to_others) = self.exchange().busiest();
                to_others as f64 / all.max(1) as f64
            }
            Op::AllGather | Op::ReduceScatter | Op::AllToAll => (n - 1.0) / n,
            Op::Gather | Op::Scatter => (n - 1.0) / n,
            Op::Broadcast | Op::Reduce | Op::SendRecv | Op::Barrier => 1.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Dtype;

    fn of(op: Op, ranks: u32) -> Collective {
        Collective::new(op, Dtype::F32, ranks)
    }

    #[test]
    fn sizes_round_down_to_what_can_be_sent() {
        for (op, basis, message, total) in [
            (Op::AllReduce, SizeBasis::Message, 1000, 1000),
            (Op::AllGather, SizeBasis::Message, 1000, 3000),
            (Op::AllGather, SizeBasis::Total, 332, 996),
            (Op::ReduceScatter, SizeBasis::Total, 332, 996),
            (Op::AllToAll, SizeBasis::Message, 996, 996),
            (Op::SendRecv, SizeBasis::Total, 1000, 1000),
        ] {
            let sized = of(op, 3).sized(1003, basis);
            assert_eq!(
                (sized.message_bytes, sized.total_bytes()),
                (message, total),
                "{op} {basis}"
            );
        }
    }

    #[test]
    fn only_a_size_that_must_be_rounded_to_be_split_gets_aligned_parts() {
        for (op, ranks, basis, bytes, message) in [
            (Op::AllGather, 6, SizeBasis::Total, 1 << 20, 174_752),
            (Op::ReduceScatter, 6, SizeBasis::Total, 1 << 20, 174_752),
            (Op::AllToAll, 6, SizeBasis::Message, 1 << 20, 6 * 174_752),
            (Op::AllToAll, 6, SizeBasis::Total, 600, 600),
            (Op::AllToAll, 6, SizeBasis::Total, 80, 6 * 12),
            (Op::AllToAll, 1, SizeBasis::Total, 1003, 1000),
            (Op::AllGather, 6, SizeBasis::Message, 1003, 1000),
            (Op::AllReduce, 6, SizeBasis::Total, 1003, 1000),
        ] {
            assert_eq!(of(op, ranks).planned(bytes, basis).message_bytes, message, "{op} {bytes}");
        }
    }

    #[test]
    fn bus_bandwidth_follows_nccl_tests() {
        for (op, busbw) in [
            (Op::AllReduce, 6.0),
            (Op::AllGather, 3.0),
            (Op::ReduceScatter, 3.0),
            (Op::AllToAll, 3.0),
            (Op::Gather, 3.0),
            (Op::Scatter, 3.0),
            (Op::Broadcast, 4.0),
        ] {
            let sized = of(op, 4).sized(40_000, SizeBasis::Total);
            assert_eq!(sized.algbw_gb_per_s(10.0), Some(4.0));
            assert_eq!(sized.busbw_gb_per_s(10.0), Some(busbw), "{op}");
            assert_eq!(sized.busbw_gb_per_s(0.0), None);
        }
    }
}
