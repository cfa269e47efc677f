//! The nodes of a run. Each has one agent, which starts that node's workers. Either collplan calls
//! a launcher to start the agents, or a launcher starts collplan on every node.

mod agent;
mod agent_launcher;
mod agents;
mod environment;
mod job;
mod launcher;
mod net;
mod site;
mod slurm;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

pub use agent::serve_as_agent;
use agent_launcher::AgentLauncher;
pub use agents::Agents;
pub use launcher::style::LauncherStyle;
pub use site::{Site, take_part};

use crate::error::{Error, Result};
use crate::model::{BackendKind, text};
use crate::plan::Plan;
use crate::protocol::agent::NodeIdentity;
use crate::protocol::{Assignment, LaunchError};

/// A busy node's heartbeat can be this late, however short the plan's `timeout`.
const LEAST_SILENCE: Duration = Duration::from_secs(5);

pub struct Cluster {
    /// In rank order, with unique names.
    hosts: Vec<NodeIdentity>,
    route: Route,
}

enum Route {
    Here,
    /// The launcher has called collplan, and this is node 0.
    Called(Rc<Agents>),
    Launched {
        launcher: AgentLauncher,
        /// The hosts as the first agents reported them.
        found: Vec<NodeIdentity>,
        /// `None` while they are being restarted after a loss, and an error if that failed.
        agents: RefCell<std::result::Result<Option<Rc<Agents>>, LaunchError>>,
    },
    /// The launcher must start MPI's ranks, so each launch has its own agents, one for each rank.
    Mpi {
        launcher: AgentLauncher,
        found: Vec<NodeIdentity>,
        library: LauncherStyle,
    },
}

/// The agents, and for each assignment the number of its agent, or `None` for this process.
type Routes = (Option<Rc<Agents>>, Vec<Option<usize>>);

impl Cluster {
    fn new(mut hosts: Vec<NodeIdentity>, route: Route) -> Self {
        let mut uses = HashMap::new();
        hosts.iter().for_each(|host| *uses.entry(host.name.clone()).or_insert(0) += 1);
        for (node, host) in hosts.iter_mut().enumerate() {
            let suffix = if uses[&host.name] > 1 { format!("#{node}") } else { String::new() };
            host.name = text::one_line(&host.name) + &suffix;
        }
        Self { hosts, route }
    }

    pub fn here() -> Self {
        Self::new(vec![environment::this_node(false)], Route::Here)
    }

    fn called(own: NodeIdentity, agents: Rc<Agents>) -> Self {
        Self::new([own].into_iter().chain(agents.hosts().cloned()).collect(), Route::Called(agents))
    }

    fn launched(mut launcher: AgentLauncher) -> Result<Self> {
        let agents = launcher.one_on_each_node()?;
        let found: Vec<_> = agents.hosts().cloned().collect();
        let names = launcher.fix_hosts(&found);
        let hosts =
            found.iter().zip(names).map(|(host, name)| NodeIdentity { name, ..host.clone() });
        let (hosts, agents) = (hosts.collect(), RefCell::new(Ok(Some(Rc::new(agents)))));
        Ok(Self::new(hosts, Route::Launched { launcher, found, agents }))
    }

    /// The same nodes, for an MPI library whose own launcher has that style.
    pub fn for_mpi(&self, plan: &Plan, library: LauncherStyle) -> Result<Self> {
        let (launcher, found) = match &self.route {
            Route::Launched { launcher, found, .. } => (launcher.clone(), found.clone()),
            _ => (AgentLauncher::local(plan)?, self.hosts.clone()),
        };
        Ok(Self { hosts: self.hosts.clone(), route: Route::Mpi { launcher, found, library } })
    }

