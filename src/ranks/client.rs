//! The workers of one launch on all its nodes, driven in step under a deadline.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use super::router::{RankEvent, Router};
use crate::backend::Fault;
use crate::cluster::Cluster;
use crate::model::text;
use crate::process::LaunchLog;
use crate::process::{LocalWorkers, WorkerExit};
use crate::protocol::LaunchError;
use crate::protocol::wire::{Action, Reply, Request};
use crate::protocol::{Assignment, LaunchSpec};
use crate::system::signals;

/// Beyond the workers' own deadline, so that the sound ones can say that they are waiting.
const GRACE: Duration = Duration::from_secs(1);
/// After one rank's error, for the crash that may have caused it to show.
const AFTERSHOCK: Duration = Duration::from_millis(200);

/// Dropping it ends and reaps every worker.
pub struct RankClient {
    router: Router,
    ranks: Vec<u32>,
    /// Each rank's host, where there are several nodes.
    hosts: Vec<Option<String>>,
    /// How each worker has ended, if it has.
    ends: Vec<Option<WorkerExit>>,
}

impl RankClient {
    /// Starts the members, each of which then owes a reply: see [`RankClient::gather`].
    pub fn start(
        cluster: &Cluster,
        spec: &LaunchSpec,
        assignments: &[Assignment],
        (log, kept_profiles): (LaunchLog, Option<&Path>),
        timeout: Duration,
    ) -> Result<Self, LaunchError> {
        let (agents, stations) = cluster.station(assignments)?;
        // Reading the mail shows which agents have gone since the last launch.
        agents.iter().for_each(|agents| drop(agents.mail()));
        for (agent, assignment) in stations.iter().zip(assignments) {
            if let Some(why) = agent.and_then(|agent| agents.as_ref()?.loss(agent)) {
                return Err(LaunchError::failed(why).on([assignment.rank]));
            }
        }
        let roles = stations.into_iter().zip(assignments.iter().map(|assignment| assignment.role));
        let roles: Vec<_> = roles.collect();
        let host =
            |assignment: &Assignment| Some(cluster.hosts()[assignment.node as usize].name.clone());
        let is_wide = cluster.hosts().len() > 1;
        Ok(Self {
            router: Router::start(spec, &roles, agents, (log, kept_profiles), timeout)?,
            ranks: assignments.iter().map(|assignment| assignment.rank).collect(),
            hosts: assignments
                .iter()
                .map(|assignment| host(assignment).filter(|_| is_wide))
                .collect(),
            ends: vec![None; assignments.len()],
        })
    }

    /// Has one worker on this node carry out one order.
    pub fn errand(
        spec: &LaunchSpec,
        log: LaunchLog,
        phase: &str,
        Request { action, timeout }: Request,
    ) -> Result<Reply, LaunchError> {
        let workers = LocalWorkers::start(spec, vec![(Vec::new(), action)], timeout);
        let router = Router::local(workers.map_err(LaunchError::of_start)?, log);
        let mut client = Self { router, ranks: vec![0], hosts: vec![None], ends: vec![None] };
        Ok(client.gather(phase, timeout)?.swap_remove(0))
    }

    pub fn ranks(&self) -> &[u32] {
        &self.ranks
    }

    /// Gives every rank the order, and returns their replies.
    pub fn step(
        &mut self,
        phase: &str,
        action: Action,
        timeout: Duration,
    ) -> Result<Vec<Reply>, LaunchError> {
        self.step_each(phase, std::iter::once(action), timeout)
    }

    /// Like [`RankClient::step`], with an order of its own for each rank.
    pub fn step_each(
        &mut self,
        phase: &str,
        actions: impl Iterator<Item = Action>,
        timeout: Duration,
    ) -> Result<Vec<Reply>, LaunchError> {
        if let Some(place) = self.ends.iter().position(Option::is_some) {
            return Err(self.loss(place, phase));
        }
        self.router.post(&Vec::from_iter(actions.map(|action| Request { action, timeout })));
        self.gather(phase, timeout)
    }

