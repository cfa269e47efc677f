//! `--junit`.

use super::upgrade::{PLAN, ascend};
use super::*;
use crate::support::*;

/// The names of the failed tests. Also checks the counts that the file states.
#[track_caller]
fn failed_tests(sandbox: &Sandbox) -> Vec<String> {
    let xml = RunDir(sandbox.path("out")).text("junit.xml");
    let tests = Vec::from_iter(xml.split("<testcase ").skip(1));
    let failed = tests.iter().filter(|test| test.contains("<failure "));
    let names = Vec::from_iter(failed.map(|test| test.split('"').nth(3).unwrap().to_owned()));
    let counts = format!("\"collplan\" tests=\"{}\" failures=\"{}\"", tests.len(), names.len());
    assert_has(&xml, &[&counts]);
    assert!(!tests.is_empty());
    names
}

const FILE: [&str; 2] = ["--junit", "out/junit.xml"];

#[test]
fn run_diff_and_check_have_a_failed_test_exactly_if_they_do_not_exit_0() {
    let (_cann, mut sandbox) = ascend();
    let plan = format!("{PLAN}[[expect]]\nop = 'all_gather'\nmax_us = 1e3\n");
    let gate = [&["--baseline", "previous"], &FILE[..]].concat();
    let failed = |sandbox: &Sandbox, command: &[&str], code| {
        sandbox.collplan(&[command, &FILE].concat()).exits(code);
        failed_tests(sandbox)
    };
    for _ in 0..2 {
        sandbox.run(&plan, &gate).exits(0);
        assert_eq!(failed_tests(&sandbox), [""; 0]);
    }
    assert_eq!(failed(&sandbox, &["diff", "previous", "latest"], 0), [""; 0]);
    assert_eq!(failed(&sandbox, &["check", "latest"], 0), [""; 0]);

    sandbox.set("STANDIN_FAULT", "slow,op=all_gather,factor=1000");
    let [limit, series] =
        ["max_us = 1000 for op=all_gather", "all_gather bf16, 2 ranks, tier 1, event"];
    sandbox.run(&plan, &gate).exits(1);
    assert_eq!(failed_tests(&sandbox), [limit, series]);
    assert_eq!(failed(&sandbox, &["diff", "previous", "latest"], 1), [series]);
    assert_eq!(failed(&sandbox, &["diff", "previous", "latest", "--fail-on", "none"], 0), [""; 0]);
    assert_eq!(failed(&sandbox, &["check", "latest"], 1), [limit]);

    sandbox.set("STANDIN_FAULT", "wrong,op=all_gather,bytes=1024");
    sandbox.run(PLAN, &FILE).exits(3);
    assert_eq!(failed_tests(&sandbox), [series]);
    assert_eq!(failed(&sandbox, &["diff", "latest", "no-such-run"], 2), ["command"]);
    std::fs::remove_dir_all(sandbox.path("out")).unwrap();
    assert_eq!(failed(&sandbox, &["run", "no-such-plan.toml"], 2), ["command"]);
}

#[test]
fn users_text_stays_text_and_a_file_that_cannot_be_written_starts_nothing() {
    let sandbox = Sandbox::new();
    sandbox.run(SMALL, &["--junit", "plan.toml/junit.xml"]).exits(4).says(&["cannot write"]);
    assert!(sandbox.runs().is_empty());

    imported(&sandbox, "log", 1, steady);
    sandbox.write("limits.toml", "[[expect]]\nvariant = \"<a&\\\"b\\u0007\\uffff>\"\nmax_us = 1\n");
    sandbox.collplan(&[&["check", "log", "--plan", "limits.toml"], &FILE[..]].concat()).exits(1);
    assert_eq!(failed_tests(&sandbox), ["max_us = 1 for variant=&lt;a&amp;&quot;b &gt;"]);
}
