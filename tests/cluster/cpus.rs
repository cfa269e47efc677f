//! The CPUs that workers run on, and runs that have too few.

use rustix::thread::{CpuSet, sched_getaffinity};

use super::confinement::own_cpus;
use super::network::COLLPLAN;
use crate::standin::cann::{Cann, Layout};
use crate::standin::nvidia;
use crate::support::processes::wait_for;
use crate::support::*;

const MARK: &str = "functional check, not performance";
const PLAN: &str = "name = 'cpus'\nbackend = 'nccl'\nops = 'all_reduce'\nbytes_grid = 64\n\
    num_devices = 2\nreplicates = 1\nsamples = 2\nwarmup = 2\n";

fn gpus() -> Sandbox {
    let sandbox = Sandbox::new().with("LD_LIBRARY_PATH", nvidia::current());
    sandbox.write("plan.toml", PLAN);
    sandbox
}

fn on_one_cpu(sandbox: &Sandbox, flags: &[&str]) -> Ended {
    let mut command = sandbox.program("taskset");
    command.args(["-c", &own_cpus()[0].to_string(), COLLPLAN, "run", "plan.toml"]).args(flags);
    sandbox.start(command).finish()
}

#[test]
fn fewer_cpus_than_spinning_ranks_marks_the_figures() {
    let sandbox = gpus();
    let run = on_one_cpu(&sandbox, &[]).exits(0).says(&["has 1 CPU for 2 ranks", MARK]).run_dir();
    assert_eq!(column(&run.summary(), "note"), [MARK]);
    assert_has(&run.text("report.md"), &["has 1 CPU for 2 ranks", MARK]);
    for flags in [["--set", "num_devices=1"], ["--backend", "host"]] {
        assert_eq!(on_one_cpu(&sandbox, &flags).exits(0).run_dir().manifest().get("note"), None);
    }
}

#[test]
fn tables_of_such_a_run_are_written_with_its_caution() {
    let (mut sandbox, cann) = (gpus(), Cann::new(Layout::New));
    cann.variables().into_iter().for_each(|(name, value)| sandbox.set(name, value));
    let ended = on_one_cpu(&sandbox, &["--backend", "hccl", "--set", "bench_mode=kernel"]).exits(0);
    assert!(ended.stderr.lines().any(|line| line.contains("hcom/: ") && line.contains(MARK)));
    assert_has(&ended.run_dir().text("hcom/provenance.toml"), &["has 1 CPU for 2 ranks"]);
}

#[test]
fn a_run_that_had_enough_cpus_is_not_resumed_with_too_few() {
    let sandbox = gpus();
    let run = on_one_cpu(&sandbox, &[]).exits(0).run_dir();
    let mut manifest = run.manifest();
    manifest.remove("note");
    manifest["status"] = "interrupted".into();
    run.edit("manifest.toml", |_| manifest.to_string());
    on_one_cpu(&sandbox, &["--resume"]).exits(2).says(&["has 1 CPU for 2 ranks"]);
}

#[test]
#[ignore = "needs root and two CPUs"]
fn each_worker_is_bound_to_the_cpus_near_its_gpu() {
    let (mut sandbox, cpus) = (gpus(), own_cpus());
    let near = [cpus[1], cpus[0]];
    for (bus, cpu) in ["1a", "1b"].into_iter().zip(near) {
        // The second CPU is not one that this process may use.
        sandbox.write(&format!("pci/0000:{bus}:00.0/local_cpulist"), format!("{cpu},1023\n"));
    }
    sandbox.set("STANDIN_FAULT", format!("stuck,once={}", sandbox.path("fault-fired").display()));
    let script = format!("mount --bind pci /sys/bus/pci/devices; exec {COLLPLAN} run plan.toml");
    let mut command = sandbox.program("unshare");
    command.args(["--mount", "sh", "-ec", &script]);
    let run = sandbox.start(command);
    wait_for("the first call", || sandbox.path("fault-fired").exists().then_some(()));

    let bound = run.workers().into_iter().map(|worker| {
        let set = sched_getaffinity(Some(worker)).unwrap();
        Vec::from_iter((0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)))
    });
    assert_eq!(Vec::from_iter(bound), near.map(|cpu| vec![cpu]));
    let device = &sandbox.runs()[0].manifest()["nodes"][0]["devices"][0];
    assert_eq!(device["near_cpus"].as_str(), Some(&*near[0].to_string()));
}
