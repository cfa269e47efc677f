//! What happens to a run on the host when processes are killed or stopped and resources run out.

use std::process::Stdio;

use rustix::process::{Pid, Signal};

use super::SMALL;
use crate::support::processes::{Background, send, wait_for};
use crate::support::*;

/// The second of its three cases is slow enough to be interrupted, and otherwise ends within seconds.
const SLOW_MIDDLE: &str = "name = 'slow'\nbackend = 'host'\nnum_devices = 2\nreplicates = 1\nsamples = 2\nbytes_grid = 64\n\
    [[sweep]]\nops = ['all_reduce', 'broadcast']\n[[sweep]]\nops = 'all_gather'\nbytes_grid = '4M'\nsamples = 5000";

/// A run that has saved its first case and is working on the second, with its workers.
fn under_way<'a>(sandbox: &'a Sandbox, flags: &[&str]) -> (Background<'a>, Vec<Pid>) {
    sandbox.write("plan.toml", SLOW_MIDDLE);
    let run = sandbox.start(sandbox.command(&[&["run", "plan.toml"], flags].concat()));
    sandbox.wait_for_replicates(1);
    let workers = run.workers();
    assert_eq!(workers.len(), 2);
    (run, workers)
}

#[test]
fn a_killed_worker_fails_its_case_and_the_rest_runs() {
    for (signal, name) in
        [(Signal::KILL, "signal 9 (SIGKILL)"), (Signal::SEGV, "signal 11 (SIGSEGV)")]
    {
        let sandbox = Sandbox::new();
        let (run, workers) = under_way(&sandbox, &[]);
        send(workers[1], signal);
        let run = run.finish().exits(3).says(&["partial"]).run_dir();
        let summary = run.summary();
        assert_eq!(column(&summary, "status"), ["ok", "failed", "ok"]);
        assert_has(&summary[1]["reason"], &["rank 1 was killed", name]);
        assert_eq!(summary[1]["median_us"], "");
        assert_eq!(
            run.manifest()["failures"][0]["case_id"].as_str(),
            Some(&*summary[1]["case_id"])
        );
        sandbox.assert_nothing_is_left();
    }
}

#[test]
fn a_stopped_worker_times_out_and_is_named() {
    let sandbox = Sandbox::new();
    let (run, workers) = under_way(&sandbox, &["--set", "timeout=3s", "--set", "init_timeout=10s"]);
    send(workers[0], Signal::STOP);
    let summary = run.finish().exits(3).run_dir().summary();
    assert_eq!(column(&summary, "status"), ["ok", "timeout", "ok"]);
    assert_has(&summary[1]["reason"], &["no progress for", " during ", "missing: rank 0"]);
    sandbox.assert_nothing_is_left();
}

#[test]
fn an_interrupt_saves_reports_and_exits_130() {
    // Under nohup a child would inherit an ignored SIGHUP. A handler is not inherited.
    let hung_up = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
    signal_hook::flag::register(signal_hook::consts::SIGHUP, hung_up).unwrap();
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let sandbox = Sandbox::new();
        let (run, workers) = under_way(&sandbox, &[]);
        send(workers[1], Signal::STOP);
        send(run.id(), signal);
        let run = run.finish().exits(130).says(&["--resume"]).run_dir();
        assert_eq!(run.manifest()["status"].as_str(), Some("interrupted"));
        assert_eq!(column(&run.summary(), "status"), ["ok", "pending", "pending"]);
        assert_has(&run.text("report.md"), &["unfinished"]);
        sandbox.assert_nothing_is_left();
    }
}

#[test]
fn a_second_interrupt_ends_it_without_a_report() {
    let sandbox = Sandbox::new();
    let (run, _) = under_way(&sandbox, &[]);
    // Both are pending when it wakes, so it can do nothing between them.
    send(run.id(), Signal::STOP);
    let state = || std::fs::read_to_string(format!("/proc/{}/stat", run.id())).unwrap();
    wait_for("it to stop", || state().contains(") T ").then_some(()));
    for signal in [Signal::TERM, Signal::INT, Signal::CONT] {
        send(run.id(), signal);
    }
    assert_eq!(run.finish().exits(130).stdout, "");
    wait_for("the workers to go", || sandbox.processes().is_empty().then_some(()));
}

