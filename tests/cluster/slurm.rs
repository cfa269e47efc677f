//! A real Slurm of two nodes with eight dummy GPUs each, inside a network namespace.

use super::launchers::{ON_GPUS, with_gpus};
use super::mpi::BOTH;
use super::network::{COLLPLAN, Network};
use super::nodes::TOKEN;
use super::variables::{NODE_VARIABLES, assert_only_on};
use super::{EVERY_OP, assert_all_verified, grid, hosts};
use crate::support::processes::wait_for;
use crate::support::{Ended, RunDir};

const CONFIGURATION: &str = "ClusterName=local
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=DIR/munge.sock
StateSaveLocation=DIR/state
SlurmdSpoolDir=DIR/spool-%n
SlurmctldPidFile=DIR/slurmctld.pid
SlurmdPidFile=DIR/slurmd-%n.pid
TmpFS=DIR/scratch-%n
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MessageTimeout=60
SchedulerParameters=batch_sched_delay=0
GresTypes=gpu
MailProg=/bin/true
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001 CPUs=COUNT Gres=gpu:dummy:8
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17002 CPUs=COUNT Gres=gpu:dummy:8
PartitionName=p Nodes=n1,n2 Default=YES State=UP
";

fn with_slurm(test: impl FnOnce(&Network)) {
    with_slurm_on(with_gpus(1), 8, test);
}

/// Both of Slurm's nodes are on node 0, and claim that many CPUs. The daemons end with the test.
pub fn with_slurm_on(mut network: Network, cpus: u32, test: impl FnOnce(&Network)) {
    let folder = network.sandbox.path("slurm").display().to_string();
    let configuration = CONFIGURATION.replace("COUNT", &cpus.to_string()).replace("DIR", &folder);
    let file = network.sandbox.write("slurm/slurm.conf", configuration);
    network.sandbox.set("SLURM_CONF", file);
    network.sandbox.write("slurm/gres.conf", format!("Name=gpu Type=dummy File={folder}/gpu[0-7]"));
    network.sandbox.write("slurm/cgroup.conf", "CgroupPlugin=cgroup/v1\n");
    network.shell(
        0,
        "echo localhost >/proc/sys/kernel/hostname; cd slurm; \
                      mkdir state spool-n1 spool-n2 scratch-n1 scratch-n2; mungekey -k munge.key; \
                      for gpu in $(seq 0 7); do mknod gpu$gpu c 1 3; done",
    );
    let start = |line: &str| network.sandbox.start(network.on(0, &Vec::from_iter(line.split(' '))));
    let files =
        ["key-file=munge.key", "socket=munge.sock", "pid-file=munge.pid", "seed-file=munge.seed"];
    let _munge = start(&format!(
        "munged -F -f --{}",
        files.join(" --").replace('=', &format!("={folder}/"))
    ));
    wait_for("munge", || network.sandbox.path("slurm/munge.sock").exists().then_some(()));
    let _daemons = ["slurmctld -D -c", "slurmd -D -N n1", "slurmd -D -N n2"].map(start);
    wait_for("two idle nodes", || {
        (start("sinfo -h -t idle -o %D").finish().stdout == "2\n").then_some(())
    });
    test(&network);
}

#[test]
#[ignore = "needs root, Slurm and munge"]
fn collplan_calls_srun_from_a_batch_job_or_a_login_node() {
    with_slurm(|network| {
        let plan =
            format!("{EVERY_OP}{ON_GPUS}launcher = {{ kind = 'srun', devices_per_node = 2 }}");
        for (flag, order) in
            [("launcher.nodes=2", ["n1", "n2"]), ("launcher.hosts=[n2,n1]", ["n2", "n1"])]
        {
            let run = network.run(&plan, &["--set", flag]).exits(0).run_dir();
            assert_all_verified(&run, 14);
            assert_eq!(hosts(&run), order);
        }
        let job = format!(
            "sbatch -W -N2 --ntasks-per-node=8 -o job.log --wrap '{COLLPLAN} --runs-dir batch run plan.toml --strict' || cat job.log"
        );
        let printed = network.finish(network.on(0, &["sh", "-c", &job]));
        assert_eq!(printed.stdout.lines().count(), 1, "{}", printed.stdout);
        let shown = network.sandbox.collplan(&["--runs-dir", "batch", "show", "latest", "--json"]);
        assert_eq!(shown.exits(0).json()["counts"]["ok"], 14);

        let too_many = ["salloc", "-N1", COLLPLAN, "run", "plan.toml", "--set", "launcher.nodes=2"];
        network
            .finish(network.on(0, &too_many))
            .exits(4)
            .says(&["the Slurm allocation has 1 node"]);
    });
}

#[test]
#[ignore = "needs root, Slurm and munge"]
fn srun_calls_collplan_with_any_number_of_tasks() {
    with_slurm(|network| {
        network.sandbox.write("plan.toml", format!("{EVERY_OP}{ON_GPUS}"));
        for tasks in ["-n2", "-n4"] {
            let mut srun = network.on(0, &["srun", "-N2", tasks, COLLPLAN, "run", "plan.toml"]);
            srun.env("COLLPLAN_TOKEN", TOKEN).env("NPROC", "2");
            network.finish(srun).exits(0);
        }
        assert_eq!(network.sandbox.runs().len(), 2);
        for run in network.sandbox.runs() {
            assert_all_verified(&run, 14);
            assert_eq!(hosts(&run), ["n1", "n2"]);
        }
    });
}

