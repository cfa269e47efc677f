//! Finds a back end's stack and capabilities on every node.

use crate::backend::Unavailable;
use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::matrix::Node;
use crate::model::{BackendKind, Stack, text};
use crate::plan::Plan;
use crate::process::LaunchLog;
use crate::protocol::wire::Probe;
use crate::protocol::{Assignment, LaunchSpec, WorkerRole};
use crate::ranks::{RankClient, Timeouts};

/// On this node alone.
pub fn probe(plan: &Plan, backend: BackendKind) -> Result<Probe> {
    Ok(match probe_nodes(plan, backend, &Cluster::here())? {
        Ok(mut probes) => probes.swap_remove(0),
        Err(unavailable) => {
            let stack = Stack { backend: backend.to_string(), ..Stack::default() };
            Probe { stack, capabilities: Err(unavailable) }
        }
    })
}

/// Asks a worker on each node under the plan's environment, so that a library which crashes or
/// hangs on loading is reported like one that is missing.
fn probe_nodes(
    plan: &Plan,
    backend: BackendKind,
    cluster: &Cluster,
) -> Result<Result<Vec<Probe>, Unavailable>> {
    let assignment = |node| Assignment { rank: node, node, role: WorkerRole::Probe };
    let assignments: Vec<_> = (0..cluster.hosts().len() as u32).map(assignment).collect();
    let (spec, files) = (LaunchSpec::new(plan, backend), (LaunchLog::discarding(), None));
    let client = RankClient::start(cluster, &spec, &assignments, files, Timeouts::of(plan), || ());
    match client.and_then(RankClient::probes) {
        Err(error) if error.is_interrupt() => Err(Error::Interrupted),
        Err(error) => Ok(Err(Unavailable::Unusable(error.reason))),
        Ok(probes) => {
            for Probe { stack, capabilities } in &probes {
                let unavailable = capabilities.as_ref().err().map(tracing::field::display);
                tracing::info!(host = %stack.host, libraries = ?stack.libraries, unavailable, "probed {backend}");
            }
            Ok(Ok(probes))
        }
    }
}

/// Every node's stack and capabilities.
pub type Survey = (Vec<Stack>, Vec<Node>);

/// A back end counts as absent only if it is absent on every node.
pub fn survey(
    plan: &Plan,
    backend: BackendKind,
    cluster: &Cluster,
) -> Result<Result<Survey, Unavailable>> {
    Ok(probe_nodes(plan, backend, cluster)?.and_then(|probes| combine(probes, cluster)))
}

fn combine(probes: Vec<Probe>, cluster: &Cluster) -> Result<Survey, Unavailable> {
    let (mut stacks, mut nodes, mut failures) = (Vec::new(), Vec::new(), Vec::new());
    for (Probe { stack, capabilities }, node) in probes.into_iter().zip(cluster.hosts()) {
        let (host, computer) = (node.name.clone(), node.computer.clone());
        stacks.push(Stack { host: host.clone(), ..stack });
        match capabilities {
            Ok(capabilities) => nodes.push(Node { host, computer, capabilities }),
            Err(unavailable) => failures.push((host, unavailable)),
        }
    }
    let Some((first, unavailable)) = failures.first() else { return Ok((stacks, nodes)) };
    let all_absent = failures.iter().all(|(_, why)| matches!(why, Unavailable::Absent(_)));
    if stacks.len() == 1 || nodes.is_empty() && all_absent {
        return Err(unavailable.clone());
    }
    let others = text::some_of(failures[1..].iter().map(|(host, _)| host));
    let others = if others.is_empty() { others } else { format!("\nnor can it on {others}") };
    Err(Unavailable::Unusable(format!("on {first}: {unavailable}{others}")))
}
