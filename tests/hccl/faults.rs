//! What happens to a run when HCCL crashes, hangs, fails or computes wrongly.

use rustix::process::Signal;

use super::*;
use crate::support::processes::{send, wait_for};

const SHORT_DEADLINES: &str = "timeout = '3s'\ninit_timeout = '5s'";

/// Injects the fault into the middle one of three sizes, and returns its row. The others must pass.
#[track_caller]
fn faulty_case(node: Node, fault: &str, plan: &str) -> Row {
    let node = node.failing(&format!("{fault},op=all_gather,bytes=2048"));
    let mut summary = node.run(plan).exits(3).run_dir().summary();
    let faulty = summary.remove(1);
    assert_known_times(&summary, 2);
    assert_eq!(faulty["median_us"], "");
    faulty
}

#[test]
fn a_crash_or_an_error_fails_its_case_with_rank_call_code_and_message() {
    for (fault, plan, reason) in [
        ("crash,rank=1", "", &["rank 1", "signal 11"][..]),
        ("crash,rank=0", "bench_mode = 'kernel'", &["rank 0", "signal 11"]),
        ("error,rank=1", "", &["rank 1", "HcclAllGather returned 4", "injected error"]),
        ("async_error,rank=1", "", &["rank 1", "aclrtSynchronizeStream", "injected asynchronous"]),
    ] {
        let row = faulty_case(Node::new(), fault, plan);
        assert_eq!(row["status"], "failed");
        assert_has(&row["reason"], reason);
    }
}

#[test]
fn a_rank_stuck_in_a_call_times_out_and_is_named() {
    let row = faulty_case(Node::new(), "stuck,rank=1", SHORT_DEADLINES);
    assert_eq!(row["status"], "timeout");
    assert_has(
        &row["reason"],
        &["during the first all_gather call", "missing: rank 1", "collective: rank 0"],
    );
}

#[test]
fn a_collective_that_never_ends_times_out_even_where_links_cannot_be_queried() {
    let row =
        faulty_case(Node::new().with("STANDIN_SOC", "Ascend950"), "never,rank=1", SHORT_DEADLINES);
    assert_eq!(row["status"], "timeout");
    assert_has(&row["reason"], &["still waiting for the collective: ranks 0"]);
}

#[test]
fn a_link_error_explains_a_stall() {
    let row = faulty_case(Node::new(), "link_error;never,rank=1", SHORT_DEADLINES);
    assert_has(&row["reason"], &["HcclGetCommAsyncError returned 21"]);
}

#[test]
fn a_wrong_element_gives_no_figures_even_if_it_shows_only_after_timing() {
    for (fault, plan, when) in [
        ("wrong,rank=1", "", "before timing"),
        ("wrong,rank=1,skip=1", "bench_mode = 'kernel'", "after timing"),
    ] {
        let row = faulty_case(Node::new(), fault, plan);
        assert_eq!(row["status"], "wrong");
        assert_has(&row["reason"], &[when, "rank 1", "index 2047", "expected", "seen"]);
    }
}

#[test]
fn a_group_that_never_starts_fails_and_the_others_run() {
    for (fault, reason) in [
        ("init_error,ranks=3", "injected start-up error"),
        ("init_crash,ranks=3,rank=2", "rank 2 was killed"),
        ("init_hang,ranks=3,rank=2", "during start-up"),
    ] {
        let node = Node::new().failing(fault);
        let run = node.run("num_devices = [2, 3]\ninit_timeout = '4s'").exits(3).run_dir();
        assert_known_times(&run.summary()[..3], 3);
        assert_has(&with_status(&run.summary(), "failed")[2]["reason"], &["2 attempts", reason]);
    }
}

#[test]
fn the_first_call_of_each_size_and_each_capture_may_take_init_timeout() {
    let node = Node::new().failing("slow_connect,op=all_gather,bytes=2048,rank=1,factor=4.5");
    let plan = "timeout = '3s'\nsubmit = 'graph'\nbytes_grid = ['1K', '2K']";
    let summary = node.run(plan).exits(0).run_dir().summary();
    assert_known_times(&summary, 2);
    assert!(number(&summary[1], "capture_us") > 4e6, "{summary:?}");
}

#[test]
fn init_timeout_sets_the_connect_timeout_of_hccl_unless_the_user_has() {
    for (plan, seconds) in [
        ("", 180),
        ("init_timeout = '30s'", 120),
        ("init_timeout = '3h'", 7200),
        ("env.HCCL_CONNECT_TIMEOUT = '600'", 600),
    ] {
        let node = Node::new();
        node.run(&format!("bytes_grid = '1K'\n{plan}")).exits(0);
        assert_eq!(node.cann.logged(&format!("connect timeout {seconds}")), 2, "{plan}");
    }
    let node = Node::new().with("HCCL_CONNECT_TIMEOUT", "900");
    node.run("bytes_grid = '1K'").exits(0);
    assert_eq!(node.cann.logged("connect timeout 900"), 2);
}

#[test]
fn a_port_in_use_is_explained() {
    let node = Node::new().failing("port_in_use");
    let summary = node.run("").exits(3).run_dir().summary();
    let parts =
        ["HcclCommInitRootInfo returned 7", "bind failed", "port is in use", "HCCL_IF_BASE_PORT"];
    assert_has(&summary[0]["reason"], &parts);
}

