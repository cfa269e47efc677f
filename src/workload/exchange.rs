//! The parts of an all_to_all: which elements each rank sends to each other.

use std::ops::Range;

use super::values::mix;
use crate::model::{Collective, Splits};

/// NCCL copies a part element by element unless it starts on a multiple of this many bytes.
pub const PART_ALIGNMENT: u64 = 16;
/// Parts are aligned once their mean size is this many bytes, where that changes them little.
const LEAST_ALIGNED_PART: u64 = 16 * PART_ALIGNMENT;

/// A sender's parts follow each other in its input, and a receiver's in its output.
pub struct Exchange {
    ranks: u32,
    /// Where each part starts, and where the last one ends: one row for all senders, or for each.
    bounds: Vec<Vec<u64>>,
}

impl Collective {
    /// The sender with the largest sum of weights sends `message_bytes`, and the others less.
    pub fn exchange(&self) -> Exchange {
        let ranks = self.ranks as usize;
        let rows: Vec<Vec<u64>> = match self.splits {
            // Such a case is skipped, and only its size is ever asked for.
            splits if splits.misfit(self.ranks).is_some() => vec![vec![1; ranks]],
            Splits::Even | Splits::Unknown => vec![vec![1; ranks]],
            Splits::Weights { rows, .. } => {
                rows.chunks(ranks).map(|row| row.iter().map(|&it| it.into()).collect()).collect()
            }
            Splits::Skew { thousandths, seed } => {
                vec![skewed(ranks, f64::from(thousandths) / 1e3, seed)]
            }
        };
        let largest: u64 = rows.iter().map(|row| row.iter().sum()).max().unwrap_or(1);
        let elements = self.message_bytes / self.dtype.bytes();
        let is_small = self.message_bytes < LEAST_ALIGNED_PART * u64::from(self.ranks);
        let is_exact = elements.is_multiple_of(largest);
        let unit = if is_exact || is_small { 1 } else { PART_ALIGNMENT / self.dtype.bytes() };
        let bound = |weight: u64| {
            let bound = (u128::from(elements) * u128::from(weight) / u128::from(largest)) as u64;
            if weight == largest { bound } else { bound - bound % unit }
        };
        let bounds = rows.iter().map(|row| {
            let sums = row.iter().scan(0, |sum, weight| {
                *sum += weight;
                Some(*sum)
            });
            std::iter::once(0).chain(sums).map(bound).collect()
        });
        Exchange { ranks: self.ranks, bounds: bounds.collect() }
    }
}

impl Exchange {
    fn row(&self, sender: u32) -> &[u64] {
        &self.bounds[sender as usize % self.bounds.len()]
    }

    /// The elements of the sender's input that go to the receiver.
    pub fn sent(&self, sender: u32, receiver: u32) -> Range<u64> {
        self.row(sender)[receiver as usize]..self.row(sender)[receiver as usize + 1]
    }

    /// For each sender: where its part starts in its input, and where it lies in the output.
    pub fn received_by(&self, receiver: u32) -> impl Iterator<Item = (u64, Range<u64>)> {
        (0..self.ranks).scan(0, move |end, sender| {
            let (start, sent) = (*end, self.sent(sender, receiver));
            *end += sent.end - sent.start;
            Some((sent.start, start..*end))
        })
    }

    /// The most elements that any rank sends or receives: with its part for itself, and without.
    pub fn busiest(&self) -> (u64, u64) {
        let senders_per_row = u64::from(self.ranks) / self.bounds.len() as u64;
        let length = |part: Range<u64>| part.end - part.start;
        let of_rank = |rank| {
            let column = (0..self.bounds.len() as u32).map(|row| length(self.sent(row, rank)));
            let all =
                (senders_per_row * column.sum::<u64>()).max(self.row(rank)[self.ranks as usize]);
            (all, all - length(self.sent(rank, rank)))
        };
        (0..self.ranks)
            .map(of_rank)
            .fold((0, 0), |most, own| (most.0.max(own.0), most.1.max(own.1)))
    }
}

/// Weights that fall by a constant factor from the busiest rank on, which has `skew` times their
/// mean. Only basic arithmetic is used, so every node computes the same ones.
fn skewed(ranks: usize, skew: f64, seed: u32) -> Vec<u64> {
    const LARGEST: f64 = (1 << 24) as f64;
    let falling = |factor: f64| {
        // Stopping early also keeps clear of subnormal numbers, which are slow.
        std::iter::successors(Some(LARGEST), move |weight| {
            Some(weight * factor).filter(|&it| it >= 0.5)
        })
        .take(ranks)
    };
    let (mut low, mut high) = (0.0, 1.0);
    for _ in 0..40 {
        let factor = (low + high) / 2.0;
        let is_too_steep = falling(factor).sum::<f64>() * skew < LARGEST * ranks as f64;
        *(if is_too_steep { &mut low } else { &mut high }) = factor;
    }
    let (mut order, mut weights) = (Vec::from_iter(0..ranks), vec![0; ranks]);
    order.sort_by_cached_key(|&rank| mix(rank as u64, seed.into()));
    order
        .into_iter()
        .zip(falling(high))
        .for_each(|(rank, weight)| weights[rank] = weight.round() as u64);
    weights
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Dtype, Op};

    fn all_to_all(splits: &str, ranks: u32, message_bytes: u64) -> Collective {
        let splits = splits.to_owned().try_into().unwrap();
        Collective { splits, message_bytes, ..Collective::new(Op::AllToAll, Dtype::F32, ranks) }
    }

    #[test]
    fn weights_that_are_counts_are_sent_exactly() {
        let collective = all_to_all("1001 3 0; 7 0 500; 0 0 1", 3, 4 * 1004);
        let exchange = collective.exchange();
        assert_eq!([0, 1, 2].map(|to| exchange.sent(1, to)), [0..7, 7..7, 7..507]);
        assert_eq!(
            Vec::from_iter(exchange.received_by(2)),
            [(1004, 0..0), (7, 0..500), (0, 500..501)]
        );
        assert_eq!(exchange.busiest(), (1008, 507));
        assert_eq!(collective.algbw_gb_per_s(4.032), Some(1.0));
        assert!((collective.busbw_gb_per_s(2.028).unwrap() - 1.0).abs() < 1e-12);
    }

    #[test]
    fn equal_weights_have_the_bandwidth_of_an_even_split() {
        let [even, equal] = ["even", "1 1 1 1"].map(|splits| all_to_all(splits, 4, 4096));
        assert_eq!(equal.busbw_gb_per_s(1.0), even.busbw_gb_per_s(1.0));
    }

    #[test]
    fn the_busiest_rank_receives_the_skew_times_the_mean_in_aligned_parts() {
        for (skew, ranks) in [(1.0, 3), (1.5, 2), (2.0, 2), (2.0, 8), (7.5, 8), (4.0, 1000)] {
            let collective = all_to_all(&format!("skew {skew} seed 1"), ranks, 1 << 26);
            let ratio = collective.total_bytes() as f64 / collective.message_bytes as f64;
            assert!((ratio / skew - 1.0).abs() < 1e-3, "{skew} on {ranks}: {ratio}");
            let exchange = collective.exchange();
            assert!((0..ranks).all(|to| exchange.sent(0, to).start.is_multiple_of(4)));
            assert_eq!(exchange.sent(0, ranks - 1).end, 1 << 24);
        }
        assert_ne!(skewed(8, 2.0, 1), skewed(8, 2.0, 2));
    }
}
