//! Nodes and launchers that are set up wrongly.

use std::io::Write;
use std::net::TcpListener;

use super::SMALL;
use super::nodes::Nodes;
use crate::support::*;

#[test]
fn a_node_that_never_arrives_is_named() {
    let nodes = Nodes::new(2, SMALL);
    let briefly = ["--set", "init_timeout=1s"];
    nodes.start(0, &briefly).finish().exits(4).says(&["node 1 did not arrive within 1s"]);
    let address = nodes.address.to_string();
    nodes.start(1, &briefly).finish().exits(4).says(&["node 0, did not answer", &address]);
    assert!(nodes.all[0].runs().is_empty());
}

#[test]
fn nodes_that_disagree_are_all_told_why() {
    type Change = fn(&mut Sandbox);
    let changes: [(Change, &str); 4] = [
        (|node| drop(node.write("plan.toml", format!("{SMALL}dtype = 'f32'"))), "has another plan"),
        (|node| node.set("NODE_RANK", "1"), "node rank 1 is repeated"),
        (|node| node.set("NNODES", "4"), "counts 4 nodes, and node 0 3"),
        (|node| node.set("NPROC", "8"), "has NPROC 8, and node 0 has 2"),
    ];
    for (change, message) in changes {
        let mut nodes = Nodes::new(3, SMALL);
        change(&mut nodes.all[2]);
        nodes.run(&[], 2).into_iter().for_each(|node| drop(node.says(&[message])));
        assert!(nodes.all[0].runs().is_empty());
    }
}

#[test]
fn a_wrong_token_is_told_so_and_the_right_node_still_joins() {
    let nodes = Nodes::new(2, SMALL);
    let first = nodes.start(0, &[]);
    let mut wrong = nodes.all[1].command(&["run", "plan.toml"]);
    wrong.env("COLLPLAN_TOKEN", "another");
    nodes.all[1].start(wrong).finish().exits(2).says(&["the token is wrong"]);
    nodes.start(1, &[]).finish().exits(0);
    first.finish().exits(0);
}

#[test]
fn other_connections_to_the_port_do_not_delay_the_run() {
    let nodes = Nodes::new(2, SMALL);
    let first = nodes.start(0, &[]);
    // More than it keeps open at once. If it served them in turn, every timeout would pass.
    let silent: Vec<_> = (0..200).map(|_| nodes.connect()).collect();
    let oversized = [&u32::MAX.to_le_bytes()[..], &vec![7; 1 << 20]].concat();
    for garbage in [&b"GET / HTTP/1.1\r\n\r\n"[..], b"collplan", &oversized] {
        // It may close the connection before all is written.
        let _ = nodes.connect().write_all(garbage);
    }
    nodes.start(1, &[]).finish().exits(0);
    assert_eq!(first.finish().exits(0).run_dir().manifest()["status"].as_str(), Some("complete"));
    drop(silent);
}

#[test]
fn a_port_in_use_is_named() {
    let nodes = Nodes::new(2, SMALL);
    let _listener = TcpListener::bind(nodes.address).unwrap();
    nodes.start(0, &[]).finish().exits(4).says(&["port 29701 is in use", "COLLPLAN_PORT"]);
}

#[test]
fn a_missing_or_wrong_variable_is_named() {
    for (name, value, message) in [
        ("COLLPLAN_TOKEN", "", "export COLLPLAN_TOKEN="),
        ("MASTER_ADDR", "", "MASTER_ADDR is not set"),
        ("MASTER_ADDR", "127.0.0.1:29500", "it holds only the host"),
        ("NODE_RANK", "", "NODE_RANK is not set"),
        ("NODE_RANK", "2", "NODE_RANK is `2`, not a whole number from 0 to 1"),
        ("NNODES", "", "NNODES is not"),
        ("NNODES", "two", "NNODES is `two`"),
        ("MASTER_PORT", "65535", "MASTER_PORT is `65535`"),
        ("NPROC", "0", "NPROC is `0`"),
    ] {
        let mut nodes = Nodes::new(2, SMALL);
        nodes.set(name, value);
        nodes.start(1, &[]).finish().exits(2).says(&[message]);
    }
}

#[test]
fn a_launcher_that_cannot_work_is_explained() {
    for (launcher, code, message) in [
        ("hosts = ['a', 'b']", 2, "other nodes need a launcher"),
        ("kind = 'srun', hosts = 'a,b'", 2, "not one host's name"),
        ("kind = 'srun', hosts = ['a'], nodes = 2", 2, "`hosts` lists 1 node"),
        ("kind = 'ssh'", 2, "unknown launcher `ssh`"),
        ("kind = 'srun'", 2, "needs `nodes` or `hosts`"),
        ("kind = 'mpirun', program = './none'", 4, "cannot run the launcher `./none`"),
        ("kind = 'mpirun', program = 'true'", 4, "neither Open MPI's launcher nor Hydra"),
        (
            "kind = 'srun', hosts = 'localhost', program = 'sh', args = ['-c', 'echo full; exit 7']",
            4,
            "node 0 (localhost) did not arrive before sh exited with code 7; sh printed: full",
        ),
    ] {
        let plan = format!("{SMALL}launcher = {{ {launcher} }}");
        Sandbox::new().run(&plan, &[]).exits(code).says(&[message]);
    }
}
