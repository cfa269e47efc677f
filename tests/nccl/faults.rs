//! Whatever the libraries do, what was measured is kept and what was not is named.

use rustix::process::Signal;

use super::{BRIEF, assert_measured, gpus, logs, run};
use crate::support::processes::{send, wait_for};
use crate::support::*;

const THREE_SIZES: &str = "ops = 'all_gather'\nnum_devices = 2\nbytes_grid = ['1K', '2K', '4K']\n\
    sessions.large_threshold = 1\n";
const TWO_GROUPS: &str = "ops = 'all_gather'\nnum_devices = [2, 3]\nbytes_grid = '1K'\n";

/// The fault hits the second of three cases, and the other two must be measured.
#[track_caller]
fn middle_case(fault: &str, flags: &[&str], status: &str, reason: &[&str]) {
    let sandbox = gpus().with("STANDIN_FAULT", format!("{fault},bytes=2048"));
    let mut summary = run(&sandbox, THREE_SIZES, flags, 3).summary();
    let fired = summary.remove(1);
    assert_eq!((&*fired["status"], &*fired["median_us"]), (status, ""), "{fired:?}");
    assert_has(&fired["reason"], reason);
    assert_measured(&summary, 2);
}

#[test]
fn a_crash_names_the_rank_and_the_signal() {
    middle_case("crash,rank=1", &[], "failed", &["rank 1", "SIGSEGV"]);
}

#[test]
fn a_failed_call_names_the_rank_the_call_and_the_librarys_message() {
    middle_case(
        "error,rank=1",
        &[],
        "failed",
        &["rank 1", "ncclAllGather returned 2", "injected error"],
    );
}

#[test]
fn an_asynchronous_error_is_not_taken_for_a_fast_call() {
    let reason = ["rank 1 during sampling", "ncclCommGetAsyncError", "injected asynchronous error"];
    middle_case("async_error,rank=1,skip=3", &[], "failed", &reason);
}

#[test]
fn a_wrong_element_is_found_before_or_after_timing() {
    middle_case(
        "wrong,rank=1",
        &[],
        "wrong",
        &["before timing on rank 1", "index 2047", "expected", "seen"],
    );
    middle_case("wrong,rank=0,skip=1", &[], "wrong", &["after timing on rank 0"]);
}

#[test]
fn a_stuck_call_times_out_and_names_the_missing_rank() {
    let reason = ["during sampling", "missing: rank 1", "waiting for the collective: rank 0"];
    middle_case("stuck,rank=1,skip=3", &["--set", "timeout=3s"], "timeout", &reason);
}

#[test]
fn a_collective_that_never_ends_times_out() {
    middle_case("never,rank=0", &["--set", "timeout=3s"], "timeout", &["no progress", "ranks 0"]);
}

#[test]
fn an_error_of_the_gpu_is_named() {
    let sandbox = gpus().with("STANDIN_FAULT", "gpu_error,ranks=3,rank=2");
    let summary = run(&sandbox, TWO_GROUPS, &[], 3).summary();
    assert_eq!(column(&summary, "status"), ["ok", "failed"]);
    assert_has(&summary[1]["reason"], &["rank 2", "cuStreamQuery", "CUDA_ERROR_ILLEGAL_ADDRESS"]);
}

#[test]
fn a_group_that_never_starts_fails_after_two_attempts_and_the_others_run() {
    for (fault, deadline, cause) in [
        ("init_error", "60s", "injected start-up error"),
        ("init_crash", "60s", "SIGSEGV"),
        ("init_hang", "4s", "no progress for 4s"),
    ] {
        let sandbox = gpus().with("STANDIN_FAULT", format!("{fault},ranks=2,rank=1"));
        let flags = ["--set", &format!("init_timeout={deadline}")];
        let summary = run(&sandbox, TWO_GROUPS, &flags, 3).summary();
        assert_eq!(column(&summary, "status"), ["failed", "ok"]);
        assert_has(&summary[0]["reason"], &["2 attempts", "start-up", cause]);
    }
}

#[test]
fn a_start_up_that_fails_once_costs_nothing() {
    let mut sandbox = gpus();
    sandbox.set("STANDIN_FAULT", format!("init_error,once={}", sandbox.path("fired").display()));
    assert_measured(&run(&sandbox, THREE_SIZES, &[], 0).summary(), 3);
    assert!(sandbox.path("fired").exists());
}

#[test]
fn a_case_without_memory_is_skipped_with_the_bytes_needed_and_free() {
    // They need 2 KiB, 3 MiB, 6 MiB, 7.5 MiB and 12 MiB. A quarter of the memory is left to NCCL.
    let keys =
        "ops = 'all_gather'\nnum_devices = 2\nbytes_grid = [512, '1M', '1.5M', '2.5M', '4M']";
    let sandbox = gpus()
        .with("STANDIN_MEMORY", (8 << 20).to_string())
        .with("STANDIN_FAULT", "oom,from=4000000");
    let summary = run(&sandbox, keys, &[], 0).summary();
    assert_measured(&summary[..2], 2);
    assert_eq!(column(&summary[2..], "status"), ["skipped"; 3]);
    assert_has(&summary[2]["reason"], &["needs 4.5", "refused", "CUDA_ERROR_OUT_OF_MEMORY"]);
    assert_has(&summary[3]["reason"], &["needs 7.5", "is free"]);
    assert_has(&summary[4]["reason"], &["needs 12", "is free"]);
}

#[test]
fn trouble_at_shutdown_is_a_warning() {
    for (fault, cause) in
        [("exit_crash,rank=1", "SIGSEGV"), ("exit_hang,rank=1", "missing: rank 1")]
    {
        let sandbox = gpus().with("STANDIN_FAULT", fault);
        let run = run(&sandbox, THREE_SIZES, &["--set", "timeout=3s"], 0);
        assert_measured(&run.summary(), 3);
        assert_has(run.manifest()["warnings"][0].as_str().unwrap(), &["shutdown", cause]);
    }
}

#[test]
fn a_flood_of_output_leaves_a_capped_log() {
    let mut sandbox = gpus();
    sandbox.set("STANDIN_FAULT", format!("flood,once={}", sandbox.path("fired").display()));
    let run = run(&sandbox, THREE_SIZES, &[], 0);
    assert_measured(&run.summary(), 3);
    let printed = logs(&run);
    assert!(printed.len() < 1 << 20 && printed.contains("bytes left out"));
}

#[test]
fn workers_stuck_in_the_library_end_with_their_coordinator() {
    for (signal, code) in [(Signal::KILL, None), (Signal::INT, Some(130))] {
        let mut sandbox = gpus();
        let fired = sandbox.path("fired");
        sandbox.set("STANDIN_FAULT", format!("stuck,bytes=2048,once={}", fired.display()));
        sandbox.write("plan.toml", format!("{BRIEF}{THREE_SIZES}"));
        let first = sandbox.start(sandbox.command(&["run", "plan.toml"]));
        wait_for("a rank to be stuck", || fired.exists().then_some(()));
        send(first.id(), signal);
        assert_eq!(first.finish().code, code);
        wait_for("the workers to go", || sandbox.processes().is_empty().then_some(()));
        sandbox.collplan(&["list"]).exits(0).says(&["interrupted"]);

        assert_measured(&run(&sandbox, THREE_SIZES, &["--resume"], 0).summary(), 3);
        assert_eq!(sandbox.runs().len(), 1);
    }
}
