//! Whole runs in the `NNODES` form.

use super::SMALL;
use super::nodes::{Nodes, TOKEN};
use crate::support::*;

#[test]
fn node_0_writes_the_one_run_and_a_host_group_stays_inside_a_node() {
    let nodes = Nodes::new(3, SMALL);
    let ended = nodes.run(&["--set", "num_devices=[2,4]"], 0);
    let run = ended[0].run_dir();
    let summary = run.summary();
    assert_eq!(column(&summary, "status"), ["ok", "ok", "skipped", "skipped"]);
    assert_has(&summary[2]["reason"], &["stays inside one node"]);
    let manifest = run.manifest();
    assert_eq!(manifest["nodes"].as_array().unwrap().len(), 3);
    assert_eq!(manifest["grid_shape"], toml::Value::from(vec![3, 2]));
    assert!(nodes.all[1].runs().is_empty() && ended[1].stdout.is_empty());
    assert!(run.files().values().all(|file| !String::from_utf8_lossy(file).contains(TOKEN)));
}

#[test]
fn every_node_exits_with_the_code_of_the_run() {
    let missed = format!("{SMALL}[[expect]]\nmax_us = 1e-9\n");
    Nodes::new(2, &missed).run(&[], 1);
    let unfit = Nodes::new(2, SMALL).run(&["--set", "grid_shape=[2,3]"], 4);
    unfit.into_iter().for_each(|node| drop(node.says(&["does not fit nodes of 2 devices"])));
}

#[test]
fn a_setting_on_one_node_is_shown_before_timing_and_in_the_report() {
    let mut nodes = Nodes::new(3, SMALL);
    nodes.all[1].set("NCCL_ALGO", "Tree");
    let ended = nodes.run(&[], 0).swap_remove(0);
    let first = ended.stderr.lines().nth(1).unwrap();
    assert_has(first, &["warning: NCCL_ALGO differs between nodes: unset on", "; Tree on", "#1"]);
    assert_has(&ended.run_dir().text("report.md"), &["ALGO differs between nodes"]);
}

#[test]
fn redacted_hosts_stay_distinct() {
    let mut nodes = Nodes::new(3, SMALL);
    nodes.all[1].set("NCCL_ALGO", "Tree");
    let run = nodes.run(&["--redact"], 0)[0].run_dir();
    let manifest = run.manifest();
    let hosts = manifest["nodes"].as_array().unwrap().iter().map(|node| node["host"].as_str());
    assert_eq!(Vec::from_iter(hosts.flatten()), ["host0", "host1", "host2"]);
    assert_has(&run.text("report.md"), &["Tree on host1", "NCCL_ALGO Tree (host1)"]);
    assert!(!run.text("manifest.toml").contains(&nodes.address.ip().to_string()));
}

#[test]
fn a_token_file_and_a_stated_port_work_too() {
    let mut nodes = Nodes::new(2, SMALL);
    let _listener = std::net::TcpListener::bind(nodes.address).unwrap();
    nodes.set("COLLPLAN_PORT", "29800");
    nodes.all[1].unset("COLLPLAN_TOKEN");
    nodes.all[1].set("COLLPLAN_TOKEN_FILE", "token");
    nodes.all[1].write("token", format!("{TOKEN}\r\n"));
    nodes.run(&[], 0);
}

#[test]
fn one_node_needs_no_token_and_opens_no_port() {
    let mut nodes = Nodes::new(1, SMALL);
    let _listener = std::net::TcpListener::bind(nodes.address).unwrap();
    nodes.all[0].unset("COLLPLAN_TOKEN");
    let summary = nodes.run(&["--set", "num_devices=[2,3]"], 0)[0].run_dir().summary();
    assert_eq!(column(&summary, "status"), ["ok", "ok", "skipped", "skipped"]);
}

#[test]
fn further_copies_on_a_node_wait_for_the_first_and_share_its_code() {
    let mut nodes = Nodes::new(2, &format!("{SMALL}[[expect]]\nmax_us = 1e-9\n"));
    nodes.set("GROUP_WORLD_SIZE", "2");
    nodes.set("LOCAL_WORLD_SIZE", "3");
    let copies = (0..6).rev().map(|copy| {
        let node = &nodes.all[copy / 3];
        let mut command = node.command(&["run", "plan.toml"]);
        command.env("GROUP_RANK", (copy / 3).to_string()).env("LOCAL_RANK", (copy % 3).to_string());
        node.start(command)
    });
    Vec::from_iter(copies).into_iter().for_each(|copy| drop(copy.finish().exits(1)));
    assert_eq!([nodes.all[0].runs().len(), nodes.all[1].runs().len()], [1, 0]);
}
