//! Makes a step inside a Slurm job give each agent all the GPUs and CPUs that the job holds on its
//! node. `mpirun` starts its daemons through `srun`, so this applies to every launcher.

use std::process::Command;

use super::allocation::{self, Allocation};
use crate::cluster::environment::{is_set, variable};
use crate::error::{Error, Result};
use crate::model::{pattern, text};

/// The job's options that `srun` reads from the environment, and that would divide a node among
/// the tasks of a step.
const PER_TASK_OPTIONS: [&str; 17] = [
    "SLURM_GPUS",
    "SLURM_GPUS_PER_SOCKET",
    "SLURM_GPUS_PER_TASK",
    "SLURM_GPU_BIND",
    "SLURM_TRES_BIND",
    "SLURM_TRES_PER_TASK",
    "SLURM_NTASKS_PER_GPU",
    "SLURM_NTASKS_PER_TRES",
    "SLURM_NTASKS_PER_CORE",
    "SLURM_NTASKS_PER_SOCKET",
    "SLURM_CPUS_PER_TASK",
    "SRUN_CPUS_PER_TASK",
    "SLURM_CPUS_PER_GPU",
    "SLURM_CPU_BIND",
    "SLURM_EXACT",
    "SLURM_EXCLUSIVE",
    "SLURM_GPUS_PER_NODE",
];

/// The default one is for a launch outside a job, and changes nothing.
#[derive(Clone, Default)]
pub struct StepResources {
    is_in_job: bool,
    /// A value for `--gres`. Without one a step repeats the job's request, which may be per task.
    pub gres: Option<String>,
    /// If the job holds different numbers of GPUs on the nodes, they are described here. The step
    /// then gets the smallest number on each.
    pub uneven: Option<String>,
}

impl StepResources {
    /// `srun_args` are the user's, whose own request for GPUs replaces collplan's.
    pub fn for_nodes(nodes: &[String], srun_args: &[String]) -> Result<Self> {
        let in_job = Self { is_in_job: is_set("SLURM_JOB_ID"), ..Self::default() };
        let asks_for_gpus = pattern!(r"^(?:-G|--gpus|--gres(?:=|$)|--tres-per-task)");
        if !in_job.is_in_job || srun_args.iter().any(|arg| asks_for_gpus.is_match(arg)) {
            return Ok(in_job);
        }
        let Some(allocation) = Allocation::current() else {
            return Ok(Self { gres: gres_from_variables()?, ..in_job });
        };
        let known = nodes.iter().filter_map(|node| Some((allocation.gpus_on(node)?, node)));
        let known = Vec::from_iter(known);
        let (Some((least, smallest)), Some((most @ 1.., largest))) =
            (known.iter().min().copied(), known.iter().max().copied())
        else {
            return Ok(in_job);
        };
        let resources = [format!("gpu:{least}")].into_iter().chain(allocation.other_resources);
        let uneven = (least != most).then(|| {
            format!("{} on {largest} and {least} on {smallest}", text::count(most, "GPU"))
        });
        Ok(Self { gres: Some(text::join(resources, ",")), uneven, ..in_job })
    }

    pub fn apply(&self, launcher: &mut Command) {
        if self.is_in_job {
            PER_TASK_OPTIONS.iter().for_each(|name| _ = launcher.env_remove(name));
            launcher.envs(self.gres.iter().map(|gres| ("SLURM_GRES", gres)));
        }
    }
}

/// Without `scontrol`, the other nodes are taken to have as many GPUs as this one.
fn gres_from_variables() -> Result<Option<String>> {
    match variable("SLURM_GPUS_ON_NODE").or_else(|| variable("SLURM_GPUS_PER_NODE")) {
        None if allocation::divides_gpus_among_tasks() => Err(Error::Machine(
            "`scontrol show job` does not tell how many GPUs the job holds on each node; state \
             them with `args = [\"--gres=gpu:8\"]` in [launcher]"
                .into(),
        )),
        count => Ok(count.map(|count| format!("gpu:{count}"))),
    }
}
