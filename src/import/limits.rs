//! Bounds on what is imported, all far above real use. `docs/import.md` lists them.

use std::ops::RangeInclusive;

use super::log::Parsed;

pub const FILE_BYTES: u64 = 64 << 20;
pub const LINES: usize = 1_000_000;
pub const JSON_VALUES: usize = 4_000_000;
pub const TABLE_LINE_BYTES: usize = 64 << 10;
/// In all files together.
pub const TIMINGS: usize = 200_000;
pub const TIME_US: RangeInclusive<f64> = 1e-6..=1e12;

/// Kinds of warning for one file.
pub const NOTES: usize = 30;
pub const FACTS: usize = 1_000;
pub const FACT_VALUES: usize = 16;
pub const QUOTE_BYTES: usize = 400;
/// No tool prints a row of more cells.
pub const CELLS: usize = 64;

pub fn check_timings(count: usize) -> Parsed<()> {
    if count > TIMINGS {
        return Err(format!("over the limit of {TIMINGS} timings in one import"));
    }
    Ok(())
}
