//! `run --resume`.

use std::collections::BTreeSet;

use super::SMALL;
use super::random_signals::Dice;
use crate::support::*;

/// A run of [`SMALL`] as a kill in the middle of a save leaves it: five replicates committed,
/// the samples of the other three without their rows, and a torn line.
fn killed_run(sandbox: &Sandbox) -> RunDir {
    let run = sandbox.run(SMALL, &[]).exits(0).run_dir();
    run.edit("manifest.toml", |text| {
        let unsealed = ["\"ranks.csv", "\"raw_", "\"replicates.csv", "ended"];
        let kept = text
            .split_inclusive('\n')
            .filter(|line| !unsealed.iter().any(|start| line.starts_with(start)));
        kept.collect::<String>().replace("\"complete\"", "\"running\"")
    });
    run.edit("replicates.csv", |text| {
        text[..text.match_indices('\n').nth(6).unwrap().0 - 1].into()
    });
    run
}

/// Every planned sample is there once, and the run's files agree.
#[track_caller]
pub fn assert_whole(sandbox: &Sandbox, run: &RunDir, replicates: usize, samples: usize) {
    assert_eq!(run.manifest()["status"].as_str(), Some("complete"));
    sandbox.collplan(&["verify", run.name()]).exits(0);
    let raw = run.rows("raw_measurements.csv");
    let distinct: BTreeSet<_> =
        raw.iter().map(|row| [&row["case_id"], &row["replicate"], &row["sample"]]).collect();
    assert_eq!([raw.len(), distinct.len()], [replicates * samples; 2]);
    assert_eq!(
        [run.rows("replicates.csv").len(), run.rows("ranks.csv").len()],
        [replicates, 2 * replicates]
    );
}

#[test]
fn resuming_keeps_what_was_committed_and_drops_a_torn_write() {
    let sandbox = Sandbox::new();
    let run = killed_run(&sandbox);
    let committed = run.rows("raw_measurements.csv")[..15].to_vec();
    sandbox
        .collplan(&["show", "latest"])
        .exits(0)
        .says(&["unfinished (interrupted)", "pending (1 of 2 good)"]);
    sandbox
        .run(SMALL, &["--resume", "--set", "timeout=99s"])
        .exits(0)
        .says(&["resuming", "3 cases"]);
    assert_whole(&sandbox, &run, 8, 3);
    assert_eq!(run.rows("raw_measurements.csv")[..15], committed);
    assert_eq!(run.manifest()["resumed"].as_array().unwrap().len(), 1);

    assert_eq!(sandbox.runs().len(), 1);
    sandbox.run(SMALL, &["--resume"]).exits(0).says(&["a new one starts"]);
    assert_eq!(sandbox.runs().len(), 2);
}

#[test]
fn a_changed_plan_stack_or_host_is_refused_and_named() {
    let mut sandbox = Sandbox::new();
    let run = killed_run(&sandbox);
    let before = run.files();
    sandbox
        .run(SMALL, &["--resume", "--set", "samples=4"])
        .exits(2)
        .says(&["the plan (its hash) changed"]);
    sandbox.set("NCCL_PROTO", "LL");
    sandbox.run(SMALL, &["--resume"]).exits(2).says(&["NCCL_PROTO changed from unset to LL"]);
    assert!(run.files() == before);
    sandbox.unset("NCCL_PROTO");
    run.edit("manifest.toml", |text| text.replace("\nhost = \"", "\nhost = \"other-"));
    sandbox.run(SMALL, &["--resume"]).exits(2).says(&["the hosts changed from other-"]);
}

#[test]
fn a_run_cut_at_any_byte_of_any_file_resumes_whole_or_names_the_damage() {
    let (origin, mut dice) = (Sandbox::new(), Dice(7));
    let killed = killed_run(&origin);
    let mut exits = BTreeSet::new();
    for (file, content) in killed.files().into_iter().filter(|(_, content)| !content.is_empty()) {
        for cut in
            [0, content.len() - 1].into_iter().chain([(); 3].map(|()| dice.below(content.len())))
        {
            let sandbox = Sandbox::new();
            let run = killed.copy_into(&sandbox);
            std::fs::write(run.0.join(&file), &content[..cut]).unwrap();
            let ended = sandbox.run(SMALL, &["--resume"]);
            println!("{file} cut at {cut}");
            exits.insert(ended.code);
            if ended.code == Some(0) {
                assert_whole(&sandbox, &run, 8, 3);
            } else {
                ended.exits(2).says(&[&file]);
            }
        }
    }
    assert_eq!(exits.len(), 2);
}

#[test]
fn a_run_with_a_wrong_result_is_kept_and_a_new_one_is_measured() {
    let mut sandbox = Sandbox::new()
        .with("LD_LIBRARY_PATH", crate::standin::nvidia::current())
        .with("STANDIN_FAULT", "wrong");
    let plan = SMALL.replace("'host'", "'nccl'");
    let wrong = sandbox.run(&plan, &["--resume", "--label", "old"]).exits(3).run_dir();
    let before = wrong.files();
    sandbox.unset("STANDIN_FAULT");
    let new = sandbox.run(&plan, &["--resume", "--label", "new"]).exits(0).run_dir();
    assert!(new.0 != wrong.0 && wrong.files() == before);
}

#[test]
fn resuming_never_replaces_a_label() {
    let sandbox = Sandbox::new();
    let run = killed_run(&sandbox);
    run.edit("manifest.toml", |text| format!("label = \"old\"\n{text}"));
    sandbox.run(SMALL, &["--resume", "--label", "new"]).exits(0).says(&["keeps its label `old`"]);
    assert_eq!(run.manifest()["label"].as_str(), Some("old"));
}

#[test]
fn a_report_that_could_not_be_written_costs_no_new_measurement() {
    let sandbox = Sandbox::new();
    let plan = format!(
        "{SMALL}[[variant]]\nname = 'a'\ncommand = ['echo', '5 us']\nresult = {{ regex = '(.) us', unit = 'us' }}"
    );
    sandbox.write("plan.toml", &plan);
    // The measurements fit in 8 KiB, and the page does not.
    sandbox.limited("-f 16", &["run", "plan.toml"]).exits(4).says(&["--resume"]);
    let run = sandbox.runs().remove(0);
    assert_eq!(run.manifest()["status"].as_str(), Some("complete"));
    let measured = run.text("raw_measurements.csv");
    assert_eq!(sandbox.run(&plan, &["--resume"]).exits(0).run_dir().0, run.0);
    assert_eq!(run.text("raw_measurements.csv"), measured);
    assert_has(&run.text("report.html"), &["all_gather"]);
    sandbox.run(&plan, &["--resume"]).exits(0).says(&["a new one starts"]);
}

#[test]
fn a_repository_that_ignores_csv_files_still_commits_the_data() {
    let sandbox = Sandbox::new();
    sandbox.git(&["init", "-q"]);
    sandbox.write(".gitignore", "*.csv\n*.toml\n*.svg\nplots/\n.*\n");
    sandbox.run(SMALL, &[]).exits(0);
    sandbox.git(&["add", "runs"]);
    sandbox.git(&["commit", "-qm", "A run"]);
    sandbox.git(&["clone", "-q", ".", "clone"]);
    sandbox.collplan(&["verify", "latest", "--runs-dir", "clone/runs"]).exits(0);
    assert!(!sandbox.git(&["ls-files"]).contains(".lock"));
}
