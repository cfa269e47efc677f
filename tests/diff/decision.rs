//! What a team must not let through: each of these makes `diff` exit 1.

use super::*;
use crate::support::*;

/// Imports a log of twelve sizes for each launch. Size `n` takes `factor(n)` times the launch's
/// level times its usual time, give or take 1%.
fn launches(sandbox: &Sandbox, label: &str, levels: &[f64], factor: impl Fn(u32) -> f64) {
    let mut rng = fastrand::Rng::with_seed(sandbox.runs().len() as u64);
    let files = levels.iter().enumerate().map(|(launch, level)| {
        let rows = (0..12).map(|n| {
            let us = f64::from(10 * (n + 1)) * level * factor(n) * (0.99 + 0.02 * rng.f64());
            format!("{}  {us:.2}\n", 256 << n)
        });
        let top = "# OSU MPI Allreduce Latency Test v7.4\n# Datatype: MPI_FLOAT.\n# Size  Avg Latency(us)\n";
        sandbox.write(&format!("{launch}.log"), top.to_owned() + &String::from_iter(rows));
        format!("{launch}.log")
    });
    let files = Vec::from_iter(files);
    let flags = ["import", "--name", "osu", "--label", label, "--num-devices", "2"];
    let files = files.iter().map(String::as_str);
    sandbox.collplan(&Vec::from_iter(flags.into_iter().chain(files))).exits(0);
}

#[test]
fn a_far_slower_launch_hides_no_regression_and_two_speeds_are_suspect() {
    let sandbox = Sandbox::new();
    launches(&sandbox, "old", &[1.0; 5], steady);
    for (levels, words) in [
        ([1.2, 1.2, 1.2, 1.2, 2.0], "NO GO  regression: 12 cases got slower"),
        ([2.0, 2.0, 2.0, 2.0, 10.0], "NO GO  regression: 12 cases got slower"),
        ([2.0, 1.0, 2.0, 1.0, 2.0], "two speeds: 3 of 5 launches are slow"),
    ] {
        launches(&sandbox, "new", &levels, steady);
        sandbox.collplan(&["diff", "old", "new"]).exits(1).says(&[words]);
    }
}

#[test]
fn one_lucky_launch_among_many_is_no_second_speed() {
    let sandbox = Sandbox::new();
    launches(&sandbox, "old", &[1.0; 5], steady);
    launches(&sandbox, "new", &[&[1.0][..], &[2.0; 11]].concat(), steady);
    let diff = sandbox.collplan(&["diff", "old", "new", "--json"]).exits(1).json();
    assert_eq!(findings(&diff), ["regression series all_reduce 256..524288"]);
}

#[test]
fn a_large_slowdown_in_one_log_is_suspect_and_says_what_to_run() {
    let sandbox = Sandbox::new();
    launches(&sandbox, "old", &[1.0], steady);
    launches(&sandbox, "all", &[1.2], steady);
    launches(&sandbox, "one", &[1.0], |n| if n == 5 { 10.0 } else { 1.0 });
    let said = ["NO GO  suspect: 12 cases may be much slower", "To settle", "collplan import LOG"];
    sandbox.collplan(&["diff", "old", "all"]).exits(1).says(&said);
    let one = sandbox.collplan(&["diff", "old", "one", "--json"]).exits(1).json();
    assert_eq!(findings(&one), ["suspect sizes all_reduce 8192..8192"]);
    assert_eq!((&one["go"], &one["reasons"][0]["kind"]), (&false.into(), &"suspect".into()));
    sandbox.collplan(&["diff", "old", "all", "--fail-on", "regression"]).exits(0).says(&["NO GO"]);
}

/// Rewrites a table of the run as if it had been measured so.
fn rewrite(run: &RunDir, file: &str, change: impl Fn(&mut Row)) {
    let header = csv::Reader::from_path(run.0.join(file)).unwrap().headers().unwrap().clone();
    let rows = run.rows(file);
    let mut table = csv::Writer::from_path(run.0.join(file)).unwrap();
    table.write_record(&header).unwrap();
    for mut row in rows {
        change(&mut row);
        table.write_record(header.iter().map(|column| &row[column])).unwrap();
    }
    let mut manifest = run.manifest();
    manifest["checksums"].as_table_mut().unwrap().remove(file);
    run.edit("manifest.toml", |_| manifest.to_string());
}

