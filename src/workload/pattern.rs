//! Fills buffers with the values of a collective, and checks them.
//!
//! A buffer is a row of blocks. Each block is a window into a table of values, and starts at a
//! place hashed from the block's number and a salt. Reducing the ranks' tables gives the table of
//! results, so filling is a copy and checking is a comparison. A block in the wrong place, or left
//! from another salt, still differs.

use serde::{Deserialize, Serialize};

use super::region::Region;
use super::values::{Reduction, decode, encode, mix, moved};
use crate::model::{Collective, Dtype, Redop};

const BLOCK: u64 = 4096;
/// The places at which a window can start.
const PLACES: u64 = 16384;
/// NaN in the floats, and all ones in the integers: never an expected value.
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
        let table = |value: &dyn Fn(u64) -> f64| {
            let mut bytes = Vec::new();
            (0..PLACES + BLOCK).for_each(|index| encode(dtype, value(index), &mut bytes));
            bytes
        };
        let (input, reduced) = match redop.map(|redop| Reduction::new(collective, redop)) {
            None => (table(&|index| moved(dtype, index)), Vec::new()),
            Some(values) => (
                table(&|index| values.contribution(rank.into(), index)),
                table(&|index| values.result(index)),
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
