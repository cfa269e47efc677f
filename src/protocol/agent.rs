//! What the coordinator and an agent say to each other.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::Exit;
use crate::process::WorkerEvent;
use crate::protocol::wire::Request;
use crate::protocol::{LaunchSpec, WorkerRole};

/// How an agent introduces itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    /// Its node's rank, or under MPI its own.
    pub number: u32,
    pub host: NodeIdentity,
    /// Set by an agent that has its own copy of the plan.
    pub terms: Option<Terms>,
}

/// What all nodes must agree on when the launcher calls collplan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub plan_hash: String,
    pub nodes: u32,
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
    Orders(Vec<Request>),
    Stop,
    /// With the error that the run ended in, if any.
    Finish(Exit, Option<String>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum SpecRef {
    /// By [`LaunchSpec::name`], to a node that has its own copy of the plan.
    Named(String),
    Given(Box<LaunchSpec>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum AgentReport {
    WorkerEvent(Vec<WorkerEvent>),
    /// Answers a `Start`, and says why there are no workers.
    Unable(String),
    /// Answers a `Stop` that found workers.
    Stopped,
    /// The agent's last word, or the link's on its behalf.
    Leaving(String),
}
