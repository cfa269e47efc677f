//! NCCL and HCCL across nodes, on the stand-ins.

use rustix::process::Signal;

use super::nodes::Nodes;
use super::{EVERY_OP, assert_all_verified, hosts};
use crate::standin::cann::{Cann, Layout};
use crate::standin::{self, nvidia};
use crate::support::processes::{Background, send, wait_for};
use crate::support::*;

/// Two nodes of two GPUs.
fn gpus(plan: &str) -> Nodes {
    let mut nodes = Nodes::new(2, &format!("backend = 'nccl'\n{plan}"));
    for (rank, node) in nodes.all.iter_mut().enumerate() {
        node.set("LD_LIBRARY_PATH", nvidia::current());
        node.set("NCCL_HOSTID", format!("node-{rank}"));
    }
    nodes
}

/// Rank 3, on node 1, has the fault once, in the second of three cases.
fn faulty(fault: &str) -> Nodes {
    let mut nodes = gpus(
        "num_devices = 4\nreplicates = 1\nsamples = 2\nops = 'all_gather'\nbytes_grid = ['1M', '2M', '3M']\nwarmup = 2\n",
    );
    let once = nodes.all[1].path("fault-fired");
    nodes.all[1]
        .set("STANDIN_FAULT", format!("{fault},rank=3,bytes=2097152,once={}", once.display()));
    nodes
}

fn stuck<'a>(nodes: &'a Nodes, flags: &[&str]) -> [Background<'a>; 2] {
    let started = [0, 1].map(|node| nodes.start(node, flags));
    wait_for("the fault", || nodes.all[1].path("fault-fired").exists().then_some(()));
    started
}

#[test]
fn nccl_crosses_nodes_in_every_mode_with_one_row_for_each_host() {
    let sweeps = "[[sweep]]\nbench_mode = ['event', 'batch']\n\
        [[sweep]]\nbench_mode = 'kernel'\nops = ['all_reduce', 'all_to_all']\n";
    let nodes = gpus(&format!("{EVERY_OP}trace = true\n{sweeps}"));
    let run = nodes.run(&[], 0)[0].run_dir();
    assert_all_verified(&run, 16);
    for row in run.summary().iter().filter(|row| row["op"] == "all_reduce") {
        let rank = if row["bench_mode"] == "kernel" { 0 } else { 1 };
        assert_close(number(row, "median_us"), standin::duration_us("all_reduce", 4, rank, 4096));
        assert_eq!(row["topology_tier"], "0");
    }
    let ranks = run.rows("ranks.csv");
    assert_eq!(ranks.len(), 2 * 16);
    assert_eq!(column(&ranks[..2], "host"), hosts(&run));
    assert_eq!(column(&ranks[..2], "rank"), ["1", "3"]);
}

#[test]
fn two_agents_can_share_one_gpu() {
    let mut nodes = gpus(
        "num_devices = 2\nops = 'all_reduce'\nbytes_grid = 64\nreplicates = 1\nshare_device = true\n",
    );
    nodes.set("NPROC", "1");
    nodes.set("NCCL_HOSTID", "same");
    assert_all_verified(&nodes.run(&[], 0)[0].run_dir(), 1);
}

#[test]
fn the_atlas_plan_gives_tier_0_tables_on_two_nodes_of_16() {
    let plan = std::fs::read_to_string(shipped("plans/atlas-a3-multi-node.toml")).unwrap();
    let (mut nodes, cann) = (Nodes::new(2, &plan), Cann::new(Layout::New));
    cann.variables().into_iter().for_each(|(name, value)| nodes.set(name, &value));
    nodes.set("NPROC", "");
    let flags = ["--set", "bytes_grid=[128,256]", "--set", "replicates=1", "--set", "warmup=2"];
    let run = nodes.run(&flags, 0)[0].run_dir();
    for table in ["allReduce", "allGather", "reduceScatter", "alltoallv"] {
        let rows = run.rows(&format!("hcom/hcom_{table}_.csv"));
        assert_eq!(column(&rows, "num_devices"), ["32", "32"]);
        assert_eq!(column(&rows, "topology_tier"), ["0", "0"]);
    }
}

