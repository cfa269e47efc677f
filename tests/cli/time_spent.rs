//! The record of where a run's time went.

use std::collections::BTreeSet;
use std::time::Instant;

use super::SMALL;
use crate::support::*;

fn total_ms(row: &Row) -> f64 {
    let phases = row.iter().filter(|(column, ms)| column.ends_with("_ms") && !ms.is_empty());
    phases.map(|(column, _)| number(row, column)).sum()
}

#[test]
fn the_phases_add_up_to_the_wall_time_and_the_report_shows_them() {
    let (sandbox, began) = (Sandbox::new(), Instant::now());
    let run = sandbox.run(SMALL, &[]).exits(0).run_dir();
    let command_ms = began.elapsed().as_secs_f64() * 1e3;
    let (rows, replicates) = (run.rows("time_spent.csv"), run.rows("replicates.csv"));

    let owner = |row: &Row| ["launch", "replicate", "case_id"].map(|column| row[column].clone());
    let (of_cases, rest): (Vec<_>, Vec<_>) = rows.iter().partition(|it| !it["case_id"].is_empty());
    let owners = BTreeSet::from_iter(of_cases.iter().copied().map(owner));
    assert_eq!((of_cases.len(), owners), (8, replicates.iter().map(owner).collect()));
    for row in of_cases {
        assert!(["filling_ms", "checking_ms", "timed_ms"].iter().all(|it| number(row, it) > 0.0));
        let own = replicates.iter().find(|it| owner(it) == owner(row)).unwrap();
        assert!(number(row, "timed_ms") * 1e3 >= number(own, "median_us"));
    }
    let launches = Vec::from_iter(rest.iter().filter(|row| !row["launch"].is_empty()));
    assert_eq!(launches.len(), 2);
    for phase in ["starting_ms", "joining_ms", "allocating_ms", "closing_ms", "saving_ms"] {
        assert!(launches.iter().all(|row| number(row, phase) > 0.0));
    }
    assert!(number(&rows[0], "probing_ms") > 0.0);
    assert!(rows.iter().map(total_ms).sum::<f64>() < command_ms);
    assert_has(&run.text("report.md"), &["## Where the time went", "| Timed calls |", "100.0%"]);
}

#[test]
fn a_resumed_run_adds_its_time_after_a_line_that_was_cut_short() {
    let sandbox = Sandbox::new();
    let run = sandbox.run(SMALL, &[]).exits(0).run_dir();
    let before = run.rows("time_spent.csv");
    // As a kill leaves it.
    let mut manifest = run.manifest();
    manifest["status"] = "running".into();
    manifest["checksums"].as_table_mut().unwrap().remove("time_spent.csv");
    run.edit("manifest.toml", |_| manifest.to_string());
    run.edit("time_spent.csv", |text| text + "3,3,,,1");
    sandbox.run(SMALL, &["--resume"]).exits(0);
    let after = run.rows("time_spent.csv");
    assert_eq!((&after[..before.len()], after.len()), (&before[..], before.len() + 1));
    sandbox.collplan(&["verify", "latest"]).exits(0);
}
