//! Groups, graphs, registered buffers, projections and swept settings.

use super::{ALL_OPS, assert_measured, gpus, run};
use crate::standin::{self, nvidia};
use crate::support::*;

const PROJECTION: &str = "ops = 'projection'\nlayers = 3\nin_features = 48\nout_features = 20\n\
    input_stride_factor = 2\nformulation = ['batched', 'linear']\nreplays = 2\n";

#[test]
fn every_op_verifies_in_groups_and_graphs() {
    let keys = format!(
        "{ALL_OPS}num_devices = 3\nbytes_grid = 1200\nsubmit = ['sequential', 'grouped', 'graph']\n\
         width = 3\nreplays = 2"
    );
    // This one has no all_to_all of its own, so its groups nest.
    let older = format!("library={:?}", nvidia::nccl(22105));
    for flags in [&[][..], &["--set", &older, "--set", "bench_mode=batch"]] {
        let summary = run(&gpus(), &keys, flags, 0).summary();
        assert_measured(&summary, 7 * 3);
        for row in &summary {
            let is_graph = row["submit"] == "graph";
            assert_eq!(!row["graph_nodes"].is_empty(), is_graph, "{row:?}");
            let calls = if is_graph { 6.0 } else { 3.0 };
            assert!(
                (number(row, "median_total_us") / number(row, "median_us") - calls).abs() < 0.01
            );
        }
    }
}

#[test]
fn a_group_is_one_kernel_and_a_graph_one_for_each_replay() {
    let keys = "ops = ['all_reduce', 'send_recv']\nnum_devices = 2\nbytes_grid = ['1K', '2K']\n\
        submit = ['sequential', 'grouped', 'graph']\nwidth = 4\nreplays = 5\nbench_mode = 'kernel'\n\
        sessions.small_samples = 2\nsessions.lead_in = 1";
    assert_measured(&run(&gpus(), keys, &[], 0).summary(), 12);
}

#[test]
fn a_wrong_buffer_inside_a_graph_is_found() {
    // The pass before the capture makes the first three calls.
    let sandbox = gpus().with("STANDIN_FAULT", "wrong,op=all_gather,skip=5");
    let keys = "ops = 'all_gather'\nnum_devices = 2\nbytes_grid = 64\nsubmit = 'graph'\nwidth = 3";
    assert_has(&run(&sandbox, keys, &[], 3).summary()[0]["reason"], &["before timing", "buffer 2"]);
}

#[test]
fn more_than_a_held_stream_can_take_is_timed_without_holding_it() {
    let keys =
        "ops = 'all_reduce'\nnum_devices = 1\nbytes_grid = 64\nsubmit = 'graph'\nwidth = 64\n";
    for (replays, gated) in [("replays=8", true), ("replays=20", false)] {
        let sandbox = gpus();
        let run = run(&sandbox, keys, &["--set", replays], 0);
        assert_measured(&run.summary(), 1);
        assert_eq!(run.manifest()["gated"].as_bool(), Some(gated));
    }
}

const BUFFERS: &str = "ops = ['all_reduce', 'send_recv']\nnum_devices = 2\nbytes_grid = ['1K', '2K', '4K']\n\
    buffers = ['plain', 'registered', 'symmetric']\n";

#[test]
fn each_case_is_timed_on_its_own_kind_of_buffers() {
    let sandbox = gpus().with("STANDIN_COPY_NS", "1000");
    let keys = format!("{BUFFERS}submit = ['sequential', 'graph']");
    let summary = run(&sandbox, &keys, &["--set", "replicates=2"], 0).summary();
    assert_eq!(summary.len(), 2 * 3 * 3 * 2);
    for row in &summary {
        let copies =
            ["symmetric", "registered", "plain"].iter().position(|&kind| kind == row["buffers"]);
        let call_us = standin::slowest_us(&row["op"], 2, number(row, "message_bytes") as u64);
        for figure in ["min_us", "max_us"] {
            assert_close(number(row, figure), call_us + copies.unwrap() as f64);
        }
    }
}

/// The rows with those buffers are skipped for that reason, and all others are measured.
#[track_caller]
fn assert_only_skips(summary: Vec<Row>, buffers: &str, reason: &str) {
    let (skipped, others): (Vec<_>, Vec<_>) =
        summary.into_iter().partition(|row| row["buffers"] == buffers);
    assert_measured(&others, 12);
    assert_eq!(column(&skipped, "status"), ["skipped"; 6]);
    skipped.iter().for_each(|row| assert_has(&row["reason"], &[reason]));
}

#[test]
fn a_registration_that_nccl_reports_but_does_not_make_is_a_skip() {
    let newest = format!("{BUFFERS}library = {:?}", nvidia::nccl(23207));
    let in_kernel_mode = format!("{BUFFERS}bench_mode = 'kernel'\nsessions.small_samples = 1");
    for (variable, keys, buffers, reason) in [
        ("NCCL_LOCAL_REGISTER", BUFFERS, "registered", "does not register"),
        ("NCCL_WIN_ENABLE", &in_kernel_mode, "symmetric", "no symmetric window"),
        ("NCCL_WIN_ENABLE", &newest, "symmetric", "no symmetric window"),
    ] {
        assert_only_skips(
            run(&gpus().with(variable, "0"), keys, &[], 0).summary(),
            buffers,
            reason,
        );
    }
}

