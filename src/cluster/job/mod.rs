//! This process's position in a job, when the launcher has called collplan.

pub mod confinement;
pub mod copies;
mod detect;
mod kubernetes;

use super::environment::{self, variable};
use super::slurm;
use crate::error::{Error, Result};

const DEFAULT_MASTER_PORT: u32 = 29700;

/// What a launcher's ranks count.
#[derive(Clone, Copy, PartialEq)]
pub enum Ranked {
    Nodes,
    /// Nodes may have different numbers of them, in any order. The nodes are numbered once all
    /// have connected, in the order of their first processes.
    Processes,
}

pub struct Job {
    /// What started it, for messages.
    pub launcher: &'static str,
    /// A variable that the launcher's own process lacks and its children have. `None` where the
    /// user's script starts collplan, so that any CPU binding is the user's.
    child_variable: Option<&'static str>,
    pub ranked: Ranked,
    pub size: u32,
    pub rank: u32,
    /// Of the `copies` of collplan on this node, copy 0 does the work.
    pub copy: u32,
    pub copies: u32,
    pub devices_per_node: Option<u32>,
}

impl Job {
    /// How many of the job's ranks are on this node, if they count processes.
    pub fn processes_here(&self) -> Option<u32> {
        (self.ranked == Ranked::Processes).then_some(self.copies)
    }

    pub fn has_several_nodes(&self) -> bool {
        self.size > self.processes_here().unwrap_or(1)
    }

    pub fn has_several_processes(&self) -> bool {
        self.size > 1 || self.copies > 1
    }

    /// "node 3", or "the node of rank 6".
    pub fn node_label(&self) -> String {
        match self.ranked {
            Ranked::Nodes => format!("node {}", self.rank),
            Ranked::Processes => format!("the node of rank {}", self.rank),
        }
    }

    /// Node 0's host, and the port on which it listens.
    pub fn coordinator_address(&self) -> Result<(String, u16)> {
        let first_of_step = || {
            let hosts = slurm::hosts(&variable("SLURM_STEP_NODELIST")?)?;
            Some(slurm::address_of(hosts.first()?))
        };
        let stated = variable("MASTER_ADDR").or_else(|| variable("PET_MASTER_ADDR"));
        let host =
            stated.or_else(first_of_step).or_else(kubernetes::first_pod).ok_or_else(|| {
                Error::Input(
                    "MASTER_ADDR is not set; on every node it must hold node 0's address".into(),
                )
            })?;
        let host = host.trim_matches(['[', ']']).to_owned();
        if host.contains(':') && host.parse::<std::net::Ipv6Addr>().is_err() {
            return Err(Error::Input(format!(
                "MASTER_ADDR is `{host}`; it holds only the host, and MASTER_PORT the port"
            )));
        }
        if let Some(port) = environment::stated_port()? {
            return Ok((host, port));
        }
        let name =
            if environment::is_set("MASTER_PORT") { "MASTER_PORT" } else { "PET_MASTER_PORT" };
        let master_port = environment::number(name, 1..=65534)?.unwrap_or(DEFAULT_MASTER_PORT);
        // torchrun's own store listens on MASTER_PORT.
        Ok((host, master_port as u16 + 1))
    }
}
