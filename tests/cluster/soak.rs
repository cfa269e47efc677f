//! Soaks of several groups at once, on several nodes.

use serde_json::json;

use super::nodes::Nodes;
use crate::standin;
use crate::support::*;

#[test]
fn each_node_has_its_own_record_and_a_fault_stays_with_its_node() {
    let plan = "backend = 'nccl'\nsoak = '1ms'\nplacement = 'each_node'\nnum_devices = 2\n\
                ops = 'all_reduce'\nbytes_grid = '1K'";
    let mut nodes = Nodes::new(3, plan);
    for (rank, node) in nodes.all.iter_mut().enumerate() {
        node.set("LD_LIBRARY_PATH", standin::nvidia::current());
        node.set("NCCL_HOSTID", format!("node-{rank}"));
    }
    for (node, fault) in [(1, "wrong,rank=1"), (2, "slow,rank=0,factor=1000000")] {
        let once = nodes.all[node].path("fault-fired");
        let fault = format!("{fault},bytes=1024,skip=5,once={}", once.display());
        nodes.all[node].set("STANDIN_FAULT", fault);
    }
    let shown = nodes.run(&["--json", "--redact"], 3).remove(0).json();
    let statuses = shown["cases"].as_array().unwrap().iter().map(|case| &case["status"]);
    assert_eq!(Vec::from_iter(statuses), ["ok", "wrong", "ok"]);

    let soaks = shown["soaks"].as_array().unwrap();
    let each = soaks.iter().map(|it| json!([it["ranks"], it["launch"], it["wrong_calls"]]));
    let expected = [json!(["2-3", 1, 1]), json!(["4-5", 1, 0]), json!(["0-1", 1, 0])];
    assert_eq!(Vec::from_iter(each), expected);
    assert_eq!(soaks[0]["first_wrong_calls"][0]["ranks"], json!([3]));
    let stall = &soaks[1]["longest_stalls"][0];
    assert_eq!(json!([stall["ranks"], stall["node"], stall["call"]]), json!([[4], 2, 6]));
    assert_has(&soaks[1]["findings"].to_string(), &["slow on rank 4 on host"]);
}
