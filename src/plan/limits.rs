//! Bounds on what a plan may ask for, all far above real use. `docs/plans.md` lists them.

use std::time::Duration;

pub const PLAN_BYTES: u64 = 1 << 20;
/// Each key and value takes about a kilobyte while the file is read.
pub const ITEMS: usize = 100_000;
pub const NESTING: usize = 80;
pub const CASES: u64 = 1_000_000;
pub const RANKS: u32 = 65_536;
pub const REPLICATES: u32 = 10_000;
pub const SAMPLES: u32 = 100_000;
/// For `warmup` and `calls`.
pub const CALLS: u32 = 1_000_000;
/// For `width` and `layers`.
pub const WIDTH: u32 = 1_024;
pub const REPLAYS: u32 = 10_000;
pub const TOKENS: u32 = 65_536;
/// With [`STRIDE_FACTOR`] this keeps a row's stride inside the `int` that libraries take.
pub const FEATURES: u32 = 262_144;
pub const MATMUL_SIZE: u32 = 32_768;
pub const STRIDE_FACTOR: u32 = 1_024;
/// For each count in `[sessions]`.
pub const SESSION_COUNT: u32 = 1_000;
/// With [`RANKS`] this keeps every buffer's size far inside 64 bits.
pub const SIZE_BYTES: u64 = 1 << 40;
pub const COLLECTIVES: usize = 2_000;
pub const CALLS_PER_STEP: f64 = 1e9;
pub const EXPECTATIONS: usize = 1_000;
pub const VARIANTS: usize = 1_000;
pub const SWEPT_VALUE_BYTES: usize = 200;
pub const GRID_AXES: usize = 8;
pub const TIME: Duration = Duration::from_secs(7 * 24 * 3600);
