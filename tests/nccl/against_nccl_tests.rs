//! A plan that follows the manual measures the same cases as nccl-tests, in the same way.

use super::{BRIEF, assert_measured, gpus, run};
use crate::support::*;

const LIKE_NCCL_TESTS: &str = "ops = 'all_gather'\ndtype = 'f32'\nsize_basis = 'total'\n\
    bench_mode = 'batch'\n";

/// Imports a log of all_gather_perf on one node, with these bytes for each rank.
fn import(sandbox: &Sandbox, ranks: u64, settings: &str, parts: &[u64]) -> RunDir {
    let mut log = format!(
        "# nccl-tests version 2.17.8 nccl-headers=22809 nccl-library=22809\n\
         # Collective test starting: all_gather_perf\n\
         # nThread 1 nGpus 1 minBytes 8 maxBytes 8 step: 2(factor) warmup iters: 5 {settings}\n"
    );
    for rank in 0..ranks {
        log += &format!("#  Rank {rank} Group 0 Pid 1 on node device {rank} [0000:1b:00] GPU\n");
    }
    log += "# out-of-place in-place\n\
            # size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n";
    for part in parts {
        let algbw = (part * ranks) as f64 / 1e4;
        let half = format!("10.00 {algbw:.2} {:.2} 0", algbw * (ranks - 1) as f64 / ranks as f64);
        log += &format!("{} {} float none -1 {half} {half}\n", part * ranks, part / 4);
    }
    log += "# Out of bounds values : 0 OK\n# Collective test concluded: all_gather_perf\n";
    sandbox.write("test.log", log);
    sandbox.collplan(&["import", "test.log"]).exits(0).run_dir()
}

/// The sizes that both runs have a time for, and the diff's cautions.
fn compared(sandbox: &Sandbox, old: &RunDir, new: &RunDir) -> (Vec<u64>, String) {
    let diff = sandbox.collplan(&["diff", old.name(), new.name(), "--json"]).json();
    let cases = diff["cases"].as_array().unwrap().iter();
    let cases = cases.filter(|case| case["change_percent"].is_number());
    let sizes = cases.map(|case| case["message_bytes"].as_u64().unwrap());
    (sizes.collect(), diff["cautions"].to_string())
}

#[test]
fn sizes_that_do_not_split_evenly_match_logs_of_either_rounding() {
    let sandbox = gpus();
    let keys = format!("{LIKE_NCCL_TESTS}num_devices = 3\nbytes_grid = [300, '4K']");
    let ours = run(&sandbox, &keys, &[], 0);
    assert_eq!(column(&ours.summary(), "message_bytes"), ["100", "1360"]);
    for (parts, note) in [([96, 1360], "old: 96 B; new: 100 B"), ([100, 1364], "old: 1364 B")] {
        let theirs = import(&sandbox, 3, "iters: 20 agg iters: 1 validation: 1 graph: 0", &parts);
        let (sizes, cautions) = compared(&sandbox, &theirs, &ours);
        assert_eq!(sizes, [100, 1360]);
        assert_has(&cautions, &["In 1 case the sizes differ only by rounding", note]);
    }
}

#[test]
fn a_run_with_sizes_of_the_earlier_rounding_is_not_resumed() {
    let keys = |bytes| format!("ops = 'all_to_all'\nnum_devices = 3\nbytes_grid = {bytes}");
    let sandbox = gpus().with("STANDIN_FAULT", "error,from=1000");
    let plan_hash = run(&sandbox, &keys(1024), &[], 3).manifest()["plan_hash"].clone();
    // Rounded to whole elements, 1 KiB gave this size.
    let earlier = run(&sandbox, &keys(1020), &[], 3);
    let mut manifest = earlier.manifest();
    manifest["plan_hash"] = plan_hash;
    earlier.edit("manifest.toml", |_| manifest.to_string());
    let resumed = sandbox.run(&format!("{BRIEF}{}", keys(1024)), &["--resume"]);
    resumed.exits(2).says(&["no longer makes the case all_to_all", "1020 B"]);
}

#[test]
fn a_graph_of_sequential_calls_is_the_case_of_a_log_with_g() {
    let sandbox = gpus();
    let theirs = import(&sandbox, 2, "iters: 4 agg iters: 1 validation: 1 graph: 3", &[512]);
    let keys = format!(
        "{LIKE_NCCL_TESTS}num_devices = 2\nbytes_grid = 1024\nwidth = 4\nreplays = 3\n\
         buffers = 'library'\ntrace = true\n"
    );
    let ours = run(&sandbox, &format!("{keys}submit = 'sequential_graph'"), &[], 0);
    assert_measured(&ours.summary(), 1);
    assert_eq!(column(&ours.summary(), "graph_nodes"), ["4"]);
    // A kernel for each call of each replay.
    assert_eq!(column(&ours.rows("kernels.csv"), "seen"), ["12"]);
    assert_eq!(compared(&sandbox, &theirs, &ours).0, [512]);

    let grouped = run(&sandbox, &format!("{keys}submit = 'graph'"), &[], 0);
    sandbox.collplan(&["diff", theirs.name(), grouped.name()]).exits(2).says(&["`submit`"]);
}
