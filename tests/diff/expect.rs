//! `[[expect]]` and `check`.

use super::*;
use crate::support::*;

const MET: &str =
    "[[expect]]\nop = ['AllReduce', 'allgather']\nto_bytes = '1 kb'\nmax_us = '1e9'\n";
const MISSED: &str = "[[expect]]\nop = 'all_reduce'\nmin_busbw_gb_per_s = 1e9\n";

#[test]
fn a_missed_expectation_is_in_the_exit_code_the_terminal_and_the_report() {
    let sandbox = Sandbox::new();
    let plain = sandbox.run(SMALL, &[]).exits(0).run_dir();
    sandbox.collplan(&["check", "latest"]).exits(2).says(&["no [[expect]]", "--plan"]);
    sandbox.run(&[SMALL, MET].concat(), &[]).exits(0).says(&["1 expectation met"]);
    sandbox.collplan(&["check", "latest"]).exits(0).says(&["met by 2 cases"]);

    let said = ["1 of 2 expectations missed", "missed by 2 of 2 cases", "GB/s at"];
    let run = sandbox.run(&[SMALL, MET, MISSED].concat(), &[]).exits(1).says(&said).run_dir();
    assert_eq!(run.manifest()["run_id"], plain.manifest()["run_id"]);
    assert_eq!(run.manifest()["status"].as_str(), Some("complete"));
    assert_has(&run.text("report.md"), &["Expectations", "**missed**", "op=all_reduce"]);
    sandbox.collplan(&["check", "latest"]).exits(1).says(&said);
    let shown = sandbox.collplan(&["show", "latest", "--json"]).exits(0).json();
    assert_eq!(shown["expectations"][1]["met"], false);

    let resolved = run.0.join("resolved.toml");
    sandbox
        .collplan(&["check", plain.name(), "--plan", resolved.to_str().unwrap()])
        .exits(1)
        .says(&said);
    run.edit("resolved.toml", |text| text[..text.rfind("[[expect]]").unwrap()].into());
    sandbox.collplan(&["check", "latest"]).exits(2).says(&["resolved.toml has changed"]);
}

#[test]
fn limits_hold_for_exactly_the_selected_sizes() {
    let sandbox = Sandbox::new();
    imported(&sandbox, "log", 3, steady);
    for (keys, code, words) in [
        ("to_bytes = '4K'\nmax_us = 31", 0, "met by 3 cases"),
        ("to_bytes = '8K'\nmax_us = 31", 1, "missed by 1 of 4 cases"),
        ("from_bytes = '1M'\nmin_busbw_gb_per_s = 9", 0, "GB/s at 1 MiB"),
        ("from_bytes = '512K'\nmin_busbw_gb_per_s = 9", 1, "GB/s at 512 KiB"),
        ("message_bytes = 2e3\nmax_us = 1e9", 1, "selects no measured case"),
        ("max_us = 1e9\nmin_busbw_gb_per_s = 1", 1, "1 of 2 expectations missed"),
    ] {
        sandbox.write("limits.toml", format!("\u{feff}[[expect]]\n{keys}\n").replace('\n', "\r\n"));
        sandbox.collplan(&["check", "log", "--plan", "limits.toml"]).exits(code).says(&[words]);
    }
    let checked = sandbox.collplan(&["check", "log", "--plan", "limits.toml", "--json"]).json();
    assert_eq!(checked["met"], false);
    let floor = &checked["expectations"][0];
    assert!((0.100..0.104).contains(&floor["worst"].as_f64().unwrap()), "{floor}");
    assert_eq!(floor["missed_case_ids"].as_array().unwrap().len(), 7);
}

#[test]
fn one_that_selects_nothing_is_foreseen_and_missed() {
    let sandbox = Sandbox::new();
    let plan = format!("{SMALL}tier_names = ['rack', 'node']\n{MET}topology_tier = 'Rack'\n");
    sandbox.run(&plan, &[]).exits(1).says(&["will be missed", "topology_tier=0", "selects no"]);
    sandbox.run(&plan.replace("'Rack'", "'node'"), &[]).exits(0);
}

#[test]
fn an_unfinished_run_has_not_met_them_and_a_resumed_one_keeps_its_own() {
    let sandbox = Sandbox::new();
    let run = sandbox.run(&[SMALL, MET].concat(), &[]).exits(0).run_dir();
    interrupt(&run, is_first_replicate);
    sandbox.collplan(&["check", "latest"]).exits(1).says(&["unfinished", "2 not ok (pending)"]);
    interrupt(&run, |_| false);
    let resumed = sandbox.run(&[SMALL, MISSED].concat(), &["--resume"]);
    resumed.exits(0).says(&["keeps the expectations that it began with"]);
}

#[test]
fn every_mistake_in_them_is_shown_before_anything_starts() {
    let sandbox = Sandbox::new();
    let tables = "[[expect]]\nops = 'all_reduce'\n\
                  [[expect]]\nop = 'all_gahter'\nfrom_bytes = '1M'\nto_bytes = '1K'\nmax_us = '5ms'\n\
                  replicates = 3\n";
    sandbox.run(&[SMALL, tables].concat(), &[]).exits(2).says(&[
        "unknown key `ops`; did you mean `op`",
        "needs a limit",
        "did you mean `all_gather`",
        "runs backwards",
        "`5ms` is not a number",
        "`replicates` belongs at the top",
        "6 mistakes",
    ]);
    assert!(sandbox.runs().is_empty());

    imported(&sandbox, "log", 1, steady);
    sandbox.write("limits.toml", format!("{MET}[[expcet]]\nmax_us = 1\n"));
    sandbox.collplan(&["check", "log", "--plan", "limits.toml"]).exits(2).says(&["`expcet`"]);
}