#[test]
fn a_group_that_spans_super_pods_leads_the_report() {
    let plan =
        "backend = 'hccl'\nops = 'all_gather'\nnum_devices = 2\nbytes_grid = 64\nreplicates = 1";
    for (second_pod, is_apart) in [("3", false), ("4", true)] {
        let (mut nodes, cann) = (Nodes::new(2, plan), Cann::new(Layout::New));
        cann.variables().into_iter().for_each(|(name, value)| nodes.set(name, &value));
        nodes.set("NPROC", "1");
        nodes.all[0].set("STANDIN_SUPER_POD", "3");
        nodes.all[1].set("STANDIN_SUPER_POD", second_pod);
        let run = nodes.run(&[], 0)[0].run_dir();
        assert_eq!(run.manifest()["nodes"][1]["used"]["super_pod"][0].as_str(), Some(second_pod));
        let report = run.text("report.md");
        let top = report.split("\n## ").next().unwrap();
        assert_eq!(
            top.contains("A group on 2 nodes is not within one super"),
            is_apart,
            "{report}"
        );
    }
}

#[test]
fn a_library_on_only_some_nodes_is_an_error_even_under_auto() {
    let mut nodes = gpus(EVERY_OP);
    nodes.all[1].unset("LD_LIBRARY_PATH");
    nodes.all[1].set("CUDA_VISIBLE_DEVICES", "");
    let ended = nodes.run(&["--backend", "auto"], 4).swap_remove(0);
    ended.says(&["the nccl back end cannot be used: on ", "#1: "]);
}

#[test]
fn a_rank_that_crashes_or_hangs_on_another_node_fails_only_its_case() {
    for (fault, status, reason) in [
        ("crash", "failed", "#1 was killed by signal 11"),
        ("stuck", "timeout", "missing: rank 3 on"),
    ] {
        let nodes = faulty(fault);
        let summary = nodes.run(&["--set", "timeout=6s"], 3)[0].run_dir().summary();
        assert_eq!(column(&summary, "status"), ["ok", status, "ok"]);
        assert_has(&summary[1]["reason"], &["rank 3 on", reason]);
    }
}

#[test]
fn what_another_node_prints_is_logged_within_bounds() {
    let nodes = faulty("flood");
    let run = nodes.run(&[], 0)[0].run_dir();
    let log = run.text("logs/launch-0001.log");
    assert_has(&log, &["[node 1 (", "bytes left out]"]);
    assert!(log.len() < 1 << 20);
}

#[test]
fn a_killed_agent_is_named_and_the_run_resumes() {
    let nodes = faulty("stuck");
    let [first, second] = stuck(&nodes, &[]);
    send(second.id(), Signal::KILL);
    let run = first.finish().exits(3).says(&["node 1 (", "vanished"]).run_dir();
    assert_eq!(column(&run.summary(), "status"), ["ok", "failed", "failed"]);
    wait_for("its workers to go", || nodes.all[1].processes().is_empty().then_some(()));

    let resumed = nodes.run(&["--resume"], 0)[0].run_dir();
    assert_eq!(resumed.name(), run.name());
    assert_all_verified(&resumed, 3);
}

#[test]
fn a_silent_agent_is_named_and_what_was_measured_is_kept() {
    let nodes = faulty("stuck");
    let [first, second] = stuck(&nodes, &["--set", "timeout=6s"]);
    send(second.id(), Signal::STOP);
    let summary = first.finish().exits(3).run_dir().summary();
    assert_eq!(summary[0]["status"], "ok");
    assert_has(&summary[2]["reason"], &["node 1 (", "silent for 6s"]);
    send(second.id(), Signal::CONT);
    second.finish().exits(4).says(&["the coordinator vanished"]);
}
