//! Sends a request to every rank of a launch, and waits for their replies under a deadline.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use super::replies::{NoReplies, Replies};
use super::router::{RankEvent, Router};
use crate::cluster::Cluster;
use crate::model::{RunPhase, text};
use crate::plan::Plan;
use crate::process::{LaunchLog, LocalWorkers};
use crate::protocol::agent::{WorkerEvent, WorkerExit};
use crate::protocol::wire::{Action, Reply, Request};
use crate::protocol::{Assignment, LaunchError, LaunchSpec};
use crate::system::signals;
use crate::system::stopwatch::{self, PhaseGuard};

pub(super) type Result<T> = std::result::Result<T, LaunchError>;

const SHUTDOWN: &str = "shutdown";

#[derive(Clone, Copy)]
pub struct Timeouts {
    /// For steps in which a library may load, connect or export.
    pub init: Duration,
    pub step: Duration,
}

impl Timeouts {
    pub fn of(plan: &Plan) -> Self {
        Self { init: plan.init_timeout, step: plan.timeout }
    }
}

/// Dropping it ends and reaps every worker. `calls.rs` has a typed method for each request.
pub struct RankClient {
    router: Router,
    pub(super) timeouts: Timeouts,
    /// As the user numbers them, by index in the launch.
    pub(super) ranks: Vec<u32>,
    /// Each rank's host, if there are several nodes.
    hosts: Vec<Option<String>>,
    exits: Vec<Option<WorkerExit>>,
    is_released: bool,
    /// The last field, so that it lasts until the router has ended the workers.
    closing: Option<PhaseGuard>,
}

impl Drop for RankClient {
    fn drop(&mut self) {
        self.closing = Some(stopwatch::enter(RunPhase::Closing));
    }
}

impl RankClient {
    /// Starts the workers. Each replies to its first request without being asked again.
    /// `before_workers` is called once their agents are running.
    pub fn start(
        cluster: &Cluster,
        spec: &LaunchSpec,
        assignments: &[Assignment],
        (log, kept_profiles): (LaunchLog, Option<&Path>),
        timeouts: Timeouts,
        before_workers: impl FnOnce(),
    ) -> Result<Self> {
        let (agents, routes) =
            stopwatch::during(RunPhase::Starting, || cluster.agents_for(assignments))?;
        before_workers();
        let _phase = stopwatch::enter(RunPhase::Starting);
        if let Some(agents) = &agents {
            // Pending reports show which agents have gone since the last launch.
            agents.take_reports();
            for (agent, assignment) in routes.iter().zip(assignments) {
                if let Some(why) = agent.and_then(|agent| agents.why_lost(agent)) {
                    return Err(LaunchError::failed(why).on([assignment.rank]));
                }
            }
        }
        let roles = Vec::from_iter(routes.into_iter().zip(assignments.iter().map(|it| it.role)));
        let hosts = cluster.hosts();
        let host =
            |it: &Assignment| (hosts.len() > 1).then(|| hosts[it.node as usize].name.clone());
        Ok(Self {
            router: Router::start(spec, &roles, agents, (log, kept_profiles), timeouts.init)?,
            timeouts,
            ranks: assignments.iter().map(|it| it.rank).collect(),
            hosts: assignments.iter().map(host).collect(),
            exits: vec![None; assignments.len()],
            is_released: false,
            closing: None,
        })
    }

    /// Starts one worker on this node, with this first request.
    pub(super) fn start_one(
        spec: &LaunchSpec,
        action: Action,
        log: LaunchLog,
        timeouts: Timeouts,
    ) -> Result<Self> {
        let workers = LocalWorkers::start(spec, vec![(Vec::new(), action)], timeouts.step);
        let router = Router::local(workers.map_err(LaunchError::of_start)?, log);
        Ok(Self {
            router,
            timeouts,
            ranks: vec![0],
            hosts: vec![None],
            exits: vec![None],
            is_released: false,
            closing: None,
        })
    }

    /// Sends one action to all ranks, or one to each, or none where a reply is due already.
    /// `extract` takes the value from the kind of reply that is expected.
    pub(super) fn ask<T>(
        &mut self,
        phase: &str,
        actions: impl IntoIterator<Item = Action>,
        timeout: Duration,
        extract: fn(Reply) -> Option<T>,
    ) -> Result<Vec<T>> {
        if let Some(index) = self.exits.iter().position(Option::is_some) {
            return Err(self.exit_error(index, phase));
        }
        let start = Instant::now();
        let requests =
            Vec::from_iter(actions.into_iter().map(|action| Request { action, timeout }));
        let _phase = stopwatch::enter(super::phase::of(requests.first().map(|it| &it.action)));
        if !requests.is_empty() {
            self.router.post(&requests);
        }
        let replies = self.collect_replies(phase, timeout);
        // No rank is timing anything now: each has replied, or the launch has failed.
        let error = replies.as_ref().err().map(tracing::field::display);
        tracing::debug!(ranks = self.ranks.len(), took = ?start.elapsed(), error, "{phase}");
        replies?.into_iter().map(extract).collect::<Option<_>>().ok_or_else(|| {
            LaunchError::failed(format!("a worker gave a reply that does not belong to {phase}"))
        })
    }

