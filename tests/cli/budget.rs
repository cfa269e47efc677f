//! `run --budget`, and the duration that `plan` estimates. A script takes the time.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::support::processes::{send, wait_for};
use crate::support::*;

/// The Nth launch sleeps for line N of `sleeps` and prints line N of `times`, or their last lines.
const SCRIPT: &str = r#"echo >> count
line() { sed -n "$(wc -l < count){p;q};\$p" "$1"; }
sleep "$(line sleeps)"
line times"#;

fn plan(keys: &str) -> String {
    format!(
        "name = 'paced'\nops = 'all_reduce'\nnum_devices = 2\nbytes_grid = '4M'\n{keys}\n\
         [[variant]]\nname = 'script'\ncommand = ['sh', 'pace.sh', '{{bytes}}']\n\
         result = {{ regex = '([0-9.]+)', unit = 'us' }}\n"
    )
}

fn pace(sandbox: &Sandbox, sleeps: &str, times: &str) {
    sandbox.write("pace.sh", SCRIPT);
    sandbox.write("count", "");
    for (file, lines) in [("sleeps", sleeps), ("times", times)] {
        sandbox.write(file, lines.replace(' ', "\n") + "\n");
    }
}

fn paced(sleeps: &str, times: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    pace(&sandbox, sleeps, times);
    sandbox
}

/// Interrupts a run after so many rounds, and makes its record say that each took an hour. So
/// under `BUDGET` no further round fits, however busy this machine is.
fn slow_run(sandbox: &Sandbox, plan: &str, rounds: usize, times: &str) {
    pace(sandbox, &format!("{}50 0", "0 ".repeat(rounds)), times);
    sandbox.write("plan.toml", plan);
    let running = sandbox.start(sandbox.command(&["run", "plan.toml"]));
    let launches = || std::fs::read_to_string(sandbox.path("count")).unwrap().len();
    wait_for("the next round", || (launches() > rounds).then_some(()));
    send(running.id(), Signal::TERM);
    let run = running.finish().exits(130).run_dir();
    let mut manifest = run.manifest();
    manifest["checksums"].as_table_mut().unwrap().remove("time_spent.csv");
    run.edit("manifest.toml", |_| manifest.to_string());
    let rows = (1..=rounds).map(|round| format!("{round},{round},3600000\n"));
    run.edit("time_spent.csv", |_| {
        format!("launch,replicate,timed_ms\n{}", String::from_iter(rows))
    });
}

const BUDGET: [&str; 2] = ["--resume", "--budget=1h"];

#[test]
fn rounds_that_do_not_fit_are_left_out_said_so_and_resumed() {
    let (sandbox, plan) = (Sandbox::new(), plan("replicates = 5"));
    slow_run(&sandbox, &plan, 3, "100 101 102");
    let said = ["round 4 does not start", "ended by its budget after 3 of 5 planned replicates"];
    let ended = sandbox.run(&plan, &BUDGET).exits(0).says(&said);
    let run = ended.says(&["3 whole rounds", "typical median is within", "--resume"]).run_dir();
    assert_has(&run.text("report.md"), &[said[1], "3 of 5 |", "typical median is within"]);
    sandbox.collplan(&["list"]).exits(0).says(&["(cut short by --budget)"]);
    let shown = sandbox.collplan(&["show", "latest", "--json"]).exits(0).json();
    let (budget, case) = (&shown["budget"], &shown["cases"][0]);
    assert_eq!((&shown["replicates"], &budget["whole_rounds"]), (&5.into(), &3.into()));
    assert_eq!((&case["status"], &budget["cut_short"]), (&"ok".into(), &true.into()));
    let reach = 100.0 * (case["ci_high_us"].as_f64().unwrap() / 101.0 - 1.0);
    assert_close(budget["precision"]["worst_percent"].as_f64().unwrap(), reach);

    let resumed = sandbox.run(&plan, &["--resume"]).exits(0);
    assert!(!resumed.stdout.contains("budget") && !resumed.stderr.contains("--resume"));
    assert_eq!((sandbox.runs().len(), column(&run.summary(), "replicates")), (1, vec!["5"]));
}

#[test]
fn time_to_spare_adds_no_rounds() {
    let sandbox = paced("0", "100");
    let ended = sandbox.run(&plan("replicates = 2"), &["--budget=1h", "--json"]).exits(0);
    let budget = &ended.json()["budget"];
    assert_eq!((&budget["whole_rounds"], &budget["cut_short"]), (&2.into(), &false.into()));
    sandbox.run(&plan(""), &["--budget=10"]).exits(2).says(&["needs a unit"]);
    let soak = "backend = 'host'\nops = 'all_reduce'\nnum_devices = 2\nsoak = '1h'";
    sandbox.run(soak, &["--budget=1h"]).exits(2).says(&["a soak of 1 h does not fit"]);
}

#[test]
fn a_first_round_that_does_not_fit_is_stopped_and_can_be_resumed() {
    let (sandbox, began) = (paced("50 0", "100"), Instant::now());
    let said = ["ran out before the first round was whole", "--resume", "1 pending"];
    sandbox.run(&plan(""), &["--budget=2s"]).exits(4).says(&said);
    assert!(began.elapsed() < Duration::from_secs(40));
    sandbox.assert_nothing_is_left();
    pace(&sandbox, "0", "100");
    sandbox.run(&plan(""), &["--resume"]).exits(0).says(&["resuming", "complete; 1 case: 1 ok"]);
}

