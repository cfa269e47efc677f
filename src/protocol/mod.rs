//! The messages between the coordinator, the agents and the workers.

pub mod agent;
pub mod channels;
mod error;
mod spec;
pub mod wire;

pub use error::{LaunchError, LaunchErrorKind};
pub use spec::{Assignment, LaunchSpec, WorkerRole};

/// The variable that holds the secret of a run on several nodes. Workers do not inherit it.
pub const TOKEN: &str = "COLLPLAN_TOKEN";
