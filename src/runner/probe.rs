//! Finds what a back end offers on every node, and chooses one for `auto`.

use std::rc::Rc;

use super::mpi;
use crate::backend::{Setup, Unavailable};
use crate::cluster::{Cluster, Site};
use crate::error::{Error, Result};
use crate::matrix::{Machine, Matrix, Node};
use crate::model::{BackendKind, Stack, Word, text};
use crate::plan::Plan;
use crate::process::LaunchLog;
use crate::protocol::Assignment;
use crate::protocol::LaunchError;
use crate::protocol::wire::{Probe, Reply};
use crate::protocol::{LaunchSpec, WorkerRole};
use crate::ranks::RankClient;

const PHASE: &str = "the probe";

/// A plan fitted to this machine.
pub struct Target {
    pub setup: Setup,
    /// Why `auto` chose this back end.
    pub choice: Option<String>,
    /// One for each node.
    pub stacks: Vec<Stack>,
    pub machine: Machine,
    pub matrix: Matrix,
    pub(super) cluster: Rc<Cluster>,
}

pub fn backends() -> impl Iterator<Item = BackendKind> {
    BackendKind::ALL.iter().copied().filter(|&kind| kind != BackendKind::Auto)
}

/// The named back end, or those that `auto` tries, in order.
pub fn candidates(named: BackendKind) -> impl Iterator<Item = BackendKind> {
    let auto = named == BackendKind::Auto;
    backends().filter(move |&kind| kind == named || auto && kind != BackendKind::Mpi)
}

/// On this node alone.
pub fn probe(plan: &Plan, backend: BackendKind) -> Result<Probe> {
    match probe_nodes(plan, backend, &Cluster::here()) {
        Ok(mut probes) => Ok(probes.swap_remove(0)),
        Err(LaunchError::Interrupted) => Err(Error::Interrupted),
        Err(error) => {
            let stack = Stack { backend: backend.to_string(), ..Stack::default() };
            Ok(Probe { stack, capabilities: Err(Unavailable::Unusable(error.to_string())) })
        }
    }
}

/// Asks a worker on each node under the plan's environment, so that a library which crashes or
/// hangs on loading is reported like any other lack.
fn probe_nodes(
    plan: &Plan,
    backend: BackendKind,
    cluster: &Cluster,
) -> std::result::Result<Vec<Probe>, LaunchError> {
    let assignment = |node| Assignment { rank: node, node, role: WorkerRole::Probe };
    let assignments: Vec<_> = (0..cluster.hosts().len() as u32).map(assignment).collect();
    let (spec, timeout) = (LaunchSpec::new(plan, backend), plan.init_timeout);
    let mut client =
        RankClient::start(cluster, &spec, &assignments, (LaunchLog::nowhere(), None), timeout)?;
    let of_reply = |reply| match reply {
        Reply::Probed(probe) => Ok(*probe),
        _ => Err(LaunchError::unexpected(PHASE)),
    };
    client.gather(PHASE, timeout)?.into_iter().map(of_reply).collect()
}

/// Every node's stack and offer. A back end counts as absent only if it is on all of them.
fn survey(
    cluster: &Cluster,
    probes: Vec<Probe>,
) -> std::result::Result<(Vec<Stack>, Vec<Node>), Unavailable> {
    let (mut stacks, mut nodes, mut lacks) = (Vec::new(), Vec::new(), Vec::new());
    for (Probe { stack, capabilities }, host) in probes.into_iter().zip(cluster.hosts()) {
        stacks.push(Stack { host: host.name.clone(), ..stack });
        match capabilities {
            Ok(capabilities) => nodes.push(Node {
                host: host.name.clone(),
                computer: host.computer.clone(),
                capabilities,
            }),
            Err(unavailable) => lacks.push((&host.name, unavailable)),
        }
    }
    let Some((first, unavailable)) = lacks.first() else { return Ok((stacks, nodes)) };
    let is_absent =
        |(_, unavailable): &(_, Unavailable)| matches!(unavailable, Unavailable::Absent(_));
    if stacks.len() == 1 || nodes.is_empty() && lacks.iter().all(is_absent) {
        return Err(unavailable.clone());
    }
    let others = text::some_of(lacks[1..].iter().map(|(host, _)| host));
    let others = if others.is_empty() { others } else { format!("\nnor can it on {others}") };
    Err(Unavailable::Unusable(format!("on {first}: {unavailable}{others}")))
}

pub fn fit(plan: &Plan, site: &mut Site) -> Result<Target> {
    if plan.backend != BackendKind::Mpi {
        return fit_on_agents(plan, site);
    }
    let plan = &mpi::with_launcher(plan)?;
    let mut target = fit_on_agents(plan, site)?;
    // This also sends the probe's agents home, whose nodes a scheduler would not hand out twice.
    target.cluster = Rc::new(target.cluster.for_mpi(plan, mpi::style(&target.stacks[0]))?);
    mpi::rehearse(plan, &target).map(|()| target)
}

fn fit_on_agents(plan: &Plan, site: &mut Site) -> Result<Target> {
    let auto = plan.backend == BackendKind::Auto;
    let cluster = site.cluster(plan)?;
    let mut passed_over = Vec::new();
    for backend in candidates(plan.backend) {
        let may_pass = auto && backend != BackendKind::Host;
        let surveyed = match probe_nodes(plan, backend, &cluster) {
            Ok(probes) => survey(&cluster, probes),
            Err(LaunchError::Interrupted) => return Err(Error::Interrupted),
            Err(error) => Err(Unavailable::Unusable(error.to_string())),
        };
        let (stacks, nodes) = match surveyed {
            Ok(surveyed) => surveyed,
            Err(Unavailable::Absent(why)) if may_pass => {
                let first_line = why.lines().next().unwrap_or_default();
                passed_over.push(format!(
                    "{backend} is absent ({})",
                    first_line.trim_end_matches("; tried:")
                ));
                continue;
            }
            Err(unavailable) => {
                let hint = if may_pass {
                    "\nto measure the CPUs instead, say so with `--backend host`"
                } else {
                    ""
                };
                return Err(Error::Machine(format!(
                    "the {backend} back end cannot be used: {unavailable}{hint}"
                )));
            }
        };
        let machine = Machine::offered(nodes, site.devices_per_node(plan), plan.share_device)?;
        let matrix = Matrix::new(plan, &machine)?;
        let fitting = matrix.runnable().count();
        if may_pass && fitting == 0 {
            let example = matrix.skipped().next().map(|(_, skip)| skip.reason.as_str());
            passed_over.push(format!("no case fits {backend} ({})", example.unwrap_or_default()));
            continue;
        }
        if may_pass {
            passed_over.push(format!("{backend} can run {}", text::count(fitting, "case")));
        }
        let choice = auto.then(|| format!("auto chose {backend}: {}", passed_over.join("; ")));
        let setup = LaunchSpec::new(plan, backend).setup;
        return Ok(Target { setup, choice, stacks, machine, matrix, cluster });
    }
    unreachable!("the host back end is tried last, and never passed over")
}
