//! What a soak shows: its stalls and who caused them, their period, and drift.

mod blame;
mod drift;
mod period;

pub use blame::find_stalls;
pub use drift::Drift;
pub use period::StallPeriod;
