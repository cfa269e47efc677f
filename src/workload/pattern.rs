//! The values that buffers are filled with and checked against.
//!
//! Every value is a small integer, exact in all six dtypes. A buffer is a row of blocks, each a
//! window into a table of hashed values at a place hashed from the block's number and a salt.
//! Reducing the ranks' tables gives the table of results, so filling costs a copy and checking a
//! comparison, while a block that moved, or stayed from another salt, still differs.

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use super::Region;
use crate::model::{Collective, Dtype, Redop};

const BLOCK: u64 = 4096;
/// The places at which a window can start.
const PLACES: u64 = 16384;
/// Sixteen values of at most 7 sum to at most 112, which `i8` and `bf16` hold exactly.
const CONTRIBUTORS: u64 = 16;
/// NaN in the float types and -1 in the others: never an expected value.
pub const POISON: u8 = 0xff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Content {
    Poison,
    InputOf(u32),
    Reduced,
}

/// A region, and which stretch of which values belongs in it.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub region: Region,
    content: Content,
    /// The index, within the content, of the region's first element.
    first: u64,
}

impl Piece {
    pub(super) fn new(region: Region, content: Content, first: u64) -> Self {
        Self { region, content, first }
    }
}

/// The first wrong element of an output.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mismatch {
    /// In the arena, in bytes.
    pub offset: u64,
    pub expected: f64,
    pub seen: f64,
    /// Whether the element still holds its poison.
    pub untouched: bool,
}

/// One rank's tables for a dtype and redop.
pub struct Patterns {
    dtype: Dtype,
    redop: Option<Redop>,
    input: Vec<u8>,
    reduced: Vec<u8>,
}

impl Patterns {
    pub fn new(collective: &Collective, rank: u32) -> Self {
        let Collective { dtype, redop, .. } = *collective;
        let ranks = u64::from(collective.ranks);
        let table = |value: &dyn Fn(u64) -> i8| {
            let mut bytes = Vec::new();
            (0..PLACES + BLOCK).for_each(|index| encode(dtype, value(index), &mut bytes));
            bytes
        };
        let (input, reduced) = match redop {
            None => (table(&|index| 1 + pick(index, 0, 127)), Vec::new()),
            Some(redop) => (
                table(&|index| contribution(redop, ranks, rank.into(), index)),
                table(&|index| reduction(redop, ranks, index)),
            ),
        };
        Self { dtype, redop, input, reduced }
    }

    /// The tables in `kept`, made anew unless they serve the collective.
    pub fn kept_for<'a>(
        kept: &'a mut Option<Self>,
        collective: &Collective,
        rank: u32,
    ) -> &'a Self {
        kept.take_if(|kept| (kept.dtype, kept.redop) != (collective.dtype, collective.redop));
        kept.get_or_insert_with(|| Self::new(collective, rank))
    }

    /// Fills `bytes`, the part of `piece` that starts at `offset` in the arena.
    pub fn fill(&self, piece: &Piece, salt: u64, offset: u64, mut bytes: &mut [u8]) {
        if piece.content == Content::Poison {
            return bytes.fill(POISON);
        }
        for window in self.windows(piece, salt, offset, bytes.len()) {
            let (head, rest) = bytes.split_at_mut(window.len());
            head.copy_from_slice(window);
            bytes = rest;
        }
    }

    /// Compares every one of `bytes`, the part of `piece` that starts at `offset` in the arena.
    pub fn check(&self, piece: &Piece, salt: u64, offset: u64, bytes: &[u8]) -> Option<Mismatch> {
        let size = self.dtype.bytes() as usize;
        let mut done = 0;
        for window in self.windows(piece, salt, offset, bytes.len()) {
            let seen = &bytes[done..done + window.len()];
            if window != seen {
                let mut pairs = window.chunks(size).zip(seen.chunks(size)).enumerate();
                let (index, (expected, seen)) =
                    pairs.find(|(_, (expected, seen))| expected != seen)?;
                return Some(Mismatch {
                    offset: offset + (done + index * size) as u64,
                    expected: decode(self.dtype, expected),
                    seen: decode(self.dtype, seen),
                    untouched: seen.iter().all(|&byte| byte == POISON),
                });
            }
            done += window.len();
        }
        None
    }

    fn windows(
        &self,
        piece: &Piece,
        salt: u64,
        offset: u64,
        bytes: usize,
    ) -> impl Iterator<Item = &[u8]> {
        let size = self.dtype.bytes();
        let (table, shift) = match (piece.content, self.redop) {
            (Content::Reduced, _) => (&self.reduced, 0),
            // Where data only moves all ranks share a table; an odd stride keeps their windows apart.
            (Content::InputOf(source), None) => (&self.input, u64::from(source) * 6151),
            _ => (&self.input, 0),
        };
        let mut element = piece.first + (offset - piece.region.offset) / size;
        let end = element + bytes as u64 / size;
        std::iter::from_fn(move || {
            let within = element % BLOCK;
            let length = (BLOCK - within).min(end - element);
            let start = mix(element / BLOCK, salt).wrapping_add(shift) % PLACES + within;
            element += length;
            (length > 0)
                .then(|| &table[(start * size) as usize..((start + length) * size) as usize])
        })
    }
}

