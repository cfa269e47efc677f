//! Runs that were stored long ago, or have suffered since.

use crate::SMALL;
use crate::support::*;

#[test]
fn verify_names_each_damaged_file_and_no_figure_comes_from_one_silently() {
    let origin = Sandbox::new();
    let whole = origin.run(SMALL, &[]).exits(0).run_dir();
    origin.collplan(&["verify", "latest"]).exits(0).says(&["intact", "6 files"]);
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
