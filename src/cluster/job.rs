//! This process's part in a job, where the launcher has called collplan.

use std::ops::RangeInclusive;

use super::launcher::slurm;
use super::net::address;
use crate::error::{Error, Result};
use crate::plan::limits;
use crate::protocol::agent::NodeIdentity;
use crate::system;

const DEFAULT_MASTER_PORT: u32 = 29700;

pub struct Job {
    /// What has started it, for messages.
    pub launcher: &'static str,
    pub nodes: u32,
    pub node: u32,
    /// Of the `copies` on this node, copy 0 does the work.
    pub copy: u32,
    pub copies: u32,
    pub devices_per_node: Option<u32>,
}

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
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

fn count(name: &str) -> Result<Option<u32>> {
    number(name, 1..=limits::RANKS)
}

/// A rank among so many.
fn rank(name: &str, among: u32) -> Result<u32> {
    number(name, 0..=among - 1)?.ok_or_else(|| {
        Error::Input(format!("{name} is not set; it counts from 0 to {}", among - 1))
    })
}

/// `COLLPLAN_PORT`.
pub fn stated_port() -> Result<Option<u16>> {
    Ok(number(address::PORT, 1..=u16::MAX.into())?.map(|port| port as u16))
}

/// This node. Other launchers copy Slurm's name of one node to all the others.
pub fn host(under_slurm: bool) -> NodeIdentity {
    let name =
        variable("SLURMD_NODENAME").filter(|_| under_slurm).unwrap_or_else(system::host_name);
    let computer = system::setting("/proc/sys/kernel/random/boot_id");
    NodeIdentity { name, computer: computer.unwrap_or_else(system::host_name) }
}

/// A batch script and an interactive shell have many of a task's variables too.
pub fn is_slurm_task() -> bool {
    variable("SLURM_STEP_NUM_NODES").is_some() && variable("SLURM_PTY_PORT").is_none()
}

impl Job {
    /// `calls_launcher` says that the plan names one, in which case a stray `NNODES` is no job.
    pub fn detect(calls_launcher: bool) -> Result<Option<Self>> {
        let job = |launcher, (nodes, node), (copies, copy)| {
            let devices_per_node = count("NPROC")?;
            Ok(Some(Self { launcher, nodes, node, copy, copies, devices_per_node }))
        };
        let among = |count: u32, name| Ok((count, rank(name, count)?));
        if let Some(nodes) = count("GROUP_WORLD_SIZE")? {
            let copies = count("LOCAL_WORLD_SIZE")?.unwrap_or(1);
            return job("torchrun", among(nodes, "GROUP_RANK")?, among(copies, "LOCAL_RANK")?);
        }
        let nodes = count("NNODES");
        if variable("NODE_RANK").is_some() {
            let unset = || Error::Input("NODE_RANK is set, and NNODES is not".into());
            let nodes = nodes?.or((variable("NODE_RANK") == Some("0".into())).then_some(1));
            return job("NNODES", among(nodes.ok_or_else(unset)?, "NODE_RANK")?, (1, 0));
        }
        for [size, own, local_size, local] in [
            ["SIZE", "RANK", "LOCAL_SIZE", "LOCAL_RANK"].map(|it| format!("OMPI_COMM_WORLD_{it}")),
            ["PMI_SIZE", "PMI_RANK", "MPI_LOCALNRANKS", "MPI_LOCALRANKID"].map(String::from),
        ] {
            if let (Some(size), Some(copies)) = (count(&size)?, count(&local_size)?) {
                let nodes = (size.div_ceil(copies), rank(&own, size)? / copies);
                return job("mpirun", nodes, (copies, rank(&local, copies)?));
            }
        }
        if let Some(nodes) = count("SLURM_STEP_NUM_NODES")?.filter(|_| is_slurm_task()) {
            let (nodes, node) = among(nodes, "SLURM_NODEID")?;
            let tasks = variable("SLURM_STEP_TASKS_PER_NODE").unwrap_or_default();
            let copies = slurm::tasks_on(node, &tasks).unwrap_or(1);
            return job("srun", (nodes, node), (copies, rank("SLURM_LOCALID", limits::RANKS)?));
        }
        match nodes {
            _ if calls_launcher => Ok(None),
            Ok(Some(1)) => job("NNODES", (1, 0), (1, 0)),
            Ok(Some(nodes)) => rank("NODE_RANK", nodes).map(|_| None),
            other => other.map(|_| None),
        }
    }

    pub fn is_several(&self) -> bool {
        self.nodes > 1 || self.copies > 1
    }

    /// Node 0's address, and the port on which it listens.
    pub fn meeting_point(&self) -> Result<(String, u16)> {
        let first_of_step = || {
            let hosts = slurm::hosts(&variable("SLURM_STEP_NODELIST")?)?;
            Some(slurm::address_of(hosts.first()?))
        };
        let host = variable("MASTER_ADDR").or_else(first_of_step).ok_or_else(|| {
            Error::Input(format!(
                "MASTER_ADDR is not set; on each of the {} nodes it must hold node 0's address",
                self.nodes
            ))
        })?;
        let host = host.trim_matches(['[', ']']).to_owned();
        if host.contains(':') && host.parse::<std::net::Ipv6Addr>().is_err() {
            return Err(Error::Input(format!(
                "MASTER_ADDR is `{host}`; it holds only the host, and MASTER_PORT the port"
            )));
        }
        // torchrun's own store holds MASTER_PORT.
        let port = match stated_port()? {
            Some(port) => port,
            None => number("MASTER_PORT", 1..=65534)?.unwrap_or(DEFAULT_MASTER_PORT) as u16 + 1,
        };
        Ok((host, port))
    }

    /// The same for the copies on one node, and for no other job's.
    pub fn key(&self) -> String {
        let names = "MASTER_ADDR MASTER_PORT TORCHELASTIC_RUN_ID TORCHELASTIC_RESTART_COUNT \
                     SLURM_JOB_ID SLURM_STEP_ID PMIX_NAMESPACE";
        let values = Vec::from_iter(names.split_whitespace().map(variable));
        format!("{} {} {values:?}", rustix::process::getuid().as_raw(), self.node)
    }
}