/// In a sum the contributors rotate through the ranks; in a minimum or maximum the winner does.
/// Either way every rank decides some elements, so a dropped rank shows.
fn contribution(redop: Redop, ranks: u64, rank: u64, index: u64) -> i8 {
    match redop {
        Redop::Sum => {
            let turn = (rank + ranks - index * CONTRIBUTORS % ranks) % ranks;
            if turn < CONTRIBUTORS { 1 + pick(index, rank, 7) } else { 0 }
        }
        _ if rank != index % ranks => pick(index, rank, 127) - 63,
        Redop::Max => 64 + pick(index, rank, 64),
        Redop::Min => -64 - pick(index, rank, 64),
    }
}

fn reduction(redop: Redop, ranks: u64, index: u64) -> i8 {
    match redop {
        Redop::Sum => (0..CONTRIBUTORS.min(ranks))
            .map(|turn| contribution(redop, ranks, (index * CONTRIBUTORS + turn) % ranks, index))
            .sum(),
        Redop::Min | Redop::Max => contribution(redop, ranks, index % ranks, index),
    }
}

/// A hashed number below `bound`.
fn pick(index: u64, rank: u64, bound: u64) -> i8 {
    (((mix(index, rank) >> 32) * bound) >> 32) as i8
}

pub(super) fn mix(a: u64, b: u64) -> u64 {
    let round = |x: u64| (x ^ (x >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = round(round(round(a.wrapping_add(1)) ^ b));
    mixed ^ (mixed >> 32)
}

pub(super) fn encode(dtype: Dtype, value: i8, bytes: &mut Vec<u8>) {
    match dtype {
        Dtype::Bf16 => bytes.extend(bf16::from(value).to_ne_bytes()),
        Dtype::F16 => bytes.extend(f16::from(value).to_ne_bytes()),
        Dtype::F32 => bytes.extend(f32::from(value).to_ne_bytes()),
        Dtype::F64 => bytes.extend(f64::from(value).to_ne_bytes()),
        Dtype::I8 => bytes.extend(value.to_ne_bytes()),
        Dtype::I32 => bytes.extend(i32::from(value).to_ne_bytes()),
    }
}

pub(super) fn decode(dtype: Dtype, bytes: &[u8]) -> f64 {
    fn array<const N: usize>(bytes: &[u8]) -> [u8; N] {
        std::array::from_fn(|index| bytes[index])
    }
    match dtype {
        Dtype::Bf16 => bf16::from_ne_bytes(array(bytes)).into(),
        Dtype::F16 => f16::from_ne_bytes(array(bytes)).into(),
        Dtype::F32 => f32::from_ne_bytes(array(bytes)).into(),
        Dtype::F64 => f64::from_ne_bytes(array(bytes)),
        Dtype::I8 => i8::from_ne_bytes(array(bytes)).into(),
        Dtype::I32 => i32::from_ne_bytes(array(bytes)).into(),
    }
}
