//! The worker processes of one node, and what they print.

mod child;
mod command;
mod log;
mod workers;

pub use log::{Excerpt, LaunchLog, last_output};
pub use workers::LocalWorkers;
