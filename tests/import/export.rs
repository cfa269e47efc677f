//! `export`. Imported tables stand in for HCCL runs; `tests/hccl` has a run's own tables.

use super::{NCCL, TABLE};
use crate::support::{RunDir, Sandbox, assert_has, shipped};

const HEADER: &str = "message_bytes,num_devices,dtype,topology_tier,Duration(us),bandwidth_gbps";

/// A run of [`TABLE`] with the label `one`.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.import(TABLE, "--op all_gather --label one --overhead none").exits(0);
    sandbox
}

fn table(sandbox: &Sandbox) -> String {
    RunDir(sandbox.path("out")).text("hcom_allGather_.csv")
}

#[test]
fn runs_merge_into_sorted_tables() {
    let sandbox = sandbox();
    let many = format!("{HEADER}\n1024,32,DT_BF16,0,50.004,0.02\n");
    sandbox.import(many, "--op all_gather --label many").exits(0);
    let export = sandbox.line("export many one --format hcom --out out").exits(0);
    export.says(&["4 rows written", "no dispatch overhead"]);
    let rows = "536870912,2,DT_BF16,2,22773.87,23.57\r\n1048576,8,DT_BF16,1,1010.77,1.04\r\n\
                1024,16,DT_BF16,1,23.25,0.04\r\n1024,32,DT_BF16,0,50.0,0.02\r\n";
    assert_eq!(table(&sandbox), format!("{HEADER}\r\n{rows}"));
}

#[test]
fn rows_that_no_export_wrote_stay_with_their_cells_unless_their_key_is_replaced() {
    let sandbox = sandbox();
    let old = format!(
        "\u{feff}{HEADER},note\n2048,16,DT_BF16,1.0,9.125,0.2,\"a, b\"\n1024,16,DT_BF16,1,1,1,x\n\
         ,,,,,,\n1024,16,DT_FLOAT,1,2,1,y\n2048,16,DT_BF16,1,7,0.2,second\n"
    );
    sandbox.write("out/hcom_allGather_.csv", old);
    let other = sandbox.write("out/hcom_broadcast_.csv", TABLE);
    let export = sandbox.line("export one --format hcom --out out --where num_devices=16").exits(0);
    export.says(&["1 row written", "2 replaced and 2 kept", "kept 5 rows that no export wrote"]);
    let rows = "1024,16,DT_BF16,1,23.25,0.04,\r\n2048,16,DT_BF16,1.0,9.125,0.2,\"a, b\"\r\n\
                2048,16,DT_BF16,1,7,0.2,second\r\n";
    assert_eq!(table(&sandbox), format!("{HEADER},note\r\n{rows}"));
    assert_eq!(std::fs::read_to_string(other).unwrap(), TABLE);
    assert_has(&RunDir(sandbox.path("out")).text("provenance.toml"), &["[[unknown_origin]]"]);
}

#[test]
fn a_folder_that_cannot_be_read_is_left_as_it_is() {
    for (file, content, cause) in [
        ("hcom_broadcast_.csv", TABLE.replace(',', ";"), "no column `message_bytes`"),
        ("hcom_allGather_.csv", TABLE.replace("536870912", "5.37E+08"), "line 4: `5.37E+08`"),
        ("provenance.toml", "mine = true".into(), "provenance.toml"),
    ] {
        let sandbox = sandbox();
        sandbox.write(&format!("out/{file}"), &content);
        sandbox.line("export one --format hcom --out out").exits(2).says(&[cause]);
        assert_eq!(RunDir(sandbox.path("out")).files(), [(file.into(), content.into())].into());
    }
}

#[test]
fn a_size_between_earlier_rows_is_compared_with_the_simulators_prediction() {
    let sandbox = sandbox();
    let old = format!("{HEADER}\n512,16,DT_BF16,1,10,0\n2048,16,DT_BF16,1,13,0\n");
    sandbox.write("out/hcom_allGather_.csv", old);
    let export = sandbox.line("export one --format hcom --out out --json").exits(0).json();
    let [one] = &export["predictions"].as_array().unwrap()[..] else { panic!("{export}") };
    assert_eq!([&one["predicted_us"], &one["measured_us"]], [11.0, 23.25]);
}

#[test]
fn an_overhead_is_not_added_to_times_that_may_have_one() {
    let sandbox = Sandbox::new();
    sandbox.import(TABLE, "--op all_gather").exits(0);
    sandbox.write("o.toml", "[[dispatch_overhead]]\nop = 'all_gather'\nnum_devices = 16\nus = 2");
    let export = sandbox.line("export latest --format hcom --out out --overhead o.toml");
    export.exits(2).says(&["may include a dispatch overhead already", "--overhead none"]);
    sandbox.line("export latest --format hcom --out out").exits(0);
    sandbox.line("import out").exits(0).says(&["3 rows of hcom tables may include"]);
}

