//! Decides what this process is: the coordinator of a run, or one of its other nodes.

use std::rc::{Rc, Weak};

use super::Cluster;
use super::agent::Agent;
use super::agents::Agents;
use super::copies::{self, Copies};
use super::job::{self, Job};
use super::net::address;
use super::net::handshake::Token;
use super::net::listener::{AdmissionRules, Listener};
use super::starter::Starter;
use crate::error::{Error, Exit, Result};
use crate::model::{BackendKind, LauncherKind, text};
use crate::plan::{Launcher, Plan, Variant};
use crate::protocol::LaunchSpec;
use crate::protocol::agent::{Hello, Terms};

/// The nodes that the variants of one run can have.
#[derive(Default)]
pub struct Site {
    /// Where the launcher has called collplan, all variants run on its nodes.
    given: Option<Rc<Cluster>>,
    /// `NPROC`.
    devices_per_node: Option<u32>,
    /// Variants with the same launcher share its agents.
    launched: Vec<(Launcher, Weak<Cluster>)>,
}

/// Calls `coordinate` in the one process that is to write the run. Any other serves that one, and
/// returns its exit code.
pub fn take_part(
    plan: &Plan,
    say: fn(&str),
    coordinate: impl FnOnce(&mut Site) -> Result<Exit>,
) -> Result<Exit> {
    let calls_launcher = plan.launchers().any(|launcher| launcher.kind != LauncherKind::Local);
    let job = Job::detect(calls_launcher)?;
    // A script that `srun` has started alone is still free to call a launcher.
    let Some(job) = job.filter(|job| !calls_launcher || job.is_several()) else {
        return coordinate(&mut Site::default());
    };
    let uses_mpi = |variant: &Variant| {
        variant.external.is_none() && plan.only(variant).backend == BackendKind::Mpi
    };
    if job.is_several() && plan.all_variants().iter().any(uses_mpi) {
        return Err(Error::Input(format!(
            "the mpi back end calls its launcher itself, once for each launch: start one collplan, \
             not several through {}, and name the nodes in [launcher]",
            job.launcher
        )));
    }
    if job.copy > 0 {
        return copies::wait_for_first(&job, plan.init_timeout);
    }
    let copies = Copies::expect(&job)?;
    if calls_launcher && job.node == 0 {
        say(&format!("started through {}, so the plan's launcher is not called", job.launcher));
    }
    let ending = match (job.nodes, job.node) {
        (1, _) => coordinate(&mut Site::of(&job, Cluster::here())),
        (_, 0) => lead(plan, &job, say, coordinate),
        _ => follow(plan, &job, say),
    };
    if let Some(copies) = copies {
        copies.release(exit_of(&ending));
    }
    ending
}

fn exit_of(ending: &Result<Exit>) -> Exit {
    ending.as_ref().map_or_else(Error::exit, |&exit| exit)
}

fn terms(plan: &Plan, job: &Job) -> Option<Terms> {
    Some(Terms { plan_hash: plan.hash(), nodes: job.nodes, devices_per_node: job.devices_per_node })
}

fn lead(
    plan: &Plan,
    job: &Job,
    say: fn(&str),
    coordinate: impl FnOnce(&mut Site) -> Result<Exit>,
) -> Result<Exit> {
    let ((host, port), token) = (job.meeting_point()?, Token::from_environment()?);
    let (listener, _) = address::listen(address::loopback(&host), port)?;
    let (terms, silence) = (terms(plan, job), super::silence(plan));
    // It stays open, so that a latecomer is told why it cannot join.
    let listener =
        Listener::open(listener, AdmissionRules { token, count: job.nodes, terms, silence });
    let listener = listener.map_err(super::os_error)?;
    say(&format!(
        "node 0: waiting on port {port} for {}",
        text::count(job.nodes - 1, "other node")
    ));
    let agents =
        Rc::new(Agents::accept_all(&listener, None, plan.init_timeout, &super::node_title)?);
    let cluster = Cluster::called(job::host(job::is_slurm_task()), agents.clone());
    let ending = coordinate(&mut Site::of(job, cluster));
    agents.dismiss(exit_of(&ending), ending.as_ref().err().map(Error::to_string));
    ending
}

fn follow(plan: &Plan, job: &Job, say: fn(&str)) -> Result<Exit> {
    let ((host, port), token) = (job.meeting_point()?, Token::from_environment()?);
    let (node, address) = (job.node, address::of(&host, port));
    let hello =
        Hello { number: node, host: job::host(job::is_slurm_task()), terms: terms(plan, job) };
    say(&format!("node {node}: joining node 0 at {address}, which writes the run"));
    let agent =
        Agent::join(&[address], (&token, &hello), Some(LaunchSpec::all(plan)), plan.init_timeout)?;
    let (exit, error) = agent.serve()?;
    say(&match error {
        Some(error) => format!("error on node 0: {error}"),
        None => format!("node {node}: the run has ended with exit code {}", exit as u8),
    });
    Ok(exit)
}

impl Site {
    fn of(job: &Job, cluster: Cluster) -> Self {
        let (given, devices_per_node) = (Some(Rc::new(cluster)), job.devices_per_node);
        Self { given, devices_per_node, launched: Vec::new() }
    }

    /// The ranks of each node, if anybody has stated them.
    pub fn devices_per_node(&self, plan: &Plan) -> Option<u32> {
        self.devices_per_node.or(plan.launcher.devices_per_node)
    }

    /// The nodes of a variant, with an agent on each that is not this one.
    pub fn cluster(&mut self, plan: &Plan) -> Result<Rc<Cluster>> {
        let launcher = Launcher { devices_per_node: None, ..plan.launcher.clone() };
        let same = self.launched.iter().filter(|(earlier, _)| *earlier == launcher);
        if let Some(cluster) = self.given.clone().or(same.filter_map(|(_, it)| it.upgrade()).next())
        {
            return Ok(cluster);
        }
        let cluster = Rc::new(match launcher.kind {
            LauncherKind::Local => Cluster::here(),
            _ => Cluster::launched(Starter::new(plan)?)?,
        });
        self.launched.push((launcher, Rc::downgrade(&cluster)));
        Ok(cluster)
    }
}
