//! What must stay out of a sample, and the versions of the methods that keep it out.

use super::{BRIEF, assert_measured, gpus, run};
use crate::standin;
use crate::support::*;

#[test]
fn a_full_work_queue_ends_in_ungated_samples_and_not_in_a_deadlock() {
    // Four ranks need 192 bytes for the alignment, and as much for each all_to_all.
    let sandbox = gpus().with("NCCL_WORK_FIFO_BYTES", "1024").with("STANDIN_LAUNCH_NS", "6000");
    let keys = "ops = 'all_to_all'\nnum_devices = 4\nbytes_grid = 64\nwidth = [2, 8]";
    let run = run(&sandbox, keys, &["--set", "timeout=10s", "--set", "samples=30"], 0);
    assert_eq!(column(&run.rows("replicates.csv"), "gated"), ["true", "false"]);
    // No sample of the wide case is from behind the gate.
    let [narrow, wide] = run.summary().try_into().unwrap();
    assert_measured(&[narrow], 1);
    for figure in ["min_us", "max_us"] {
        assert_close(number(&wide, figure), standin::slowest_us("all_to_all", 4, 64) + 6.0);
    }
}

#[test]
fn ranks_of_one_node_start_an_event_sample_together() {
    let keys = "ops = 'all_gather'\nnum_devices = 4\nbytes_grid = 64";
    let sandbox = gpus().with("STANDIN_HOP_NS", "2000");
    let run = run(&sandbox, keys, &[], 0);
    assert_measured(&run.summary(), 1);
    for sample in run.rows("raw_measurements.csv") {
        assert_close(number(&sample, "fastest_us"), standin::duration_us("all_gather", 4, 0, 64));
    }
}

const BATCH: &str =
    "ops = 'all_gather'\nnum_devices = 2\nbytes_grid = 1024\nbench_mode = 'batch'\n";

#[test]
fn a_batch_does_not_find_its_buffers_in_the_cache() {
    let sandbox = gpus().with("STANDIN_MISS_NS", "3000");
    let keys = format!("{BATCH}in_place = [false, true]");
    for row in run(&sandbox, &keys, &[], 0).summary() {
        assert_close(number(&row, "min_us"), standin::slowest_us("all_gather", 2, 1024) + 3.0);
    }
}

#[test]
fn every_buffer_of_the_rotation_is_verified() {
    let sandbox = gpus().with("STANDIN_FAULT", "wrong,op=all_gather,skip=2");
    assert_has(
        &run(&sandbox, BATCH, &[], 3).summary()[0]["reason"],
        &["before timing", "buffer 2"],
    );
}

/// Makes it a run of a release that recorded no methods.
fn forget_methods(run: &RunDir) {
    let mut manifest = run.manifest();
    manifest["nodes"][0].as_table_mut().unwrap().remove("methods").unwrap();
    run.edit("manifest.toml", |_| manifest.to_string());
}

#[test]
fn a_diff_names_a_change_of_method_before_any_other() {
    let keys =
        "ops = 'all_reduce'\nnum_devices = 2\nbytes_grid = 64\nbench_mode = ['batch', 'kernel']";
    let mut sandbox = gpus();
    let old = run(&sandbox, keys, &[], 0);
    assert_eq!(old.manifest()["nodes"][0]["methods"], toml::toml! { batch = 2 kernel = 1 }.into());
    forget_methods(&old);
    sandbox.set("STANDIN_DRIVER", "590.44.01");
    let new = run(&sandbox, keys, &[], 0);

    let diff = |flags: &[&str]| {
        sandbox.collplan(&[&["diff", old.name(), new.name(), "--json"], flags].concat()).json()
    };
    let changes = serde_json::json!([
        { "key": "method_batch", "old": "1", "new": "2" },
        { "key": "driver", "old": "580.65.06", "new": "590.44.01" },
    ]);
    assert_eq!(diff(&[])["stack_changes"], changes);
    let caution = ["method for `batch` on nccl changed from version 1 to 2", "rotate"];
    assert_has(diff(&[])["cautions"][0].as_str().unwrap(), &caution);
    assert_eq!(diff(&["--where", "bench_mode=kernel"])["stack_changes"][0]["key"], "driver");
}

#[test]
fn a_run_is_not_resumed_with_another_method() {
    let mut sandbox = gpus().with("STANDIN_FAULT", "error,bytes=1024");
    forget_methods(&run(&sandbox, BATCH, &[], 3));
    sandbox.unset("STANDIN_FAULT");
    let resumed = sandbox.run(&format!("{BRIEF}{BATCH}"), &["--resume"]);
    resumed.exits(2).says(&["method_batch changed"]);
}
