//! The coordinator's side of its agents.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::launcher::process::LauncherProcess;
use super::net::link::{Link, Mailbox};
use super::net::listener::{Arrival, Listener};
use crate::error::{Error, Exit, Result};
use crate::model::text;
use crate::protocol::LaunchSpec;
use crate::protocol::agent::{AgentCommand, AgentReport, NodeIdentity, SpecRef};
use crate::system::signals;

/// For the agents to hang up first. Closing on them could lose our last message.
const FAREWELL: Duration = Duration::from_secs(3);

/// Dropping it sends every agent home.
pub struct Agents {
    all: BTreeMap<usize, Agent>,
    reports: Arc<Mailbox<(usize, AgentReport)>>,
    /// What started them. Without it they have their own copies of the plan.
    launcher: Option<RefCell<LauncherProcess>>,
    is_dismissed: OnceCell<()>,
}

struct Agent {
    link: Link,
    host: NodeIdentity,
    /// "node 3 (n4)".
    title: String,
    /// Why it is no longer there.
    lost: OnceCell<String>,
}

impl Agents {
    /// Waits for all that the door expects. `title` names an agent by its number and, once it has
    /// come, by the host that it says it is on.
    pub fn accept_all(
        listener: &Listener,
        launcher: Option<LauncherProcess>,
        timeout: Duration,
        title: &dyn Fn(u32, Option<&str>) -> String,
    ) -> Result<Self> {
        let numbers = u32::from(launcher.is_none())..listener.rules().count;
        let launcher = launcher.map(RefCell::new);
        let (all, is_dismissed) = (BTreeMap::new(), OnceCell::new());
        let mut agents = Self { all, reports: listener.reports(), launcher, is_dismissed };
        let (mut refusals, mut strangers) = (Vec::new(), BTreeSet::new());
        let start = Instant::now();
        let mut why = None;
        // After a refusal the rest are still awaited, so that each is told and none is left waiting.
        while agents.all.len() + refusals.len() < numbers.len() && why.is_none() {
            let ended = agents.launcher.as_ref().and_then(|launcher| launcher.borrow_mut().end());
            let overdue = start.elapsed() >= timeout || signals::interrupted();
            why = ended.map(|end| format!("before {end}")).or_else(|| {
                overdue.then(|| format!("within {}", humantime::format_duration(timeout)))
            });
            for arrival in listener.arrivals() {
                match arrival {
                    Arrival::Agent(number, host, link) => {
                        let (title, lost) = (title(number, Some(&host.name)), OnceCell::new());
                        agents.all.insert(number as usize, Agent { link, host, title, lost });
                    }
                    Arrival::Refused(why) => refusals.push(why),
                    Arrival::WrongToken(peer) => drop(strangers.insert(peer)),
                }
            }
        }
        let missing = numbers.filter(|&number| !agents.all.contains_key(&(number as usize)));
        let missing = text::some_of(missing.map(|number| title(number, None)));
        let error = if missing.is_empty() {
            return Ok(agents);
        } else if signals::interrupted() {
            Error::Interrupted
        } else if !refusals.is_empty() {
            Error::Input(text::join(refusals.iter().take(10), "\n"))
        } else {
            let mut message = format!("{missing} did not arrive {}", why.unwrap_or_default());
            if !strangers.is_empty() {
                message += &format!("; a wrong token came from {}", text::some_of(strangers));
            }
            Error::Machine(message + &agents.launchers_words())
        };
        agents.dismiss(error.exit(), Some(error.to_string()));
        Err(error)
    }

    fn launchers_words(&self) -> String {
        self.launcher.iter().map(|launcher| launcher.borrow().last_words()).collect()
    }

    /// In the order of their numbers.
    pub fn hosts(&self) -> impl Iterator<Item = &NodeIdentity> {
        self.all.values().map(|agent| &agent.host)
    }

    pub fn title(&self, agent: usize) -> &str {
        &self.all[&agent].title
    }

    /// A sentence on what has become of an agent.
    pub fn about(&self, agent: usize, predicate: &str) -> String {
        let words = self.launchers_words();
        text::one_line(&format!("{} {predicate}{words}", self.title(agent)))
    }

    pub fn refer_to(&self, spec: &LaunchSpec) -> SpecRef {
        match self.launcher {
            Some(_) => SpecRef::Given(Box::new(spec.clone())),
            None => SpecRef::Named(spec.name()),
        }
    }

    pub fn send(&self, agent: usize, command: AgentCommand) {
        self.all[&agent].link.send(&command);
    }

    pub fn wake_fd(&self) -> BorrowedFd<'_> {
        self.reports.wake_fd()
    }

    /// What has arrived from agents that had not left before.
    pub fn mail(&self) -> Vec<(usize, AgentReport)> {
        let mut mail = self.reports.take();
        mail.retain(|(number, report)| match (self.all.get(number), report) {
            (Some(agent), AgentReport::Leaving(why)) => agent.lost.set(why.clone()).is_ok(),
            (agent, _) => agent.is_some_and(|agent| agent.lost.get().is_none()),
        });
        mail
    }

    /// Reads the mail, so it is for between launches.
    pub fn has_lost_any(&self) -> bool {
        self.mail();
        self.all.values().any(|agent| agent.lost.get().is_some())
    }

    /// Why the agent is gone, as far as the mail has been read.
    pub fn loss(&self, agent: usize) -> Option<String> {
        Some(self.about(agent, self.all[&agent].lost.get()?))
    }

    pub fn give_up(&self, agent: usize, why: &str) {
        self.all[&agent].lost.get_or_init(|| why.into());
        self.all[&agent].link.hang_up();
    }

    /// Tells every agent how the run has ended.
    pub fn dismiss(&self, exit: Exit, error: Option<String>) {
        if self.is_dismissed.set(()).is_err() {
            return;
        }
        self.all
            .values()
            .for_each(|agent| agent.link.send(&AgentCommand::Finish(exit, error.clone())));
        let start = Instant::now();
        for agent in self.all.values() {
            while agent.lost.get().is_none() && start.elapsed() < FAREWELL {
                self.reports.wait();
                self.mail();
            }
        }
    }
}

impl Drop for Agents {
    fn drop(&mut self) {
        self.dismiss(Exit::Done, None);
    }
}
