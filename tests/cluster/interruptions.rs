//! What happens around a launcher when the coordinator is killed or its binary is replaced.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use super::SMALL;
use super::mpi::BOTH;
use super::network::Network;
use crate::support::processes::{send, wait_for};
use crate::support::*;

#[test]
fn a_killed_coordinator_leaves_no_launcher_behind() {
    let sandbox = Sandbox::new();
    let stuck = "#!/bin/sh\ntest \"$1\" = --version && exec echo HYDRA\n\
                 trap '' TERM\nsleep 600 &\ntouch started\nwait\n";
    let program = sandbox.write("mpirun", stuck);
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    sandbox
        .write("plan.toml", format!("{SMALL}[launcher]\nkind = 'mpirun'\nprogram = {program:?}"));
    let run = sandbox.start(sandbox.command(&["run", "plan.toml"]));
    wait_for("the launcher", || sandbox.path("started").exists().then_some(()));
    send(run.id(), Signal::KILL);
    run.finish();
    wait_for("the launcher to end", || sandbox.processes().is_empty().then_some(()));
}

#[test]
#[ignore = "needs root, Open MPI and MPICH"]
fn replacing_the_binary_does_not_fail_a_running_mpi_run() {
    let network = Network::new(2);
    let sandbox = &network.sandbox;
    for ((library, program), nodes) in BOTH.into_iter().zip([&[0, 1][..], &[]]) {
        let binary = sandbox.path("collplan");
        fs::copy(env!("CARGO_BIN_EXE_collplan"), &binary).unwrap();
        let launcher =
            if nodes.is_empty() { String::new() } else { network.launcher(program, nodes, 1) };
        let plan = SMALL.replace("'host'", "'mpi'").replace("replicates = 2", "replicates = 4");
        sandbox
            .write("plan.toml", format!("library = '{library}'\ndtype = 'f32'\n{plan}{launcher}"));
        let run = sandbox.start(network.on(0, &[binary.to_str().unwrap(), "run", "plan.toml"]));
        sandbox.wait_for_replicates(1);
        fs::rename(sandbox.write("upgrade", "not a program"), &binary).unwrap();
        run.finish().exits(0);
        let names = fs::read_dir(sandbox.path("")).unwrap().map(|it| it.unwrap().file_name());
        assert_eq!(names.filter(|it| it.to_string_lossy().starts_with(".collplan-")).count(), 0);
        fs::remove_dir_all(sandbox.path("runs")).and(fs::remove_file(binary)).unwrap();
    }
}
