//! Reads the variables that launchers set.

use std::ops::RangeInclusive;

use crate::error::{Error, Result};
use crate::plan::limits;
use crate::protocol::agent::NodeIdentity;
use crate::system;

pub const PORT: &str = "COLLPLAN_PORT";

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

pub fn is_set(name: &str) -> bool {
    variable(name).is_some()
}

pub fn number(name: &str, bounds: RangeInclusive<u32>) -> Result<Option<u32>> {
    let read = |text: String| {
        text.parse().ok().filter(|number| bounds.contains(number)).ok_or_else(|| {
            let (least, most) = (bounds.start(), bounds.end());
            Error::Input(format!("{name} is `{text}`, not a whole number from {least} to {most}"))
        })
    };
    variable(name).map(read).transpose()
}

/// A number of nodes or processes.
pub fn count(name: &str) -> Result<Option<u32>> {
    number(name, 1..=limits::RANKS)
}

/// A rank below `size`, which must be set.
pub fn rank(name: &str, size: u32) -> Result<u32> {
    number(name, 0..=size - 1)?
        .ok_or_else(|| Error::Input(format!("{name} is not set; it counts from 0 to {}", size - 1)))
}

pub fn stated_port() -> Result<Option<u16>> {
    Ok(number(PORT, 1..=u16::MAX.into())?.map(|port| port as u16))
}

/// Whether `srun` started this process. A batch script or an interactive shell is not a task,
/// though it has many of a task's variables.
pub fn is_slurm_task() -> bool {
    is_set("SLURM_STEP_NUM_NODES") && !is_set("SLURM_PTY_PORT")
}

/// Slurm's name for the node counts only in a task, since other launchers copy it to all nodes.
pub fn this_node(is_slurm_task: bool) -> NodeIdentity {
    let slurm_name = variable("SLURMD_NODENAME").filter(|_| is_slurm_task);
    let computer = system::setting("/proc/sys/kernel/random/boot_id");
    NodeIdentity {
        name: slurm_name.unwrap_or_else(system::host_name),
        computer: computer.unwrap_or_else(system::host_name),
    }
}

/// Whether an agent is on this node, under its host name or Slurm's name for it.
pub fn is_this_node(agent: &NodeIdentity) -> bool {
    let own = this_node(false);
    let short_name = own.name.split('.').next().map(String::from);
    let names = [short_name, variable("SLURMD_NODENAME"), Some(own.name)];
    agent.computer == own.computer && names.iter().flatten().any(|name| *name == agent.name)
}
