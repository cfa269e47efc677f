//! The host collectives against a plain reference, with a thread for each rank.

use std::sync::{Barrier, OnceLock};
use std::time::Duration;

use super::device::HostDevice;
use super::shared::Shared;
use crate::backend::{Device, Fault, Peers, RankInfo, Result};
use crate::model::{Collective, Dtype, Op, Redop, Word};
use crate::workload::{Pass, Work, reference};

impl Peers for &OnceLock<Vec<u8>> {
    fn broadcast(&mut self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        Ok(if bytes.is_empty() { self.wait() } else { self.get_or_init(|| bytes) }.clone())
    }
}

fn on_every_rank(ranks: u32, arena_bytes: u64, body: impl Fn(u32, &mut HostDevice) + Sync) {
    let (shared_path, allocated, body) = (&OnceLock::new(), &Barrier::new(ranks as usize), &body);
    std::thread::scope(|scope| {
        for rank in 0..ranks {
            scope.spawn(move || {
                let rank_info = RankInfo {
                    spans_nodes: false,
                    rank,
                    ranks,
                    device: 0,
                    crowding: ranks.div_ceil(2),
                    on_node: ranks,
                    launched: ranks,
                };
                let mut device = HostDevice::new(
                    rank_info,
                    Shared::join(rank_info, &mut &*shared_path).unwrap(),
                    super::ProductThread::new(rank_info),
                );
                device.set_timeout(Duration::from_secs(60));
                device.alloc(arena_bytes).unwrap();
                allocated.wait();
                body(rank, &mut device);
            });
        }
    });
}

/// Values unrelated to the verifier's, whose sums and products stay small at any rank count.
fn inputs(collective: Collective, salt: usize) -> Vec<Vec<f64>> {
    let length = Work::new(collective, 0).input.bytes / collective.dtype.bytes();
    let is_unsigned = collective.dtype.name().starts_with('u');
    let value = |rank: usize, index: usize| {
        let value = match ((index * index / 7 + rank * 5 + salt) % 11) as f64 - 5.0 {
            value if collective.redop != Some(Redop::Prod) => value,
            value => value.signum() * if rank < 5 && value.abs() > 2.0 { 2.0 } else { 1.0 },
        };
        if is_unsigned { value.abs() } else { value }
    };
    (0..collective.ranks as usize)
        .map(|rank| (0..length as usize).map(|index| value(rank, index)).collect())
        .collect()
}

/// Runs the collectives back to back, so a slot or buffer that is reused too early shows.
fn compare_with_reference(ranks: u32, collectives: &[Collective]) {
    let all_inputs: Vec<_> =
        collectives.iter().enumerate().map(|(salt, &c)| inputs(c, salt)).collect();
    let arena_bytes = collectives.iter().map(Collective::arena_bytes).max().unwrap();
    on_every_rank(ranks, arena_bytes, |rank, device| {
        for (collective, inputs) in collectives.iter().zip(&all_inputs) {
            let work = Work::new(*collective, rank);
            let input = reference::encode(collective.dtype, &inputs[rank as usize]);
            device.write(work.output, &mut |bytes| bytes.fill(0x55)).unwrap();
            device.write(work.input, &mut |bytes| bytes.copy_from_slice(&input)).unwrap();
            let slot = device.prepare(&Pass::Sequential(vec![work])).unwrap();
            device.rewrite_inputs(slot).unwrap();
            device.enqueue(slot).unwrap();
            if let Some(expected) = reference::output(collective, inputs, rank as usize) {
                let expected = reference::encode(collective.dtype, &expected);
                let mut compare = |bytes: &[u8]| {
                    assert!(bytes.starts_with(&expected), "{collective:?} on rank {rank}")
                };
                device.read(work.output, &mut compare).unwrap();
            }
        }
    });
}

#[test]
fn every_op_and_dtype_at_counts_that_divide_nothing() {
    for ranks in [1, 2, 3, 7] {
        let counts = [[1, 1031], [37, 2499]].into_iter().cycle().skip(ranks as usize / 2);
        let shapes =
            Dtype::ALL.iter().zip(counts).flat_map(|(&it, counts)| counts.map(|n| (it, n)));
        let lists = [reference::every_collective, reference::other_roots_and_splits];
        let all = shapes.flat_map(|(dtype, count)| lists.map(|list| list(dtype, ranks, count)));
        let all = Vec::from_iter(all.flatten());
        compare_with_reference(ranks, &all);
    }
}

#[test]
fn far_more_ranks_than_cores() {
    for ranks in [19, 256] {
        let all = [1, 67].map(|count| reference::every_collective(Dtype::Bf16, ranks, count));
        let mut all = all.concat();
        all.retain(|it| ranks < 100 || it.redop.is_none_or(|redop| redop == Redop::Sum));
        compare_with_reference(ranks, &all);
    }
}

#[test]
fn outputs_too_large_for_the_caches() {
    let mut all = reference::every_collective(Dtype::F64, 3, 524_309);
    all.retain(|c| {
        matches!(c.op, Op::AllReduce | Op::AllGather)
            && c.redop.is_none_or(|redop| redop.name() == "sum")
    });
    compare_with_reference(3, &all);
}

#[test]
fn a_missing_rank_stalls_the_others() {
    on_every_rank(3, 1, |rank, device| {
        device.set_timeout(Duration::from_millis(20));
        assert!(rank == 2 || matches!(device.align(), Err(Fault::Stalled)));
    });
}
