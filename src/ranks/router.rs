//! Routes a launch's requests to its nodes, and their events back.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::cluster::Agents;
use crate::process::{LaunchLog, LocalWorkers};
use crate::protocol::agent::{AgentCommand, AgentReport, WorkerEvent};
use crate::protocol::wire::Request;
use crate::protocol::{LaunchError, LaunchSpec, WorkerRole};

/// The extra time that an agent has to stop its workers and say so.
const NETWORK_DELAY: Duration = Duration::from_secs(5);

/// An index here is a rank's position in the whole launch.
pub enum RankEvent {
    /// A reply or an exit; output goes to the log.
    Worker(WorkerEvent),
    /// Which node has left the launch and why, and the indices of its ranks.
    NodeLost(String, Vec<usize>),
}

/// Dropping it ends every worker on every node.
pub struct Router {
    workers: LocalWorkers,
    /// The indices of this node's own workers.
    local: Vec<usize>,
    agents: Option<Rc<Agents>>,
    /// The indices of each agent's workers, for as long as it may have any running.
    remote: BTreeMap<usize, Vec<usize>>,
    log: LaunchLog,
    /// The agent whose output was logged last.
    last_logged: Option<usize>,
}

impl Router {
    pub fn local(workers: LocalWorkers, log: LaunchLog) -> Self {
        let local = (0..workers.size()).collect();
        Self { workers, local, agents: None, remote: BTreeMap::new(), log, last_logged: None }
    }

    /// Starts a worker for each role, through its agent or else from this process.
    pub fn start(
        spec: &LaunchSpec,
        roles: &[(Option<usize>, WorkerRole)],
        agents: Option<Rc<Agents>>,
        (log, kept_profiles): (LaunchLog, Option<&Path>),
        timeout: Duration,
    ) -> Result<Self, LaunchError> {
        let mut router = Self::local(LocalWorkers::default(), log);
        for (index, (agent, _)) in roles.iter().enumerate() {
            match agent {
                Some(agent) => router.remote.entry(*agent).or_default().push(index),
                None => router.local.push(index),
            }
        }
        let roles_at = |indices: &[usize]| Vec::from_iter(indices.iter().map(|&at| roles[at].1));
        if let Some(agents) = agents {
            for (&agent, indices) in &router.remote {
                let (variant, roles) = (agents.spec_for(agent, spec), roles_at(indices));
                agents.send(agent, AgentCommand::Start { variant, roles, timeout });
            }
            router.agents = Some(agents);
        }
        router.workers =
            LocalWorkers::for_roles(spec, &roles_at(&router.local), kept_profiles, timeout)
                .map_err(LaunchError::of_start)?;
        Ok(router)
    }

    /// The indices of this node's workers, and the temporary folder of their profiles.
    pub fn take_local_profiles(&mut self) -> (&[usize], Option<tempfile::TempDir>) {
        (&self.local, self.workers.take_scratch())
    }

    /// One request for all, or one for each.
    pub fn post(&mut self, requests: &[Request]) {
        let requests_at = |indices: &[usize]| match requests {
            [_] => requests.to_vec(),
            _ => indices.iter().map(|&index| requests[index].clone()).collect(),
        };
        if let Some(agents) = &self.agents {
            for (&agent, indices) in &self.remote {
                agents.send(agent, AgentCommand::Requests(requests_at(indices)));
            }
        }
        self.workers.post(&requests_at(&self.local));
    }

    /// Waits briefly for events, and meanwhile logs what any worker prints.
    pub fn wait(&mut self, longest: Duration) -> Vec<RankEvent> {
        let (agents, mut events) = (self.agents.clone(), Vec::new());
        for event in self.workers.wait(longest, agents.as_ref().map(|agents| agents.wake_fd())) {
            events.extend(self.translate(None, event));
        }
        let Some(agents) = agents else { return events };
        for (agent, report) in agents.take_reports() {
            match report {
                _ if !self.remote.contains_key(&agent) => {}
                AgentReport::Events(all) => events
                    .extend(all.into_iter().filter_map(|event| self.translate(Some(agent), event))),
                AgentReport::Stopped => drop(self.remote.remove(&agent)),
                AgentReport::Unable(why) | AgentReport::Leaving(why) => {
                    let indices = self.remote.remove(&agent).unwrap_or_default();
                    events.push(RankEvent::NodeLost(agents.describe(agent, &why), indices));
                }
            }
        }
        events
    }

    fn translate(&mut self, agent: Option<usize>, event: WorkerEvent) -> Option<RankEvent> {
        let indices = agent.map_or(&self.local, |agent| &self.remote[&agent]);
        Some(RankEvent::Worker(match event {
            WorkerEvent::Reply(index, reply) => WorkerEvent::Reply(*indices.get(index)?, reply),
            WorkerEvent::Ended(index, end) => WorkerEvent::Ended(*indices.get(index)?, end),
            WorkerEvent::Output(bytes) => {
                if let Some(agents) = self.agents.as_ref().filter(|_| self.last_logged != agent) {
                    let who = agent.map_or("node 0", |agent| agents.title(agent));
                    self.log.add(format!("\n[{who}]\n").as_bytes());
                }
                self.last_logged = agent;
                self.log.add(&bytes);
                return None;
            }
        }))
    }
}

impl Drop for Router {
    fn drop(&mut self) {
        let agents = self.agents.clone();
        if let Some(agents) = &agents {
            self.remote.keys().for_each(|&agent| agents.send(agent, AgentCommand::Stop));
        }
        for event in std::mem::take(&mut self.workers).stop() {
            self.translate(None, event);
        }
        let Some(agents) = agents else { return };
        let start = Instant::now();
        while !self.remote.is_empty()
            && start.elapsed() < LocalWorkers::stopping_time() + NETWORK_DELAY
        {
            self.wait(NETWORK_DELAY);
        }
        // What such an agent says later would be mistaken for events of the next launch.
        self.remote.keys().for_each(|&agent| agents.disconnect(agent, "did not stop its workers"));
    }
}
