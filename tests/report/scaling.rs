//! Scaling, on the stand-ins and in imported logs.

use std::fmt::Write;

use super::plots;
use crate::support::{Ended, Sandbox, assert_has};

const NO_PART: &str = "No group is compared with its parts.";

/// Eight stand-in GPUs as four cards of two.
fn on_cards(fault: &str, keys: &str) -> (Sandbox, Ended) {
    let libraries = crate::standin::nvidia::current();
    let sandbox = Sandbox::new().with("LD_LIBRARY_PATH", libraries).with("STANDIN_FAULT", fault);
    let plan = "backend = 'nccl'\ngrid_shape = [4, 2]\nops = 'all_reduce'\nreplicates = 2\n\
                warmup = 2\nsamples = 2\nbytes_grid = ['6K', '384K']\n";
    let ended = sandbox.run(&format!("{plan}{keys}"), &[]).exits(0);
    (sandbox, ended)
}

fn kinds(sandbox: &Sandbox) -> Vec<(String, u64)> {
    let json = sandbox.collplan(&["show", "latest", "--json"]).exits(0).json();
    let kind = |it: &serde_json::Value| {
        (it["kind"].as_str().unwrap().into(), it["series"]["num_devices"].as_u64().unwrap())
    };
    json["scaling"].as_array().unwrap().iter().map(kind).collect()
}

#[test]
fn a_slow_group_is_named_in_the_terminal_the_report_and_the_json_and_no_other_is() {
    let claim = "6 ranks, tier 0, event is much slower than its parts suggest.";
    let (sandbox, ended) = on_cards("slow,ranks=6,factor=4", "num_devices = [2, 4, 6]");
    let run = ended.says(&[claim, "at 6 KiB to 384 KiB in every replicate"]).run_dir();
    assert_has(&run.text("report.md"), &[claim, "on 4 ranks.", "smaller groups, 1 is slow."]);
    assert_has(plots(&run, "report.md").last().unwrap(), &["Scaling of all_reduce", "slow"]);
    assert_eq!(kinds(&sandbox), [("group".into(), 6)]);

    let (sandbox, ended) = on_cards("", "num_devices = [2, 4, 6]");
    assert_has(
        &ended.run_dir().text("report.md"),
        &["groups, none is slow.", "tier, none is slow."],
    );
    assert_eq!(kinds(&sandbox), []);
}

#[test]
fn a_tier_that_is_slower_than_the_one_around_it_is_named() {
    let (sandbox, ended) = on_cards("slow,ranks=2,factor=4", "num_devices = [2, 4]");
    ended.says(&["2 ranks, tier 1, event is slower than the tier around it."]);
    assert_eq!(kinds(&sandbox), [("tier".into(), 2)]);
}

#[test]
fn ranks_on_the_cpus_of_one_node_are_plotted_and_not_judged() {
    let sandbox = Sandbox::new();
    let plan = "backend = 'host'\nops = 'all_reduce'\nnum_devices = [2, 4]\nreplicates = 1\n\
                warmup = 2\nsamples = 2\nbytes_grid = ['1K', '4K']";
    let run = sandbox.run(plan, &[]).exits(0).run_dir();
    assert_has(&run.text("report.md"), &[NO_PART, "![Scaling of all_reduce"]);
}

/// Imports a log of nccl-tests for each count of nodes and of ranks on each, with its bus bandwidth.
fn import(groups: &[(u32, u32, f64)]) -> (Sandbox, Ended) {
    let mut log = String::new();
    for &(nodes, each, busbw) in groups {
        log += "# Collective test starting: all_reduce_perf\n# nThread 1 nGpus 1 minBytes 1 \
                maxBytes 2 step: 2(factor) warmup iters: 5 iters: 20 agg iters: 1 validation: 1 \
                graph: 0\n# Using devices\n";
        for (rank, node) in (0..nodes * each).map(|rank| (rank, rank / each)) {
            writeln!(log, "#  Rank {rank} Group 0 Pid 1 on n{node} device 0 [0x07] A100").unwrap();
        }
        log += "#  out-of-place  in-place\n# size count type redop root time algbw busbw #wrong \
                time algbw busbw #wrong\n";
        let algbw = busbw / (2.0 - 2.0 / f64::from(nodes * each));
        for bytes in [96u32 << 20, 192 << 20, 384 << 20] {
            let half = format!("{:.1} {algbw:.2} {busbw:.2} 0", f64::from(bytes) / algbw / 1e3);
            writeln!(log, "{bytes} {} float sum -1 {half} {half}", bytes / 4).unwrap();
        }
        log += "# Out of bounds values : 0 OK\n# Avg bus bandwidth : 1\n";
    }
    let sandbox = Sandbox::new();
    sandbox.write("all_reduce.log", log);
    let ended = sandbox.collplan(&["import", "all_reduce.log"]).exits(0);
    (sandbox, ended)
}

#[test]
fn imported_groups_are_compared_where_their_nodes_hold_as_many_ranks() {
    let (sandbox, ended) = import(&[(1, 8, 230.0), (2, 8, 90.0), (3, 8, 10.0)]);
    ended.says(&["(10.0 GB/s), against", "(90.0 GB/s) on 16 ranks", "in its only replicate"]);
    assert_eq!(kinds(&sandbox), [("group".into(), 24), ("group".into(), 24)]);

    assert_eq!(kinds(&import(&[(1, 8, 230.0), (2, 8, 20.0), (3, 8, 11.0)]).0), []);
    let (_sandbox, ended) = import(&[(2, 1, 90.0), (3, 8, 10.0)]);
    assert_has(&ended.run_dir().text("report.md"), &[NO_PART]);
}
