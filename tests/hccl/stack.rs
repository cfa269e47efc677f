//! Finding CANN, recording its stack, and saying what is missing.

use std::collections::BTreeSet;
use std::fs;

use super::*;

const ONE_CASE: &str = "bytes_grid = '1K'";

fn diagnosis(node: &Node) -> serde_json::Value {
    let all = node.sandbox.collplan(&["doctor", "--json"]).exits(0).json();
    let mut backends = all["backends"].as_array().unwrap().iter();
    backends.find(|one| one["backend"] == "hccl").unwrap().clone()
}

fn run_id(node: &Node) -> String {
    node.run(ONE_CASE).exits(0).run_dir().manifest()["run_id"].as_str().unwrap().into()
}

#[test]
fn both_layouts_give_the_same_stack() {
    for (layout, runtime) in [(Layout::Old, "libascendcl.so"), (Layout::New, "libacl_rt.so")] {
        let node = Node::of(layout).with("HCCL_BUFFSIZE", "512");
        let manifest = node.run(ONE_CASE).exits(0).run_dir().manifest();
        let stack = &manifest["nodes"][0];
        for (part, key, value) in [
            ("versions", "cann", "8.5.0"),
            ("versions", "hccl", "8.5.0"),
            ("versions", "ops", "8.5.0"),
            ("versions", "driver", "25.2.0"),
            ("versions", "firmware", "7.7.0.6.236"),
            ("hardware", "device_model", "Ascend910_9391"),
            ("hardware", "device_count", "16"),
            ("tuning", "HCCL_BUFFSIZE", "512"),
        ] {
            assert_eq!(stack[part][key].as_str(), Some(value), "{key}");
        }
        assert!(stack["libraries"]["acl"].as_str().unwrap().ends_with(runtime));
        let found = diagnosis(&node);
        assert_eq!((&found["status"], &found["detail"]), (&"ready".into(), &"16 devices".into()));
    }
}

#[test]
fn every_upgrade_changes_the_run_id_and_a_port_or_a_path_does_not() {
    for layout in [Layout::Old, Layout::New] {
        let mut node = Node::of(layout);
        let mut ids = BTreeSet::from([run_id(&node)]);
        assert!(ids.contains(&run_id(&Node::of(layout).with("HCCL_IF_BASE_PORT", "61000"))));
        for package in ["cann", "hccl", "ops", "driver", "firmware"] {
            node.cann.set_version(package, "99.0");
            assert!(ids.insert(run_id(&node)), "{package}");
        }
        for (name, value) in [("STANDIN_SOC", "Ascend910_9392"), ("HCCL_OP_EXPANSION_MODE", "AIV")]
        {
            node.sandbox.set(name, value);
            assert!(ids.insert(run_id(&node)), "{name}");
        }
    }
}

#[test]
fn the_expansion_mode_and_the_super_pod_are_recorded() {
    let recorded = |node: Node| {
        let manifest = node.run(ONE_CASE).exits(0).run_dir().manifest();
        let used = &manifest["nodes"][0]["used"];
        let fact = |key| used.get(key).map_or("", |values| values[0].as_str().unwrap());
        format!("{}; {}", fact("expansion_mode"), fact("super_pod"))
    };
    let in_pod = |pod| Node::new().with("STANDIN_SUPER_POD", pod);
    assert_eq!(recorded(in_pod("7")), "AI_CPU; 7");
    assert_eq!(recorded(in_pod("none").with("HCCL_OP_EXPANSION_MODE", "AIV")), "AIV; none");
    assert_eq!(recorded(in_pod("7").with("HCCL_LOGIC_SUPERPOD_ID", "a")), "AI_CPU; 7 (logical a)");
    assert_eq!(recorded(Node::of(Layout::Old)), "AI_CPU; unknown");
    assert_eq!(recorded(Node::new().with("STANDIN_SOC", "Ascend910B3")), "HOST; ");
    let mistyped = Node::new().with("HCCL_OP_EXPANSION_MODE", "aiv").run(ONE_CASE);
    mistyped.exits(4).says(&["HCCL_OP_EXPANSION_MODE is `aiv`", "valid: AI_CPU"]);
}

#[test]
fn without_cann_an_atlas_plan_exits_4_and_says_where_it_looked() {
    let sandbox = Sandbox::new().with("LD_LIBRARY_PATH", "/nowhere");
    let ended = sandbox.collplan(&["run", &shipped("plans/atlas-a3-single-node.toml")]).exits(4);
    ended.says(&["CANN was not found", "libacl_rt.so", "libascendcl.so", "/nowhere", "set_env.sh"]);
    assert!(sandbox.runs().is_empty());
}

#[test]
fn doctor_names_a_script_that_was_not_sourced() {
    let sandbox = Sandbox::new();
    let script = sandbox.write("Ascend/cann/set_env.sh", "");
    let advice = format!("set_env.sh was not sourced; run `source {}`", script.display());
    sandbox.collplan(&["doctor"]).exits(0).says(&[&advice]);
}

#[test]
fn a_link_time_stub_is_refused() {
    let node = Node::new();
    let stubs = node.cann.root().join("devlib");
    fs::create_dir(&stubs).unwrap();
    let hal = "libascend_hal.so";
    fs::copy(node.cann.driver_libraries().join(hal), stubs.join(hal)).unwrap();
    let path = format!("{}:{}", node.cann.root().join("lib64").display(), stubs.display());
    let ended = node.with("LD_LIBRARY_PATH", &path).run(ONE_CASE);
    ended.exits(4).says(&["devlib/libascend_hal.so is a link-time stub"]);
}

#[test]
fn a_broken_installation_is_named_and_never_replaced_by_the_host() {
    let node = Node::new();
    node.run("library = '/nowhere/libhccl.so'").exits(4).says(&["/nowhere/libhccl.so"]);
    fs::remove_file(node.cann.root().join("lib64/libhccl.so")).unwrap();
    node.run("backend = 'auto'").exits(4).says(&["cannot load HCCL", "ops package"]);
    assert_eq!(diagnosis(&node)["status"], "unusable");
    Node::new().with("STANDIN_DEVICES", "0").run(ONE_CASE).exits(4).says(&["CANN finds no NPU"]);
}

#[test]
fn a_diff_shows_just_the_new_version_and_the_four_sizes_that_got_slower() {
    let plan = "bench_mode = 'kernel'\nreplicates = 5\nops = ['all_reduce', 'all_gather']\n\
                bytes_grid = { from = '128B', to = '64K', factor = 2 }";
    let node = Node::new();
    node.run(plan).exits(0);
    node.cann.set_version("cann", "9.0.0");
    let node = node.failing("slow,op=all_gather,from=1024,to=8192,factor=1.3");
    node.run(plan).exits(0);

    let diff = node.sandbox.collplan(&["diff", "previous", "latest", "--json"]).exits(1).json();
    let [change] = &diff["stack_changes"].as_array().unwrap()[..] else { panic!("{diff}") };
    assert_eq!(["key", "old", "new"].map(|field| &change[field]), ["cann", "8.5.0", "9.0.0"]);
    let [finding] = &diff["findings"].as_array().unwrap()[..] else { panic!("{diff}") };
    assert_eq!(finding["op"], "all_gather");
    assert_eq!(["from_bytes", "to_bytes"].map(|field| &finding[field]), [1024, 8192]);
    assert_eq!(finding["case_ids"].as_array().unwrap().len(), 4);
    assert!((finding["change_percent"].as_f64().unwrap() - 30.0).abs() < 0.1, "{finding}");
}