    fn collect_replies(&mut self, phase: &str, timeout: Duration) -> Result<Vec<Reply>> {
        let mut replies = Replies::new(self.ranks.len(), timeout, Instant::now());
        // The time is read before the events, so a coordinator that was suspended reads them first.
        while let Some(time_left) = replies.time_left(Instant::now()) {
            let events = self.events(phase, time_left)?;
            if events.is_empty() && time_left.is_zero() {
                break;
            }
            for event in events {
                match event {
                    WorkerEvent::Reply(index, reply) => replies.add(index, reply, Instant::now()),
                    WorkerEvent::Ended(index, _) if replies.awaits(index) => {
                        return Err(self.exit_error(index, phase));
                    }
                    _ => {}
                }
            }
        }
        replies.finish().map_err(|failure| match failure {
            NoReplies::Fault(index, fault) => {
                LaunchError::of_fault(&fault, &self.named(&[index]), phase).on([self.ranks[index]])
            }
            NoReplies::Timeout { missing, waiting } => {
                LaunchError::timeout(phase, timeout, &self.named(&missing), &self.named(&waiting))
                    .on(self.ranks_at(&[missing, waiting].concat()))
            }
        })
    }

    /// Waits briefly for replies and exits, and notes the exits.
    fn events(&mut self, phase: &str, longest: Duration) -> Result<Vec<WorkerEvent>> {
        let events = self.router.wait(longest);
        // A scheduler that cancels a job signals the workers too.
        if signals::interrupted() {
            return Err(LaunchError::interrupted());
        }
        let note = |event| match event {
            RankEvent::Worker(event) => {
                if let WorkerEvent::Ended(index, exit) = &event {
                    self.exits[*index] = Some(exit.clone());
                }
                Ok(event)
            }
            RankEvent::NodeLost(why, indices) => {
                Err(LaunchError::failed(format!("during {phase}, {why}"))
                    .on(self.ranks_at(&indices)))
            }
        };
        events.into_iter().map(note).collect()
    }

    fn ranks_at(&self, indices: &[usize]) -> BTreeSet<u32> {
        indices.iter().map(|&index| self.ranks[index]).collect()
    }

    /// "rank 3", or "ranks 2-5 on n1, n2". Empty for no ranks.
    fn named(&self, indices: &[usize]) -> String {
        let ranks = self.ranks_at(indices);
        let hosts = BTreeSet::from_iter(indices.iter().flat_map(|&index| &self.hosts[index]));
        let noun = match ranks.len() {
            0 => return String::new(),
            1 => "rank",
            _ => "ranks",
        };
        let on = if hosts.is_empty() { "" } else { " on " };
        format!("{noun} {}{on}{}", text::number_list(ranks), text::some_of(hosts))
    }

    fn exit_error(&self, index: usize, phase: &str) -> LaunchError {
        let WorkerExit { how, last_output, was_shared, .. } =
            self.exits[index].as_ref().expect("it has ended");
        let ended = |&at: &usize| at == index || *was_shared && self.hosts[at] == self.hosts[index];
        let indices = Vec::from_iter((0..self.ranks.len()).filter(ended));
        let whose = if *was_shared { "the process of " } else { "" };
        let reason = format!("{whose}{} {how} during {phase}{last_output}", self.named(&indices));
        LaunchError::failed(reason).on(self.ranks_at(&indices))
    }

    /// Ends the workers at once. Returns the ranks that ran on this node, and the temporary folder
    /// of their profiles if they have one.
    pub fn end_keeping_profiles(mut self) -> (Vec<u32>, Option<tempfile::TempDir>) {
        let (indices, folder) = self.router.take_local_profiles();
        (indices.iter().map(|&index| self.ranks[index]).collect(), folder)
    }

    /// Has the workers release their devices and exit.
    pub fn close(mut self) -> Result<()> {
        self.ask_to_close();
        self.wait_until_ended()
    }

    /// Does not wait.
    pub fn ask_to_close(&mut self) {
        self.router.post(&[Request { action: Action::Close, timeout: self.timeouts.step }]);
    }

    /// After [`Self::ask_to_close`], waits until every rank has released its device.
    pub fn wait_until_released(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.is_released, true) {
            let _phase = stopwatch::enter(RunPhase::Closing);
            self.ask(SHUTDOWN, [], self.timeouts.step, Some)?;
        }
        Ok(())
    }

    /// After [`Self::ask_to_close`], waits until every worker has exited.
    pub fn wait_until_ended(&mut self) -> Result<()> {
        self.wait_until_released()?;
        let (_phase, timeout) = (stopwatch::enter(RunPhase::Closing), self.timeouts.step);
        let deadline = Instant::now() + timeout;
        for index in 0..self.exits.len() {
            while self.exits[index].is_none() {
                if Instant::now() >= deadline {
                    return Err(LaunchError::timeout(SHUTDOWN, timeout, &self.named(&[index]), ""));
                }
                self.events(SHUTDOWN, timeout)?;
            }
            if self.exits[index].as_ref().is_some_and(|exit| !exit.is_clean) {
                return Err(self.exit_error(index, SHUTDOWN));
            }
        }
        Ok(())
    }
}