/// Two runs of four cases on the host, in which every sample takes 10 us.
fn two_equal_runs(sandbox: &Sandbox) -> [RunDir; 2] {
    ["old", "new"].map(|label| {
        let flags = ["--label", label, "--set", "samples=20", "--set", "replicates=3"];
        let run = sandbox.run(SMALL, &flags).exits(0).run_dir();
        for (file, column) in
            [("replicates.csv", "median_us"), ("raw_measurements.csv", "duration_us")]
        {
            rewrite(&run, file, |row| drop(row.insert(column.into(), "10".into())));
        }
        run
    })
}

#[test]
fn a_tail_that_rose_twentyfold_is_a_regression() {
    let sandbox = Sandbox::new();
    let [_, new] = two_equal_runs(&sandbox);
    sandbox.collplan(&["diff", "old", "new"]).exits(0).says(&["GO  unchanged"]);
    rewrite(&new, "raw_measurements.csv", |row| {
        if ["3", "9"].contains(&&*row["sample"]) {
            row.insert("duration_us".into(), "200".into());
        }
    });
    let said = ["regression: 4 cases got a longer tail", "+1900%", "p95 10.0 us to 200 us"];
    sandbox.collplan(&["diff", "old", "new", "--out", "out"]).exits(1).says(&said);
    let out = RunDir(sandbox.path("out"));
    assert_has(&out.text("diff.html"), &["95th percentile", "p95 +1900%"]);
    assert_eq!(number(&out.rows("diff.csv")[0], "new_p95_us"), 200.0);
    let diff = sandbox.collplan(&["diff", "old", "new", "--json"]).json();
    assert_eq!(diff["findings"][0]["scope"], "tail");
}

#[test]
fn a_broken_new_run_fails_whatever_its_times() {
    let sandbox = Sandbox::new();
    let [old, new] = two_equal_runs(&sandbox);
    let first = new.rows("cases.csv")[0]["case_id"].clone();
    let drop_first = |run: &RunDir| {
        run.edit("cases.csv", |text| {
            text.split_inclusive('\n').filter(|row| !row.starts_with(&first)).collect()
        });
        rewrite(run, "cases.csv", |_| ());
        let mut manifest = run.manifest();
        manifest["counts"]["cases"] = 3.into();
        run.edit("manifest.toml", |_| manifest.to_string());
    };
    let set_status = |status: &str| {
        rewrite(&new, "replicates.csv", |row| {
            if row["case_id"] == first {
                row.insert("status".into(), status.into());
            }
        });
    };
    // Checks the first reason, and then undoes the change.
    let saved = [&old, &new].map(|run| (run, run.files()));
    let fails = |kind: &str, words: &str| {
        sandbox.collplan(&["diff", "old", "new"]).exits(1).says(&[&format!("NO GO  {words}")]);
        let diff = sandbox.collplan(&["diff", "old", "new", "--fail-on", "none", "--json"]);
        assert_eq!(diff.exits(0).json()["reasons"][0]["kind"], kind);
        for (run, files) in &saved {
            files.iter().for_each(|(name, bytes)| std::fs::write(run.0.join(name), bytes).unwrap());
        }
    };

    for (status, words) in [("wrong", "gave wrong results"), ("failed", "failed")] {
        drop_first(&old);
        set_status(status);
        fails("failed", &format!("1 case of the new run {words}"));
    }
    interrupt(&new, |_| false);
    fails("unmeasured", "4 cases of the new run did not get all replicates");
    interrupt(&old, |_| false);
    fails("unmeasured", "no case was measured in both runs");
    drop_first(&new);
    fails("missing", "the new run lacks 1 case");
    new.edit("ranks.csv", |text| text + "torn");
    fails("damaged", "the new run is damaged: ranks.csv has changed");
}

#[test]
fn earlier_runs_of_the_plan_give_the_noise_between_runs() {
    let sandbox = Sandbox::new();
    launches(&sandbox, "old", &[1.0; 3], steady);
    launches(&sandbox, "early", &[1.07; 3], steady);
    sandbox.collplan(&["diff", "old", "early"]).exits(1);
    for level in [1.035, 0.965, 1.035, 0.97] {
        launches(&sandbox, "usual", &[level; 3], steady);
    }
    launches(&sandbox, "late", &[1.07; 3], steady);
    sandbox.collplan(&["diff", "old", "late"]).exits(0).says(&["is from 5 passing runs"]);
    launches(&sandbox, "slow", &[1.4; 3], steady);
    sandbox.collplan(&["diff", "old", "slow"]).exits(1);
}
