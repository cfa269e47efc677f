//! Communication per step on the NVIDIA stand-in, whose times are a known function of the call.

use super::*;
use crate::standin::slowest_us;

const PLAN: &str = "\
backend = 'nccl'\nreplicates = 3\nwarmup = 1\nsamples = 2\nnum_devices = 2\n
[[collective]]\nname = 'grads | <b>'\nop = 'all_reduce'\nbytes = 100000\nper_step = 4\ntraced_us = 900\n
[[collective]]\nop = 'reduce_scatter'\nbytes = 60000\nper_step = 0.5\ntraced_us = 12\n";

fn gpus() -> Sandbox {
    Sandbox::new().with("LD_LIBRARY_PATH", crate::standin::nvidia::current())
}

/// What each call of [`PLAN`] adds to a step.
fn shares_us() -> [f64; 2] {
    [4.0 * slowest_us("all_reduce", 2, 100_000), 0.5 * slowest_us("reduce_scatter", 2, 30_000)]
}

#[track_caller]
fn assert_near(found: &serde_json::Value, expected: f64) {
    assert!((figure(found) - expected).abs() < 0.02, "{found} is not {expected}");
}

#[test]
fn a_slowdown_planted_on_one_call_shows_as_exactly_its_share_of_the_step() {
    let (mut sandbox, [large, small]) = (gpus(), shares_us());
    let plan = format!("{PLAN}[[expect]]\nmax_step_us = {}", large + 2.0 * small);
    let first = sandbox.run(&plan, &[]).exits(0);
    assert!(first.stdout.starts_with("Communication per step: "), "{}", first.stdout);
    let old = first
        .says(&["sum of isolated calls", "1 of 2 calls took over twice as long", "straggler"])
        .run_dir();
    let step = &line(&sandbox, "show latest --json").exits(0).json()["step"];
    ["us", "ci_low_us", "ci_high_us"].iter().for_each(|key| assert_near(&step[key], large + small));
    assert_eq!([&step["calls"][0]["waited"], &step["calls"][1]["waited"]], [true, false]);
    assert_has(
        &old.text("report.md"),
        &["**Communication per step: ", r"| grads \| &lt;b&gt;", "900 us"],
    );
    let resolved =
        line(&sandbox, &format!("plan {}/resolved.toml --json", old.name())).exits(0).json();
    assert_eq!(resolved["plan_hash"].as_str(), old.manifest()["plan_hash"].as_str());

    sandbox.set("STANDIN_FAULT", "slow,op=reduce_scatter,factor=3");
    sandbox.run(&plan, &[]).exits(1).says(&["max_step_us"]);
    let step = &line(&sandbox, "diff previous latest --json").exits(1).json()["step"];
    let percent = 100.0 * 2.0 * small / (large + small);
    assert_near(&step["old_us"], large + small);
    assert_near(&step["new_us"], large + 3.0 * small);
    ["change_percent", "ci_low_percent", "ci_high_percent"]
        .iter()
        .for_each(|key| assert_near(&step[key], percent));
    assert_eq!(step["calls"][0]["op"], "reduce_scatter");
    assert_near(&step["calls"][0]["step_change_percent"], percent);
    assert_near(&step["calls"][1]["step_change_us"], 0.0);

    let diff = line(&sandbox, "diff previous latest --out diff").exits(1);
    assert!(diff.stdout.lines().take(3).any(|line| line.starts_with("Communication per step: ")));
    line(&sandbox, "history plan --out history").says(&["step"]);
    for page in ["diff/diff.md", "history/history.md"] {
        assert_has(
            &std::fs::read_to_string(sandbox.path(page)).unwrap(),
            &["Communication per step"],
        );
    }
}

#[test]
fn a_call_without_a_time_makes_the_step_a_lower_bound_that_meets_no_limit() {
    let (mut sandbox, [large, _]) = (gpus(), shares_us());
    let plan = PLAN.replace("replicates = 3", "replicates = 1") + "[[expect]]\nmax_step_us = 1e9\n";
    let whole = sandbox.run(&plan, &[]).exits(0).run_dir();
    sandbox.set("STANDIN_FAULT", "wrong,op=reduce_scatter");
    sandbox.run(&plan, &[]).exits(3).says(&["per step: at least", "lacks 1 of 2 calls", "wrong"]);
    line(&sandbox, "check latest").exits(1).says(&["max_step_us", "at least"]);
    let step =
        &line(&sandbox, &format!("diff {} latest --json", whole.name())).exits(1).json()["step"];
    assert_eq!(step["at_least"], true);
    ["old_us", "new_us"].iter().for_each(|key| assert_near(&step[key], large));

    sandbox.unset("STANDIN_FAULT");
    let too_wide = plan.replace("per_step = 0.5", "per_step = 0.5\nnum_devices = 16");
    sandbox.run(&too_wide, &[]).exits(1).says(&["per step: at least", "skipped"]);
}

#[test]
fn each_variant_has_its_step_and_a_limit_needs_a_job() {
    let (sandbox, [large, small]) = (gpus(), shares_us());
    let variants = "[[variant]]\nname = 'a'\n[[variant]]\nname = 'b'\nenv = { STANDIN_FAULT = 'slow,from=5,factor=2' }";
    let plan = PLAN.replace("replicates = 3", "replicates = 2") + variants;
    sandbox.run(&plan, &[]).exits(0).says(&["per step with a: ", "per step with b: "]);
    line(&sandbox, "estimate latest").exits(2).says(&["RUN:VARIANT"]);
    assert_near(
        &line(&sandbox, "estimate latest:b --json").exits(0).json()["us"],
        2.0 * (large + small),
    );
    assert_near(
        &line(&sandbox, "diff latest:b latest:a --json").json()["step"]["change_percent"],
        -50.0,
    );

    sandbox.write("limit.toml", format!("[[expect]]\nmax_step_us = {}", 1.5 * (large + small)));
    line(&sandbox, "check latest --plan limit.toml").exits(1).says(&["with b"]);
    import_curve(&sandbox, [(1024, 5.0)]);
    line(&sandbox, "check latest --plan limit.toml").exits(1).says(&["no [[collective]]"]);
}

#[test]
fn an_overlapped_call_finds_its_case_whatever_matmul_the_planner_chose() {
    let (sandbox, call) =
        (Sandbox::new(), "op = 'all_reduce'\nbytes = 1024\nper_step = 2\noverlap = 'matmul'");
    let plan = format!(
        "backend = 'host'\nreplicates = 1\nsamples = 2\nnum_devices = 2\n[[collective]]\n{call}"
    );
    let run = sandbox.run(&plan, &["--json"]).exits(0).json();
    assert_near(
        &line(&sandbox, "estimate latest --json").exits(0).json()["us"],
        2.0 * figure(&run["cases"][0]["median_us"]),
    );
}
