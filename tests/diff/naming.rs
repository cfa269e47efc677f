//! The ways to name a run.

use super::*;
use crate::support::*;

/// The directories that a diff compares.
fn compared(sandbox: &Sandbox, old: &str, new: &str) -> [std::path::PathBuf; 2] {
    let diff = sandbox.collplan(&["diff", old, new, "--json", "--fail-on", "none"]).exits(0).json();
    ["old", "new"].map(|side| sandbox.path(diff[side]["directory"].as_str().unwrap()))
}

#[test]
fn previous_is_the_complete_run_of_the_same_plan_before_the_other() {
    let sandbox = Sandbox::new();
    let run = |flags: &[&str]| sandbox.run(SMALL, flags).exits(0).run_dir();
    let first = run(&["--label", "first"]);
    sandbox.collplan(&["diff", "previous", "latest"]).exits(2).says(&["no earlier complete run"]);
    let second = run(&["--label", "second: tuned"]);
    let other_plan = run(&["--set", "samples=4"]);
    sandbox.collplan(&["diff", "previous", "latest"]).exits(2).says(&["has another plan"]);
    interrupt(&run(&[]), is_first_replicate);
    let last = run(&[]);

    for (old, new, expected) in [
        ("previous", "latest", [&second, &last]),
        ("latest", "previous", [&last, &second]),
        ("previous", "second: tuned", [&first, &second]),
        ("previous:default", "second: tuned:default", [&first, &second]),
        ("first", other_plan.name(), [&first, &other_plan]),
    ] {
        assert_eq!(compared(&sandbox, old, new), expected.map(|run| run.0.clone()), "{old} {new}");
    }
    sandbox.collplan(&["show", "previous"]).exits(0).says(&["(second: tuned)"]);
}

#[test]
fn a_damaged_previous_run_is_not_replaced_by_an_older_one() {
    let sandbox = Sandbox::new();
    let [first, second, _] = [(); 3].map(|()| imported(&sandbox, "any", 2, steady));
    second.edit("manifest.toml", |_| "<<<<<<< HEAD".into());
    sandbox.collplan(&["diff", "previous", "latest"]).exits(2).says(&["is damaged"]);
    sandbox.collplan(&["diff", first.name(), "latest"]).exits(0);
}
