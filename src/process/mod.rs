//! The worker processes of one node, and what they print.

mod child;
mod log;
mod workers;

pub use log::{Excerpt, LaunchLog, ending};
pub use workers::{LocalWorkers, WorkerEvent, WorkerExit};
