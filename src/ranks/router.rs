//! Carries a launch's orders to its nodes, and their news back.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::cluster::Agents;
use crate::process::LaunchLog;
use crate::process::{LocalWorkers, WorkerEvent, WorkerExit};
use crate::protocol::LaunchError;
use crate::protocol::agent::{AgentCommand, AgentReport};
use crate::protocol::wire::{Reply, Request};
use crate::protocol::{LaunchSpec, WorkerRole};

/// An agent's share of the time that it may take to stop.
const TRAVEL: Duration = Duration::from_secs(5);

/// A place is a rank's position in the launch.
pub enum RankEvent {
    Reply(usize, Reply),
    Ended(usize, WorkerExit),
    /// A whole node is out of the launch; says which and why, and gives its places.
    Gone(String, Vec<usize>),
}

/// Dropping it ends every worker on every node.
pub struct Router {
    workers: LocalWorkers,
    /// The places of the team's workers.
    local: Vec<usize>,
    agents: Option<Rc<Agents>>,
    /// The places of each agent's workers, for as long as it may have any running.
    remote: BTreeMap<usize, Vec<usize>>,
    log: LaunchLog,
    /// The agent whose output was logged last.
    speaker: Option<usize>,
}

impl Router {
    pub fn local(workers: LocalWorkers, log: LaunchLog) -> Self {
        let local = (0..workers.size()).collect();
        Self { workers, local, agents: None, remote: BTreeMap::new(), log, speaker: None }
    }

    /// Starts a worker for each duty, through the agent beside it or else in this process.
    pub fn start(
        spec: &LaunchSpec,
        roles: &[(Option<usize>, WorkerRole)],
        agents: Option<Rc<Agents>>,
        (log, kept_profiles): (LaunchLog, Option<&Path>),
        timeout: Duration,
    ) -> Result<Self, LaunchError> {
        let mut router = Self::local(LocalWorkers::default(), log);
        for (place, (agent, _)) in roles.iter().enumerate() {
            match agent {
                Some(agent) => router.remote.entry(*agent).or_default().push(place),
                None => router.local.push(place),
            }
        }
        let roles_at = |places: &[usize]| Vec::from_iter(places.iter().map(|&at| roles[at].1));
        if let Some(agents) = agents {
            for (&agent, places) in &router.remote {
                let (variant, roles) = (agents.refer_to(spec), roles_at(places));
                agents.send(agent, AgentCommand::Start { variant, roles, timeout });
            }
            router.agents = Some(agents);
        }
        router.workers =
            LocalWorkers::for_roles(spec, &roles_at(&router.local), kept_profiles, timeout)
                .map_err(LaunchError::of_start)?;
        Ok(router)
    }

    /// One order for all, or one for each.
    pub fn post(&mut self, orders: &[Request]) {
        let orders_at = |places: &[usize]| match orders {
            [_] => orders.to_vec(),
            _ => places.iter().map(|&place| orders[place].clone()).collect(),
        };
        if let Some(agents) = &self.agents {
            for (&agent, places) in &self.remote {
                agents.send(agent, AgentCommand::Orders(orders_at(places)));
            }
        }
        self.workers.post(&orders_at(&self.local));
    }

    /// Waits a little for what happens, and meanwhile logs what any worker prints.
    pub fn wait(&mut self, longest: Duration) -> Vec<RankEvent> {
        let (agents, mut events) = (self.agents.clone(), Vec::new());
        for news in self.workers.wait(longest, agents.as_ref().map(|agents| agents.wake_fd())) {
            events.extend(self.hear(None, news));
        }
        let Some(agents) = agents else { return events };
        for (agent, report) in agents.mail() {
            match report {
                _ if !self.remote.contains_key(&agent) => {}
                AgentReport::WorkerEvent(all) => {
                    events.extend(all.into_iter().filter_map(|news| self.hear(Some(agent), news)))
                }
                AgentReport::Stopped => drop(self.remote.remove(&agent)),
                AgentReport::Unable(why) | AgentReport::Leaving(why) => {
                    let places = self.remote.remove(&agent).unwrap_or_default();
                    events.push(RankEvent::Gone(agents.about(agent, &why), places));
                }
            }
        }
        events
    }

    fn hear(&mut self, agent: Option<usize>, news: WorkerEvent) -> Option<RankEvent> {
        let places = agent.map_or(&self.local, |agent| &self.remote[&agent]);
        match news {
            WorkerEvent::Reply(place, reply) => Some(RankEvent::Reply(*places.get(place)?, reply)),
            WorkerEvent::Ended(place, end) => Some(RankEvent::Ended(*places.get(place)?, end)),
            WorkerEvent::Output(bytes) => {
                if let Some(agents) = self.agents.as_ref().filter(|_| self.speaker != agent) {
                    let who = agent.map_or("node 0", |agent| agents.title(agent));
                    self.log.add(format!("\n[{who}]\n").as_bytes());
                }
                self.speaker = agent;
                self.log.add(&bytes);
                None
            }
        }
    }
}

impl Drop for Router {
    fn drop(&mut self) {
        let agents = self.agents.clone();
        if let Some(agents) = &agents {
            self.remote.keys().for_each(|&agent| agents.send(agent, AgentCommand::Stop));
        }
        for news in std::mem::take(&mut self.workers).stop() {
            self.hear(None, news);
        }
        let Some(agents) = agents else { return };
        let start = Instant::now();
        while !self.remote.is_empty() && start.elapsed() < LocalWorkers::stopping_time() + TRAVEL {
            self.wait(TRAVEL);
        }
        // What such an agent says later would be taken for news of the next launch.
        self.remote.keys().for_each(|&agent| agents.give_up(agent, "did not stop its workers"));
    }
}
