//! Runs that were stored by an earlier release, or damaged since.

use super::SMALL;
use crate::support::*;

/// The fixture is as a release wrote it, less its reports. It must never be edited.
#[test]
fn a_run_of_format_1_opens_whole_reports_and_diffs() {
    let sandbox = Sandbox::new();
    let stored = RunDir(shipped("tests/fixtures/format-1").into());
    let run = stored.copy_into(&sandbox);
    let name = run.name();
    for command in ["verify", "show", "report", "check"] {
        sandbox.collplan(&[command, name]).exits(0);
    }
    for command in [&["list"][..], &["history", "format-1"]] {
        sandbox.collplan(command).exits(0).says(&["format-1"]);
    }
    assert_eq!(run.text("manifest.toml"), stored.text("manifest.toml"));
    for table in ["summary.csv", "series.csv"] {
        let (then, now) = (stored.rows(table), run.rows(table));
        assert_eq!(then.len(), now.len());
        for (then, now) in then.iter().zip(&now) {
            // That mean was arithmetic, and is now geometric.
            let kept = then.iter().filter(|(column, _)| *column != "mean_speedup");
            kept.for_each(|(column, cell)| assert_eq!(&now[column], cell, "{column}"));
        }
    }
    assert_has(&run.text("report.md"), &["all_reduce", "exited with code 7"]);

    // Its plan still means the same, so a new run of it matches case for case.
    let again = sandbox.collplan(&["run", &format!("{name}/resolved.toml")]).exits(3).run_dir();
    assert_eq!(again.manifest()["plan_hash"], stored.manifest()["plan_hash"]);
    let diff = sandbox.collplan(&["diff", name, again.name(), "--fail-on=none", "--json"]);
    let diff = diff.exits(0).says(&["on host changed from version 1 to 2"]);
    let compared = diff.json()["cases"].as_array().unwrap().clone();
    assert!(compared.iter().all(|case| case["verdict"] != "added" && case["verdict"] != "removed"));
    assert_eq!(compared.iter().filter(|case| case["change_percent"].is_number()).count(), 16);
}

#[test]
fn verify_names_each_damaged_file_and_no_figure_comes_from_one_silently() {
    let origin = Sandbox::new();
    let whole = origin.run(SMALL, &[]).exits(0).run_dir();
    origin.collplan(&["verify", "latest"]).exits(0).says(&["intact", "8 files"]);
    for file in whole.manifest()["checksums"]
        .as_table()
        .unwrap()
        .keys()
        .map(String::as_str)
        .chain(["manifest.toml"])
    {
        let sandbox = Sandbox::new();
        let run = whole.copy_into(&sandbox);
        run.edit(file, |text| text[..text.len() / 2].into());
        sandbox.collplan(&["verify", run.name()]).exits(1).says(&[file]);
        sandbox.collplan(&["report", run.name()]).says(&[file]);
    }
    whole.edit("raw_measurements.csv", |text| text.replacen(",1,1,1,", ",1,1,1,9", 1));
    origin.collplan(&["show", "latest"]).exits(0).says(&["raw_measurements.csv has changed"]);
}

#[test]
fn a_damaged_or_newer_run_is_named_and_does_not_hide_the_others() {
    let sandbox = Sandbox::new();
    let [damaged, sound, newer] = [(); 3].map(|()| sandbox.run(SMALL, &[]).exits(0).run_dir());
    damaged.edit("manifest.toml", |_| "<<<<<<< HEAD".into());
    newer.edit("manifest.toml", |text| {
        text.replace("format = 1", "format = 2").replace("[counts]", "[tallies]")
    });
    let listed = sandbox
        .collplan(&["list", "--json"])
        .exits(0)
        .says(&["is damaged", "newer format 2"])
        .json();
    assert_eq!(listed.as_array().unwrap().len(), 1);
    sandbox.collplan(&["show", sound.name()]).exits(0);
    for command in [["show", newer.name()], ["verify", newer.name()], ["show", "latest"]] {
        sandbox.collplan(&command).exits(2).says(&["upgrade collplan"]);
    }
}

#[test]
fn a_run_survives_a_commit_and_a_clone_that_converts_line_ends() {
    let sandbox = Sandbox::new();
    let run = sandbox.run(&SMALL.replacen('\n', "\r\n", 2), &[]).exits(0).run_dir();
    for arguments in
        [&["init"][..], &["add", "runs"], &["commit", "-m", "Add a run"], &["clone", ".", "copy"]]
    {
        sandbox.git(&[&["-c", "core.autocrlf=true"], arguments].concat());
    }
    for command in ["verify", "report"] {
        sandbox.collplan(&[command, "latest", "--runs-dir", "copy/runs"]).exits(0);
    }
    let copy = RunDir(sandbox.path("copy/runs").join(run.0.file_name().unwrap()));
    assert_eq!(copy.text("report.md"), run.text("report.md"));
}
