//! Carries a launch's orders to its nodes, and their news back.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::brief::{Brief, Duty};
use super::cluster::{Agents, Command, Report};
use super::log::Log;
use super::setback::Setback;
use super::team::{End, News, Team};
use crate::worker::wire::{Order, Reply};

/// An agent's share of the time that it may take to stop.
const TRAVEL: Duration = Duration::from_secs(5);

/// A place is a rank's position in the launch.
pub enum Event {
    Reply(usize, Reply),
    Ended(usize, End),
    /// A whole node is out of the launch; says which and why, and gives its places.
    Gone(String, Vec<usize>),
}

/// Dropping it ends every worker on every node.
pub struct Roster {
    team: Team,
    /// The places of the team's workers.
    local: Vec<usize>,
    agents: Option<Rc<Agents>>,
    /// The places of each agent's workers, for as long as it may have any running.
    remote: BTreeMap<usize, Vec<usize>>,
    log: Log,
    /// The agent whose output was logged last.
    speaker: Option<usize>,
}

impl Roster {
    pub fn local(team: Team, log: Log) -> Self {
        let local = (0..team.size()).collect();
        Self { team, local, agents: None, remote: BTreeMap::new(), log, speaker: None }
    }

    /// Starts a worker for each duty, through the agent beside it or else in this process.
    pub fn start(
        brief: &Brief,
        duties: &[(Option<usize>, Duty)],
        agents: Option<Rc<Agents>>,
        (log, kept_profiles): (Log, Option<&Path>),
        patience: Duration,
    ) -> Result<Self, Setback> {
        let mut roster = Self::local(Team::default(), log);
        for (place, (agent, _)) in duties.iter().enumerate() {
            match agent {
                Some(agent) => roster.remote.entry(*agent).or_default().push(place),
                None => roster.local.push(place),
            }
        }
        let duties_at = |places: &[usize]| Vec::from_iter(places.iter().map(|&at| duties[at].1));
        if let Some(agents) = agents {
            for (&agent, places) in &roster.remote {
                let (variant, duties) = (agents.refer_to(brief), duties_at(places));
                agents.send(agent, Command::Start { variant, duties, patience });
            }
            roster.agents = Some(agents);
        }
        roster.team = Team::for_duties(brief, &duties_at(&roster.local), kept_profiles, patience)
            .map_err(Setback::of_start)?;
        Ok(roster)
    }

    /// One order for all, or one for each.
    pub fn post(&mut self, orders: &[Order]) {
        let orders_at = |places: &[usize]| match orders {
            [_] => orders.to_vec(),
            _ => places.iter().map(|&place| orders[place].clone()).collect(),
        };
        if let Some(agents) = &self.agents {
            for (&agent, places) in &self.remote {
                agents.send(agent, Command::Orders(orders_at(places)));
            }
        }
        self.team.post(&orders_at(&self.local));
    }

    /// Waits a little for what happens, and meanwhile logs what any worker prints.
    pub fn wait(&mut self, longest: Duration) -> Vec<Event> {
        let (agents, mut events) = (self.agents.clone(), Vec::new());
        for news in self.team.wait(longest, agents.as_ref().map(|agents| agents.bell())) {
            events.extend(self.hear(None, news));
        }
        let Some(agents) = agents else { return events };
        for (agent, report) in agents.mail() {
            match report {
                _ if !self.remote.contains_key(&agent) => {}
                Report::News(all) => {
                    events.extend(all.into_iter().filter_map(|news| self.hear(Some(agent), news)))
                }
                Report::Stopped => drop(self.remote.remove(&agent)),
                Report::Unable(why) | Report::Leaving(why) => {
                    let places = self.remote.remove(&agent).unwrap_or_default();
                    events.push(Event::Gone(agents.about(agent, &why), places));
                }
            }
        }
        events
    }

    fn hear(&mut self, agent: Option<usize>, news: News) -> Option<Event> {
        let places = agent.map_or(&self.local, |agent| &self.remote[&agent]);
        match news {
            News::Reply(place, reply) => Some(Event::Reply(*places.get(place)?, reply)),
            News::Ended(place, end) => Some(Event::Ended(*places.get(place)?, end)),
            News::Output(bytes) => {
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

impl Drop for Roster {
    fn drop(&mut self) {
        let agents = self.agents.clone();
        if let Some(agents) = &agents {
            self.remote.keys().for_each(|&agent| agents.send(agent, Command::Stop));
        }
        for news in std::mem::take(&mut self.team).stop() {
            self.hear(None, news);
        }
        let Some(agents) = agents else { return };
        let start = Instant::now();
        while !self.remote.is_empty() && start.elapsed() < Team::stopping_time() + TRAVEL {
            self.wait(TRAVEL);
        }
        // What such an agent says later would be taken for news of the next launch.
        self.remote.keys().for_each(|&agent| agents.give_up(agent, "did not stop its workers"));
    }
}
