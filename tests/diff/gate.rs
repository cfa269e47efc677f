//! The nightly gate, on the stand-in CANN, whose times have no noise.

use super::upgrade::{PLAN, ascend};
use super::*;
use crate::support::*;

/// One night on which `all_gather` takes `factor` times its usual time.
fn night(sandbox: &mut Sandbox, factor: f64, flags: &[&str]) -> Ended {
    sandbox.set("STANDIN_FAULT", format!("slow,op=all_gather,factor={factor}"));
    sandbox.run(PLAN, &[&["--baseline", "previous"], flags].concat())
}

#[test]
fn the_gate_stays_red_until_the_regression_is_gone_or_accepted() {
    let (_cann, mut sandbox) = ascend();
    let first = night(&mut sandbox, 1.0, &[]).exits(0).says(&["becomes the baseline"]).run_dir();
    night(&mut sandbox, 1.4, &[]).exits(1).says(&["+40%", "collplan accept"]);
    night(&mut sandbox, 1.4, &[]).exits(1);
    // Neither a run by hand nor a change of the plan makes the regression the new normal.
    sandbox.run(PLAN, &[]).exits(0);
    night(&mut sandbox, 1.4, &[]).exits(1);
    night(&mut sandbox, 1.4, &["--set", "warmup=3"])
        .exits(1)
        .says(&["another version of the plan"]);
    night(&mut sandbox, 1.0, &[]).exits(0);

    night(&mut sandbox, 1.4, &[]).exits(1);
    sandbox.collplan(&["accept", "latest"]).exits(0);
    night(&mut sandbox, 1.4, &[]).exits(0);
    sandbox.collplan(&["accept", first.name()]).exits(0);
    night(&mut sandbox, 1.4, &[]).exits(1);
}

#[test]
fn five_steps_of_four_percent_are_caught_and_the_history_adds_them_up() {
    let (_cann, mut sandbox) = ascend();
    for step in 0..=5 {
        night(&mut sandbox, 1.04_f64.powi(step), &[]).exits(i32::from(step > 1));
    }
    let history = ["history", "a3", "--where", "op=all_gather", "--out", "trend"];
    sandbox.collplan(&history).exits(0).says(&["accepted", "+22% since run 1, regression"]);
    let rows = RunDir(sandbox.path("trend")).rows("history.csv");
    assert_eq!(column(&rows, "accepted"), ["true", "false", "false", "false", "false", "false"]);
    assert!((number(&rows[5], "change_percent") - 4.0).abs() < 0.1);
    assert!((number(&rows[5], "since_accepted_percent") - 21.7).abs() < 0.1);
}

#[test]
fn a_gain_cannot_be_lost_unnoticed() {
    let (_cann, mut sandbox) = ascend();
    for (factor, code) in [(2.0, 0), (1.0, 0), (1.04, 0), (1.08, 1), (2.0, 1)] {
        night(&mut sandbox, factor, &[]).exits(code);
    }
    sandbox.collplan(&["accept", "latest"]).exits(0);
    night(&mut sandbox, 2.0, &[]).exits(0);
}

#[test]
fn the_threshold_and_the_failing_verdicts_can_be_chosen() {
    let (_cann, mut sandbox) = ascend();
    sandbox.run(PLAN, &[]).exits(0);
    night(&mut sandbox, 1.03, &["--threshold", "2"]).exits(1);
    night(&mut sandbox, 1.2, &["--threshold", "25"]).exits(0);
    night(&mut sandbox, 1.2, &["--fail-on", "none"]).exits(0).says(&["regression"]);
    night(&mut sandbox, 1.2, &[]).exits(1);
}

#[test]
fn an_acceptance_is_committed_with_the_runs_and_its_loss_is_an_error() {
    let (_cann, mut sandbox) = ascend();
    night(&mut sandbox, 1.0, &[]).exits(0);
    let accepted = night(&mut sandbox, 1.4, &[]).exits(1).run_dir();
    sandbox.collplan(&["accept", "latest"]).exits(0);
    for arguments in
        [&["init"][..], &["add", "runs"], &["commit", "-m", "Accept"], &["clone", ".", "ci"]]
    {
        sandbox.git(arguments);
    }
    night(&mut sandbox, 1.4, &["--runs-dir", "ci/runs"]).exits(0);

    night(&mut sandbox, 1.4, &[]).exits(0);
    std::fs::remove_dir_all(accepted.0).unwrap();
    night(&mut sandbox, 1.4, &[]).exits(2).says(&["is no longer in runs", "collplan accept"]);
    sandbox.collplan(&["accept", "latest"]).exits(0);
    night(&mut sandbox, 1.4, &[]).exits(0);
}

#[test]
fn only_a_complete_run_among_the_others_can_be_accepted() {
    let sandbox = Sandbox::new();
    let run = imported(&sandbox, "log", 2, steady);
    sandbox
        .collplan(&["accept", run.name(), "--runs-dir", "other"])
        .exits(2)
        .says(&["is not in other"]);
    interrupt(&run, is_first_replicate);
    sandbox.collplan(&["accept", "log"]).exits(2).says(&["it is interrupted"]);
}
