//! `process_model = "single"`: one process on each node, with a thread for each rank.

use rustix::process::Signal;

use super::faults::SLOW_MIDDLE;
use super::nodes::Nodes;
use super::{EVERY_OP, SMALL, assert_all_verified};
use crate::standin::cann::{Cann, Layout};
use crate::standin::nvidia;
use crate::support::processes::send;
use crate::support::*;

const SINGLE: &str = "process_model = 'single'\n";

#[test]
fn every_back_end_verifies_in_every_mode() {
    let plan = format!("{EVERY_OP}{SINGLE}bench_mode = ['event', 'batch', 'kernel']");
    let (mut sandbox, cann) =
        (Sandbox::new().with("LD_LIBRARY_PATH", nvidia::current()), Cann::new(Layout::New));
    assert_all_verified(&sandbox.run(&plan, &["--backend", "host"]).exits(0).run_dir(), 21);
    // These ops have kernel mode on both vendors.
    let flags = |backend| ["--backend", backend, "--set", "ops=[all_reduce,all_gather,all_to_all]"];
    assert_all_verified(&sandbox.run(&plan, &flags("nccl")).exits(0).run_dir(), 9);
    cann.variables().into_iter().for_each(|(name, value)| sandbox.set(name, value));
    assert_all_verified(&sandbox.run(&plan, &flags("hccl")).exits(0).run_dir(), 9);
    sandbox.assert_nothing_is_left();
}

#[test]
fn each_node_has_one_process_for_its_ranks() {
    let mut nodes = Nodes::new(2, &format!("{EVERY_OP}{SINGLE}backend = 'nccl'"));
    nodes.set("LD_LIBRARY_PATH", nvidia::current().to_str().unwrap());
    nodes.all[1].set("NCCL_HOSTID", "other");
    assert_all_verified(&nodes.run(&[], 0)[0].run_dir(), 7);
}

#[test]
fn a_killed_process_fails_all_its_ranks() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.toml", format!("{SINGLE}{SLOW_MIDDLE}"));
    let run = sandbox.start(sandbox.command(&["run", "plan.toml"]));
    sandbox.wait_for_replicates(1);
    let [only] = run.workers()[..] else { panic!("{:?}", run.workers()) };
    send(only, Signal::KILL);
    let summary = run.finish().exits(3).run_dir().summary();
    assert_eq!(column(&summary, "status"), ["ok", "failed", "ok"]);
    assert_has(&summary[1]["reason"], &["the process of ranks 0-1 was killed"]);
}

#[test]
fn a_variant_can_choose_it_for_more_ranks_than_one_message_can_carry_channels_for() {
    let plan = format!("{SMALL}variant = [{{ name = 'threads', process_model = 'single' }}]");
    let flags = [
        "--set",
        "num_devices=140",
        "--set",
        "replicates=1",
        "--set",
        "bytes_grid=64",
        "--set",
        "warmup=2",
    ];
    assert_all_verified(&Sandbox::new().run(&plan, &flags).exits(0).run_dir(), 1);
}

#[test]
fn what_needs_a_process_for_each_rank_says_so() {
    let sandbox =
        Sandbox::new().with("LD_LIBRARY_PATH", nvidia::current()).with("STANDIN_DEVICES", "1");
    let plan = format!("{SMALL}{SINGLE}share_device = true");
    sandbox.run(&plan, &["--backend", "nccl"]).exits(3).says(&["need a process each"]);
    sandbox.run(&plan, &["--backend", "mpi"]).exits(2).says(&["an MPI rank is a process"]);
}
