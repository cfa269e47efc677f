//! Kernel mode: sessions, records that go missing or come twice, and `msprof`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

/// Three small cases in one session, and a large one in two.
const PLAN: &str = "bench_mode = 'kernel'\nbytes_grid = ['1K', '2K', '4K', '16K']\n\
                    sessions.large_threshold = '16K'\n";

fn sessions(node: &Node) -> usize {
    node.cann.logged("session on device 0")
}

/// Sixteen sessions, so that each `msprof` of an export has at least two.
const MANY: &str = "bench_mode = 'kernel'\nsessions.large_threshold = '1K'\n\
                    bytes_grid = { from = '1K', to = '8K', step = '1K' }\n";

fn exports_at_once() -> usize {
    std::thread::available_parallelism().unwrap().get().min(8)
}

#[test]
fn a_launch_calls_msprof_once_for_each_cpu_and_at_most_eight_times() {
    for layout in [Layout::Old, Layout::New] {
        let node = Node::of(layout);
        let run = node.run(&format!("{MANY}replicates = 2")).exits(0).run_dir();
        assert_known_times(&run.summary(), 8);
        assert_eq!((sessions(&node), node.cann.logged("export")), (2 * 16, 2 * exports_at_once()));
    }
}

#[test]
fn each_session_runs_once_with_the_writers_of_cann_8_and_9() {
    for (layout, mode) in [(Layout::Old, "AI_CPU"), (Layout::New, "AIV")] {
        let node = Node::of(layout).with("HCCL_OP_EXPANSION_MODE", mode);
        let run = node.run(&format!("{PLAN}sessions.small_samples = 30")).exits(0).run_dir();
        assert_known_times(&run.summary(), 4);
        assert_eq!(column(&run.summary(), "samples"), ["30", "30", "30", "2"]);
        assert_eq!(sessions(&node), 3);
        assert!(!run.0.join("profiles").exists());
    }
}

#[test]
fn the_lead_in_is_dropped() {
    // The first three calls of the size verify it and warm it up, and the fourth opens its session.
    for (lead_in, factor) in [(1, 1.0), (0, 9.0)] {
        let node = Node::new().failing("slow,bytes=1024,rank=0,skip=3,factor=9,ONCE");
        let run = node.run(&format!("{PLAN}sessions.lead_in = {lead_in}")).exits(0).run_dir();
        let row = &run.summary()[0];
        assert_close(number(row, "max_us"), factor * known_us(row));
        assert_eq!(row["samples"], "10");
    }
}

#[test]
fn a_session_with_a_lost_or_an_extra_record_is_repeated_alone() {
    for layout in [Layout::Old, Layout::New] {
        for fault in ["lose_record,bytes=2048,ONCE", "extra_record,bytes=16384,ONCE"] {
            let node = Node::of(layout).failing(fault);
            let summary = node.run(PLAN).exits(0).run_dir().summary();
            assert_known_times(&summary, 4);
            assert_eq!(column(&summary, "samples"), ["10", "10", "10", "2"]);
            assert_eq!(sessions(&node), 4);
        }
    }
}

#[test]
fn records_that_stay_lost_fail_their_session_after_the_retries() {
    for retries in [0, 2] {
        let node = Node::new().failing("lose_record,bytes=2048");
        let run = node.run(&format!("{PLAN}sessions.retries = {retries}")).exits(3).run_dir();
        let summary = run.summary();
        assert_eq!(column(&summary[..3], "median_us"), ["", "", ""]);
        assert_has(&summary[0]["reason"], &["25 records for 35 calls"]);
        assert_known_times(&summary[3..], 1);
        assert_eq!(sessions(&node), 3 + retries);
    }
}

#[test]
fn an_extra_record_does_not_make_up_for_a_lost_one() {
    let node = Node::new().failing("lose_record,bytes=2048;extra_record,bytes=4096");
    let summary = node.run(PLAN).exits(3).run_dir().summary();
    assert_eq!(column(&summary, "status"), ["failed", "failed", "failed", "ok"]);
    assert_has(&summary[1]["reason"], &["not of consecutive calls"]);
}

