//! A real Slurm of two nodes, inside a network namespace.

use super::launchers::{ON_GPUS, with_gpus};
use super::mpi::BOTH;
use super::network::{COLLPLAN, Network};
use super::nodes::TOKEN;
use super::{EVERY_OP, assert_all_verified, hosts};
use crate::support::processes::wait_for;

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
MailProg=/bin/true
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001 CPUs=8
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17002 CPUs=8
PartitionName=p Nodes=n1,n2 Default=YES State=UP
";

/// The daemons end with the test.
fn with_slurm(test: impl FnOnce(&Network)) {
    let mut network = with_gpus(1);
    let folder = network.sandbox.path("slurm").display().to_string();
    let file = network.sandbox.write("slurm/slurm.conf", CONFIGURATION.replace("DIR", &folder));
    network.sandbox.set("SLURM_CONF", file);
    network.sandbox.write("slurm/cgroup.conf", "CgroupPlugin=cgroup/v1\n");
    network.shell(
        0,
        "echo localhost >/proc/sys/kernel/hostname; cd slurm; \
                      mkdir state spool-n1 spool-n2 scratch-n1 scratch-n2; mungekey -k munge.key",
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
        let said = network.finish(network.on(0, &["sh", "-c", &job]));
        assert_eq!(said.stdout.lines().count(), 1, "{}", said.stdout);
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
