//! Upgrades of the stand-in CANN, whose virtual times have no noise.

use serde_json::json;

use super::*;
use crate::standin::cann::{Cann, Layout};
use crate::support::*;

pub const PLAN: &str = "name = 'a3'\nbackend = 'hccl'\nops = ['all_reduce', 'all_gather']\nnum_devices = 2\n\
                    bytes_grid = { from = '1K', to = '256K', factor = 2 }\nreplicates = 3\n\
                    samples = 2\nwarmup = 2\n";

pub fn ascend() -> (Cann, Sandbox) {
    let (cann, mut sandbox) = (Cann::new(Layout::New), Sandbox::new());
    cann.variables().into_iter().for_each(|(name, value)| sandbox.set(name, value));
    (cann, sandbox)
}

#[test]
fn an_upgrade_shows_just_its_version_and_just_the_sizes_that_it_slowed() {
    let (cann, mut sandbox) = ascend();
    sandbox.run(PLAN, &["--label", "before"]).exits(0);
    let same = sandbox.run(PLAN, &["--baseline", "previous", "--json"]).exits(0).json();
    assert_eq!(same["diff"]["verdict"], "unchanged");

    cann.set_version("cann", "9.0.0");
    sandbox.set("STANDIN_FAULT", "slow,op=all_gather,from=8192,to=65536,factor=1.2");
    let slowed = sandbox.run(PLAN, &["--baseline", "before"]).exits(1);
    assert!(slowed.run_dir().0.join("report.md").exists());
    slowed.says(&["regression: 4 cases got slower", "8.5.0  9.0.0", "+20%", "8 KiB to 64 KiB"]);

    let diff = sandbox.collplan(&["diff", "previous", "latest", "--json"]).exits(1).json();
    assert_eq!(diff["stack_changes"], json!([{ "key": "cann", "old": "8.5.0", "new": "9.0.0" }]));
    assert_eq!(findings(&diff), ["regression sizes all_gather 8192..65536"]);
    let history = sandbox.collplan(&["history", "a3"]).exits(0).stdout;
    let marked = history.lines().map(|line| line.contains("cann 8.5.0 to 9.0.0"));
    assert_eq!(Vec::from_iter(marked), [false, false, false, true], "{history}");
}

#[test]
fn a_case_that_stops_passing_is_a_regression_and_exit_3_wins_over_1() {
    let (_cann, mut sandbox) = ascend();
    let plan = format!("{PLAN}[[expect]]\nop = 'all_gather'\nmax_us = 1e6\n");
    sandbox.run(&plan, &["--quick"]).exits(0);
    sandbox.set("STANDIN_FAULT", "wrong,op=all_gather,bytes=1024");
    let broken = sandbox.run(&plan, &["--quick", "--baseline", "latest"]).exits(3);
    broken.says(&["1 case stopped passing", "ok to wrong", "missed by 1 of 5", "1 not ok (wrong)"]);
    let diff = sandbox.collplan(&["diff", "previous", "latest", "--json"]).exits(1).json();
    assert_eq!(findings(&diff), ["regression status all_gather 1024..1024"]);
    assert!(diff["cases"].as_array().unwrap().iter().any(|case| case["new_us"].is_null()));
}

#[test]
fn an_export_to_hcom_imported_again_is_no_regression() {
    let (_cann, sandbox) = ascend();
    let plan = format!(
        "{PLAN}bench_mode = 'kernel'\ngrid_shape = [48, 8, 2]\n\
         [[sweep]]\nops = 'all_reduce'\nin_place = true\n\
         [[sweep]]\nops = ['all_gather', 'reduce_scatter', 'all_to_all']\n"
    );
    sandbox.run(&plan, &["--quick", "--label", "measured"]).exits(0);
    let overhead = "[[dispatch_overhead]]\nop = 'all_reduce'\nnum_devices = 2\nus = 7.7\n";
    sandbox.write("overhead.toml", overhead);
    for (folder, flags) in [("plain", &[][..]), ("added", &["--overhead", "overhead.toml"])] {
        let export = ["export", "measured", "--format", "hcom", "--out", folder];
        sandbox.collplan(&[&export, flags].concat()).exits(0);
        sandbox.collplan(&[&["import", folder], flags].concat()).exits(0);
        for [old, new] in [["measured", "latest"], ["latest", "measured"]] {
            sandbox.collplan(&["diff", old, new]).exits(0).says(&["20 cases: 20 unchanged"]);
        }
    }
}
