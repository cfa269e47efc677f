//! Merges nearly equal sizes, so that a job whose sizes follow its data still has a short plan.

use std::collections::BTreeMap;

use super::calls::{CallShape, CallSize, Calls};
use super::record::Occurrences;
use crate::model::{Dtype, Op};

/// Up to this many distinct calls are kept as they are.
const MOST_CALLS: usize = 32;
/// How much larger than the smallest size of a merged call its largest may be. The first that
/// leaves few enough calls is used. Zero merges only calls that differ in their splits.
const TOLERANCES: [f64; 7] = [0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5];
/// From this many granules on, rounding a mean to a whole one changes it by at most 1%.
const FEWEST_GRANULES: u64 = 50;

pub struct MergedCall {
    pub shape: CallShape,
    /// The mean of the sizes, with the splits of the middle one.
    pub size: CallSize,
    pub occurrences: Occurrences,
    /// How many distinct calls it stands for.
    pub members: usize,
    pub bytes_range: [u64; 2],
}

/// The calls that move the most bytes come first.
pub fn merge(calls: Calls) -> Vec<MergedCall> {
    let lengths = |tolerance| {
        Vec::from_iter(calls.iter().map(|(shape, sizes)| run_lengths(shape, sizes, tolerance)))
    };
    let mut chosen = lengths(None);
    for tolerance in TOLERANCES {
        if chosen.iter().map(Vec::len).sum::<usize>() > MOST_CALLS {
            chosen = lengths(Some(tolerance));
        }
    }
    let mut merged = Vec::new();
    for ((shape, sizes), lengths) in calls.into_iter().zip(chosen) {
        let mut sizes = sizes.into_iter();
        merged.extend(
            lengths.into_iter().map(|length| mean(&shape, sizes.by_ref().take(length).collect())),
        );
    }
    merged.sort_by_key(|call| {
        std::cmp::Reverse(call.size.bytes.saturating_mul(call.occurrences.count))
    });
    merged
}

/// The step between the input sizes that the call can have.
fn granule_bytes(shape: &CallShape) -> u64 {
    let is_divided =
        matches!(shape.op, Op::ReduceScatter | Op::Scatter | Op::AllToAll) && !shape.is_uneven;
    shape.dtype.map_or(1, Dtype::bytes) * if is_divided { shape.group.size.into() } else { 1 }
}

/// How many of the rising sizes go into each merged call.
fn run_lengths(
    shape: &CallShape,
    sizes: &BTreeMap<CallSize, Occurrences>,
    tolerance: Option<f64>,
) -> Vec<usize> {
    let (mut lengths, mut first) = (Vec::new(), 0);
    for &CallSize { bytes, .. } in sizes.keys() {
        let is_near = |tolerance: f64| {
            let can_round = first >= FEWEST_GRANULES * granule_bytes(shape);
            bytes == first || can_round && bytes as f64 <= first as f64 * (1.0 + tolerance)
        };
        match lengths.last_mut() {
            Some(length) if tolerance.is_some_and(is_near) => *length += 1,
            _ => {
                lengths.push(1);
                first = bytes;
            }
        }
    }
    lengths
}

fn mean(shape: &CallShape, members: Vec<(CallSize, Occurrences)>) -> MergedCall {
    let count = members.len();
    let bytes_range = [0, count - 1].map(|at| members[at].0.bytes);
    let (mut size, mut occurrences, mut total) =
        (members[count / 2].0.clone(), Occurrences::default(), 0.0);
    for (member, own) in members {
        total += member.bytes as f64 * own.count as f64;
        occurrences.absorb(own);
    }
    if bytes_range[0] != bytes_range[1] {
        let granule = granule_bytes(shape);
        size.bytes = granule
            .saturating_mul((total / occurrences.count as f64 / granule as f64).round() as u64);
    }
    MergedCall { shape: shape.clone(), size, occurrences, members: count, bytes_range }
}
