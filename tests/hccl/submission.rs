//! Groups, graphs and matrix products.

use std::fs;

use super::*;

const SMALL_SHAPES: [&str; 6] =
    ["layers=3", "in_features=64", "out_features=32", "replicates=1", "samples=2", "backend=hccl"];

fn projection(node: &Node, settings: &[&str]) -> Ended {
    let settings = SMALL_SHAPES.iter().chain(settings);
    let flags = Vec::from_iter(settings.flat_map(|setting| ["--set", setting]));
    node.run_file(&shipped("plans/projection.toml"), &flags)
}

#[test]
fn every_op_is_verified_and_timed_in_groups_and_graphs() {
    let node = Node::new();
    let plan = format!(
        "ops = {:?}\nbytes_grid = '1K'\nsubmit = ['sequential', 'grouped', 'graph']\nwidth = 3\n\
         replays = 2\nbench_mode = ['event', 'batch']",
        crate::standin::OPS
    );
    let summary = node.run(&plan).exits(0).run_dir().summary();
    let measured = with_status(&summary, "ok");
    assert_known_times(&measured, 7 * 3 * 2 - 2);
    for row in &measured {
        let is_graph = row["submit"] == "graph";
        let calls = if is_graph { 6.0 } else { 3.0 };
        assert!((number(row, "median_total_us") - calls * known_us(row)).abs() < 1e-2, "{row:?}");
        assert_eq!(row["capture_us"].is_empty(), !is_graph);
        // Each broadcast ends with a copy on its root.
        let tasks = if row["op"] == "broadcast" { "6" } else { "3" };
        assert_eq!(row["graph_nodes"], if is_graph { tasks } else { "" });
    }
    assert_has(&with_status(&summary, "skipped")[0]["reason"], &["HcclBatchSendRecv in a group"]);
}

#[test]
fn one_process_drives_all_devices_in_every_mode_and_submission() {
    let plan = "process_model = 'single'\nnum_devices = 4\nbytes_grid = '1K'\nwidth = 2\n\
                [[sweep]]\nbench_mode = ['event', 'batch', 'kernel']\n\
                [[sweep]]\nsubmit = ['grouped', 'graph']";
    let node = Node::new();
    let ended = node.run(plan).exits(0);
    assert!(!ended.stderr.contains("shutdown"), "{}", ended.stderr);
    assert_known_times(&ended.run_dir().summary(), 5);
}

#[test]
fn groups_in_one_process_cannot_share_its_profiler() {
    let node = Node::new().with("STANDIN_DEVICES", "4");
    let plan = "process_model = 'single'\nplacement = 'concurrent'\nbench_mode = 'kernel'";
    node.run(plan).exits(3).says(&["one profiler in a process", "per_rank"]);
}

#[test]
fn only_grouped_submission_opens_groups() {
    let node = Node::new();
    node.run("width = 2").exits(0);
    assert_eq!(node.cann.logged("group"), 0);
    node.run("width = 2\nsubmit = 'grouped'\nbytes_grid = '1K'").exits(0);
    // On each of two ranks: two verifications, two warm-up calls and two samples. Then the
    // case is repeated for as long as reading the devices takes.
    let groups = node.cann.logged("group");
    assert!(groups >= 12 && groups.is_multiple_of(2), "{groups}");
}

#[test]
fn what_a_release_or_chip_lacks_is_skipped_and_graphs_need_no_groups() {
    let plan = "bytes_grid = '1K'\nwidth = 2\nsubmit = ['sequential', 'grouped', 'graph']";
    let old = Node::of(Layout::Old);
    old.cann.set_version("cann", "8.1.RC1");
    for (node, reason) in [
        (&old, "group calls need CANN 9.0 or later, and this is 8.1.RC1"),
        (&Node::new().with("STANDIN_SOC", "Ascend950"), "no grouped collectives on Ascend950"),
    ] {
        let summary = node.run(plan).exits(0).run_dir().summary();
        assert_known_times(&with_status(&summary, "ok"), 2);
        assert_has(&with_status(&summary, "skipped")[0]["reason"], &[reason]);
    }
    let libraries = old.cann.root().join("lib64");
    fs::rename(libraries.join("without-graphs.so"), libraries.join("libascendcl.so")).unwrap();
    old.run("submit = 'graph'").exits(4).says(&["graphs need CANN 8.1 or later"]);
}

#[test]
fn kernel_mode_times_a_sequence_and_skips_groups_and_graphs() {
    let plan = "bench_mode = 'kernel'\nwidth = 2\nsubmit = ['sequential', 'grouped', 'graph']";
    let summary = Node::new().run(plan).exits(0).run_dir().summary();
    assert_known_times(&summary[..3], 3);
    assert!(summary[3..].iter().all(|row| row["reason"].contains("no single kernel")));
}

#[test]
fn a_wrong_buffer_in_a_graph_is_found() {
    // The two calls before the capture and the first of the graph are right.
    let node = Node::new().failing("wrong,op=all_gather,rank=1,skip=3");
    let ended = node.run("bytes_grid = '1K'\nwidth = 2\nsubmit = 'graph'");
    assert_eq!(ended.exits(3).run_dir().summary()[0]["status"], "wrong");
}

#[test]
fn the_projection_plan_verifies_in_both_formulations_and_layouts() {
    for layout in [Layout::Old, Layout::New] {
        let settings = ["dtype=[bf16,f16,f32]", "submit=[sequential,graph]", "replays=4"];
        let summary = projection(&Node::of(layout), &settings).exits(0).run_dir().summary();
        assert_eq!(summary.len(), 3 * 2 * 2 * 2);
        for row in summary {
            assert_eq!((&*row["status"], &*row["verified"]), ("ok", "true"));
            let known_us = 2.0 + number(&row, "tokens") * 32.0 / 1e3;
            assert!((number(&row, "median_us") - known_us).abs() < 1e-3, "{row:?}");
        }
    }
}

#[test]
fn a_graph_that_keeps_stale_weights_is_wrong() {
    let summary =
        projection(&Node::new().failing("bake"), &["replays=2"]).exits(3).run_dir().summary();
    assert_eq!(column(&summary, "status"), ["wrong"; 4]);
    assert_has(&summary[0]["reason"], &["negated"]);
}

#[test]
fn without_the_ops_package_only_projections_are_skipped() {
    let node = Node::new();
    fs::remove_file(node.cann.root().join("lib64/libopapi_nn.so")).unwrap();
    projection(&node, &[]).exits(4).says(&["ops package", "libopapi_nn.so"]);
    node.run("").exits(0);
}
