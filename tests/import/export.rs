//! `export`. Imported tables stand in for HCCL runs; `tests/hccl` has a run's own tables.

use super::{NCCL, TABLE};
use crate::support::{RunDir, Sandbox, assert_has, shipped};

const HEADER: &str = "message_bytes,num_devices,dtype,topology_tier,Duration(us),bandwidth_gbps";

/// A run of [`TABLE`] with the label `one`.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.import(TABLE, "--op all_gather --label one").exits(0);
    sandbox
}

fn table(sandbox: &Sandbox) -> String {
    RunDir(sandbox.path("out")).text("hcom_allGather_.csv")
}

#[test]
fn runs_merge_into_sorted_tables_that_replace_the_old_ones() {
    let sandbox = sandbox();
    let many = format!("{HEADER}\n1024,32,DT_BF16,0,50.004,0.02\n");
    sandbox.import(many, "--op all_gather --label many").exits(0);
    sandbox.write("out/hcom_allGather_.csv", "stale");
    sandbox.write("out/hcom_broadcast_.csv", "another export's");
    let export = sandbox.line("export many one --format hcom --out out").exits(0);
    export.says(&["4 rows", "no dispatch overhead", "hcom_broadcast_.csv is not of this export"]);
    let rows = "536870912,2,DT_BF16,2,22773.87,23.57\r\n1048576,8,DT_BF16,1,1010.77,1.04\r\n\
                1024,16,DT_BF16,1,23.25,0.04\r\n1024,32,DT_BF16,0,50.0,0.02\r\n";
    assert_eq!(table(&sandbox), format!("{HEADER}\r\n{rows}"));
}

#[test]
fn an_overhead_that_export_adds_is_recorded_and_import_takes_it_out_again() {
    let sandbox = sandbox();
    let before = sandbox.runs()[0].summary();
    std::fs::copy(shipped("plans/overhead/atlas-a3-vllm.toml"), sandbox.path("o.toml")).unwrap();
    sandbox.line("export one --format hcom --out out --overhead o.toml").exits(0);
    assert_has(&table(&sandbox), &["1,37.85,0.03\r", "1,1011.97,1.04\r", "2,22773.87,"]);
    let provenance = RunDir(sandbox.path("out")).text("provenance.toml");
    assert_has(&provenance, &["overhead_added = true", "vLLM 0.18.0", "input-"]);
    assert_eq!(sandbox.line("import out --overhead o.toml").exits(0).run_dir().summary(), before);
}

#[test]
fn two_rows_for_one_key_are_refused_with_the_column_to_choose_by() {
    let sandbox = sandbox();
    sandbox.import(TABLE.replace("BF16", "FLOAT"), "--op all_gather --label wide").exits(0);
    sandbox.import(TABLE, "--op all_gather --label again").exits(0);
    let clash = sandbox.line("export one wide --format hcom --out out --force").exits(2);
    clash.says(&["differ in dtype (bf16 and f32)", "--where dtype=bf16"]);
    let twice = sandbox.line("export one again --format hcom --out out").exits(2);
    twice.says(&["export one of the runs"]);
    assert!(!sandbox.path("out").exists());
    sandbox.line("export one wide --format hcom --out out --where dtype=float").exits(0);
    assert_eq!(table(&sandbox).matches("DT_FLOAT").count(), 3);
    let none = sandbox.line("export one --format hcom --out out --where dtype=i8");
    none.exits(2).says(&["no case has dtype"]);
}

#[test]
fn only_force_puts_other_times_than_those_of_hccl_kernels_in_a_table() {
    let sandbox = Sandbox::new();
    let plan = "backend = 'host'\nops = 'all_gather'\nnum_devices = 2\nbytes_grid = '1K'\n\
                replicates = 1\nbench_mode = 'kernel'";
    sandbox.run(plan, &["--label", "cpu"]).exits(0);
    sandbox.import(NCCL, "--label gpu").exits(0);
    sandbox.import(super::HCCL_TEST, &format!("{} --label npu", super::HCCL_FLAGS)).exits(0);
    for (run, cause) in [("cpu", "CPU times"), ("gpu", "measured on nccl"), ("npu", "`batch`")] {
        let export = sandbox.line(&format!("export {run} --format hcom --out out"));
        export.exits(2).says(&[cause, "--force"]);
        assert!(!sandbox.path("out").exists());
    }
    let forced = sandbox.line("export cpu --format hcom --out out --force").exits(0);
    forced.says(&["forced", "grid_shape = [48, 8, 2]"]);
    assert_has(&table(&sandbox), &["\r\n1024,2,DT_BF16,1,"]);
    assert_has(&RunDir(sandbox.path("out")).text("provenance.toml"), &["CPU times"]);
}

#[test]
fn jsonl_has_a_line_for_each_case_with_the_overhead_beside_the_measured_time() {
    let sandbox = sandbox();
    sandbox.write("o.toml", "[[dispatch_overhead]]\nop = 'all_gather'\nnum_devices = 16\nus = 2");
    sandbox.line("export one --format jsonl --out new/all.jsonl").exits(0).says(&["3 cases"]);
    assert_eq!(RunDir(sandbox.path("new")).text("all.jsonl").lines().count(), 3);
    let line = sandbox
        .line("export one --format jsonl --out - --where num_devices=16 --overhead o.toml")
        .json();
    assert_eq!((&line["label"], &line["message_bytes"]), (&"one".into(), &1024.into()));
    assert_eq!([&line["median_us"], &line["median_with_overhead_us"]], [23.25, 25.25]);
    sandbox.line("export one --format jsonl --out new").exits(2).says(&["no plain file"]);
}
