//! What NCCL really used is recorded, and a fall back leads the report.

use std::fs;

use super::{BRIEF, assert_measured, gpus, run};
use crate::standin::nvidia;
use crate::support::*;

const ONE_CASE: &str = "ops = 'all_reduce'\nnum_devices = 2\nbytes_grid = 1024\n";
const SOCKETS: &str = "NCCL sent data over TCP sockets on a machine with InfiniBand";
const WITH_DRIVER: (&str, &str) = ("class/infiniband/mlx5_0/node_type", "1: CA\n");

/// A node whose ranks use the network, and whose `/sys` has this file.
fn networked((file, text): (&str, &str)) -> Sandbox {
    let mut sandbox = gpus().with("NCCL_HOSTID", "node");
    sandbox.write(&format!("sys/{file}"), text);
    sandbox.set("STANDIN_SYSFS", sandbox.path("sys"));
    sandbox.with("LD_PRELOAD", nvidia::current().join("sysfs.so"))
}

fn cautions(run: &RunDir) -> String {
    run.manifest().get("cautions").map(ToString::to_string).unwrap_or_default()
}

#[test]
fn a_fall_back_to_sockets_leads_the_report_and_the_diff() {
    let mut sandbox = networked(WITH_DRIVER);
    let good = run(&sandbox, ONE_CASE, &[], 0);
    let used = toml::toml! { network = ["IB"] plugins = ["none"] transports = ["NET/IB/GDRDMA"] };
    assert_eq!(good.manifest()["nodes"][0]["used"], used.into());
    assert_eq!(cautions(&good), "");
    assert_has(&good.text("report.md"), &["network IB; transports NET/IB/GDRDMA."]);

    sandbox.set("STANDIN_FAULT", "no_verbs");
    let ended = sandbox.run(&format!("{BRIEF}{ONE_CASE}"), &["--set", "replicates=2"]).exits(0);
    assert_eq!(ended.stderr.matches(SOCKETS).count(), 1, "{}", ended.stderr);
    let slow = ended.run_dir();
    let report = slow.text("report.md");
    assert_has(report.lines().find(|line| line.starts_with('>')).unwrap(), &[SOCKETS]);
    sandbox.collplan(&["show", slow.name()]).says(&[SOCKETS]);

    let diff = sandbox.collplan(&["diff", good.name(), slow.name(), "--json"]).json();
    assert_has(diff["cautions"][0].as_str().unwrap(), &["The new run", SOCKETS]);
    let change = serde_json::json!({ "key": "network", "old": "IB", "new": "Socket" });
    assert_eq!(diff["stack_changes"][0], change);
}

#[test]
fn sockets_are_a_caution_only_where_they_carry_data_and_an_adapter_exists() {
    let on_bus = |class| networked(("bus/pci/devices/0000:3c:00.0/class", class));
    let mut one_node = networked(WITH_DRIVER);
    one_node.unset("NCCL_HOSTID");
    for (sandbox, is_caution) in
        [(on_bus("0x020700\n"), true), (on_bus("0x020000\n"), false), (one_node, false)]
    {
        let sandbox = sandbox.with("NCCL_IB_DISABLE", "1");
        let found = cautions(&run(&sandbox, ONE_CASE, &[], 0));
        assert_eq!(found.contains("NCCL_IB_DISABLE=1 asks for that"), is_caution, "{found}");
    }
}

#[test]
fn a_plugin_is_recorded_and_a_variant_that_ran_without_its_own_is_named() {
    let sandbox = gpus();
    let plugin = sandbox.path("libtuner.so");
    fs::copy(nvidia::current().join("sysfs.so"), &plugin).unwrap();
    let keys = format!(
        "{ONE_CASE}[[variant]]\nname = 'found'\nenv.NCCL_TUNER_PLUGIN = {plugin:?}\n\
         [[variant]]\nname = 'lost'\nenv.NCCL_TUNER_PLUGIN = 'site'\n\
         [[variant]]\nname = 'off'\nenv.NCCL_TUNER_PLUGIN = 'none'"
    );
    let run = run(&sandbox, &keys, &[], 0);
    assert_measured(&run.summary(), 3);
    let manifest = run.manifest();
    let plugins = [0, 1].map(|variant| manifest["nodes"][variant]["used"]["plugins"][0].as_str());
    assert_eq!(plugins, [Some("libtuner.so"), Some("none")]);
    assert_eq!(manifest["cautions"].as_array().unwrap().len(), 1);
    assert_has(&cautions(&run), &["Variant lost: ", "NCCL_TUNER_PLUGIN=site"]);
}

#[test]
fn an_algorithm_that_may_not_have_run_and_a_mig_instance_are_cautions() {
    let old = format!("{ONE_CASE}library = {:?}", nvidia::nccl(21801));
    for (name, value, keys, caution) in [
        ("NCCL_ALGO", "NVLS", &old[..], "may be Ring's times"),
        ("NCCL_ALGO", "Tree", &old, ""),
        ("NCCL_ALGO", "Tree", ONE_CASE, ""),
        ("STANDIN_MODEL", "Stand-in GPU MIG 1g.10gb", ONE_CASE, "MIG instance"),
    ] {
        let found = cautions(&run(&gpus().with(name, value), keys, &[], 0));
        assert!(found.contains(caution) && found.is_empty() == caution.is_empty(), "{found}");
    }
}

#[test]
fn the_caution_is_saved_before_the_figures_that_it_is_about() {
    let keys = "ops = 'all_gather'\nnum_devices = 2\nbytes_grid = ['1K', '2K']\n\
        sessions.large_threshold = 1";
    let mut sandbox = networked(WITH_DRIVER);
    let fired = sandbox.path("fired");
    sandbox.set("STANDIN_FAULT", format!("no_verbs;stuck,bytes=2048,once={}", fired.display()));
    sandbox.write("plan.toml", format!("{BRIEF}{keys}"));
    let coordinator = sandbox.start(sandbox.command(&["run", "plan.toml"]));
    processes::wait_for("a rank to be stuck", || fired.exists().then_some(()));
    processes::send(coordinator.id(), rustix::process::Signal::KILL);
    coordinator.finish();
    sandbox.collplan(&["show", "latest"]).says(&[SOCKETS]);
}
