//! Collectives as a textbook defines them, for tests to hold the fast code against.

use super::pattern;
use crate::model::{Collective, Dtype, Op, Redop, SizeBasis, Word};

/// Every op, redop and placement that can run, at about `count` elements for each peer.
pub fn every_collective(dtype: Dtype, ranks: u32, count: u64) -> Vec<Collective> {
    let mut all = Vec::new();
    for &op in Op::ALL {
        let redops =
            if op.reduces() { Redop::ALL.iter().copied().map(Some).collect() } else { vec![None] };
        for redop in redops {
            for in_place in [false, true] {
                let blank = Collective { redop, in_place, ..Collective::new(op, dtype, ranks) };
                if !in_place || op.runs_in_place() {
                    all.push(blank.sized(count * blank.granule_bytes(), SizeBasis::Message));
                }
            }
        }
    }
    all
}

pub fn encode(dtype: Dtype, values: &[i8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    values.iter().for_each(|&value| pattern::encode(dtype, value, &mut bytes));
    bytes
}

pub fn decode(dtype: Dtype, bytes: &[u8]) -> Vec<i8> {
    bytes
        .chunks(dtype.bytes() as usize)
        .map(|element| pattern::decode(dtype, element) as i8)
        .collect()
}

/// The output of `rank`, or `None` where the op gives it none. Panics if a sum leaves `i8`.
pub fn output(collective: &Collective, inputs: &[Vec<i8>], rank: usize) -> Option<Vec<i8>> {
    let ranks = collective.ranks as usize;
    let count = collective.count() as usize;
    let own = rank * count..(rank + 1) * count;
    let reduced = |index: usize| {
        let column = inputs.iter().map(|input| input[index]);
        let combine = |a: i8, b: i8| match collective.redop.unwrap() {
            Redop::Sum => a.checked_add(b).unwrap(),
            Redop::Min => a.min(b),
            Redop::Max => a.max(b),
        };
        column.reduce(combine).unwrap()
    };
    Some(match collective.op {
        Op::Reduce if rank != 0 => return None,
        Op::AllReduce | Op::Reduce => (0..count).map(reduced).collect(),
        Op::ReduceScatter => own.map(reduced).collect(),
        Op::AllGather => inputs.concat(),
        Op::AllToAll => inputs.iter().flat_map(|input| input[own.clone()].to_vec()).collect(),
        Op::Broadcast => inputs[0].clone(),
        Op::SendRecv => inputs[(rank + ranks - 1) % ranks].clone(),
    })
}
