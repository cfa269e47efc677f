//! The command lines of the launchers that collplan can call.

use std::process::Command;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::model::text;
use crate::system::program;

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum LauncherStyle {
    Srun,
    OpenMpi,
    /// MPICH's and Intel MPI's.
    Hydra,
}

/// Where a launcher is to start processes.
pub enum TaskLayout<'a> {
    /// One on each of this many nodes, which the launcher chooses.
    AnyNodes(u32),
    /// The given number on each host, ranked in this order.
    Hosts(Vec<(&'a str, u32)>),
}

/// An option and its value, which is empty for a switch.
pub type Flag = (&'static str, String);

impl LauncherStyle {
    /// Asks the program, since every MPI calls its launcher `mpirun` and their options differ.
    pub fn of_mpirun(program: &str) -> Result<Self> {
        let finished = program::run(Command::new(program).arg("--version"), TIMEOUT);
        let finished = finished.map_err(|error| cannot_run(program, &error))?;
        let answer = format!("{}{}", finished.stdout, finished.stderr);
        if ["Open MPI", "OpenRTE", "open-mpi"].iter().any(|name| answer.contains(name)) {
            Ok(Self::OpenMpi)
        } else if ["HYDRA", "Intel(R) MPI"].iter().any(|name| answer.contains(name)) {
            Ok(Self::Hydra)
        } else {
            Err(Error::Machine(format!(
                "`{program} --version` shows neither Open MPI's launcher nor Hydra{}",
                finished.last_output()
            )))
        }
    }

    /// The variable that numbers the processes.
    pub fn rank_variable(self) -> &'static str {
        match self {
            Self::Srun => "SLURM_PROCID",
            Self::OpenMpi => "OMPI_COMM_WORLD_RANK",
            Self::Hydra => "PMI_RANK",
        }
    }

    /// What every launch needs. Agents are left unbound, and their workers choose their CPUs.
    pub fn default_flags(self) -> Vec<Flag> {
        let flags = match self {
            Self::Srun => &[
                ("--cpu-bind", "none"),
                ("--export", "ALL"),
                ("--overlap", ""),
                ("--kill-on-bad-exit", "0"),
            ][..],
            Self::OpenMpi => &[("--bind-to", "none"), ("--oversubscribe", "")],
            // It would fail on a node that lacks the working folder.
            Self::Hydra => &[("-wdir", "/")],
        };
        flags.iter().map(|&(option, value)| (option, value.into())).collect()
    }

    pub fn arguments(self, (option, value): Flag) -> Vec<String> {
        match self {
            _ if value.is_empty() => vec![option.into()],
            Self::Srun => vec![format!("{option}={value}")],
            _ => vec![option.into(), value],
        }
    }

    /// The rest of the command line, which starts `task`. Open MPI must be told which
    /// `variables` to pass on; the others pass all.
    pub fn task_arguments(
        self,
        layout: &TaskLayout,
        variables: &[String],
        task: &[String],
    ) -> Vec<String> {
        let passed = variables.iter().filter(|_| self == Self::OpenMpi);
        let passed: Vec<_> = passed.flat_map(|name| ["-x".into(), name.clone()]).collect();
        let starting = |flags: Vec<Flag>| {
            let flags = flags.into_iter().flat_map(|flag| self.arguments(flag));
            Vec::from_iter(flags.chain(passed.iter().chain(task).cloned()))
        };
        let (hosts, count) = match layout {
            TaskLayout::AnyNodes(nodes) => (&[][..], nodes.to_string()),
            TaskLayout::Hosts(hosts) => {
                (&hosts[..], hosts.iter().map(|it| it.1).sum::<u32>().to_string())
            }
        };
        let slots = |&(host, count): &(&str, u32)| format!("{host}:{count}");
        match (self, hosts) {
            (Self::Srun, []) => starting(vec![
                ("--nodes", count.clone()),
                ("--ntasks", count),
                ("--ntasks-per-node", "1".into()),
            ]),
            (Self::OpenMpi, []) => starting(vec![("--map-by", "ppr:1:node".into()), ("-n", count)]),
            (Self::Hydra, []) => starting(vec![("-ppn", "1".into()), ("-n", count)]),
            // Any other distribution sorts the hosts.
            (Self::Srun, _) => {
                let each = hosts.iter().flat_map(|&(host, count)| (0..count).map(move |_| host));
                let list = ("--nodelist", text::join(each, ","));
                starting(vec![("--distribution", "arbitrary".into()), list, ("--ntasks", count)])
            }
            // Given one list, it would put its own node first.
            (Self::OpenMpi, _) => {
                let part =
                    |host| starting(vec![("--host", slots(host)), ("-n", host.1.to_string())]);
                Vec::from_iter(hosts.iter().map(part)).join(&":".to_owned())
            }
            (Self::Hydra, _) => {
                starting(vec![("-hosts", text::join(hosts.iter().map(slots), ",")), ("-n", count)])
            }
        }
    }
}

pub fn cannot_run(program: &str, error: &std::io::Error) -> Error {
    Error::Machine(format!(
        "cannot run the launcher `{program}`: {error}; `program` in [launcher] can name another"
    ))
}
