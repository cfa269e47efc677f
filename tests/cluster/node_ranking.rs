//! Placements across nodes, and the node that they name.

use rustix::process::Signal;

use super::network::{Network, address};
use super::nodes::Nodes;
use super::{SMALL, assert_all_verified, hosts};
use crate::standin;
use crate::support::processes::{send, wait_for};
use crate::support::*;

fn suspects(run: &RunDir) -> Vec<String> {
    let rows = run.rows("nodes.csv").into_iter();
    rows.filter(|row| row["suspect"] == "true").map(|row| row["host"].clone()).collect()
}

#[test]
fn each_node_runs_a_host_group_on_every_node() {
    let nodes =
        Nodes::new(3, &format!("{SMALL}placement = 'each_node'\nbench_mode = ['event', 'kernel']"));
    let ended = Vec::from_iter(nodes.start_all(&[]).into_iter().map(|it| it.finish().completes()));
    let run = ended[0].run_dir();
    assert_all_verified(&run, 12);
    assert_eq!(run.rows("nodes.csv").len(), 3);
}

#[test]
fn a_node_that_is_twice_as_slow_as_the_others_makes_every_node_exit_1() {
    let mut nodes = Nodes::new(3, &format!("{SMALL}placement = 'each_node'"));
    for (rank, node) in nodes.all.iter_mut().enumerate() {
        node.set("LD_LIBRARY_PATH", standin::nvidia::current());
        node.set("NCCL_HOSTID", format!("node-{rank}"));
    }
    nodes.all[1].set("STANDIN_FAULT", "slow,factor=2");
    let first = nodes.run(&["--backend", "nccl"], 1).remove(0);
    let run = first.says(&["suspect = false", "node1 on", "100% slower"]).run_dir();
    assert_eq!(suspects(&run), [hosts(&run).remove(1)]);
}

#[test]
fn pairs_go_on_without_a_node_that_vanishes_and_name_it() {
    let mut nodes = Nodes::new(4, &format!("{SMALL}placement = 'pairs'"));
    for (rank, node) in nodes.all.iter_mut().enumerate() {
        node.set("LD_LIBRARY_PATH", standin::nvidia::current());
        node.set("NCCL_HOSTID", format!("node-{rank}"));
    }
    let fired = nodes.all[2].path("fault-fired");
    nodes.all[2].set("STANDIN_FAULT", format!("stuck,once={}", fired.display()));
    let mut started = nodes.start_all(&["--backend", "nccl"]);
    wait_for("the fault", || fired.exists().then_some(()));
    send(started[2].id(), Signal::KILL);
    let run = started.remove(0).finish().exits(3).run_dir();
    for row in run.summary() {
        assert_eq!(row["status"] == "ok", !row["group"].contains("node2"), "{row:?}");
    }
    assert_eq!(suspects(&run), [hosts(&run).remove(2)]);
}

#[test]
#[ignore = "needs root and Open MPI"]
fn pairs_name_the_one_node_of_four_whose_link_is_slow() {
    let network = Network::new(4);
    // Every link is shaped, so that the times are the links' and not those of a busy machine.
    for node in 0..4 {
        let shaping =
            format!("root tbf rate {}mbit burst 16k latency 2s", if node == 2 { 4 } else { 16 });
        network.shell(node, &format!("tc qdisc add dev eth0 {shaping}"));
        network.shell(0, &format!("tc qdisc add dev port{node} {shaping}"));
    }
    let plan = std::fs::read_to_string(shipped("plans/node-pairs.toml")).unwrap();
    let launcher = network.launcher("mpirun.openmpi", &[0, 1, 2, 3], 1);
    let plan = format!(
        "{launcher}backend = 'mpi'\nlibrary = 'libmpi.so.40'\nwarmup = 2\nsamples = 3\n{plan}"
    );
    let run = network
        .run(&plan, &["--set", "bytes_grid=128K", "--set", "replicates=2"])
        .exits(1)
        .run_dir();
    assert_eq!(suspects(&run), [address(2)]);
    assert_has(&run.text("report.md"), &[&address(2)]);
}