    /// Fails where the plan would leave GPUs of the job unused, or give every node one address.
    fn check(&self, plan: &Plan) -> Result<()> {
        if self.hosts.len() > 1 && plan.env.contains_key("HCCL_IF_IP") {
            return Err(Error::Input(
                "[env] would give every node the same HCCL_IF_IP, and each needs its own address; \
                 set HCCL_SOCKET_IFNAME there instead"
                    .into(),
            ));
        }
        let is_stated = plan.launcher.devices_per_node.is_some() || plan.devices.is_some();
        if let Route::Launched { launcher, .. } = &self.route
            && let Some(uneven) = &launcher.resources.uneven
            && may_use_accelerators(plan)
            && !is_stated
        {
            return Err(Error::Machine(format!(
                "the Slurm job holds {uneven}; ask for them with `--gpus-per-node`, or set \
                 `devices_per_node` in [launcher] to use fewer on every node"
            )));
        }
        Ok(())
    }

    pub fn hosts(&self) -> &[NodeIdentity] {
        &self.hosts
    }

    /// Whether the next launch may start while the last one closes. That gains only where each
    /// launch calls a launcher, and a scheduler might hold the next call until the last has ended.
    pub fn overlaps_launches(&self) -> bool {
        matches!(&self.route, Route::Mpi { launcher, .. } if launcher.starts_agents_here())
    }

    /// Starts agents if that is needed.
    pub fn agents_for(
        &self,
        assignments: &[Assignment],
    ) -> std::result::Result<Routes, LaunchError> {
        let nodes = assignments.iter().map(|assignment| assignment.node as usize);
        match &self.route {
            Route::Here => Ok((None, vec![None; assignments.len()])),
            Route::Called(agents) => {
                let numbers = agents.numbers();
                let agent = |node: usize| Some(numbers[node.checked_sub(1)?]);
                Ok((Some(agents.clone()), nodes.map(agent).collect()))
            }
            Route::Launched { launcher, found, agents } => {
                let mut agents = agents.borrow_mut();
                let broken =
                    |agents: &mut Rc<Agents>| launcher.ends_all_on_loss() && agents.has_lost_any();
                if let Ok(present) = &mut *agents {
                    // The old launcher must release the nodes first.
                    present.take_if(broken);
                    if present.is_none() {
                        *agents = on_hosts(launcher.one_on_each_node(), found.iter()).map(Some);
                    }
                }
                Ok((agents.clone()?, nodes.map(Some).collect()))
            }
            Route::Mpi { launcher, found, library } => {
                let mut world: Vec<_> = assignments.iter().collect();
                world.sort_by_key(|assignment| assignment.rank);
                let expected = world.iter().map(|assignment| &found[assignment.node as usize]);
                let agents = on_hosts(launcher.one_for_each_rank(&world, *library), expected)?;
                let number = |assignment: &Assignment| {
                    world.binary_search_by_key(&assignment.rank, |it| it.rank)
                };
                Ok((
                    Some(agents),
                    assignments.iter().map(|assignment| number(assignment).ok()).collect(),
                ))
            }
        }
    }
}

/// The agents, if each is on the expected host. Results are stored under the names of those hosts.
fn on_hosts<'a>(
    started: Result<Agents>,
    expected: impl Iterator<Item = &'a NodeIdentity>,
) -> std::result::Result<Rc<Agents>, LaunchError> {
    let agents = started.map_err(|error| match error {
        Error::Interrupted => LaunchError::interrupted(),
        other => LaunchError::failed(other.to_string()),
    })?;
    if let Some((found, expected)) =
        agents.hosts().zip(expected).find(|(found, expected)| found != expected)
    {
        let [found, expected] = [&found.name, &expected.name];
        return Err(LaunchError::failed(format!(
            "the launcher started the agent of {expected} on {found}"
        )));
    }
    Ok(Rc::new(agents))
}

/// How long either end of a link may be silent before the other treats it as lost.
fn silence_limit(plan: &Plan) -> Duration {
    plan.timeout.max(LEAST_SILENCE)
}

/// For a plan with one variant.
fn may_use_accelerators(plan: &Plan) -> bool {
    !matches!(plan.backend, BackendKind::Host | BackendKind::Mpi)
}

/// "node 3 (n4)".
fn node_title(node: u32, host: Option<&str>) -> String {
    format!("node {node}{}", host.map(|host| format!(" ({host})")).unwrap_or_default())
}

fn connection_error(error: std::io::Error) -> Error {
    Error::Machine(format!("cannot connect the nodes: {error}"))
}
