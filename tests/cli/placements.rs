//! Groups that run at once, on one node.

use rustix::process::Signal;

use crate::support::processes::send;
use crate::support::*;

/// Four ranks on a node, whatever CPUs the machine has.
const TOP: &str = "name = 'p'\nbackend = 'host'\nops = 'all_reduce'\nnum_devices = 2\nreplicates = 2\n\
    bytes_grid = [64, '4K']\nsamples = 3\nwarmup = 2\nlauncher = { devices_per_node = 4 }\n";

#[test]
fn concurrent_groups_are_one_case_timed_by_the_slowest() {
    let sandbox = Sandbox::new();
    let plan = format!("{TOP}placement = 'concurrent'\nbench_mode = ['event', 'kernel']");
    let run = sandbox.run(&plan, &[]).exits(0).run_dir();
    assert_eq!(column(&run.rows("cases.csv"), "ranks"), ["0-1 | 2-3"; 4]);
    for (row, ranks) in run.rows("replicates.csv").iter().zip(run.rows("ranks.csv").chunks(4)) {
        assert_eq!(column(ranks, "rank"), ["0", "1", "2", "3"]);
        assert!(
            [0, 2].iter().all(|&at| number(&ranks[at], "median_us") <= number(row, "median_us"))
        );
    }
}

#[test]
fn pairs_run_at_once_each_with_its_own_figures() {
    let sandbox = Sandbox::new();
    let plan = format!("{TOP}placement = 'pairs'\nbench_mode = ['event', 'kernel']");
    let run = sandbox.run(&plan, &[]).completes().says(&["4 ranks", "suspect"]).run_dir();
    let (cases, replicates) = (run.rows("cases.csv"), run.rows("replicates.csv"));
    assert_eq!((cases.len(), replicates.last().unwrap()["launch"].as_str()), (6 * 4, "6"));
    let (samples, ranks) = (run.rows("raw_measurements.csv"), run.rows("ranks.csv"));
    for case in cases {
        let own = |row: &&Row| row["case_id"] == case["case_id"];
        let is_member = |rank: &str| case["group"].contains(&format!("rank{rank}"));
        assert!(ranks.iter().filter(own).all(|row| is_member(&row["rank"])));
        for sample in samples.iter().filter(own) {
            assert!(is_member(&sample["slowest_rank"]) && sample["session"] == case["session"]);
        }
    }
    assert_eq!(column(&run.rows("nodes.csv"), "cases"), ["12"; 4]);
}

#[test]
fn a_killed_rank_fails_its_own_pair_only_and_the_run_resumes() {
    let sandbox = Sandbox::new();
    let sweeps = "[[sweep]]\n[[sweep]]\nops = 'all_gather'\nbytes_grid = '256K'\nsamples = 3000";
    sandbox.write("plan.toml", format!("{TOP}placement = 'pairs'\npair_rounds = 1\n{sweeps}"));
    let flags = ["run", "plan.toml", "--set", "replicates=1", "--resume"];
    let running = sandbox.start(sandbox.command(&flags));
    sandbox.wait_for_replicates(4);
    send(running.workers()[3], Signal::KILL);
    let run = running.finish().exits(3).run_dir();
    let mut failed = run.summary();
    failed.retain(|row| row["status"] != "ok");
    assert_eq!(column(&failed, "group"), ["rank1+rank2"]);
    assert_has(&failed[0]["reason"], &["rank 2 was killed"]);
    let nodes = run.rows("nodes.csv");
    assert_eq!(column(&nodes, "failed_cases")[..2], ["1", "1"]);
    sandbox.collplan(&flags).completes();
    assert_eq!(run.rows("replicates.csv").len(), 6);
}
