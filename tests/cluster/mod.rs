//! Runs on several nodes. Those on loopback need nothing installed; `.ci/cluster.sh` runs the rest.

mod accelerators;
mod bad_input;
mod faults;
mod launchers;
mod loopback;
mod mpi;
mod network;
mod node_ranking;
mod nodes;
mod single;
mod slurm;
mod stack;

/// Two ranks inside node 0, which any nodes can run.
const SMALL: &str = "name = 'small'\nbackend = 'host'\nops = 'all_reduce'\nbytes_grid = [64, 128]\n\
    num_devices = 2\nreplicates = 2\nsamples = 3\n";

/// Four ranks, which two nodes of two hold between them, in every op.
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

fn hosts(run: &crate::support::RunDir) -> Vec<String> {
    let nodes = run.manifest()["nodes"].as_array().unwrap().clone();
    nodes.iter().map(|node| node["host"].as_str().unwrap().into()).collect()
}
