//! Which variables reach the workers of which node.

use super::launchers::{ON_GPUS, with_gpus};
use super::mpi::BOTH;
use super::nodes::Nodes;
use super::{EVERY_OP, SMALL};
use crate::standin::cann::{Cann, Layout};
use crate::support::*;

/// Two that belong to one node, and one that every node needs.
pub const NODE_VARIABLES: [(&str, &str); 3] = [
    ("HCCL_IF_IP", "10.9.0.1"),
    ("HCCL_LOGIC_SUPERPOD_ID", "pod-a"),
    ("ASCEND_AICPU_PATH", "/opt/cann"),
];

fn is_recorded(run: &RunDir, node: usize, name: &str) -> bool {
    let node = &run.manifest()["nodes"][node];
    node["tuning"].get(name).or(node["environment"].get(name)).is_some()
}

#[track_caller]
pub fn assert_only_on(own_node: usize, run: &RunDir) {
    for node in 0..2 {
        let found = NODE_VARIABLES.map(|(name, _)| is_recorded(run, node, name));
        assert_eq!(found, [node == own_node, node == own_node, true], "node {node}");
    }
}

#[test]
#[ignore = "needs root, Open MPI and MPICH"]
fn mpirun_leaves_the_variables_of_a_node_on_it_and_passes_on_the_paths_of_cann() {
    let mut network = with_gpus(2);
    NODE_VARIABLES.iter().for_each(|(name, value)| network.sandbox.set(name, value));
    for (_, program) in BOTH {
        let plan = format!("{EVERY_OP}{ON_GPUS}{}", network.launcher(program, &[1, 0], 2));
        assert_only_on(1, &network.run(&plan, &[]).exits(0).run_dir());
    }
}

#[test]
fn one_address_for_all_nodes_is_refused_and_one_on_a_single_node_is_a_warning() {
    let shared = Nodes::new(2, &format!("{SMALL}env.HCCL_IF_IP = '10.0.0.1'")).run(&[], 2);
    shared.into_iter().for_each(|node| drop(node.says(&["set HCCL_SOCKET_IFNAME"])));

    let (mut nodes, cann) = (Nodes::new(2, SMALL), Cann::new(Layout::New));
    for node in &mut nodes.all {
        cann.variables().into_iter().for_each(|(name, value)| node.set(name, value));
    }
    nodes.all[0].set("HCCL_IF_IP", "127.0.0.1");
    let ended = nodes.run(&["--backend", "hccl", "--set", "replicates=1"], 0).swap_remove(0);
    ended.says(&["HCCL_IF_IP is set on ", "#0 and not on "]);
}

#[test]
fn clean_env_keeps_the_network_and_names_what_it_dropped_on_any_node() {
    let network = ["NCCL_IB_HCA", "NCCL_SOCKET_IFNAME", "NCCL_TOPO_FILE", "HCCL_RDMA_TC"];
    let mut nodes = Nodes::new(2, &format!("{SMALL}clean_env = true\nenv.NCCL_PROTO = 'LL'"));
    network.iter().chain(&["NCCL_ALGO", "NCCL_PROTO"]).for_each(|name| nodes.set(name, "x"));
    nodes.all[1].set("HCCL_BUFFSIZE", "1");
    let ended = nodes.run(&[], 0).swap_remove(0);
    let run = ended.says(&["clean_env dropped HCCL_BUFFSIZE, NCCL_ALGO\n"]).run_dir();
    assert!(network.iter().all(|name| is_recorded(&run, 1, name)));
    assert!(!is_recorded(&run, 1, "NCCL_ALGO"));
    let dropped = &run.manifest()["nodes"][0]["system"]["dropped_by_clean_env"];
    assert_eq!(dropped.as_str(), Some("NCCL_ALGO"));
}
