//! Exports of several runs into one folder, and tables on their way back into a diff.

use super::*;

const KERNEL: &str = "bench_mode = 'kernel'\ngrid_shape = [48, 8, 2]\n";
const OVERHEAD: &str = "[[dispatch_overhead]]\nop = 'all_gather'\nnum_devices = 2\nus = 5\n";

fn export(node: &Node, flags: &[&str]) -> Ended {
    node.sandbox
        .collplan(&[&["export", "latest", "--format", "hcom", "--out", "out"], flags].concat())
}

fn provenance(folder: &RunDir) -> toml::Table {
    folder.text("provenance.toml").parse().unwrap()
}

#[test]
fn a_new_row_replaces_that_of_its_key_and_the_provenance_names_each_rows_run() {
    let node = Node::new();
    let first = node.run(KERNEL).exits(0).run_dir();
    export(&node, &[]).exits(0);
    let node = node.failing("slow,op=all_gather,factor=2");
    let second = node.run(&format!("{KERNEL}bytes_grid = ['3K', '4K']")).exits(0).run_dir();
    export(&node, &[]).exits(0).says(&["1 replaced and 2 kept"]);

    let out = RunDir(node.sandbox.path("out"));
    let rows = out.rows("hcom_allGather_.csv");
    assert_eq!(column(&rows, "Duration(us)"), ["6.33", "6.46", "13.17", "13.42"]);
    let sources = provenance(&out)["runs"].as_array().unwrap().clone();
    assert_eq!(sources.len(), 2);
    for (source, (run, sizes)) in
        sources.iter().zip([(first, [1024, 2048]), (second, [3072, 4096])])
    {
        assert_eq!(source["run_id"], run.manifest()["run_id"]);
        assert_eq!(source["rows"][0]["message_bytes"], toml::Value::from(sizes.to_vec()));
        let stack = ["soc", "expansion_mode"].map(|key| source[key].as_str().unwrap());
        assert_eq!(stack, ["Ascend910_9391", "AI_CPU"]);
    }
}

#[test]
fn a_merge_across_releases_modes_chips_or_overheads_is_refused_unless_no_old_row_stays() {
    let node = Node::new();
    node.run(KERNEL).exits(0);
    export(&node, &[]).exits(0);
    let out = RunDir(node.sandbox.path("out"));
    let before = out.files();
    let refused = |node: &Node, flags: &[&str], cause| {
        let flags = [flags, &["--where", "message_bytes=1K", "--force"]].concat();
        export(node, &flags).exits(2).says(&[cause]);
        assert_eq!(out.files(), before);
    };
    node.sandbox.write("o.toml", OVERHEAD);
    refused(
        &node,
        &["--overhead", "o.toml"],
        "stay have none, and the new ones [5 us for all_gather",
    );
    node.run(&format!("{KERNEL}env.HCCL_OP_EXPANSION_MODE = 'AIV'")).exits(0);
    refused(&node, &[], "different expansion modes: AI_CPU in");
    let node = node.with("STANDIN_SOC", "Ascend910_9392");
    node.run(KERNEL).exits(0);
    refused(&node, &[], "different chips");
    node.cann.set_version("cann", "9.0.0");
    node.run(KERNEL).exits(0);
    refused(&node, &[], "different CANN versions: 8.5.0 in");

    export(&node, &["--overhead", "o.toml"]).exits(0).says(&["3 replaced and 0 kept"]);
    assert_eq!(provenance(&out)["runs"].as_array().unwrap().len(), 1);
}

#[test]
fn an_overhead_file_of_another_release_is_refused() {
    let node = Node::new();
    node.cann.set_version("cann", "8.50.1");
    node.run(KERNEL).exits(0);
    for (head, code) in
        [("cann = '8.5'", 2), ("description = 'A3, CANN 8.5.'", 2), ("cann = '8.50'", 0)]
    {
        node.sandbox.write("o.toml", format!("{head}\n{OVERHEAD}"));
        let ended = export(&node, &["--overhead", "o.toml"]).exits(code);
        assert_eq!(ended.stderr.contains("is for CANN 8.5, and these times are of"), code == 2);
    }
    node.sandbox.write("o.toml", format!("cann = '9.0'\n{OVERHEAD}"));
    let import = node.sandbox.collplan(&["import", "out", "--overhead", "o.toml"]);
    import.exits(2).says(&["is for CANN 9.0"]);
}

#[test]
fn the_tables_in_a_run_state_their_mode_and_that_they_have_no_overhead() {
    let node = Node::new().with("HCCL_OP_EXPANSION_MODE", "AIV");
    let tables = RunDir(node.run(KERNEL).exits(0).run_dir().0.join("hcom"));
    assert_eq!(provenance(&tables)["runs"][0]["expansion_mode"].as_str(), Some("AIV"));
    assert_eq!(node.sandbox.collplan(&["import", tables.name()]).exits(0).stderr, "");
}

#[test]
fn a_diff_against_a_kernel_run_needs_to_know_the_overhead_of_the_tables() {
    let node = Node::new();
    node.write_plan(&format!("{KERNEL}replicates = 3"));
    node.run_file("plan.toml", &["--label", "measured"]).exits(0);
    node.sandbox.write("o.toml", OVERHEAD);
    export(&node, &["--overhead", "o.toml"]).exits(0);
    let diff_after = |flags: &[&str]| {
        node.sandbox.collplan(&[&["import", "out"], flags].concat()).exits(0);
        node.sandbox.collplan(&["diff", "latest", "measured"])
    };
    diff_after(&[]).exits(0).says(&["3 unchanged"]);
    std::fs::remove_file(node.sandbox.path("out/provenance.toml")).unwrap();
    diff_after(&[]).exits(2).says(&["may include dispatch overhead", "--overhead FILE"]);
    node.sandbox.collplan(&["diff", "measured", "latest"]).exits(2);
    node.sandbox.collplan(&["diff", "latest", "latest"]).exits(0);
    diff_after(&["--overhead", "o.toml"]).exits(0).says(&["3 unchanged"]);
    diff_after(&["--overhead", "none"]).exits(0).says(&["improvement"]);
}
