//! The `soak` key beside other keys and commands.

use serde_json::json;

use super::*;

#[test]
fn every_op_is_soaked_and_what_cannot_be_checked_is_skipped() {
    let plan = "soak = '20ms'\nbytes_grid = '1K'\n\
        [[sweep]]\nops = ['all_reduce', 'all_gather', 'reduce_scatter', 'all_to_all', 'broadcast', \
        'reduce', 'send_recv', 'gather', 'scatter']\nbench_mode = ['event', 'batch']\ncalls = 3\n\
        [[sweep]]\nops = ['all_reduce', 'reduce_scatter']\nin_place = true\n\
        [[sweep]]\nops = 'all_reduce'\nbench_mode = 'kernel'\n\
        [[sweep]]\nops = 'all_reduce'\nsubmit = 'graph'\nreplays = [1, 2]\n\
        [[sweep]]\nops = 'barrier'";
    let sandbox = Sandbox::new();
    let run = sandbox.run(&format!("{ON_HOST}{plan}"), &[]).exits(0).run_dir();
    let (ok, skipped): (Vec<_>, Vec<_>) =
        run.summary().into_iter().partition(|it| it["status"] == "ok");
    assert_eq!((ok.len(), skipped.len()), (21, 3));
    assert!(skipped.iter().all(|row| row["reason"].starts_with("a soak checks")), "{skipped:?}");
    assert!(ok.iter().all(|row| row["soak"] == "true" && row["replicates"] == "1"));
    let (shown, rows) = (shown(&sandbox), run.rows("replicates.csv"));
    let calls: f64 = rows.iter().map(|row| number(row, "verified_calls")).sum();
    assert_eq!([&shown["total_calls"], &shown["soaks"][0]["calls"]], [&json!(calls as u64); 2]);
    for case in items(&shown["soaks"][0]["cases"]) {
        let row = ok.iter().find(|row| case["case_id"] == *row["case_id"]).unwrap();
        assert_close(
            number(row, "max_us"),
            case["slowest_calls"][0]["duration_us"].as_f64().unwrap(),
        );
    }
}

#[test]
fn a_soak_is_compared_with_a_soak_and_not_with_an_ordinary_run() {
    let (sandbox, plan) =
        (gpus(&[]), "backend = 'nccl'\nnum_devices = 2\nops = 'all_reduce'\nbytes_grid = '1K'\n");
    let soak = format!("{plan}soak = '10ms'");
    sandbox.run(&format!("{plan}replicates = 1"), &["--label", "plain"]).exits(0);
    sandbox.run(&soak, &["--label", "old"]).exits(0);
    sandbox.run(&soak, &["--baseline", "plain"]).exits(2).says(&["they differ in `soak`"]);
    sandbox.collplan(&["diff", "plain", "old"]).exits(2).says(&["they differ in `soak`"]);
    let sandbox = sandbox.with("STANDIN_FAULT", "slow,bytes=1024,factor=3");
    let run = sandbox
        .run(&soak, &["--baseline", "old"])
        .exits(1)
        .says(&["drift are not compared"])
        .run_dir();
    assert_eq!(run.rows("replicates.csv").len(), 1);
}

#[test]
fn each_variant_has_its_own_soak_of_groups_that_run_at_once() {
    let sandbox = gpus(&["wrong,bytes=1024,rank=1,skip=5,ONCE"]);
    let plan = "backend = 'nccl'\nnum_devices = 2\nops = 'all_reduce'\nbytes_grid = '1K'\nsoak = '10ms'\n\
                devices = [0, 1, 2, 3]\nplacement = 'concurrent'\n[env_sweep]\nNCCL_PROTO = ['LL']";
    let shown = sandbox.run(plan, &["--json"]).exits(3).json();
    let soaks = items(&shown["soaks"]).iter().map(|it| json!([it["variant"], it["wrong_calls"]]));
    assert_eq!(Vec::from_iter(soaks), [json!(["default", 1]), json!(["NCCL_PROTO=LL", 0])]);
}

#[test]
fn the_plan_gives_the_whole_time_and_quick_shortens_it() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.toml", "soak = '30min'\nnum_devices = [2, 4]");
    let plan = |flags: &[&str]| sandbox.collplan(&[&["plan", "plan.toml"], flags].concat());
    plan(&[]).exits(0).says(&["1 replicate", "1h in all"]);
    plan(&["--set", "replicates=3"]).exits(0).says(&["3h in all"]);
    plan(&["--quick"]).exits(0).says(&["20s in all"]);
    plan(&["--quick", "--set", "soak=1min"]).exits(0).says(&["2m in all"]);
    plan(&["--set", "replicates=auto"]).exits(2).says(&["a soak runs for a set time"]);
}
