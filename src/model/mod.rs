//! The plain data that all other modules share. Imports nothing of ours.

mod capabilities;
mod case;
mod cause;
mod effort;
mod enums;
pub mod hcom;
mod interned;
mod load;
mod member;
mod method;
mod operation;
mod outcome;
mod pattern;
mod rank_list;
mod selector;
mod soak;
mod splits;
mod stack;
mod startup;
mod telemetry;
pub mod text;
mod time_spent;
mod trace;
pub mod units;
pub mod variable;
mod variant;
mod workload;

pub use capabilities::{Capabilities, DeviceKind, Unsupported};
pub use case::{CaseId, CaseKey};
pub use cause::{CauseKind, Explanation, NamedCause};
pub use effort::Effort;
pub use enums::{
    BackendKind, BenchMode, Buffers, Dtype, Formulation, LauncherKind, Op, Overlap, Placement,
    ProcessModel, Redop, ResultUnit, RunStatus, Scope, SizeBasis, SpeedupOver, Status, Submit,
    TorchBackend, VENDOR_PREFIXES, Verdict, Word,
};
pub use load::MachineLoad;
pub use member::Member;
pub use method::TimingMethod;
pub use operation::Operation;
pub use outcome::{CaseRow, Outcome, RankRow, ReplicateRow, SampleRow};
pub(crate) use pattern::pattern;
pub use rank_list::RankList;
pub use selector::{Column, Condition, Selector};
pub use soak::{
    SlowCall, SoakCycle, SoakRecord, SoakStall, SoakTimes, SoakWindow, SoakedCase, StallBlame,
    StallCause, StallCount, WrongCall,
};
pub use splits::Splits;
pub use stack::{DeviceInfo, Facts, Stack, Used};
pub use startup::{RankStartup, StartupFigure, StartupRow};
pub use telemetry::{DevicePlace, DeviceRow, DeviceState, Throttle};
pub use time_spent::{RunPhase, TimeSpent};
pub use trace::{CaseTrace, Choice, KernelLaunch, KernelRow, Trace, Traceable, WorkItem};
pub use variant::{DEFAULT_VARIANT, VariantRecord};
pub use workload::{Collective, Projection, Task, Workload};

use sha2::{Digest, Sha256};

/// The first eight hex digits of SHA-256, as both halves of a run ID are made.
pub fn short_hash(canonical: &str) -> String {
    hex::encode(&Sha256::digest(canonical)[..4])
}