#[test]
fn the_rounds_so_far_decide_whether_the_next_one_starts() {
    let ended = paced("3.2", "100").run(&plan(""), &["--budget=8s"]);
    ended.exits(0).says(&["round 2 does not start", "1 whole round within"]);
}

const STEADY: &str = "100 100.1 99.9 100";

fn with_baseline() -> Sandbox {
    let sandbox = paced("0", STEADY);
    sandbox.run(&plan("replicates = 5"), &["--label=old"]).exits(0);
    sandbox
}

/// The gate, where the budget holds so many rounds.
fn gated(sandbox: &Sandbox, rounds: usize, times: &str) -> Ended {
    slow_run(sandbox, &plan("replicates = 5"), rounds, times);
    sandbox.run(&plan("replicates = 5"), &[&BUDGET[..], &["--baseline=previous"]].concat())
}

#[test]
fn fewer_rounds_pass_the_gate_and_a_later_diff_only_if_they_decide() {
    let sandbox = with_baseline();
    let said = ["NO GO", "after 2 of 5 planned replicates", "is not ruled out"];
    gated(&sandbox, 2, "95 120").exits(1).says(&said);
    sandbox.collplan(&["diff", "old", "latest"]).exits(1).says(&said);
    sandbox.collplan(&["diff", "latest", "old"]).exits(1).says(&["ended the old run"]);
    let said = ["The precision is unknown", "how launches differ"];
    gated(&with_baseline(), 1, "100").exits(1).says(&said);
    let ended = gated(&with_baseline(), 4, STEADY).exits(0);
    ended.says(&["after 4 of 5", "The p95 of 1 case is not compared"]);
}

#[test]
fn an_old_run_of_one_round_decides_nothing_for_a_new_one_that_was_cut_short_too() {
    let sandbox = Sandbox::new();
    gated(&sandbox, 1, STEADY).exits(0);
    gated(&sandbox, 4, STEADY).exits(1).says(&["ended the old run"]);
}

#[test]
fn a_resumed_run_is_not_its_own_baseline() {
    let (sandbox, said) = (Sandbox::new(), ["has no baseline yet"]);
    gated(&sandbox, 2, STEADY).exits(0).says(&said);
    sandbox.run(&plan("replicates = 5"), &["--resume", "--baseline=previous"]).exits(0).says(&said);
}

#[test]
fn a_round_that_overruns_is_stopped_and_does_not_pass_the_gate() {
    let sandbox = with_baseline();
    pace(&sandbox, "0 0 0 0 50", STEADY);
    let ended = sandbox.run(&plan("replicates = 5"), &["--budget=5s", "--baseline=old"]);
    ended.exits(1).says(&["in the middle of round 5", "may have hung", "4 whole rounds"]);
    sandbox.assert_nothing_is_left();
    sandbox.collplan(&["check", "latest"]).exits(1).says(&["the budget stopped round 5"]);
}

#[test]
fn auto_uses_the_budget_and_names_what_is_undecided() {
    let (sandbox, plan) = (Sandbox::new(), plan("replicates = 'auto'"));
    slow_run(&sandbox, &plan, 6, "100 150 70 130 60 100");
    let ended = sandbox.run(&plan, &BUDGET).exits(0);
    let ended = ended.says(&["ended the run with 1 series undecided", "6 whole rounds"]);
    assert!(!ended.stderr.contains("--resume"));
}

#[test]
fn plan_estimates_the_duration_from_the_last_run_of_its_name() {
    let sandbox = paced("0.2", "100");
    let estimate = |keys: &str, said: &[&str]| {
        sandbox.write("plan.toml", plan(keys));
        sandbox.collplan(&["plan", "plan.toml"]).exits(0).says(said);
        sandbox.collplan(&["plan", "plan.toml", "--json"]).exits(0).json()["duration"].clone()
    };
    assert!(estimate("replicates = 2", &["duration: unknown"]).is_null());
    let run = sandbox.run(&plan("replicates = 2"), &[]).exits(0).run_dir();
    let rows = run.rows("time_spent.csv");
    let timed = rows.iter().filter(|row| !row["case_id"].is_empty());
    let timed = timed.map(|row| number(row, "timed_ms") / 1e3).sum::<f64>();

    let same = estimate("replicates = 2", &["duration: about", "from runs/paced-"]);
    assert!(run.name().ends_with(same["from_run"].as_str().unwrap()));
    assert_eq!((&same["same_plan"], &same["shared_cases"]), (&true.into(), &1.into()));
    assert!(2.0 * same["round_seconds"].as_f64().unwrap() >= timed - 0.002);
    let longer = estimate("replicates = 12", &["another version of the plan"]);
    let seconds = |duration: &serde_json::Value, field| duration[field].as_f64().unwrap();
    let added = seconds(&longer, "seconds") - seconds(&same, "seconds");
    assert!((added - 10.0 * seconds(&same, "round_seconds")).abs() < 0.02);
}
