//! Decides whether this process coordinates the run or serves another that does.

use std::rc::{Rc, Weak};

use super::agent::Agent;
use super::agent_launcher::AgentLauncher;
use super::agents::Agents;
use super::job::copies::{self, OtherCopies};
use super::job::{Job, Ranked, confinement};
use super::net::address;
use super::net::handshake::Token;
use super::net::listener::{AdmissionRules, Listener};
use super::{Cluster, environment};
use crate::error::{Error, Exit, Result};
use crate::model::{BackendKind, LauncherKind, text};
use crate::plan::{Launcher, Plan};
use crate::protocol::LaunchSpec;
use crate::protocol::agent::{Hello, NodeIdentity, Terms};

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

/// Calls `coordinate` in the one process that is to write the run. Every other process serves that
/// one, and returns its exit code.
pub fn take_part(
    plan: &Plan,
    say: fn(&str),
    coordinate: impl FnOnce(&mut Site) -> Result<Exit>,
) -> Result<Exit> {
    let calls_launcher = plan.launchers().any(|launcher| launcher.kind != LauncherKind::Local);
    let job = Job::detect(calls_launcher)?;
    // A script that `srun` has started as its only task may still call a launcher.
    let Some(job) = job.filter(|job| !calls_launcher || job.has_several_processes()) else {
        return coordinate(&mut Site::default());
    };
    let with_backend = plan.all_variants().into_iter().filter(|it| it.external.is_none());
    let variants = Vec::from_iter(with_backend.map(|variant| plan.only(&variant)));
    if job.has_several_processes() && variants.iter().any(|it| it.backend == BackendKind::Mpi) {
        return Err(Error::Input(format!(
            "the mpi back end calls its launcher itself, once for each launch: start one collplan, \
             not several through {}, and name the nodes in [launcher]",
            job.launcher
        )));
    }
    if job.copy > 0 {
        return copies::wait_for_first(&job, plan.init_timeout);
    }
    if calls_launcher && job.rank == 0 {
        say(&format!("started through {}, so the plan's launcher is not called", job.launcher));
    }
    let mut others = OtherCopies::default();
    let result = others.accept(&job, plan.init_timeout).and_then(|()| {
        let refusal = take_node(&job, &others, &variants).err();
        if job.has_several_nodes() && job.rank > 0 {
            return serve_node_0(plan, &job, say, refusal);
        }
        let coordinate = |cluster: Cluster| match refusal {
            Some(why) => Err(Error::Machine(format!(
                "{} {why}",
                super::node_title(0, Some(&this_node().name))
            ))),
            None => coordinate(&mut Site::of(&job, cluster)),
        };
        match job.has_several_nodes() {
            true => coordinate_nodes(plan, &job, say, coordinate),
            false => coordinate(Cluster::here()),
        }
    });
    others.send_exit_code(exit_of(&result));
    result
}

/// Takes the CPUs of all this node's copies, or says why the node cannot be measured whole.
fn take_node(job: &Job, others: &OtherCopies, variants: &[Plan]) -> Result<(), String> {
    confinement::take_all_cpus(job, &others.shares)?;
    variants.iter().filter(|plan| super::may_use_accelerators(plan)).try_for_each(|plan| {
        let listed = plan.devices.as_ref().map(|devices| devices.len() as u32);
        let wanted = job.devices_per_node.or(plan.launcher.devices_per_node).or(listed);
        confinement::check_devices(job, &others.shares, wanted)
    })
}

fn exit_of(result: &Result<Exit>) -> Exit {
    result.as_ref().map_or_else(Error::exit, |&exit| exit)
}

fn this_node() -> NodeIdentity {
    environment::this_node(environment::is_slurm_task())
}

fn terms(plan: &Plan, job: &Job) -> Option<Terms> {
    let (size, processes, devices_per_node) =
        (job.size, job.processes_here(), job.devices_per_node);
    Some(Terms { plan_hash: plan.hash(), size, processes, devices_per_node })
}

fn coordinate_nodes(
    plan: &Plan,
    job: &Job,
    say: fn(&str),
    coordinate: impl FnOnce(Cluster) -> Result<Exit>,
) -> Result<Exit> {
    let ((host, port), token) = (job.coordinator_address()?, Token::from_environment()?);
    let (socket, _) = address::listen(address::loopback(&host), port)?;
    let (terms, silence) = (terms(plan, job), super::silence_limit(plan));
    // It stays open during the run, so that a node that comes late is told why it cannot join.
    let listener =
        Listener::open(socket, AdmissionRules { token, count: job.size, terms, silence });
    let listener = listener.map_err(super::connection_error)?;
    let others = match job.ranked {
        Ranked::Nodes => text::count(job.size - 1, "other node"),
        Ranked::Processes => "the other nodes".into(),
    };
    say(&format!("node 0: waiting on port {port} for {others}"));
    let agents =
        Rc::new(Agents::accept_all(&listener, None, plan.init_timeout, &super::node_title)?);
    let result = coordinate(Cluster::called(this_node(), agents.clone()));
    agents.finish(exit_of(&result), result.as_ref().err().map(Error::to_string));
    result
}

/// A node with a `refusal` joins too, so that all nodes end at once and with its reason.
fn serve_node_0(plan: &Plan, job: &Job, say: fn(&str), refusal: Option<String>) -> Result<Exit> {
    let ((host, port), token) = (job.coordinator_address()?, Token::from_environment()?);
    let (node, address) = (job.node_label(), address::of(&host, port));
    let hello = Hello { number: job.rank, host: this_node(), terms: terms(plan, job) };
    say(&format!("{node}: joining node 0 at {address}, which writes the run"));
    let mut agent =
        Agent::join(&[address], (&token, &hello), Some(LaunchSpec::all(plan)), plan.init_timeout)?;
    agent.refusal = refusal;
    let (exit, error) = agent.serve()?;
    say(&match error {
        Some(error) => format!("error on node 0: {error}"),
        None => format!("{node}: the run has ended with exit code {}", exit as u8),
    });
    Ok(exit)
}

impl Site {
    fn of(job: &Job, cluster: Cluster) -> Self {
        let (given, devices_per_node) = (Some(Rc::new(cluster)), job.devices_per_node);
        Self { given, devices_per_node, launched: Vec::new() }
    }

    /// The ranks of each node, if the job or the plan states them.
    pub fn devices_per_node(&self, plan: &Plan) -> Option<u32> {
        self.devices_per_node.or(plan.launcher.devices_per_node)
    }

    /// The nodes of a variant, with their agents running.
    pub fn cluster(&mut self, plan: &Plan) -> Result<Rc<Cluster>> {
        let launcher = Launcher { devices_per_node: None, ..plan.launcher.clone() };
        let mut same = self.launched.iter().filter(|(earlier, _)| *earlier == launcher);
        let cluster = match self.given.clone().or(same.find_map(|(_, it)| it.upgrade())) {
            Some(cluster) => cluster,
            None => {
                let cluster = Rc::new(match launcher.kind {
                    LauncherKind::Local => Cluster::here(),
                    _ => Cluster::launched(AgentLauncher::new(plan)?)?,
                });
                self.launched.push((launcher, Rc::downgrade(&cluster)));
                cluster
            }
        };
        cluster.check(plan).map(|()| cluster)
    }
}
