//! Kernel mode through CUPTI. A record is assigned to a size only if the counts match.

use super::{assert_measured, gpus, run};
use crate::standin::nvidia;
use crate::support::*;

/// Two small cases in one session, and a large one.
const KERNELS: &str = "ops = 'all_gather'\nnum_devices = 2\nbench_mode = 'kernel'\n\
    bytes_grid = ['1K', '2K', '64K']\nsessions.large_threshold = '64K'\n";

#[test]
fn sessions_give_the_planned_samples_and_only_nccls_kernels_count() {
    let sandbox = gpus().with("STANDIN_FAULT", "other_kernel");
    let summary = run(&sandbox, KERNELS, &["--set", "replicates=2"], 0).summary();
    assert_measured(&summary, 3);
    assert_eq!(column(&summary, "samples"), ["20", "20", "4"]);
}

#[test]
fn a_session_with_a_bad_record_is_repeated() {
    for kind in ["lose_record", "extra_record", "untimed_record"] {
        let mut sandbox = gpus();
        let once = sandbox.path("fired");
        sandbox.set("STANDIN_FAULT", format!("{kind},bytes=1024,skip=7,once={}", once.display()));
        assert_measured(&run(&sandbox, KERNELS, &[], 0).summary(), 3);
        assert!(once.exists());
    }
}

#[test]
fn a_session_that_is_never_right_gives_no_figures() {
    for (fault, reason) in [
        ("lose_record,bytes=2048", "15 records for 25 calls"),
        ("untimed_record,bytes=2048", "without its times"),
    ] {
        let summary = run(&gpus().with("STANDIN_FAULT", fault), KERNELS, &[], 3).summary();
        assert_eq!(column(&summary, "status"), ["failed", "failed", "ok"]);
        assert_eq!(summary[0]["median_us"], "");
        assert_has(&summary[0]["reason"], &[reason, "3 times"]);
    }
}

#[test]
fn the_profiler_never_slows_a_case_that_events_time() {
    let keys = "ops = ['all_reduce', 'all_gather']\nnum_devices = 2\nbytes_grid = 1024\n\
        bench_mode = ['event', 'kernel']";
    assert_measured(&run(&gpus(), keys, &["--set", "replicates=2"], 0).summary(), 4);
}

#[test]
fn a_profiler_that_cannot_start_fails_its_cases_alone() {
    let keys =
        "ops = 'all_reduce'\nnum_devices = 2\nbytes_grid = 1024\nbench_mode = ['event', 'kernel']";
    let summary = run(&gpus().with("STANDIN_FAULT", "cupti_error"), keys, &[], 3).summary();
    assert_eq!(column(&summary, "status"), ["ok", "failed"]);
    assert_has(
        &summary[1]["reason"],
        &["rank 0", "cuptiActivityEnable", "INSUFFICIENT_PRIVILEGES"],
    );
}

#[test]
fn kernel_mode_is_skipped_for_one_rank_and_without_cupti() {
    let keys = "ops = 'all_reduce'\nnum_devices = [1, 2]\nbytes_grid = 1024\nbench_mode = 'kernel'";
    let summary = run(&gpus(), keys, &[], 0).summary();
    assert_eq!(column(&summary, "status"), ["skipped", "ok"]);
    assert_has(&summary[0]["reason"], &["no kernel"]);

    let sandbox = Sandbox::new().with("LD_LIBRARY_PATH", nvidia::oldest());
    let keys =
        "ops = 'all_reduce'\nnum_devices = 2\nbytes_grid = 1024\nbench_mode = ['event', 'kernel']";
    let summary = run(&sandbox, keys, &[], 0).summary();
    assert_eq!(column(&summary, "status"), ["ok", "skipped"]);
    assert_has(&summary[1]["reason"], &["needs CUPTI", "COLLPLAN_CUPTI", "libcupti.so.11.8"]);
}

#[test]
fn in_one_process_each_group_gets_only_its_own_gpus_records() {
    let keys = "ops = 'all_gather'\nnum_devices = 2\nbytes_grid = ['1K', '2K']\nbench_mode = 'kernel'\n\
        process_model = 'single'\nplacement = 'concurrent'\nsubmit = ['sequential', 'graph']";
    assert_measured(&run(&gpus().with("STANDIN_DEVICES", "4"), keys, &[], 0).summary(), 4);
}