#[test]
fn what_a_release_lacks_is_skipped_with_the_version_needed() {
    let keys = format!("{BUFFERS}library = {:?}", nvidia::nccl(22105));
    let reason = "symmetric buffers need NCCL 2.27 or later, and this is 2.21.5";
    assert_only_skips(run(&gpus(), &keys, &[], 0).summary(), "symmetric", reason);

    let sandbox = Sandbox::new().with("LD_LIBRARY_PATH", nvidia::oldest());
    let keys = "ops = 'all_reduce'\nnum_devices = 2\nbytes_grid = 64\n[[sweep]]\nsubmit = ['grouped', 'graph']\n\
        [[sweep]]\nbuffers = 'registered'\n[[sweep]]\nops = 'projection'\ntokens = 1";
    let reasons = column(&run(&sandbox, keys, &[], 0).summary(), "reason").join("\n");
    assert_has(
        &reasons,
        &["NCCL 2.19 or later", "CUDA 11.4 or later", "needs cuBLAS", "libcublas.so.11"],
    );
}

#[test]
fn both_formulations_of_a_projection_verify_in_every_dtype() {
    let keys = format!(
        "{PROJECTION}tokens = [1, 5]\ndtype = ['bf16', 'f16', 'f32']\nsubmit = ['sequential', 'graph']"
    );
    let summary = run(&gpus(), &keys, &[], 0).summary();
    assert_eq!(column(&summary, "verified"), ["true"; 2 * 3 * 2 * 2]);
    for row in &summary {
        let batched_ns = if row["formulation"] == "batched" { 500.0 } else { 0.0 };
        let layer_ns = 2000.0 + 48.0 * 20.0 / 64.0 * number(row, "tokens") + batched_ns;
        assert_close(number(row, "median_us"), layer_ns / 1e3);
    }
}

#[test]
fn a_projection_that_is_wrong_or_refused_gets_no_figures() {
    let keys = format!("{PROJECTION}tokens = 2\nsubmit = ['sequential', 'graph']");
    for (fault, sequential, graph, reason) in [
        ("bake", "ok", "wrong", "the old ones were used"),
        ("wrong,op=projection", "wrong", "wrong", "layer 0, token 1, feature 19"),
        ("no_product", "failed", "failed", "CUBLAS_STATUS_NOT_SUPPORTED"),
    ] {
        for row in run(&gpus().with("STANDIN_FAULT", fault), &keys, &[], 3).summary() {
            assert_eq!(row["status"], if row["submit"] == "graph" { graph } else { sequential });
            if row["status"] != "ok" {
                assert_has(&row["reason"], &[reason]);
                assert_eq!(row["median_us"], "");
            }
        }
    }
}

#[test]
fn cublas_is_part_of_the_stack_only_for_projections() {
    let collective = "ops = 'all_reduce'\nnum_devices = 1\nbytes_grid = 64";
    for (keys, version) in [(PROJECTION, Some("13.1.4")), (collective, None)] {
        let manifest = run(&gpus(), keys, &[], 0).manifest();
        assert_eq!(
            manifest["nodes"][0]["versions"].get("cublas").and_then(|v| v.as_str()),
            version
        );
    }
}

#[test]
fn a_setting_that_nccl_refuses_fails_that_variant_alone() {
    let keys = "ops = 'all_gather'\nnum_devices = 2\nbytes_grid = 64\n\
        [env_sweep]\nNCCL_ALGO = ['PAT', 'Ring', 'Tree']";
    let summary = run(&gpus(), keys, &[], 3).summary();
    let row = |variant: &str| summary.iter().find(|row| row["variant"] == variant).unwrap().clone();
    // all_reduce lacks PAT, but inside a node it is not what aligns the ranks.
    assert_measured(&["default", "NCCL_ALGO=Ring", "NCCL_ALGO=PAT"].map(row), 3);
    assert_has(&row("NCCL_ALGO=Tree")["reason"], &["ncclAllGather", "no algorithm"]);
}

#[test]
fn an_algorithm_that_an_old_release_would_replace_with_ring_fails_too() {
    let keys = format!(
        "ops = ['all_reduce', 'all_gather']\nnum_devices = 2\nbytes_grid = 64\nlibrary = {:?}",
        nvidia::nccl(22105)
    );
    let summary = run(&gpus().with("NCCL_ALGO", "Tree"), &keys, &[], 3).summary();
    assert_eq!(column(&summary, "status"), ["ok", "failed"]);
    assert_has(&summary[1]["reason"], &["NCCL_ALGO=Tree", "all_gather", "2.21.5"]);
    assert_measured(&run(&gpus().with("NCCL_ALGO", "^Tree"), &keys, &[], 0).summary(), 2);
}
