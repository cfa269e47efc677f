//! A soak that is killed, crashes or hangs keeps what it found.

use std::collections::BTreeSet;

use rustix::process::Signal;
use serde_json::json;

use super::*;
use crate::support::processes::send;

#[test]
fn a_killed_soak_is_reported_and_resuming_soaks_again_beside_it() {
    let sandbox = Sandbox::new();
    let run = start(&sandbox, &format!("{ON_HOST}{}", ENDLESS.replace("1h", "1s")));
    wait_for_record(&sandbox, |_| true);
    send(run.id(), Signal::KILL);
    run.finish();
    sandbox.collplan(&["report", "latest"]).exits(0);
    let report = sandbox.runs()[0].text("report.md");
    assert_has(&report, &["each checked and none wrong", "or was killed", "### Time against time"]);

    let run = sandbox.collplan(&["run", "plan.toml", "--resume"]).exits(0).run_dir();
    let shown = shown(&sandbox);
    let soaks =
        items(&shown["soaks"]).iter().map(|it| (it["launch"].as_u64(), it["complete"] == true));
    assert_eq!(BTreeSet::from_iter(soaks), [(Some(1), false), (Some(2), true)].into());

    let report = run.text("report.md");
    sandbox.collplan(&["report", "latest"]).exits(0);
    assert_eq!(run.text("report.md"), report);
    run.edit("soak-0001.json", |text| text.replace("false", "true"));
    sandbox.collplan(&["verify", "latest"]).exits(1).says(&["soak-0001.json has changed"]);
    sandbox.collplan(&["show", "latest"]).exits(0).says(&["The soak cannot be shown"]);
}

#[test]
fn a_crash_or_a_hang_in_the_middle_fails_every_case_of_the_communicator() {
    for (fault, status, cause) in [("crash", "failed", "SIGSEGV"), ("stuck", "timeout", "missing")]
    {
        let sandbox = gpus(&[&format!("{fault},op=all_gather,rank=1,skip=10")]);
        let plan = "backend = 'nccl'\nnum_devices = 2\nsoak = '1h'\ntimeout = '2s'\n\
                    ops = ['all_reduce', 'all_gather']\nbytes_grid = '1K'";
        let summary = sandbox.run(plan, &[]).exits(3).run_dir().summary();
        assert_eq!(column(&summary, "status"), [status; 2]);
        assert_has(&summary[0]["reason"], &["of the soak, in all_gather", "rank 1", cause]);
        let soak = &shown(&sandbox)["soaks"][0];
        assert_eq!(
            (&soak["complete"], &soak["reason"]),
            (&json!(false), &json!(summary[0]["reason"]))
        );
        sandbox.assert_nothing_is_left();
    }
}

#[test]
fn a_case_that_never_runs_fails_alone_and_one_that_is_always_wrong_ends_early() {
    let plan = "backend = 'nccl'\nnum_devices = 2\nbytes_grid = '1K'\nops = ['all_reduce', 'all_gather']\n";
    let run = gpus(&["error,op=all_gather"]);
    let summary = run.run(&format!("{plan}soak = '10ms'"), &[]).exits(3).run_dir().summary();
    assert_eq!(column(&summary, "status"), ["ok", "failed"]);

    let run = gpus(&["wrong,from=1024"]);
    run.run(&format!("{plan}soak = '1h'"), &[]).exits(3).says(&["every case was wrong too often"]);
}
