//! The shipped Atlas plans, and the hcom tables of a run.

use super::*;

const SINGLE_NODE: &str = "plans/atlas-a3-single-node.toml";

#[test]
fn the_atlas_plans_have_their_cases() {
    let cases = |plan: &str, flags: &[&str]| {
        let arguments = ["plan", &shipped(plan), "--json"];
        let shown = Sandbox::new().collplan(&[&arguments[..], flags].concat()).exits(0).json();
        shown["cases"].as_array().unwrap().clone()
    };
    assert_eq!(cases(SINGLE_NODE, &["--world-size", "16"]).len(), 368);
    let flags = ["--world-size", "768", "--devices-per-node", "16"];
    assert_eq!(cases("plans/atlas-a3-aiv-limits.toml", &flags).len(), 4 * 6 + 7 * 6);
    let across = cases("plans/atlas-a3-multi-node.toml", &flags);
    assert!(across.iter().all(|case| case["topology_tier"] == 0));
    for ranks in [32, 64, 128, 256, 384, 512, 768] {
        let gathers =
            |case: &&serde_json::Value| case["op"] == "all_gather" && case["num_devices"] == ranks;
        assert_eq!(across.iter().filter(gathers).count(), 23, "{ranks}");
    }
}

#[test]
fn the_single_node_plan_runs_on_16_devices_to_its_tables() {
    let node = Node::new();
    let sizes = "bytes_grid={ from = 128, to = 2944, step = 128 }";
    let settings = [
        sizes,
        "sessions.large_threshold=2944",
        "sessions.small_samples=2",
        "replicates=1",
        "warmup=2",
    ];
    let flags = Vec::from_iter(settings.into_iter().flat_map(|setting| ["--set", setting]));
    let ended = node.run_file(&shipped(SINGLE_NODE), &flags).exits(0);
    // The machine that runs this test may have fewer CPUs than the plan has ranks.
    let mut warnings = ended.stderr.lines().filter(|line| line.contains("warning"));
    let is_about_cpus = |line: &str| line.contains("few CPUs") || line.contains("not performance");
    assert!(warnings.all(is_about_cpus), "{}", ended.stderr);
    let run = ended.says(&["without dispatch overhead", "--overhead"]).run_dir();
    assert_known_times(&run.summary(), 368);
    assert_has(&run.text("hcom/provenance.toml"), &["expansion_mode = \"AIV\""]);

    for (op, name) in
        crate::standin::OPS.iter().zip(["allReduce", "allGather", "reduceScatter", "alltoallv"])
    {
        let rows = run.rows(&format!("hcom/hcom_{name}_.csv"));
        assert_eq!(rows.len(), 92);
        for row in rows {
            let [bytes, ranks, tier, us] =
                ["message_bytes", "num_devices", "topology_tier", "Duration(us)"]
                    .map(|column| number(&row, column));
            assert_eq!((&*row["dtype"], tier), ("DT_BF16", if ranks == 2.0 { 2.0 } else { 1.0 }));
            let known = crate::standin::duration_us(op, ranks as u64, 0, bytes as u64);
            assert!((us - known).abs() < 0.006, "{op}: {row:?}");
        }
    }
}

#[test]
fn tables_from_a_default_grid_come_with_a_warning() {
    let node = Node::new();
    let run = node.run("bench_mode = 'kernel'").exits(0).says(&["states no grid_shape"]).run_dir();
    assert_eq!(run.rows("hcom/hcom_allGather_.csv").len(), 3);
}

#[test]
fn a_run_with_several_rows_for_a_key_prints_an_export_command_that_works() {
    let node = Node::new();
    let ended = node.run("bench_mode = ['event', 'kernel']\ndtype = ['bf16', 'f32']").exits(0);
    assert!(!ended.run_dir().0.join("hcom").exists());
    let command = ended.stderr.lines().find_map(|line| line.trim().strip_prefix("collplan export"));
    let arguments =
        Vec::from_iter(["export"].into_iter().chain(command.unwrap().split_whitespace()));
    node.sandbox.collplan(&arguments).exits(0);
    let rows = RunDir(node.sandbox.path("tables")).rows("hcom_allGather_.csv");
    assert_eq!(column(&rows, "Duration(us)"), ["6.33", "6.46", "6.71"]);
}

#[test]
fn cpu_times_reach_no_table_without_force() {
    let node = Node::new();
    let run = node.run("backend = 'host'\nbench_mode = 'kernel'").exits(0).run_dir();
    assert!(!run.0.join("hcom").exists());
    let export = ["export", run.name(), "--format", "hcom", "--out", "tables"];
    node.sandbox.collplan(&export).exits(2).says(&["--force"]);
    assert!(!node.sandbox.path("tables").exists());
}

#[test]
fn hccl_alltoall_chooses_the_other_call_and_its_table() {
    let node = Node::new();
    let plan = "ops = 'all_to_all'\nhccl_alltoall = [false, true]\nnum_devices = 3\n\
                bytes_grid = [96, 3072]\nbench_mode = 'kernel'\n";
    let run = node.run(&format!("{plan}trace = true")).exits(0).run_dir();
    assert_known_times(&run.summary(), 4);
    let kernels = run.rows("kernels.csv");
    let mut called = column(&kernels, "kernel");
    called.retain(|kernel| kernel.starts_with("hcom_"));
    assert_eq!(called, ["hcom_alltoallv", "hcom_alltoallv", "hcom_alltoall", "hcom_alltoall"]);
    for table in ["hcom/hcom_alltoallv_.csv", "hcom/hcom_alltoall_.csv"] {
        assert_eq!(column(&run.rows(table), "message_bytes"), ["96", "3072"]);
    }
    let imported = node.sandbox.collplan(&["import", &format!("{}/hcom", run.name())]).exits(0);
    assert_eq!(column(&imported.run_dir().summary(), "case_id"), column(&run.summary(), "case_id"));

    node.write_plan("backend = 'host'\nops = 'all_to_all'\nhccl_alltoall = true");
    node.sandbox.collplan(&["run", "plan.toml"]).exits(4).says(&["only the hccl back end"]);
    let flags = ["--world-size", "16", "--set", "hccl_alltoall=[false,true]", "--json"];
    let shown = node.sandbox.collplan(&[&["plan", &shipped(SINGLE_NODE)], &flags[..]].concat());
    assert_eq!(shown.exits(0).json()["cases"].as_array().unwrap().len(), 368 + 92);
}
