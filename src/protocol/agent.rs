//! What the coordinator and an agent send each other.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::spec::{LaunchSpec, WorkerRole};
use super::wire::{Reply, Request};
use crate::error::Exit;

/// How an agent introduces itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    /// The rank that the launcher gave it or its node.
    pub number: u32,
    pub host: NodeIdentity,
    /// Set by an agent that has its own copy of the plan.
    pub terms: Option<Terms>,
}

/// A node's view of the job when the launcher calls collplan. Only `processes` may differ.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub plan_hash: String,
    /// The number of the launcher's ranks.
    pub size: u32,
    /// How many of them are on this node, if they count processes and not nodes.
    pub processes: Option<u32>,
    pub devices_per_node: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeIdentity {
    pub name: String,
    /// The same for containers that run on one kernel.
    pub computer: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum AgentCommand {
    Start {
        variant: SpecRef,
        roles: Vec<WorkerRole>,
        timeout: Duration,
    },
    /// One for all the agent's workers, or one for each.
    Requests(Vec<Request>),
    Stop,
    /// With the error that the run ended in, if any.
    Finish(Exit, Option<String>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum SpecRef {
    /// By [`LaunchSpec::name`], to a node that has its own copy of the plan.
    Named(String),
    /// With the variables that belong to the coordinator's node, if the agent is on that node.
    Given(Box<LaunchSpec>, Vec<(String, String)>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum AgentReport {
    Events(Vec<WorkerEvent>),
    /// Answers a `Start`, and says why there are no workers.
    Unable(String),
    /// Answers a `Stop` that found workers.
    Stopped,
    /// Why the agent has left. The link sends it too, when the connection ends.
    Leaving(String),
}

/// The number is the rank's index among the workers of its node.
#[derive(Debug, Serialize, Deserialize)]
pub enum WorkerEvent {
    Reply(usize, Reply),
    Ended(usize, WorkerExit),
    Output(Vec<u8>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerExit {
    pub is_clean: bool,
    /// Whether the process held all the ranks of its node.
    pub was_shared: bool,
    /// "was killed by signal 9 (SIGKILL)".
    pub how: String,
    pub last_output: String,
}