#[test]
fn keep_profiles_keeps_the_raw_data_and_its_tables() {
    let node = Node::new();
    let run = node.run(&format!("{PLAN}keep_profiles = true")).exits(0).run_dir();
    let mut find = node.sandbox.program("find");
    let found = find.arg(run.0.join("profiles")).args(["-type", "f"]).output().unwrap();
    let files = String::from_utf8(found.stdout).unwrap();
    assert_eq!((files.matches("/raw\n").count(), files.matches("/op_summary_").count()), (3, 3));
    let odd = node.run_file("plan.toml", &["--runs-dir", "R&D"]);
    odd.exits(3).says(&["refuses the character &", "--runs-dir"]);
}

#[test]
fn an_export_that_fails_hangs_or_writes_nothing_fails_its_cases_with_the_output() {
    for (fault, reason) in [
        ("msprof_fail", "injected export error"),
        ("msprof_idle", "wrote no op_summary"),
        ("msprof_hang", "no answer within 5s"),
    ] {
        let node = Node::new().failing(fault);
        let ended =
            node.run("bench_mode = ['event', 'kernel']\ninit_timeout = '5s'\nsessions.retries = 0");
        let run = ended.exits(3).run_dir();
        let summary = run.summary();
        assert_known_times(&summary[..3], 3);
        assert_eq!(column(&summary[3..], "status"), ["failed"; 3]);
        assert_has(&summary[3]["reason"], &["msprof", reason, "the stand-in begins to export"]);
        assert!(!run.0.join("hcom").exists());
    }
}

#[test]
fn the_sessions_of_a_failed_export_are_exported_again_and_not_timed_again() {
    for fault in ["msprof_idle", "msprof_fail", "msprof_hang"] {
        let node = Node::new().failing(&format!("{fault},ONCE"));
        let run = node.run(&format!("{MANY}init_timeout = '5s'")).exits(0).run_dir();
        assert_known_times(&run.summary(), 8);
        assert_eq!(sessions(&node), 16, "{fault}");
    }
}

#[test]
fn a_session_whose_own_export_fails_is_timed_again() {
    let node = Node::new().failing("msprof_fail,ONCE");
    assert_known_times(&node.run("bench_mode = 'kernel'").exits(0).run_dir().summary(), 3);
    assert_eq!((sessions(&node), node.cann.logged("export")), (2, 2));
}

#[test]
fn the_sessions_before_a_crash_are_exported_and_not_timed_again() {
    let node = Node::new().failing("crash,op=all_gather,bytes=6144,rank=0");
    let summary = node.run(MANY).exits(3).run_dir().summary();
    assert_known_times(&with_status(&summary, "ok"), 7);
    assert_eq!((&*summary[5]["status"], sessions(&node)), ("failed", 14));
}

#[test]
fn the_profile_shows_which_engines_ran_the_calls() {
    let node = Node::new().with("HCCL_OP_EXPANSION_MODE", "AIV");
    for (sizes, engines) in [("'1K'", vec!["AIV"]), ("['1K', '513K']", vec!["AIV", "AI_CPU"])] {
        let run = node.run(&format!("bench_mode = 'kernel'\nbytes_grid = {sizes}")).exits(0);
        let used = &run.run_dir().manifest()["nodes"][0]["used"];
        assert_eq!(used["expansion_engine"], toml::Value::from(engines));
    }
}

#[test]
fn an_msprof_that_is_missing_or_cannot_start_is_found_before_the_sweep() {
    let node = Node::new();
    let (msprof, aside) = (node.cann.msprof(), node.sandbox.path("msprof"));
    fs::copy(&msprof, &aside).unwrap();
    fs::remove_file(&msprof).unwrap();
    node.run(PLAN).exits(4).says(&["kernel mode needs msprof", "tools/profiler/bin/msprof"]);

    fs::write(&msprof, "#!/bin/sh\necho libprofimpl.so is missing >&2\nexit 127\n").unwrap();
    fs::set_permissions(&msprof, fs::Permissions::from_mode(0o755)).unwrap();
    let ended = node.run("bench_mode = ['event', 'kernel']").exits(3);
    let summary = ended.says(&["3 cases will fail"]).run_dir().summary();
    assert_eq!(column(&summary, "status"), ["ok", "ok", "ok", "failed", "failed", "failed"]);
    assert_has(&summary[3]["reason"], &["does not start", "libprofimpl.so is missing"]);
    assert_eq!(sessions(&node), 0);

    fs::copy(&aside, &msprof).unwrap();
    assert_known_times(&node.run_file("plan.toml", &["--resume"]).exits(0).run_dir().summary(), 6);
    assert_eq!(node.sandbox.runs().len(), 1);
}
