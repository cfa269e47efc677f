//! Collectives by their definition, for tests to compare the fast code with.

use super::values;
use crate::model::{Collective, Dtype, Op, Redop, SizeBasis, Splits, Word};

/// Every op with data, in each redop and in place or not, at about `count` elements for each peer.
pub fn every_collective(dtype: Dtype, ranks: u32, count: u64) -> Vec<Collective> {
    let mut all = Vec::new();
    for &op in Op::ALL.iter().filter(|&&op| op != Op::Barrier) {
        let redops = Redop::ALL.iter().copied().map(Some).chain([None]);
        for redop in redops.filter(|redop| redop.is_some() == op.reduces()) {
            for in_place in [false, true].into_iter().filter(|&it| !it || op.runs_in_place()) {
                let blank = Collective { redop, in_place, ..Collective::new(op, dtype, ranks) };
                all.push(blank.sized(count * blank.granule_bytes(), SizeBasis::Message));
            }
        }
    }
    all.retain(|collective| collective.why_unverifiable().is_none());
    all
}

/// Those of [`every_collective`] again with the last rank as root, and with uneven splits.
pub fn other_roots_and_splits(dtype: Dtype, ranks: u32, count: u64) -> Vec<Collective> {
    let row = |sender| Vec::from_iter((0..ranks).map(|to| (1 + 2 * sender + to) % 4));
    let matrix = Splits::weights(&Vec::from_iter((0..ranks).map(row))).unwrap();
    let skew = Splits::skew(f64::from(ranks).min(2.5), 1).unwrap();
    let varied = every_collective(dtype, ranks, count).into_iter().flat_map(|it| match it.op {
        Op::AllToAll => [matrix, skew].map(|splits| Collective { splits, ..it }).to_vec(),
        op if op.has_root() && it.redop.is_none_or(|redop| redop == Redop::Sum) => {
            vec![Collective { root: ranks - 1, ..it }]
        }
        _ => Vec::new(),
    });
    varied.collect()
}

pub fn encode(dtype: Dtype, values: &[f64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    values.iter().for_each(|&value| values::encode(dtype, value, &mut bytes));
    bytes
}

pub fn decode(dtype: Dtype, bytes: &[u8]) -> Vec<f64> {
    bytes.chunks(dtype.bytes() as usize).map(|element| values::decode(dtype, element)).collect()
}

pub fn combine(redop: Redop, a: f64, b: f64) -> f64 {
    match redop {
        Redop::Sum | Redop::Avg => a + b,
        Redop::Prod => a * b,
        Redop::Min => a.min(b),
        Redop::Max => a.max(b),
    }
}

/// The start of the output of `rank` that the op defines, or `None` where it gives the rank none.
pub fn output(collective: &Collective, inputs: &[Vec<f64>], rank: usize) -> Option<Vec<f64>> {
    let (ranks, root) = (collective.ranks as usize, collective.root as usize);
    let count = collective.count() as usize;
    let own = rank * count..(rank + 1) * count;
    let reduced = |index: usize| {
        let redop = collective.redop.unwrap();
        let total = inputs.iter().map(|input| input[index]).reduce(|a, b| combine(redop, a, b));
        total.unwrap() / if redop == Redop::Avg { ranks as f64 } else { 1.0 }
    };
    Some(match collective.op {
        Op::Barrier => return None,
        Op::Reduce | Op::Gather if rank != root => return None,
        Op::AllReduce | Op::Reduce => (0..count).map(reduced).collect(),
        Op::ReduceScatter => own.map(reduced).collect(),
        Op::AllGather | Op::Gather => inputs.concat(),
        Op::AllToAll if collective.is_uneven() => {
            let exchange = collective.exchange();
            let parts = inputs
                .iter()
                .zip(0..)
                .map(|(input, from)| (input, exchange.sent(from, rank as u32)));
            parts.flat_map(|(input, part)| part.map(|index| input[index as usize])).collect()
        }
        Op::AllToAll => inputs.iter().flat_map(|input| input[own.clone()].to_vec()).collect(),
        Op::Broadcast => inputs[root].clone(),
        Op::Scatter => inputs[root][own].to_vec(),
        Op::SendRecv => inputs[(rank + ranks - 1) % ranks].clone(),
    })
}
