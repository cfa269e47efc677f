//! The workers of one launch on all its nodes, driven in step under a deadline.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use super::brief::{Brief, Duty};
use super::cluster::Cluster;
use super::log::Log;
use super::roster::{Event, Roster};
use super::setback::Setback;
use super::team::{End, Team};
use crate::backend::Fault;
use crate::model::text;
use crate::system::signals;
use crate::worker::wire::{Order, Reply, Request};

/// Beyond the workers' own deadline, so that the sound ones can say that they are waiting.
const GRACE: Duration = Duration::from_secs(1);
/// After one rank's error, for the crash that may have caused it to show.
const AFTERSHOCK: Duration = Duration::from_millis(200);

/// One worker of a launch.
#[derive(Clone, Copy)]
pub struct Member {
    /// As the user numbers it.
    pub rank: u32,
    pub node: u32,
    pub duty: Duty,
}

/// Dropping it ends and reaps every worker.
pub struct Crew {
    roster: Roster,
    ranks: Vec<u32>,
    /// Each rank's host, where there are several nodes.
    hosts: Vec<Option<String>>,
    /// How each worker has ended, if it has.
    ends: Vec<Option<End>>,
}

impl Crew {
    /// Starts the members, each of which then owes a reply: see [`Crew::gather`].
    pub fn start(
        cluster: &Cluster,
        brief: &Brief,
        members: &[Member],
        (log, kept_profiles): (Log, Option<&Path>),
        patience: Duration,
    ) -> Result<Self, Setback> {
        let (agents, stations) = cluster.station(members)?;
        // Reading the mail shows which agents have gone since the last launch.
        agents.iter().for_each(|agents| drop(agents.mail()));
        for (agent, member) in stations.iter().zip(members) {
            if let Some(why) = agent.and_then(|agent| agents.as_ref()?.loss(agent)) {
                return Err(Setback::failed(why).on([member.rank]));
            }
        }
        let duties = stations.into_iter().zip(members.iter().map(|member| member.duty));
        let duties: Vec<_> = duties.collect();
        let host = |member: &Member| Some(cluster.hosts()[member.node as usize].name.clone());
        let is_wide = cluster.hosts().len() > 1;
        Ok(Self {
            roster: Roster::start(brief, &duties, agents, (log, kept_profiles), patience)?,
            ranks: members.iter().map(|member| member.rank).collect(),
            hosts: members.iter().map(|member| host(member).filter(|_| is_wide)).collect(),
            ends: vec![None; members.len()],
        })
    }

    /// Has one worker on this node carry out one order.
    pub fn errand(
        brief: &Brief,
        log: Log,
        phase: &str,
        Order { request, patience }: Order,
    ) -> Result<Reply, Setback> {
        let team = Team::start(brief, vec![(Vec::new(), request)], patience);
        let roster = Roster::local(team.map_err(Setback::of_start)?, log);
        let mut crew = Self { roster, ranks: vec![0], hosts: vec![None], ends: vec![None] };
        Ok(crew.gather(phase, patience)?.swap_remove(0))
    }

    pub fn ranks(&self) -> &[u32] {
        &self.ranks
    }

    /// Gives every rank the order, and returns their replies.
    pub fn step(
        &mut self,
        phase: &str,
        request: Request,
        patience: Duration,
    ) -> Result<Vec<Reply>, Setback> {
        self.step_each(phase, std::iter::once(request), patience)
    }

    /// Like [`Crew::step`], with an order of its own for each rank.
    pub fn step_each(
        &mut self,
        phase: &str,
        requests: impl Iterator<Item = Request>,
        patience: Duration,
    ) -> Result<Vec<Reply>, Setback> {
        if let Some(place) = self.ends.iter().position(Option::is_some) {
            return Err(self.loss(place, phase));
        }
        self.roster.post(&Vec::from_iter(requests.map(|request| Order { request, patience })));
        self.gather(phase, patience)
    }

    /// Waits for one reply from every rank.
    pub fn gather(&mut self, phase: &str, patience: Duration) -> Result<Vec<Reply>, Setback> {
        let mut replies: Vec<Option<Reply>> = self.ranks.iter().map(|_| None).collect();
        let (mut awaited, mut first_error) = (replies.len(), None);
        let mut deadline = Instant::now() + patience + GRACE;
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
                            deadline = Instant::now() + patience + GRACE;
                        }
                        continue;
                    }
                    Some(Reply::Failed(fault))
                        if first_error.is_none() && !matches!(fault, Fault::Stalled) =>
                    {
                        let setback = Setback::of_fault(fault, &self.named(&[place]), phase);
                        first_error = Some(setback.on([self.ranks[place]]));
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
            Setback::timeout(phase, patience, &self.named(&missing), &self.named(&waiting));
        Err(timeout.on(missing.into_iter().chain(waiting).map(|place| self.ranks[place])))
    }

    /// What arrives in a little while, by place. `None` stands for a worker's end.
    fn replies(
        &mut self,
        phase: &str,
        longest: Duration,
    ) -> Result<Vec<(usize, Option<Reply>)>, Setback> {
        let events = self.roster.wait(longest);
        // A scheduler that cancels a job signals the workers too.
        if signals::interrupted() {
            return Err(Setback::Interrupted);
        }
        let of_event = |event| match event {
            Event::Reply(place, reply) => Ok((place, Some(reply))),
            Event::Ended(place, end) => {
                self.ends[place] = Some(end);
                Ok((place, None))
            }
            Event::Gone(node, places) => Err(Setback::failed(format!("during {phase}, {node}"))
                .on(places.into_iter().map(|place| self.ranks[place]))),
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

    fn loss(&self, place: usize, phase: &str) -> Setback {
        let End { how, last_words, was_shared, .. } =
            self.ends[place].as_ref().expect("it has ended");
        let went_too =
            |&at: &usize| at == place || *was_shared && self.hosts[at] == self.hosts[place];
        let places = Vec::from_iter((0..self.ranks.len()).filter(went_too));
        let whose = if *was_shared { "the process of " } else { "" };
        let reason = format!("{whose}{} {how} during {phase}{last_words}", self.named(&places));
        Setback::failed(reason).on(places.into_iter().map(|at| self.ranks[at]))
    }

    /// Has the workers release their devices and exit.
    pub fn close(mut self, patience: Duration) -> Result<(), Setback> {
        const PHASE: &str = "shutdown";
        self.step(PHASE, Request::Close, patience)?;
        let deadline = Instant::now() + patience;
        for place in 0..self.ends.len() {
            while self.ends[place].is_none() {
                if Instant::now() >= deadline {
                    return Err(Setback::timeout(PHASE, patience, &self.named(&[place]), ""));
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