#[test]
fn an_address_of_another_node_is_explained() {
    let node = Node::new().with("HCCL_IF_IP", "127.0.0.9").failing("no_interface");
    let summary = node.run("").exits(3).run_dir().summary();
    assert_has(&summary[0]["reason"], &["HcclGetRootInfo returned 6", "an address of this node"]);
}

#[test]
fn too_little_or_refused_memory_skips_the_cases_that_need_it() {
    for node in
        [Node::new().with("STANDIN_MEMORY", "3500000"), Node::new().failing("oom,from=999999")]
    {
        let summary = node.run("bytes_grid = ['1K', '1M']").exits(0).run_dir().summary();
        assert_eq!(column(&summary, "status"), ["ok", "skipped"]);
        assert_has(&summary[1]["reason"], &["needs 3", "MiB", "free"]);
    }
}

#[test]
fn a_crash_or_hang_at_shutdown_is_a_warning_and_the_results_are_kept() {
    for fault in ["exit_crash,rank=0", "exit_hang,rank=1"] {
        let node = Node::new().failing(fault);
        let ended = node.run(&format!("{SHORT_DEADLINES}\nbench_mode = 'kernel'"));
        let run = ended.exits(0).says(&["warning", "during shutdown"]).run_dir();
        assert_known_times(&run.summary(), 3);
        assert_eq!(run.manifest()["status"].as_str(), Some("complete"));
    }
}

#[test]
fn a_flood_of_output_is_capped() {
    let node = Node::new().failing("flood,op=all_gather,ONCE");
    let run = node.run("").exits(0).run_dir();
    assert_known_times(&run.summary(), 3);
    let log = run.0.join("logs").read_dir().unwrap().next().unwrap().unwrap();
    assert!((1..8 << 20).contains(&log.metadata().unwrap().len()));
}

#[test]
fn a_hung_msprof_ends_with_its_worker_and_the_run_resumes() {
    for (hit_worker, signal) in [(true, Signal::KILL), (false, Signal::KILL), (false, Signal::INT)]
    {
        let node = Node::new().failing("msprof_hang,ONCE");
        node.write_plan("bench_mode = 'kernel'");
        let run = node.sandbox.start(node.sandbox.command(&["run", "plan.toml"]));
        wait_for("msprof to hang", || (node.cann.logged("script hangs") == 1).then_some(()));
        assert_eq!(node.sandbox.processes().len(), 5, "collplan, two ranks, msprof and its script");
        send(if hit_worker { run.workers()[0] } else { run.id() }, signal);
        run.finish();
        wait_for("msprof to end", || node.sandbox.processes().is_empty().then_some(()));
        // Unless it was killed, the coordinator has exported the session itself.
        if !hit_worker && signal == Signal::KILL {
            node.run_file("plan.toml", &["--resume"]).exits(0);
        }
        let [run] = &node.sandbox.runs()[..] else { panic!("the run was not resumed") };
        assert_known_times(&run.summary(), 3);
    }
}

#[test]
fn timed_sessions_survive_an_interrupt_while_a_later_one_hangs() {
    // A scheduler signals the workers too.
    for signals_workers in [false, true] {
        let node = Node::new().failing("stuck,op=all_gather,bytes=4096,rank=0,ONCE");
        node.write_plan("bench_mode = 'kernel'\nsessions.large_threshold = '2K'");
        let run = node.sandbox.start(node.sandbox.command(&["run", "plan.toml"]));
        wait_for("the last size", || node.sandbox.path("struck").exists().then_some(()));
        let workers = if signals_workers { run.workers() } else { Vec::new() };
        send(run.id(), Signal::TERM);
        for worker in workers {
            // The coordinator may have ended it already.
            let _ = rustix::process::kill_process(worker, Signal::TERM);
        }
        let summary = run.finish().exits(130).run_dir().summary();
        assert_known_times(&summary[..2], 2);
        assert_eq!(summary[2]["status"], "pending");
        assert_known_times(
            &node.run_file("plan.toml", &["--resume"]).exits(0).run_dir().summary(),
            3,
        );
        assert_eq!(node.cann.logged("session on device 0"), 5);
    }
}

#[test]
fn results_are_saved_after_128_sessions_and_so_survive_a_kill() {
    let node = Node::new().failing("stuck,op=all_gather,bytes=3072,rank=0,ONCE");
    let sessions = "sessions = { large_threshold = '1K', large_sessions = 64, lead_in = 0 }";
    node.write_plan(&format!("bench_mode = 'kernel'\nbytes_grid = ['1K', '2K', '3K']\n{sessions}"));
    let run = node.sandbox.start(node.sandbox.command(&["run", "plan.toml"]));
    wait_for("the last size", || node.sandbox.path("struck").exists().then_some(()));
    send(run.id(), Signal::KILL);
    run.finish();
    assert_known_times(&node.run_file("plan.toml", &["--resume"]).exits(0).run_dir().summary(), 3);
    assert_eq!(node.cann.logged("session on device 0"), 3 * 64);
}