    /// Waits for one reply from every rank.
    pub fn gather(&mut self, phase: &str, timeout: Duration) -> Result<Vec<Reply>, LaunchError> {
        let mut replies: Vec<Option<Reply>> = self.ranks.iter().map(|_| None).collect();
        let (mut awaited, mut first_error) = (replies.len(), None);
        let mut deadline = Instant::now() + timeout + GRACE;
        while awaited > 0 {
            // Taken before looking, so that a coordinator that was suspended reads its mail first.
            let now = Instant::now();
            let arrived = self.replies(phase, deadline.saturating_duration_since(now))?;
            if arrived.is_empty() && now >= deadline {
                break;
            }
            for (place, reply) in arrived {
                match &reply {
                    _ if replies[place].is_some() => continue,
                    None => return Err(self.loss(place, phase)),
                    Some(Reply::Alive) => {
                        if first_error.is_none() {
                            deadline = Instant::now() + timeout + GRACE;
                        }
                        continue;
                    }
                    Some(Reply::Failed(fault))
                        if first_error.is_none() && !matches!(fault, Fault::Stalled) =>
                    {
                        let error = LaunchError::of_fault(fault, &self.named(&[place]), phase);
                        first_error = Some(error.on([self.ranks[place]]));
                        deadline = Instant::now() + AFTERSHOCK;
                    }
                    _ => {}
                }
                replies[place] = reply;
                awaited -= 1;
            }
        }
        if let Some(error) = first_error {
            return Err(error);
        }
        let those_that = |test: fn(&Option<Reply>) -> bool| {
            Vec::from_iter((0..replies.len()).filter(|&at| test(&replies[at])))
        };
        let missing = those_that(Option::is_none);
        let waiting = those_that(|reply| matches!(reply, Some(Reply::Failed(_))));
        if missing.is_empty() && waiting.is_empty() {
            return Ok(replies.into_iter().flatten().collect());
        }
        let timeout =
            LaunchError::timeout(phase, timeout, &self.named(&missing), &self.named(&waiting));
        Err(timeout.on(missing.into_iter().chain(waiting).map(|place| self.ranks[place])))
    }

    /// What arrives in a little while, by place. `None` stands for a worker's end.
    fn replies(
        &mut self,
        phase: &str,
        longest: Duration,
    ) -> Result<Vec<(usize, Option<Reply>)>, LaunchError> {
        let events = self.router.wait(longest);
        // A scheduler that cancels a job signals the workers too.
        if signals::interrupted() {
            return Err(LaunchError::Interrupted);
        }
        let of_event = |event| match event {
            RankEvent::Reply(place, reply) => Ok((place, Some(reply))),
            RankEvent::Ended(place, end) => {
                self.ends[place] = Some(end);
                Ok((place, None))
            }
            RankEvent::Gone(node, places) => {
                Err(LaunchError::failed(format!("during {phase}, {node}"))
                    .on(places.into_iter().map(|place| self.ranks[place])))
            }
        };
        events.into_iter().map(of_event).collect()
    }

    /// "rank 3", or "ranks 2-5 on n1, n2"; nothing for none.
    fn named(&self, places: &[usize]) -> String {
        let ranks = BTreeSet::from_iter(places.iter().map(|&place| self.ranks[place]));
        let hosts = BTreeSet::from_iter(places.iter().flat_map(|&place| &self.hosts[place]));
        let noun = match ranks.len() {
            0 => return String::new(),
            1 => "rank",
            _ => "ranks",
        };
        let on = if hosts.is_empty() { "" } else { " on " };
        format!("{noun} {}{on}{}", text::number_list(ranks), text::some_of(hosts))
    }

    fn loss(&self, place: usize, phase: &str) -> LaunchError {
        let WorkerExit { how, last_words, was_shared, .. } =
            self.ends[place].as_ref().expect("it has ended");
        let went_too =
            |&at: &usize| at == place || *was_shared && self.hosts[at] == self.hosts[place];
        let places = Vec::from_iter((0..self.ranks.len()).filter(went_too));
        let whose = if *was_shared { "the process of " } else { "" };
        let reason = format!("{whose}{} {how} during {phase}{last_words}", self.named(&places));
        LaunchError::failed(reason).on(places.into_iter().map(|at| self.ranks[at]))
    }

    /// Has the workers release their devices and exit.
    pub fn close(mut self, timeout: Duration) -> Result<(), LaunchError> {
        const PHASE: &str = "shutdown";
        self.step(PHASE, Action::Close, timeout)?;
        let deadline = Instant::now() + timeout;
        for place in 0..self.ends.len() {
            while self.ends[place].is_none() {
                if Instant::now() >= deadline {
                    return Err(LaunchError::timeout(PHASE, timeout, &self.named(&[place]), ""));
                }
                self.replies(PHASE, GRACE)?;
            }
            if self.ends[place].as_ref().is_some_and(|end| !end.is_clean) {
                return Err(self.loss(place, PHASE));
            }
        }
        Ok(())
    }
}
