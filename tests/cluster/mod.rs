//! Runs on several nodes. Those on loopback need nothing installed; `.ci/cluster.sh` runs the rest.

mod accelerators;
mod bad_input;
mod confinement;
mod cpus;
mod duration;
mod faults;
mod interruptions;
pub mod kubernetes;
mod launchers;
mod loopback;
mod mpi;
pub mod network;
mod node_ranking;
mod nodes;
mod ports;
mod single;
pub mod slurm;
mod soak;
mod stack;
mod torch;
mod variables;

/// Two ranks inside node 0, so it runs on any number of nodes.
const SMALL: &str = "name = 'small'\nbackend = 'host'\nops = 'all_reduce'\nbytes_grid = [64, 128]\n\
    num_devices = 2\nreplicates = 2\nsamples = 3\n";

/// Every op on four ranks, which span two nodes of two devices.
const EVERY_OP: &str = "name = 'ops'\nnum_devices = 4\nreplicates = 1\nsamples = 2\nwarmup = 2\ncalls = 2\n\
    ops = ['all_reduce', 'all_gather', 'reduce_scatter', 'all_to_all', 'broadcast', 'reduce', 'send_recv']\n\
    dtype = 'f32'\nbytes_grid = '4K'\n";

#[track_caller]
fn assert_all_verified(run: &crate::support::RunDir, cases: usize) {
    let summary = run.summary();
    assert_eq!(summary.len(), cases);
    for row in summary {
        assert_eq!([&row["status"], &row["verified"]], ["ok", "true"], "{row:?}");
    }
    assert_eq!(run.manifest()["status"].as_str(), Some("complete"));
}

/// The number of nodes, and of ranks on each.
fn grid(run: &crate::support::RunDir) -> Vec<u32> {
    run.manifest()["grid_shape"].clone().try_into().unwrap()
}

fn hosts(run: &crate::support::RunDir) -> Vec<String> {
    let nodes = run.manifest()["nodes"].as_array().unwrap().clone();
    nodes.iter().map(|node| node["host"].as_str().unwrap().into()).collect()
}