#[test]
#[ignore = "needs root, Slurm, munge, Open MPI and MPICH"]
fn srun_starts_the_ranks_of_both_mpis() {
    with_slurm(|network| {
        for (library, _) in BOTH {
            // Open MPI names its shared memory after the host, which here is that of both nodes.
            let launcher =
                "launcher = { kind = 'srun', devices_per_node = 2 }\nenv.OMPI_MCA_btl = 'tcp,self'";
            network.sandbox.write(
                "plan.toml",
                format!("{EVERY_OP}backend = 'mpi'\nlibrary = '{library}'\n{launcher}"),
            );
            let job = ["salloc", "-N2", "--exclusive", COLLPLAN, "run", "plan.toml"];
            let run = network.finish(network.on(0, &job)).exits(0).run_dir();
            assert_all_verified(&run, 7);
            assert_eq!(hosts(&run), ["n1", "n2"]);
        }
    });
}

/// No `devices_per_node`, so each node has as many ranks as its agent sees GPUs.
const SIXTEEN: &str = "name = 'wide'\nbackend = 'nccl'\nshare_device = true\nops = 'all_reduce'\n\
    bytes_grid = 64\nnum_devices = [2, 16]\nreplicates = 1\nsamples = 2\nwarmup = 2\n";

/// Runs a script as a batch job on both nodes, and returns how the script ended.
fn batch(network: &Network, request: &str, script: &str) -> Ended {
    let sandbox = &network.sandbox;
    let _ = std::fs::remove_file(sandbox.path("code"));
    sandbox.write("job.sh", format!("#!/bin/sh\n{script}\necho $? >code.new; mv code.new code\n"));
    network.shell(0, &format!("sbatch -N2 {request} -o job.out -e job.err job.sh"));
    wait_for("the job", || sandbox.path("code").exists().then_some(()));
    let replay = "cat job.out; cat job.err >&2; exit $(cat code)";
    network.finish(network.on(0, &["sh", "-c", replay]))
}

#[track_caller]
fn assert_16_ranks(ended: Ended) -> RunDir {
    let run = ended.exits(0).run_dir();
    assert_eq!(grid(&run), [2, 8]);
    assert_all_verified(&run, 2);
    run
}

#[test]
#[ignore = "needs root, Slurm, munge and MPICH"]
fn every_form_of_request_gives_16_ranks() {
    with_slurm(|network| {
        network.sandbox.write("plan.toml", format!("{SIXTEEN}launcher.kind = 'srun'"));
        let collplan = format!("{COLLPLAN} run plan.toml");
        for request in [
            "--gpus-per-node=8 --exclusive",
            "--gres=gpu:dummy:8",
            "--gpus=16",
            "--ntasks-per-node=8 --gpus-per-task=1",
            "--ntasks-per-node=4 --gpus-per-task=2 --cpus-per-task=2",
            "--gpus-per-node=8 --ntasks-per-gpu=1",
            "--gpus-per-node=8 --ntasks-per-node=8 --gpu-bind=single:1",
            "--gpus-per-node=8 --cpus-per-gpu=1",
        ] {
            println!("{request}");
            assert_16_ranks(batch(network, request, &collplan));
        }
        // `salloc` sets fewer variables, and Hydra calls `srun` itself.
        for flags in ["", "--set launcher.kind=mpirun --set launcher.program=mpiexec.mpich"] {
            let job =
                format!("salloc -N2 --ntasks-per-node=8 --gpus-per-task=1 {collplan} {flags}");
            assert_16_ranks(network.finish(network.on(0, &["sh", "-c", &job])));
        }

        batch(network, "--gpus=12", &collplan).exits(4).says(&["8 GPUs on n1 and 4 on n2"]);
        let fewer = format!("{collplan} --set launcher.devices_per_node=4");
        assert_eq!(grid(&batch(network, "--gpus=12", &fewer).exits(0).run_dir()), [2, 4]);
    });
}

#[test]
#[ignore = "needs root, Slurm and munge"]
fn tasks_that_srun_confines_to_one_gpu_are_refused_with_a_cure_that_works() {
    with_slurm(|network| {
        network.sandbox.write("plan.toml", SIXTEEN);
        let srun = |options: &str| {
            format!("COLLPLAN_TOKEN='{TOKEN}' srun {options} {COLLPLAN} run plan.toml")
        };
        const PER_TASK: &str = "--ntasks-per-node=8 --gpus-per-task=1";
        const CURE: &str = "--ntasks-per-node=1 --gres=gpu:8";
        for (request, options) in [
            (PER_TASK, ""),
            (PER_TASK, "--ntasks=2 --ntasks-per-node=1"),
            ("--gpus-per-node=8 --ntasks-per-node=8", "--gpu-bind=single:1"),
        ] {
            println!("{request}; srun {options}");
            batch(network, request, &srun(options)).exits(4).says(&["sees 1 of its 8 dev", CURE]);
        }
        assert!(network.sandbox.runs().is_empty());
        assert_16_ranks(batch(network, CURE, &srun("")));
        assert_16_ranks(batch(network, "--gres=gpu:8 --ntasks-per-node=8", &srun("-m cyclic")));
    });
}

#[test]
#[ignore = "needs root, Slurm and munge"]
fn srun_leaves_the_variables_of_a_node_on_it() {
    with_slurm(|network| {
        let launcher = "launcher = { kind = 'srun', devices_per_node = 2 }";
        network.sandbox.write("plan.toml", format!("{EVERY_OP}{ON_GPUS}{launcher}"));
        let variables = NODE_VARIABLES.map(|(name, value)| format!("{name}={value}")).join(" ");
        let ended = batch(network, "", &format!("{variables} {COLLPLAN} run plan.toml"));
        assert_only_on(0, &ended.exits(0).run_dir());
    });
}
