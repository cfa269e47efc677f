//! `mpirun` and `torchrun` starting the agents of a vendor's back end.

use rustix::process::Signal;

use super::confinement::assert_has_all_cpus;
use super::mpi::BOTH;
use super::network::{COLLPLAN, Network, address, installed};
use super::nodes::TOKEN;
use super::{EVERY_OP, assert_all_verified, hosts};
use crate::standin::nvidia;
use crate::support::processes::{send, wait_for};
use crate::support::*;

/// The stand-in sees all nodes as one computer, so their ranks must be allowed to share its GPUs.
pub const ON_GPUS: &str =
    "backend = 'nccl'\nshare_device = true\nbench_mode = ['event', 'batch']\n";

pub fn with_gpus(nodes: usize) -> Network {
    let mut network = Network::new(nodes);
    network.sandbox.set("LD_LIBRARY_PATH", nvidia::current());
    network
}

#[test]
#[ignore = "needs root, Open MPI and MPICH"]
fn mpirun_starts_one_agent_on_each_node_for_all_variants() {
    let mut network = with_gpus(2);
    network.sandbox.set("NCCL_ALGO", "Ring");
    for (_, program) in BOTH {
        let launcher = network.launcher(program, &[1, 0], 2);
        let plan = format!("{EVERY_OP}{ON_GPUS}{launcher}env_sweep.NCCL_PROTO = 'Simple'");
        let run = network.run(&plan, &[]).exits(0).run_dir();
        assert_all_verified(&run, 28);
        assert_eq!(hosts(&run), [1, 0, 1, 0].map(address));
        let tuning = run.manifest()["nodes"][2]["tuning"].to_string();
        assert_has(&tuning, &["Ring", "Simple"]);
        wait_for("every process to end", || network.sandbox.processes().is_empty().then_some(()));
    }
}

#[test]
#[ignore = "needs root and Open MPI"]
fn a_killed_agent_is_named_and_the_launcher_is_called_again() {
    let network = with_gpus(2);
    let (sandbox, launcher) = (&network.sandbox, network.launcher(BOTH[0].1, &[0, 1], 2));
    let fault = format!("stuck,rank=3,op=broadcast,once={}", sandbox.path("fault-fired").display());
    sandbox
        .write("plan.toml", format!("{EVERY_OP}{ON_GPUS}{launcher}env.STANDIN_FAULT = '{fault}'"));
    let run = sandbox.start(network.on(0, &[COLLPLAN, "run", "plan.toml"]));
    wait_for("the fault", || sandbox.path("fault-fired").exists().then_some(()));
    let has = |process, file, words: &[u8]| {
        let content = std::fs::read(format!("/proc/{process}/{file}")).unwrap_or_default();
        content.windows(words.len()).any(|part| part == words)
    };
    let is_agent =
        |&it: &_| has(it, "cmdline", b"\0agent\0") && has(it, "environ", b"COMM_WORLD_RANK=1");
    send(sandbox.processes().into_iter().find(is_agent).unwrap(), Signal::KILL);
    let summary = run.finish().exits(3).says(&["node 1 (10.9.0.2) vanished"]).run_dir().summary();
    assert_eq!(summary.iter().filter(|row| row["status"] == "ok").count(), 13);
    let resumed = network.finish(network.on(0, &[COLLPLAN, "run", "plan.toml", "--resume"]));
    assert_all_verified(&resumed.exits(0).run_dir(), 14);
}

#[test]
#[ignore = "needs root and Open MPI"]
fn a_host_that_cannot_be_reached_is_named() {
    let network = with_gpus(1);
    let plan = format!("{EVERY_OP}{ON_GPUS}{}", network.launcher(BOTH[0].1, &[0, 5], 2));
    network.run(&plan, &[]).exits(4).says(&["node 1 (10.9.0.6) did not arrive"]);
}

#[test]
#[ignore = "needs root, Open MPI and MPICH"]
fn mpirun_calls_collplan_with_two_copies_on_each_node() {
    let mut network = with_gpus(2);
    network.sandbox.set("COLLPLAN_TOKEN", TOKEN);
    network.sandbox.set("MASTER_ADDR", address(0));
    network.sandbox.write("plan.toml", format!("{EVERY_OP}{ON_GPUS}launcher.devices_per_node = 2"));
    for mpirun in [
        "mpirun.openmpi --allow-run-as-root --bind-to none --mca plm_rsh_agent $PWD/rsh \
         -x COLLPLAN_TOKEN -x MASTER_ADDR -x LD_LIBRARY_PATH --host",
        "mpiexec.mpich -launcher ssh -launcher-exec $PWD/rsh -hosts",
    ] {
        let [first, second] = [0, 1].map(address);
        network.shell(0, &format!("{mpirun} {first}:2,{second}:2 -n 4 {COLLPLAN} run plan.toml"));
    }
    assert_eq!(network.sandbox.runs().len(), 2);
    network.sandbox.runs().iter().for_each(|run| assert_all_verified(run, 14));
}

#[test]
#[ignore = "needs root and torchrun"]
fn torchrun_gives_one_run_with_one_copy_on_each_node_or_several() {
    for copies in ["1", "2"] {
        let mut network = with_gpus(2);
        network.sandbox.set("COLLPLAN_TOKEN", TOKEN);
        network
            .sandbox
            .write("plan.toml", format!("{EVERY_OP}{ON_GPUS}launcher.devices_per_node = 2"));
        let (torchrun, first) = (installed("torch/bin/torchrun"), address(0));
        let nodes = [0, 1].map(|node| {
            let mut command = network
                .on(node, &[&torchrun, "--no-python", "--nnodes=2", "--master-addr", &first]);
            command.args(["--node-rank", &node.to_string(), "--nproc-per-node", copies]);
            command.args([COLLPLAN, "run", "plan.toml"]);
            network.sandbox.start(command)
        });
        nodes.into_iter().for_each(|node| drop(node.finish().exits(0)));
        let [run] = &network.sandbox.runs()[..] else { panic!("not one run") };
        assert_all_verified(run, 14);
        assert_eq!(hosts(run), [0, 1].map(address));
    }
}

#[test]
#[ignore = "needs root, Open MPI and MPICH"]
fn mpirun_may_place_copies_round_robin_or_unevenly_and_bind_them() {
    let mut network = with_gpus(2);
    network.sandbox.set("COLLPLAN_TOKEN", TOKEN);
    network.sandbox.set("MASTER_ADDR", address(0));
    network.sandbox.write("plan.toml", format!("{EVERY_OP}{ON_GPUS}launcher.devices_per_node = 2"));
    let [first, second] = [0, 1].map(address);
    let hydra =
        format!("mpiexec.mpich -launcher ssh -launcher-exec $PWD/rsh -hosts {first},{second}");
    // With two processes, Open MPI binds each to one core.
    let open_mpi = format!(
        "mpirun.openmpi --allow-run-as-root --mca plm_rsh_agent $PWD/rsh -x COLLPLAN_TOKEN \
         -x MASTER_ADDR -x LD_LIBRARY_PATH --host {first},{second}"
    );
    for mpirun in [format!("{hydra} -n 4"), format!("{hydra} -bind-to core -n 3"), open_mpi] {
        let line = format!("{mpirun} {COLLPLAN} run plan.toml");
        let run = network.finish(network.on(0, &["sh", "-c", &line])).exits(0).run_dir();
        assert_all_verified(&run, 14);
        assert_eq!(hosts(&run), [0, 1].map(address));
        assert_has_all_cpus(&run);
    }
}
