//! The nodes of a run. The site's launcher starts one agent on each, at collplan's request or
//! because it was told to run collplan there, and the agent starts that node's workers.

mod agent;
mod agents;
mod copies;
mod job;
mod launcher;
mod net;
mod site;
mod starter;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

pub use agents::Agents;
pub use launcher::style::Style;
pub use site::{Site, take_part};
use starter::Starter;
pub use starter::serve_as_agent;

use crate::error::{Error, Result};
use crate::model::text;
use crate::plan::Plan;
use crate::protocol::Assignment;
use crate::protocol::LaunchError;
use crate::protocol::agent::NodeIdentity;

/// A busy node can be this late with a sign of life, however short the plan's `timeout`.
const LEAST_SILENCE: Duration = Duration::from_secs(5);

pub struct Cluster {
    /// In rank order, no two of one name.
    hosts: Vec<NodeIdentity>,
    route: Route,
}

enum Route {
    Here,
    /// The launcher has called collplan, and this is node 0.
    Called(Rc<Agents>),
    Launched {
        starter: Starter,
        /// As the first agents gave them.
        found: Vec<NodeIdentity>,
        /// `None` between losing one and starting them all again; an error once that has failed.
        agents: RefCell<std::result::Result<Option<Rc<Agents>>, LaunchError>>,
    },
    /// The launcher must start MPI's ranks, so each launch has its own agents, one for each rank.
    Mpi {
        starter: Starter,
        found: Vec<NodeIdentity>,
        library: Style,
    },
}

/// For each member the agent that is to start it, or `None` where this process is.
type Stations = (Option<Rc<Agents>>, Vec<Option<usize>>);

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
        Self::new(vec![job::host(false)], Route::Here)
    }

    fn called(own: NodeIdentity, agents: Rc<Agents>) -> Self {
        Self::new([own].into_iter().chain(agents.hosts().cloned()).collect(), Route::Called(agents))
    }

    fn launched(mut starter: Starter) -> Result<Self> {
        let agents = starter.one_on_each_node()?;
        let found: Vec<_> = agents.hosts().cloned().collect();
        let names = starter.keep_to(&found);
        let hosts =
            found.iter().zip(names).map(|(host, name)| NodeIdentity { name, ..host.clone() });
        let (hosts, agents) = (hosts.collect(), RefCell::new(Ok(Some(Rc::new(agents)))));
        Ok(Self::new(hosts, Route::Launched { starter, found, agents }))
    }

    /// The same nodes, for an MPI library whose own launcher has that style.
    pub fn for_mpi(&self, plan: &Plan, library: Style) -> Result<Self> {
        let (starter, found) = match &self.route {
            Route::Launched { starter, found, .. } => (starter.clone(), found.clone()),
            _ => (Starter::local(plan)?, self.hosts.clone()),
        };
        Ok(Self { hosts: self.hosts.clone(), route: Route::Mpi { starter, found, library } })
    }

    pub fn hosts(&self) -> &[NodeIdentity] {
        &self.hosts
    }

    pub fn station(
        &self,
        assignments: &[Assignment],
    ) -> std::result::Result<Stations, LaunchError> {
        let nodes = assignments.iter().map(|assignment| assignment.node as usize);
        match &self.route {
            Route::Here => Ok((None, vec![None; assignments.len()])),
            Route::Called(agents) => {
                Ok((Some(agents.clone()), nodes.map(|node| (node > 0).then_some(node)).collect()))
            }
            Route::Launched { starter, found, agents } => {
                let mut agents = agents.borrow_mut();
                let broken =
                    |agents: &mut Rc<Agents>| !starter.spares_the_rest() && agents.has_lost_any();
                if let Ok(present) = &mut *agents {
                    // The old launcher must have let go of the nodes first.
                    present.take_if(broken);
                    if present.is_none() {
                        *agents = on_hosts(starter.one_on_each_node(), found.iter()).map(Some);
                    }
                }
                Ok((agents.clone()?, nodes.map(Some).collect()))
            }
            Route::Mpi { starter, found, library } => {
                let mut world: Vec<_> = assignments.iter().collect();
                world.sort_by_key(|assignment| assignment.rank);
                let meant = world.iter().map(|assignment| &found[assignment.node as usize]);
                let agents = on_hosts(starter.one_for_each_rank(&world, *library), meant)?;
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

/// The agents, if each is where it was meant to be: results go under the names of those hosts.
fn on_hosts<'a>(
    started: Result<Agents>,
    meant: impl Iterator<Item = &'a NodeIdentity>,
) -> std::result::Result<Rc<Agents>, LaunchError> {
    let agents = started.map_err(|error| match error {
        Error::Interrupted => LaunchError::interrupted(),
        other => LaunchError::failed(other.to_string()),
    })?;
    if let Some((found, meant)) = agents.hosts().zip(meant).find(|(found, meant)| found != meant) {
        let [found, meant] = [&found.name, &meant.name];
        return Err(LaunchError::failed(format!(
            "the launcher put on {found} what belongs on {meant}"
        )));
    }
    Ok(Rc::new(agents))
}

/// After which either end of a link takes the other for gone.
fn silence(plan: &Plan) -> Duration {
    plan.timeout.max(LEAST_SILENCE)
}

/// "node 3 (n4)".
fn node_title(node: u32, host: Option<&str>) -> String {
    format!("node {node}{}", host.map(|host| format!(" ({host})")).unwrap_or_default())
}

fn os_error(error: std::io::Error) -> Error {
    Error::Machine(format!("cannot connect the nodes: {error}"))
}
