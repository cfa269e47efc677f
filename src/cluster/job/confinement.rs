//! A launcher may confine each copy of collplan to one device and a few CPUs. The first copy runs
//! all of the node's ranks, so it takes over the CPUs, and refuses to run on part of the devices.

use std::collections::BTreeSet;

use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use super::Job;
use crate::cluster::environment::{is_slurm_task, variable};
use crate::cluster::slurm::allocation::{self, Allocation};
use crate::model::text;
use crate::system::{self, cpu};

/// Under control groups every task sees its GPU as number 0, and only Slurm's own list differs.
const DEVICE_LISTS: [&str; 3] =
    ["SLURM_STEP_GPUS", "CUDA_VISIBLE_DEVICES", "ASCEND_RT_VISIBLE_DEVICES"];

/// What the launcher gave one copy.
#[derive(Serialize, Deserialize)]
pub struct Share {
    cpus: Vec<u32>,
    /// One for each of [`DEVICE_LISTS`].
    devices: [Option<BTreeSet<String>>; 3],
}

impl Share {
    pub fn own() -> Self {
        let list = |name| Some(variable(name)?.split(',').map(|id| id.trim().into()).collect());
        Self { cpus: cpu::allowed(), devices: DEVICE_LISTS.map(list) }
    }
}

/// Binds this thread, and so the workers that it starts, to the CPUs of all copies. An error says
/// what is wrong with the node, and the cure.
pub fn take_all_cpus(job: &Job, others: &[Share]) -> Result<(), String> {
    let own = BTreeSet::from_iter(cpu::allowed());
    let of_copies = &own | &others.iter().flat_map(|other| other.cpus.iter().copied()).collect();
    let launcher = job.child_variable.and_then(launcher_process);
    let of_launcher = BTreeSet::from_iter(launcher.map(cpu::allowed_for).unwrap_or_default());
    // Slurm's daemon may run on CPUs that belong to other jobs.
    let of_step = variable("SLURM_CPUS_ON_NODE").and_then(|count| count.parse::<usize>().ok());
    let of_step = of_step.filter(|&count| is_slurm_task() && count < of_launcher.len());
    let wanted = if of_step.is_some() { of_copies.clone() } else { &of_copies | &of_launcher };
    if wanted != own {
        // A control group may forbid some of them, which the check below finds.
        let _ = cpu::bind(&Vec::from_iter(wanted));
    }
    let has = cpu::allowed().len();
    // A task that gets one hardware thread of each core is not confined.
    let given = of_step.filter(|&count| count > 2 * has).unwrap_or(of_copies.len());
    if has >= given {
        return Ok(());
    }
    let cure = match is_slurm_task() {
        true => "with `srun --ntasks-per-node=1 --cpu-bind=none` and all the CPUs",
        false => "and do not bind it",
    };
    Err(format!(
        "can use {has} of its {}, since {} confines each copy of collplan; start one copy on each \
         node {cure}",
        text::count(given, "CPU"),
        job.launcher
    ))
}

/// The nearest ancestor that lacks the variable. Those between are the user's wrapper scripts.
fn launcher_process(child_variable: &str) -> Option<Pid> {
    let prefix = format!("{child_variable}=");
    let parent = |pid: &Pid| {
        Pid::from_raw(system::field(format!("/proc/{pid}/status"), "PPid", ':')?.parse().ok()?)
    };
    std::iter::successors(rustix::process::getppid(), parent).find(|pid| {
        let variables = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        !variables.split(|&byte| byte == 0).any(|entry| entry.starts_with(prefix.as_bytes()))
    })
}

/// Fails if the job has devices on this node that this copy cannot see, unless the user has asked
/// for no more than it sees. A control group would keep it from opening them.
pub fn check_devices(job: &Job, others: &[Share], wanted: Option<u32>) -> Result<(), String> {
    let own = Share::own();
    let of_copies = own.devices.iter().enumerate().filter_map(|(list, own)| {
        let others = others.iter().filter_map(|other| other.devices[list].as_ref());
        let all = BTreeSet::from_iter(others.chain(own).flatten());
        Some((own.as_ref()?.len() as u32, all.len() as u32))
    });
    let mut counts = of_copies.chain(slurm_gpus(&own));
    let is_short = |&(sees, all): &(u32, u32)| sees < all && wanted.is_none_or(|it| it > sees);
    let Some((sees, all)) = counts.find(is_short) else { return Ok(()) };
    let cure = match is_slurm_task() {
        true => format!(
            "in the batch script run collplan without srun and with `--set launcher.kind=srun`, or \
             ask for the job with `--ntasks-per-node=1 --gres=gpu:{all}`, enough CPUs and no \
             option that gives GPUs to tasks"
        ),
        false => "start one copy on each node, and let it see them all".into(),
    };
    Err(format!(
        "sees {sees} of its {}, since {} has confined this copy of collplan; {cure}. To measure \
         only {sees} on each node, set NPROC={sees}",
        text::count(all, "device"),
        job.launcher
    ))
}

/// The GPUs of this task, and those that the job meant it to use on this node. A step that asks
/// for fewer GPUs on each node than the job holds does so on purpose.
fn slurm_gpus(own: &Share) -> Option<(u32, u32)> {
    let of_step: u32 = variable("SLURM_GPUS_ON_NODE").filter(|_| is_slurm_task())?.parse().ok()?;
    let of_task = own.devices[0].as_ref().map_or(of_step, |gpus| gpus.len() as u32);
    let held = || Allocation::current()?.gpus_on(&variable("SLURMD_NODENAME")?);
    let of_job = allocation::divides_gpus_among_tasks().then(held).flatten();
    Some((of_task, of_job.unwrap_or(0).max(of_step)))
}
