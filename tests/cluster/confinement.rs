//! Several copies on each node, which the launcher has laid out and confined in its own way.

use rustix::thread::{CpuSet, sched_getaffinity};

use super::nodes::Nodes;
use super::{SMALL, grid};
use crate::standin::nvidia;
use crate::support::*;

pub fn own_cpus() -> Vec<usize> {
    let set = sched_getaffinity(None).unwrap();
    (0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).collect()
}

/// Asserts that the workers of every node could use all the CPUs of this test.
#[track_caller]
pub fn assert_has_all_cpus(run: &RunDir) {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let own = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    for node in run.manifest()["nodes"].as_array().unwrap() {
        assert_eq!(node["system"]["cpu_affinity"].as_str(), Some(own.trim()));
    }
}

fn without_node_ranks(count: usize, plan: &str) -> Nodes {
    let mut nodes = Nodes::new(count, plan);
    ["NNODES", "NODE_RANK", "NPROC"].iter().for_each(|name| nodes.set(name, ""));
    nodes
}

/// Starts copies with Hydra's variables, each bound to one CPU. `layout` has the node of each rank,
/// and `visible` gives a copy its GPUs by its node and its rank on that node.
fn hydra(nodes: &Nodes, layout: &[usize], visible: fn(usize, usize) -> String) -> Vec<Ended> {
    let cpus = own_cpus();
    let copies = layout.iter().enumerate().map(|(rank, &node)| {
        let here = |ranks: &[usize]| ranks.iter().filter(|&&other| other == node).count();
        let local = here(&layout[..rank]);
        let mut command = nodes.all[node].program("taskset");
        command.args(["-c", &cpus[local % cpus.len()].to_string()]);
        command.args([env!("CARGO_BIN_EXE_collplan"), "run", "plan.toml"]);
        let names = ["PMI_SIZE", "PMI_RANK", "MPI_LOCALNRANKS", "MPI_LOCALRANKID"];
        let values = [layout.len(), rank, here(layout), local].map(|value| value.to_string());
        command.envs(names.into_iter().zip(values));
        command.env("CUDA_VISIBLE_DEVICES", visible(node, local));
        nodes.all[node].start(command)
    });
    Vec::from_iter(copies).into_iter().map(|copy| copy.finish()).collect()
}

fn all_exit(copies: Vec<Ended>, code: i32) -> Ended {
    Vec::from_iter(copies.into_iter().map(|copy| copy.exits(code))).swap_remove(0)
}

#[test]
fn round_robin_and_uneven_layouts_give_every_node_with_all_its_cpus() {
    for layout in [&[0, 1, 2, 0, 1, 2][..], &[0, 0, 0, 1, 2, 2]] {
        let mut nodes = without_node_ranks(3, &format!("{SMALL}placement = 'each_node'"));
        nodes.set("NPROC", "2");
        // The host back end uses no GPU, so it does not matter that each copy has its own.
        let run = all_exit(hydra(&nodes, layout, |_, local| local.to_string()), 0).run_dir();
        assert_eq!(grid(&run), [3, 2]);
        assert_eq!(column(&run.summary(), "status"), ["ok"; 6]);
        assert_has_all_cpus(&run);
    }
}

#[test]
fn copies_that_see_one_gpu_each_are_refused_unless_one_is_wanted() {
    let mut nodes = without_node_ranks(2, &SMALL.replace("'host'", "'nccl'"));
    nodes.set("LD_LIBRARY_PATH", nvidia::current().to_str().unwrap());
    nodes.all[1].set("NCCL_HOSTID", "other");
    let layout = [0, 0, 1, 1];
    let one_each = |_, local: usize| local.to_string();
    all_exit(hydra(&nodes, &layout, one_each), 4).says(&["node 0 (", "sees 1 of its 2 devices"]);
    let only_on_node_1 =
        |node, local: usize| if node == 1 { local.to_string() } else { "0".into() };
    all_exit(hydra(&nodes, &layout, only_on_node_1), 4).says(&["node 1 (", "set NPROC=1"]);
    assert!(nodes.all[0].runs().is_empty());

    nodes.set("NPROC", "1");
    assert_eq!(grid(&all_exit(hydra(&nodes, &layout, one_each), 0).run_dir()), [2, 1]);
}

#[test]
fn copies_and_nodes_that_do_not_start_are_counted() {
    for (here, message) in [("1", "the nodes of 2 of the launcher's 3 ranks"), ("3", "2 of them")] {
        let mut nodes = without_node_ranks(1, SMALL);
        let names = ["PMI_SIZE", "PMI_RANK", "MPI_LOCALNRANKS", "MPI_LOCALRANKID"];
        names.iter().zip(["3", "0", here, "0"]).for_each(|(name, value)| nodes.set(name, value));
        nodes.run(&["--set", "init_timeout=200ms"], 4).swap_remove(0).says(&[message]);
    }
}
