//! The run directory: its manifest, its tables, and finding, writing and resuming one.

mod budget;
mod checksums;
mod choices;
mod expected;
pub mod files;
mod gate;
mod imported;
mod job;
mod launches;
mod locate;
mod lock;
mod manifest;
mod ranks;
mod redact;
mod resume;
mod run;
mod skips;
mod soak;
pub mod tables;
mod time_spent;
mod trace;
pub mod unreported;
mod writer;

pub use budget::BudgetCut;
pub use gate::GateState;
pub use locate::{Before, Runs};
pub use manifest::{
    BudgetRecord, Counts, ImportOrigin, ImportedFile, ImportedGroup, Manifest, PlanOrigin,
};
pub use redact::Redactor;
pub use run::Run;
pub use skips::SkippedBy;
pub use soak::file_name as soak_file;
pub use writer::{Schedule, Writer};

pub const MANIFEST: &str = "manifest.toml";
pub const PLAN: &str = "plan.toml";
pub const RESOLVED: &str = "resolved.toml";
pub const CASES: &str = "cases.csv";
pub const SAMPLES: &str = "raw_measurements.csv";
pub const RANKS: &str = "ranks.csv";
pub const TRACE: &str = "trace.csv";
pub const KERNELS: &str = "kernels.csv";
pub const STARTUP: &str = "startup.csv";
pub const DEVICES: &str = "devices.csv";
pub const TIME_SPENT: &str = "time_spent.csv";
/// A row here commits the rows of its replicate in the other two measurement files.
pub const REPLICATES: &str = "replicates.csv";

/// How a directory's name gives the start of its run.
const START: &str = "%Y%m%dT%H%M%SZ";

/// The files that grow, in the order in which they are appended to.
const MEASUREMENTS: [&str; 3] = [SAMPLES, RANKS, REPLICATES];
