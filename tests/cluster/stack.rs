//! Which variables and files belong to the stack, and what the diff and `--resume` make of them.

use serde_json::{Value, json};

use crate::standin::nvidia;
use crate::support::*;

const PLAN: &str = "name = 'one'\nbackend = 'nccl'\nops = 'all_reduce'\nbytes_grid = 64\n\
    num_devices = 1\nreplicates = 1\nsamples = 2\nwarmup = 2\n";

fn gpus() -> Sandbox {
    Sandbox::new().with("LD_LIBRARY_PATH", nvidia::current())
}

fn run(sandbox: &Sandbox) -> RunDir {
    sandbox.run(PLAN, &[]).exits(0).run_dir()
}

fn diff(sandbox: &Sandbox, [old, new]: [&RunDir; 2]) -> Value {
    sandbox.collplan(&["diff", old.name(), new.name(), "--json"]).json()
}

fn keys(changes: &Value) -> Vec<&str> {
    let keys = changes.as_array().unwrap().iter().map(|change| change["key"].as_str().unwrap());
    keys.filter(|&key| key != "cpu_clock_mhz").collect()
}

fn edit_node(run: &RunDir, change: impl FnOnce(&mut toml::Table)) {
    let mut manifest = run.manifest();
    change(manifest["nodes"][0].as_table_mut().unwrap());
    run.edit("manifest.toml", |_| manifest.to_string());
}

fn mark_interrupted(run: &RunDir) {
    run.edit("manifest.toml", |text| text.replace("\"complete\"", "\"interrupted\""));
}

#[test]
fn another_interface_is_a_stack_change_and_is_not_resumed() {
    let mut sandbox = gpus().with("NCCL_SOCKET_IFNAME", "ib0");
    let old = run(&sandbox);
    sandbox.set("NCCL_SOCKET_IFNAME", "eth0");
    mark_interrupted(&old);
    sandbox
        .run(PLAN, &["--resume"])
        .exits(2)
        .says(&["NCCL_SOCKET_IFNAME changed from ib0 to eth0"]);
    let new = run(&sandbox);
    assert_ne!(old.manifest()["stack_hash"], new.manifest()["stack_hash"]);
    assert_eq!(
        diff(&sandbox, [&old, &new])["stack_changes"],
        json!([{ "key": "NCCL_SOCKET_IFNAME", "old": "ib0", "new": "eth0" }])
    );
}

#[test]
fn topology_graph_and_tuner_files_count_by_content_and_not_by_path() {
    let names = ["NCCL_GRAPH_FILE", "NCCL_TOPO_FILE", "NCCL_TUNER_CONFIG_FILE"];
    let mut sandbox = gpus();
    let mut run_with = |file: &str, content: &str| {
        sandbox.write(file, content);
        names.iter().for_each(|name| sandbox.set(name, file));
        run(&sandbox)
    };
    let [first, moved, edited] =
        [("a.xml", "1"), ("b.xml", "1"), ("b.xml", "2")].map(|(file, text)| run_with(file, text));
    assert_eq!(first.manifest()["stack_hash"], moved.manifest()["stack_hash"]);
    let after_moving = diff(&sandbox, [&first, &moved]);
    assert_eq!(after_moving["stack_changes"], json!([]));
    assert_eq!(keys(&after_moving["other_changes"]), names);
    assert_eq!(keys(&diff(&sandbox, [&moved, &edited])["stack_changes"]), names);
}

#[test]
fn the_diff_lists_the_kernel_the_power_limit_and_the_clocks() {
    let sandbox = gpus();
    let [old, new] = [(); 2].map(|()| run(&sandbox));
    assert_eq!(keys(&diff(&sandbox, [&old, &new])["other_changes"]), [""; 0]);
    edit_node(&old, |node| {
        node["system"]["kernel"] = "4.18.0".into();
        node["devices"][0]["power_limit_w"] = 350.0.into();
        node["devices"][0]["sm_clock_mhz"] = 1000.into();
    });
    let found = diff(&sandbox, [&old, &new]);
    assert_eq!(found["stack_changes"], json!([]));
    assert_eq!(keys(&found["other_changes"]), ["kernel", "power_limit_w", "sm_clock_mhz"]);
    for format in ["text", "markdown"] {
        let shown = sandbox.collplan(&["diff", old.name(), new.name(), "--format", format]);
        shown.says(&["lso differs", "4.18.0", "350 or 70"]);
    }
}

#[test]
fn a_run_of_the_first_release_differs_only_in_what_it_recorded() {
    let mut sandbox = gpus()
        .with("NCCL_SOCKET_IFNAME", "ib0")
        .with("NCCL_TOPO_FILE", "topology.xml")
        .with("MALLOC_MMAP_MAX_", "0");
    sandbox.write("topology.xml", "<system/>");
    let [old, same] = [(); 2].map(|()| run(&sandbox));
    edit_node(&old, |node| {
        node.remove("revision");
        node["tuning"] = toml::Table::new().into();
        node["environment"]
            .as_table_mut()
            .unwrap()
            .insert("NCCL_SOCKET_IFNAME".into(), "ib0".into());
    });
    for runs in [[&old, &same], [&same, &old]] {
        let found = diff(&sandbox, runs);
        assert_eq!(found["stack_changes"], json!([]));
        assert_eq!(keys(&found["other_changes"]), [""; 0]);
    }
    std::fs::remove_dir_all(&same.0).unwrap();
    mark_interrupted(&old);
    sandbox.run(PLAN, &["--resume"]).exits(0).says(&["resuming"]);

    sandbox.set("NCCL_SOCKET_IFNAME", "eth0");
    sandbox.set("NCCL_ALGO", "Ring");
    let changed = diff(&sandbox, [&old, &run(&sandbox)]);
    assert_eq!(keys(&changed["stack_changes"]), ["NCCL_SOCKET_IFNAME", "NCCL_ALGO"]);
}
