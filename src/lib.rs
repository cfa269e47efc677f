//! Benchmarks collective communication from a committed TOML plan.
//!
//! The interface is the `collplan` command and the files that it writes; see the README.

mod analysis;
mod backend;
mod cli;
mod cluster;
mod error;
mod export;
mod import;
mod job_trace;
mod matrix;
mod model;
mod plan;
mod process;
mod protocol;
mod ranks;
mod report;
mod runner;
mod secrets;
mod store;
mod system;
mod worker;
mod workload;

/// Runs the command line of this process.
///
/// Workers are started from the same executable, so its `main` must do nothing but call this.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
