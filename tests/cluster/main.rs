//! Runs on several nodes. Those on loopback need nothing installed; `.ci/cluster.sh` runs the rest.

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod faults;
mod loopback;
mod nodes;

/// Two ranks inside node 0, which any nodes can run.
const SMALL: &str = "name = 'small'\nbackend = 'host'\nops = 'all_reduce'\nbytes_grid = [64, 128]\n\
    num_devices = 2\nreplicates = 2\nsamples = 3\n";