#[test]
fn no_out_flag_reaches_the_files_of_a_run() {
    let sandbox = sandbox();
    let run = sandbox.runs().remove(0);
    std::os::unix::fs::symlink(&run.0, sandbox.path("link")).unwrap();
    let before = run.files();
    for line in [
        "export one --format jsonl --out link/summary.csv",
        "export one --format jsonl --out new/../link/./manifest.toml",
        "export one --format jsonl --out link/.gitignore",
        "export one --format hcom --out link",
        "export one --format hcom --out link/hcom",
        "diff one one --out link",
        "history input --out link/plots",
    ] {
        sandbox.line(line).exits(2).says(&["could overwrite files of the run"]);
    }
    assert_eq!(run.files(), before);
    sandbox.line("export one --format jsonl --out link/cases.jsonl").exits(0);
    sandbox.line("export one --format hcom --out link/tables").exits(0);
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
    for flag in ["", "--overhead o.toml"] {
        let import = sandbox.line(&format!("import out {flag}")).exits(0);
        assert_eq!((import.run_dir().summary(), &*import.stderr), (before.clone(), ""));
    }
    sandbox.line("import out --overhead none").exits(2).says(&["contradicts provenance.toml"]);

    // A row that was edited after the export is no longer covered by the provenance.
    RunDir(sandbox.path("out")).edit("hcom_allGather_.csv", |text| text.replace("37.85", "40.0"));
    let edited = sandbox.line("import out").says(&["1 row of hcom tables may include"]);
    assert_eq!(edited.cases("median_us"), ["22773.87", "1010.77", "40.0"]);
}

#[test]
fn the_provenance_of_the_first_release_is_read() {
    let sandbox = Sandbox::new();
    sandbox.write("out/hcom_allGather_.csv", TABLE);
    sandbox.write(
        "out/provenance.toml",
        "tool_version = '0.1.0'\nselection = ''\nforced = []\noverhead_added = true\n\
         [tables]\n'hcom_allGather_.csv' = 3\n\
         [[runs]]\nrun_id = 'a'\nstarted = '2026-01-01T00:00:00Z'\nbackend = 'hccl'\n\
         grid_shape = [48, 8, 2]\n[runs.versions]\ncann = '8.5.0'\n\
         [[overhead.dispatch_overhead]]\nop = 'all_gather'\nnum_devices = 16\nus = 3.25\n",
    );
    let import = sandbox.line("import out");
    assert_eq!(import.cases("median_us"), ["22773.87", "1010.77", "20.0"]);
    assert_has(&import.run_dir().text("manifest.toml"), &["cann = \"8.5.0\""]);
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
    sandbox.line("export one --format jsonl --out new").exits(2).says(&["not a regular file"]);
}

fn export_table(rows: &[(u64, f64)], flags: &str) -> crate::support::Ended {
    let sandbox = Sandbox::new();
    let header = "message_bytes,num_devices,dtype,topology_tier,Duration(us),bandwidth_gbps\n";
    let rows = rows
        .iter()
        .map(|&(bytes, us)| format!("{bytes},8,DT_BF16,1,{us},{:.2}\n", bytes as f64 / us / 1e3));
    sandbox.write("hcom_allGather_.csv", header.to_owned() + &String::from_iter(rows));
    let run = sandbox.line("import hcom_allGather_.csv").exits(0).run_dir();
    sandbox
        .line(&format!("export {} --format hcom --out tables --force {flags}", run.name()))
        .exits(0)
}

#[test]
fn sizes_off_the_grid_are_predicted_by_the_simulators_rule() {
    // The least-squares line through the grid is 3 + 5 x bytes / 256.
    let grid = [(256, 10.0), (512, 10.0), (1024, 24.0)];
    let mut rows = [&grid[..], &[(100, 9.0), (272, 10.5), (528, 20.0), (768, 18.0)]].concat();
    rows.sort_by_key(|row| row.0);
    let json = export_table(&rows, "--json").json();
    let sizes = json["predictions"].as_array().unwrap();
    let simulated = Vec::from_iter(sizes.iter().map(|size| size["predicted_us"].as_f64()));
    assert_eq!(simulated, [None, Some(10.0), Some(13.3125), Some(18.0)]);
    export_table(&rows, "").says(&[
        "-33% at 528 B",
        "-4.8% at 272 B",
        "no answer at 100 B",
        "hcom_allGather_.csv: [100, 528]",
    ]);
    export_table(&grid, "").says(&["not checked", "plans/atlas-a3-validate.toml"]);
}

#[test]
fn the_shipped_plan_has_both_sides_of_each_aiv_limit() {
    let plan = Sandbox::new().collplan(&[
        "plan",
        &crate::support::shipped("plans/atlas-a3-validate.toml"),
        "--json",
    ]);
    let plan = plan.exits(0).json();
    for (op, limit) in [("all_gather", 512.0), ("reduce_scatter", 1024.0), ("all_reduce", 16384.0)]
    {
        let cases = plan["cases"].as_array().unwrap().iter().filter(|case| case["op"] == op);
        let ratios = Vec::from_iter(
            cases.map(|case| case["message_bytes"].as_f64().unwrap() / 1024.0 / limit),
        );
        for side in [0.95..0.999, 1.001..1.05] {
            assert!(ratios.iter().any(|ratio| side.contains(ratio)), "{op} {side:?}");
        }
    }
}
