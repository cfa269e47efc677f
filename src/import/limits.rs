//! Limits on what is imported, all far above real use. `docs/import.md` lists them.

use std::ops::RangeInclusive;

pub const FILE_BYTES: u64 = 64 << 20;
pub const LINES: usize = 1_000_000;
pub const JSON_VALUES: usize = 4_000_000;
pub const TABLE_LINE_BYTES: usize = 64 << 10;
/// In all files together.
pub const TIMINGS: usize = 200_000;
pub const TIME_US: RangeInclusive<f64> = 1e-6..=1e12;
/// Setups that only their times tell apart.
pub const SPEED_CLASSES: usize = 32;

/// Different warnings for one file.
pub const NOTES: usize = 30;
/// Versions, variables and the like of one table.
pub const FACTS: usize = 200;
pub const FACT_VALUES: usize = 16;
/// Of text from a file that is stored or shown.
pub const QUOTE_BYTES: usize = 400;
pub const COMMAND_WORDS: usize = 1_000;
/// No tool prints a row of more cells.
pub const CELLS: usize = 64;

pub fn check_timings(count: usize) -> Result<(), String> {
    if count > TIMINGS {
        return Err(format!("over the limit of {TIMINGS} timings in one import"));
    }
    Ok(())
}
