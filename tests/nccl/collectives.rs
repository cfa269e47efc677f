//! What is measured when nothing goes wrong.

use super::{ALL_OPS, assert_measured, gpus, run};
use crate::standin::{self, nvidia};
use crate::support::*;

#[test]
fn every_op_verifies_and_is_timed_in_every_mode() {
    let keys = format!(
        "{ALL_OPS}num_devices = [2, 3]\nbytes_grid = [1200, 6000]\n\
         bench_mode = ['event', 'batch', 'kernel']\nsessions.small_samples = 2\nsessions.lead_in = 1"
    );
    let sandbox = gpus();
    let run = run(&sandbox, &keys, &[], 0);
    let (skipped, measured): (Vec<_>, Vec<_>) = (run.summary().into_iter())
        .partition(|row| row["op"] == "broadcast" && row["bench_mode"] == "kernel");
    assert_measured(&measured, (7 * 3 - 1) * 2 * 2);
    assert_eq!(column(&skipped, "status"), ["skipped"; 4]);
    assert_has(&skipped[0]["reason"], &["only sends"]);
    assert_eq!(run.manifest()["gated"].as_bool(), Some(true));
}

#[test]
fn every_dtype_and_redop_reaches_the_library() {
    let keys = "ops = ['all_reduce', 'all_to_all']\nnum_devices = 3\nbytes_grid = 4800\n\
        dtype = ['bf16', 'f16', 'f32', 'f64', 'i8', 'i32']\nredop = ['sum', 'min', 'max']";
    assert_measured(&run(&gpus(), keys, &[], 0).summary(), 6 * (3 + 1));
}

#[test]
fn in_place_buffers_lie_where_nccl_wants_them() {
    let keys = "ops = ['all_reduce', 'all_gather', 'reduce_scatter', 'broadcast', 'reduce']\n\
        num_devices = [1, 3]\nbytes_grid = 1000\nin_place = true";
    assert_measured(&run(&gpus(), keys, &[], 0).summary(), 10);
}

#[test]
fn a_buffer_larger_than_the_staging_memory_is_checked_to_its_end() {
    let keys = "ops = 'broadcast'\nnum_devices = 2\nbytes_grid = '9M'\ndtype = 'f64'";
    assert_measured(&run(&gpus(), keys, &[], 0).summary(), 1);
    let summary = run(&gpus().with("STANDIN_FAULT", "wrong,op=broadcast"), keys, &[], 3).summary();
    assert_has(&summary[0]["reason"], &[&format!("index {}", (9 << 20) / 8 - 1)]);
}

#[test]
fn the_oldest_stack_runs_every_op_without_a_held_stream() {
    let sandbox = Sandbox::new().with("LD_LIBRARY_PATH", nvidia::oldest());
    let keys =
        format!("{ALL_OPS}num_devices = 3\nbytes_grid = 1200\nbench_mode = ['event', 'batch']");
    let run = run(&sandbox, &keys, &[], 0);
    assert_measured(&run.summary(), 14);
    let manifest = run.manifest();
    assert_eq!(manifest["gated"].as_bool(), Some(false));
    assert_eq!(manifest["nodes"][0]["versions"]["nccl"].as_str(), Some("2.18.1"));
}

#[test]
fn the_held_stream_keeps_the_launch_out_of_an_event_sample() {
    let keys = "ops = 'all_reduce'\nnum_devices = 2\nbytes_grid = 1024";
    let call_us = standin::slowest_us("all_reduce", 2, 1024);
    for (name, value, gated) in [
        ("CUDA_LAUNCH_BLOCKING", "0", true),
        ("CUDA_LAUNCH_BLOCKING", "1", false),
        ("STANDIN_FAULT", "no_gate", false),
    ] {
        let sandbox = gpus().with("STANDIN_LAUNCH_NS", "6000").with(name, value);
        let run = run(&sandbox, keys, &[], 0);
        assert_eq!(run.manifest()["gated"].as_bool(), Some(gated));
        let launch_us = if gated { 0.0 } else { 6.0 };
        assert_close(number(&run.summary()[0], "median_us"), call_us + launch_us);
    }
}

#[test]
fn ranks_share_a_gpu_only_when_the_plan_says_so() {
    let sandbox = gpus().with("STANDIN_DEVICES", "1");
    let keys = "ops = 'all_reduce'\nnum_devices = [1, 2, 4]\nbytes_grid = 1024\n";
    let summary = run(&sandbox, keys, &[], 0).summary();
    assert_eq!(column(&summary, "status"), ["ok", "skipped", "skipped"]);
    assert_has(&summary[1]["reason"], &["needs 2 ranks", "has 1"]);

    let shared = run(&sandbox, keys, &["--set", "share_device=true"], 0);
    assert_measured(&shared.summary(), 3);
    for file in ["manifest.toml", "report.md"] {
        assert_has(&shared.text(file), &["functional check, not performance"]);
    }
}

#[test]
fn the_shipped_plans_run_with_smaller_sizes() {
    for (plan, devices) in [("nccl-8gpu", "8"), ("nccl-tuning", "8"), ("nccl-one-gpu-check", "1")] {
        let sandbox = gpus().with("STANDIN_DEVICES", devices);
        let plan = shipped(&format!("plans/{plan}.toml"));
        let mut arguments = vec!["run", &plan, "--strict"];
        for setting in [
            "bytes_grid=1024",
            "replicates=1",
            "warmup=2",
            "samples=1",
            "calls=2",
            "sessions.small_samples=1",
            "sessions.lead_in=1",
        ] {
            arguments.extend(["--set", setting]);
        }
        let summary = sandbox.collplan(&arguments).exits(0).run_dir().summary();
        assert!(summary.len() >= 7);
        assert!(summary.iter().all(|row| row["status"] == "ok"), "{summary:?}");
    }
}
