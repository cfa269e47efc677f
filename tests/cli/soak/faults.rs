//! Planted faults are found, with their ranks.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use super::*;
use crate::standin::duration_us;
use crate::support::processes::send;

#[test]
fn one_wrong_call_and_one_300_fold_stall_in_10000_are_found_with_their_ranks() {
    let sandbox = gpus(&[
        "slow,bytes=65536,rank=0,factor=300,skip=3332,ONCE",
        "wrong,bytes=65536,rank=1,skip=7776,ONCE",
    ]);
    sandbox.write("plan.toml", format!("backend = 'nccl'\nnum_devices = 2\n{ENDLESS}"));
    let run = sandbox.start(sandbox.command(&["run", "plan.toml", "--junit", "junit.xml"]));
    // A soak is set by time, and this one by its calls.
    wait_for_record(&sandbox, |record| record["cases"][0]["calls"].as_u64() >= Some(10_000));
    send(run.id(), Signal::INT);
    let wrong = ["wrong result in call 7777 of the soak", "on rank 1 at index 65535"];
    let run = run.finish().exits(130).says(&wrong).run_dir();
    assert_has(&std::fs::read_to_string(sandbox.path("junit.xml")).unwrap(), &wrong);
    assert_has(&run.text("report.md"), &["each checked and 1 WRONG", "slow on rank 0 alone"]);

    let shown = shown(&sandbox);
    let soak = &shown["soaks"][0];
    assert_eq!((&shown["cases"][0]["status"], &soak["wrong_calls"]), (&json!("wrong"), &json!(1)));
    assert_eq!(soak["first_wrong_calls"][0]["ranks"], json!([1]));
    let slowest = &soak["cases"][0]["slowest_calls"][0];
    assert_eq!((&slowest["call"], &slowest["blame"]["ranks"]), (&json!(3333), &json!([0])));
    let planted_us = 300.0 * duration_us("all_gather", 2, 0, 65536);
    assert_close(slowest["duration_us"].as_f64().unwrap(), planted_us);
    let named = items(&soak["stall_counts"]).iter().filter(|kind| kind["cause"] == "slow_call");
    let named = Vec::from_iter(named.map(|kind| json!([kind["rank"], kind["stalls"]])));
    assert_eq!(named, [json!([0, 1])]);
}

#[test]
fn a_wrong_call_inside_a_batch_or_a_graph_is_found_and_fails_only_its_case() {
    for keys in ["bench_mode = 'batch'\ncalls = 4", "submit = 'graph'\nwidth = 3"] {
        let sandbox = gpus(&["wrong,op=all_gather,rank=2,skip=17,ONCE"]);
        let plan = "backend = 'nccl'\nnum_devices = 3\nsoak = '1ms'\nbytes_grid = '1K'\n\
                    ops = ['all_reduce', 'all_gather']\n";
        let run = sandbox.run(&format!("{plan}{keys}"), &[]).exits(3).run_dir();
        let summary = run.summary();
        assert_eq!(column(&summary, "status"), ["ok", "wrong"]);
        assert_has(&summary[1]["reason"], &["of the soak", "on rank 2 at buffer"]);
        let expected_us = duration_us("all_reduce", 3, 1, 1024);
        assert!(
            (number(&summary[0], "median_us") / expected_us - 1.0).abs() < 0.004,
            "{summary:?}"
        );
    }
}

#[test]
fn a_stall_on_every_rank_names_none() {
    let sandbox = gpus(&[
        "slow,bytes=65536,factor=300,skip=4,rank=0,ONCE",
        "slow,bytes=65536,factor=300,skip=4,rank=1,ONCE",
    ]);
    let plan =
        "backend = 'nccl'\nnum_devices = 2\nsoak = '1ms'\nbytes_grid = '64K'\nops = 'all_reduce'";
    let shown = sandbox.run(plan, &["--json"]).exits(0).json();
    let slowest = &shown["soaks"][0]["cases"][0]["slowest_calls"][0];
    assert_eq!(slowest["call"], 5);
    assert_eq!(slowest["blame"], json!({ "cause": "unknown", "ranks": [], "node": null }));
}

#[test]
fn a_rank_that_is_stopped_is_named_and_the_one_that_waited_is_not() {
    let sandbox = Sandbox::new();
    let run = start(&sandbox, &format!("{ON_HOST}{ENDLESS}"));
    wait_for_record(&sandbox, |_| true);
    let worker = run.workers()[1];
    send(worker, Signal::STOP);
    std::thread::sleep(Duration::from_millis(600));
    send(worker, Signal::CONT);
    let is_long = |it: &Value| it["cause"] == "paused" && it["lost_us"].as_f64() > Some(400_000.0);
    wait_for_record(&sandbox, |record| items(&record["longest_stalls"]).iter().any(is_long));
    send(run.id(), Signal::INT);
    run.finish().exits(130).says(&["rank 1 was paused", "interrupted"]);
    let shown = shown(&sandbox);
    let long = items(&shown["soaks"][0]["longest_stalls"]).iter().filter(|it| is_long(it));
    assert_eq!(Vec::from_iter(long.map(|stall| &stall["ranks"])), [&json!([1])]);
}

#[test]
fn an_ordinary_run_lists_a_stall_and_counts_its_verified_calls() {
    let plan = "backend = 'nccl'\nnum_devices = 2\nops = 'all_reduce'\nbytes_grid = '4K'\n\
                replicates = 1\nwarmup = 2\nsamples = 20";
    let sandbox = gpus(&["slow,bytes=4096,rank=0,factor=300,skip=10,ONCE"]);
    let ended = sandbox.run(plan, &[]).exits(0).says(&["1 sample stalled", "as rank 0 measured"]);
    let run = ended.run_dir();
    let row = &run.rows("replicates.csv")[0];
    let verified =
        format!("{} of {} calls were verified", row["verified_calls"], row["total_calls"]);
    ended.says(&[&verified]);
    assert_has(&run.text("report.md"), &["## Stalls", &verified]);
    assert_eq!(shown(&sandbox)["stalls"][0]["slowest_rank"], 0);
    // The fault is used up.
    assert_eq!(sandbox.run(plan, &["--json"]).exits(0).json()["stalls"], json!([]));
}
