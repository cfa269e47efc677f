//! Launches that overlap on MPI, and a budget on several nodes.

use super::mpi::BOTH;
use super::nodes::Nodes;
use super::{SMALL, assert_all_verified};
use crate::support::*;

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn the_next_launcher_starts_early_and_no_communicator_is_made_beside_the_last_launch() {
    for (library, _) in BOTH {
        let sandbox = Sandbox::new().with("COLLPLAN_LOG", "debug");
        let flags = ["--backend=mpi", "--set=dtype=f32", &format!("--set=library={library}")];
        let ended = sandbox.run(SMALL, &flags).exits(0);
        let steps = ["calling the launcher", "opening the device", "joining the comm", "shutdown"];
        let lines = ended.stderr.lines();
        let order = lines.filter_map(|line| steps.iter().position(|step| line.contains(step)));
        assert_eq!(Vec::from_iter(order), [0, 1, 2, 0, 3, 1, 2, 3]);
        assert_all_verified(&ended.run_dir(), 2);
        sandbox.assert_nothing_is_left();
    }
}

#[test]
#[ignore = "needs Open MPI"]
fn a_command_is_timed_only_after_the_mpi_ranks_before_it_have_ended() {
    let sandbox = Sandbox::new();
    // Its time is the number of workers and agents in this folder, of which one is its own.
    let count = r#"for p in /proc/[0-9]*; do
        [ "$(readlink $p/cwd)" = "$PWD" ] && tr '\0' ' ' < $p/cmdline && echo
    done 2> /dev/null | grep -cE 'collplan (worker|agent)'"#;
    sandbox.write("count.sh", count);
    let plan = format!(
        "{SMALL}dtype = 'f32'\n[[variant]]\nname = 'mpi'\nbackend = 'mpi'\nlibrary = '{}'\n\
         [[variant]]\nname = 'count'\ncommand = ['sh', 'count.sh', '{{bytes}}']\n\
         result = {{ regex = '([0-9]+)', unit = 'us' }}",
        BOTH[0].0
    );
    let summary = sandbox.run(&plan, &[]).exits(0).run_dir().summary();
    let counts = summary.iter().filter(|row| row["variant"] == "count");
    assert_eq!(Vec::from_iter(counts.map(|row| number(row, "max_us"))), [1.0; 2]);
}

#[test]
fn a_budget_that_runs_out_in_a_call_ends_the_workers_of_every_node() {
    let flags = [
        "--budget=2s",
        "--set=samples=100000",
        "--set=bytes_grid=8M",
        "--set=placement=concurrent",
    ];
    let ended = Nodes::new(2, SMALL).run(&flags, 4);
    ended.into_iter().for_each(|node| drop(node.says(&["the budget of 2.00 s ran out before"])));
}
