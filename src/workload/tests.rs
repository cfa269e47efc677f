//! The verifier against right and wrong collectives.

use super::*;
use crate::model::{Collective, Dtype, Op, Word};

/// One rank with its arena in plain memory.
struct Rank {
    work: Work,
    patterns: Patterns,
    arena: Vec<u8>,
    salt: u64,
}

fn range(region: Region) -> std::ops::Range<usize> {
    region.offset as usize..region.end() as usize
}

impl Rank {
    fn filled(collective: Collective, rank: u32, salt: u64) -> Self {
        let work = Work::new(collective, rank);
        let patterns = Patterns::new(&collective, rank);
        let mut arena = vec![0; collective.arena_bytes() as usize];
        for piece in work.before() {
            for chunk in piece.region.chunks(1000 * collective.dtype.bytes()) {
                patterns.fill(&piece, salt, chunk.offset, &mut arena[range(chunk)]);
            }
        }
        Self { work, patterns, arena, salt }
    }

    fn output(&mut self) -> &mut [u8] {
        &mut self.arena[range(self.work.output)]
    }

    fn mismatch(&self) -> Option<Mismatch> {
        self.work.after().iter().find_map(|piece| {
            self.patterns.check(
                piece,
                self.salt,
                piece.region.offset,
                &self.arena[range(piece.region)],
            )
        })
    }
}

/// Rank 0 after the collective ran on the inputs, as `change` left them.
fn first_rank_after(
    collective: Collective,
    salt: u64,
    change: impl Fn(&mut Vec<Vec<f64>>),
) -> Rank {
    let mut ranks: Vec<_> =
        (0..collective.ranks).map(|rank| Rank::filled(collective, rank, salt)).collect();
    let mut inputs = inputs_of(&ranks);
    change(&mut inputs);
    let output = reference::output(&collective, &inputs, 0).unwrap();
    ranks[0].output().copy_from_slice(&reference::encode(collective.dtype, &output));
    ranks.swap_remove(0)
}

fn inputs_of(ranks: &[Rank]) -> Vec<Vec<f64>> {
    let input = |rank: &Rank| {
        reference::decode(rank.work.collective.dtype, &rank.arena[range(rank.work.input)])
    };
    ranks.iter().map(input).collect()
}

#[test]
fn a_right_result_passes_on_every_rank() {
    for (&dtype, ranks) in Dtype::ALL.iter().zip([5, 1, 2, 3].into_iter().chain([2; 8])) {
        let lists = [reference::every_collective, reference::other_roots_and_splits];
        for collective in lists.iter().flat_map(|list| list(dtype, ranks, 4099)) {
            let mut all: Vec<_> =
                (0..ranks).map(|rank| Rank::filled(collective, rank, 1)).collect();
            let inputs = inputs_of(&all);
            for (index, rank) in all.iter_mut().enumerate() {
                if let Some(output) = reference::output(&collective, &inputs, index) {
                    let bytes = reference::encode(dtype, &output);
                    rank.output()[..bytes.len()].copy_from_slice(&bytes);
                }
                assert_eq!(rank.mismatch(), None, "{collective:?} on rank {index}");
            }
        }
    }
}

#[test]
fn any_dropped_rank_is_caught() {
    let all = reference::every_collective(Dtype::Bf16, 17, 64);
    for collective in all.into_iter().filter(|c| c.op == Op::AllReduce && !c.in_place) {
        let mut ranks = Vec::from_iter((0..17).map(|rank| Rank::filled(collective, rank, 1)));
        let inputs = inputs_of(&ranks);
        for dropped in 0..17 {
            let rest = [&inputs[..dropped], &inputs[dropped + 1..]].concat();
            let output = reference::output(&collective, &rest, 0).unwrap();
            ranks[0].output().copy_from_slice(&reference::encode(Dtype::Bf16, &output));
            assert!(ranks[0].mismatch().is_some(), "{collective:?} without rank {dropped}");
        }
    }
}

#[test]
fn a_moved_block_is_caught() {
    for collective in reference::every_collective(Dtype::I8, 4, 1 << 16) {
        let mut rank = first_rank_after(collective, 1, |_| ());
        for block in [16, 4096, 16384, 32768] {
            rank.output()[..2 * block].rotate_left(block);
            assert!(rank.mismatch().is_some(), "{collective:?} with blocks of {block} swapped");
            rank.output()[..2 * block].rotate_left(block);
        }
    }
}

#[test]
fn parts_from_swapped_ranks_are_caught() {
    for collective in reference::every_collective(Dtype::F32, 4, 8) {
        if !collective.op.reduces() {
            let rank = first_rank_after(collective, 1, |inputs| inputs.swap(0, 3));
            assert!(rank.mismatch().is_some(), "{collective:?}");
        }
    }
}

#[test]
fn a_stale_output_is_caught() {
    for collective in reference::every_collective(Dtype::F16, 3, 100) {
        let untouched = Rank::filled(collective, 0, 2).mismatch();
        if !collective.in_place {
            assert!(untouched.is_some_and(|mismatch| mismatch.untouched), "{collective:?}");
        }
        let earlier = first_rank_after(collective, 1, |_| ());
        assert!(Rank { salt: 2, ..earlier }.mismatch().is_some(), "{collective:?}");
    }
}

#[test]
fn one_wrong_last_element_is_caught_and_named() {
    for &dtype in Dtype::ALL {
        // Each dtype takes another third of the collectives.
        let all = reference::every_collective(dtype, 2, 4097).into_iter();
        for collective in all.skip(dtype as usize % 3).step_by(3) {
            let mut rank = first_rank_after(collective, 1, |_| ());
            let last = rank.work.output.end() - dtype.bytes();
            let element = &mut rank.arena[last as usize..][..dtype.bytes() as usize];
            let expected = reference::decode(dtype, element)[0];
            element.fill(0);
            let named = Mismatch { offset: last, expected, seen: 0.0, untouched: false };
            assert_eq!(rank.mismatch(), Some(named), "{collective:?}");
        }
    }
}