#[test]
fn under_nohup_a_hangup_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.toml", SMALL);
    let mut nohup = sandbox.program("nohup");
    nohup
        .args([env!("CARGO_BIN_EXE_collplan"), "run", "plan.toml", "--set", "replicates=20"])
        .stdin(Stdio::null());
    let run = sandbox.start(nohup);
    sandbox.wait_for_replicates(1);
    send(run.id(), Signal::HUP);
    run.finish().exits(0);
}

#[test]
fn a_killed_coordinator_takes_its_workers_and_reads_as_interrupted() {
    let sandbox = Sandbox::new();
    let (run, workers) = under_way(&sandbox, &[]);
    send(workers[0], Signal::STOP);
    sandbox.collplan(&["show", "latest"]).exits(0).says(&["unfinished (running)"]);
    send(run.id(), Signal::KILL);
    run.finish();
    wait_for("the workers to go", || sandbox.processes().is_empty().then_some(()));
    sandbox.collplan(&["list"]).exits(0).says(&["interrupted", "1/3"]);
    for command in ["show", "report", "verify"] {
        sandbox.collplan(&[command, "latest"]).exits(0).says(&["unfinished"]);
    }
}

#[test]
fn a_second_coordinator_cannot_resume_a_live_run() {
    let sandbox = Sandbox::new();
    let (_run, workers) = under_way(&sandbox, &[]);
    send(workers[0], Signal::STOP);
    sandbox.collplan(&["run", "plan.toml", "--resume"]).exits(2).says(&["still running"]);
    assert_eq!(sandbox.runs().len(), 1);
}

#[test]
fn runs_that_start_together_get_a_directory_each() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.toml", SMALL);
    let started = [(); 3].map(|()| sandbox.start(sandbox.command(&["run", "plan.toml"])));
    for run in started.map(|run| run.finish().exits(0).run_dir()) {
        sandbox.collplan(&["verify", run.name()]).exits(0);
    }
    assert_eq!(sandbox.runs().len(), 3);
}

#[test]
fn memory_that_is_refused_skips_only_the_cases_that_need_it() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.toml", SMALL);
    // A limit on file sizes also limits shared memory, to 4 MiB here, which the planner does not know.
    let flags = ["run", "plan.toml", "--set", "bytes_grid=[1K,16M]"];
    let summary = sandbox.limited("-f 8192", &flags).exits(0).run_dir().summary();
    assert_eq!(column(&summary, "status"), ["ok", "skipped", "ok", "skipped"]);
    assert_has(&summary[1]["reason"], &["needs 32.0 MiB", "free"]);
    sandbox.limited("-f 8192", &[&flags[..], &["--strict"]].concat()).exits(4);
}

#[test]
fn a_full_disk_exits_4_and_what_was_saved_opens_and_resumes() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.toml", SMALL);
    let flags = [
        "run",
        "plan.toml",
        "--set",
        "bytes_grid=8",
        "--set",
        "samples=400",
        "--set",
        "replicates=9",
        "--resume",
    ];
    sandbox.limited("-f 128", &flags).exits(4).says(&["cannot write", "raw_measurements.csv"]);
    sandbox.assert_nothing_is_left();
    let shown = sandbox.collplan(&["show", "latest", "--json"]).exits(0).json();
    assert!(shown["status"] == "interrupted" && shown["counts"]["samples"].as_u64() >= Some(400));
    assert_eq!(
        sandbox.collplan(&flags).exits(0).run_dir().rows("raw_measurements.csv").len(),
        2 * 9 * 400
    );
}

#[test]
fn a_runs_folder_that_cannot_be_written_exits_4() {
    // Unlike a folder without write permission, this also stops root.
    Sandbox::new()
        .run(SMALL, &["--runs-dir", "plan.toml/runs"])
        .exits(4)
        .says(&["cannot write plan.toml/runs"]);
}

#[test]
fn closed_pipes_are_no_failure() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.toml", SMALL);
    for arguments in [
        &["run", "plan.toml"][..],
        &["plan", "plan.toml", "--json"],
        &["show", "latest"],
        &["list"],
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let status =
            sandbox.command(arguments).stdout(closed.try_clone().unwrap()).stderr(closed).status();
        assert_eq!(status.unwrap().code(), Some(0), "{arguments:?}");
    }
    assert_eq!(sandbox.runs()[0].manifest()["status"].as_str(), Some("complete"));
}
