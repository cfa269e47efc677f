//! The limits on a trace. `docs/jobs.md` states them.

/// One file, after gunzip.
pub const FILE_BYTES: u64 = 16 << 30;
/// One event of a JSON file, or one line of a log.
pub const ITEM_BYTES: usize = 16 << 20;
/// The communication events and kernel launches of one file, which stay in memory.
pub const EVENTS: usize = 20_000_000;
/// The calls of one file that differ in op, size, dtype, group or splits.
pub const DISTINCT_CALLS: usize = 500_000;
/// The entries of a folder and its subfolders.
pub const FOLDER_ENTRIES: usize = 100_000;

/// Real traces shrink 10 to 40 times.
pub const GZIP_RATIO: u64 = 200;
/// Up to this size a gzip file may have any ratio.
pub const GZIP_ANY_RATIO_BYTES: u64 = 64 << 20;
