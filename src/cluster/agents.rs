//! The coordinator's connections to its agents.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::environment;
use super::launcher::process::LauncherProcess;
use super::net::link::{Link, Mailbox};
use super::net::listener::{AdmissionRules, Arrival, Listener};
use crate::error::{Error, Exit, Result};
use crate::model::text;
use crate::protocol::LaunchSpec;
use crate::protocol::agent::{AgentCommand, AgentReport, Hello, NodeIdentity, SpecRef, Terms};
use crate::system::signals;

/// How long the agents get to close their connections. Closing first could lose the last message.
const TIME_TO_CLOSE: Duration = Duration::from_secs(3);

/// Names an agent by its position in the job and, once it has connected, by its host.
pub type AgentTitle<'a> = &'a dyn Fn(u32, Option<&str>) -> String;

/// Dropping it ends every agent.
pub struct Agents {
    all: BTreeMap<usize, Connected>,
    reports: Arc<Mailbox<(usize, AgentReport)>>,
    /// The process that started them. Without one they have their own copies of the plan.
    launcher: Option<RefCell<LauncherProcess>>,
    is_finished: OnceCell<()>,
}

struct Connected {
    link: Link,
    host: NodeIdentity,
    /// "node 3 (n4)".
    title: String,
    /// Why the agent is gone.
    lost: OnceCell<String>,
}

/// How many of the launcher's ranks an agent stands for.
fn ranks_of(terms: &Option<Terms>) -> u32 {
    terms.as_ref().and_then(|terms| terms.processes).unwrap_or(1)
}

impl Agents {
    /// Waits for all the agents that the listener expects.
    pub fn accept_all(
        listener: &Listener,
        launcher: Option<LauncherProcess>,
        timeout: Duration,
        title: AgentTitle,
    ) -> Result<Self> {
        let AdmissionRules { count, terms, .. } = listener.rules();
        // Where the launcher has called collplan, this process is node 0.
        let first = u32::from(launcher.is_none());
        let mut awaited = count.saturating_sub(first * ranks_of(terms));
        let launcher = launcher.map(RefCell::new);
        let (all, is_finished) = (BTreeMap::new(), OnceCell::new());
        let mut agents = Self { all, reports: listener.reports(), launcher, is_finished };
        let (mut refusals, mut wrong_tokens) = (Vec::new(), BTreeSet::new());
        let (start, mut why) = (Instant::now(), None);
        // After a refusal the rest are still awaited, so that each is told and none is left waiting.
        while awaited > 0 && why.is_none() {
            let ended = agents.launcher.as_ref().and_then(|launcher| launcher.borrow_mut().end());
            let overdue = start.elapsed() >= timeout || signals::interrupted();
            why = ended.map(|end| format!("before {end}")).or_else(|| {
                overdue.then(|| format!("within {}", humantime::format_duration(timeout)))
            });
            for arrival in listener.arrivals() {
                awaited = awaited.saturating_sub(match arrival {
                    Arrival::Agent(Hello { number, host, terms }, link) => {
                        let (title, lost) = (title(number, Some(&host.name)), OnceCell::new());
                        agents.all.insert(number as usize, Connected { link, host, title, lost });
                        ranks_of(&terms)
                    }
                    Arrival::Refused(why, terms) => {
                        refusals.push(why);
                        ranks_of(&terms)
                    }
                    Arrival::WrongToken(peer) => {
                        wrong_tokens.insert(peer);
                        0
                    }
                });
            }
        }
        if awaited == 0 && refusals.is_empty() {
            // The agents' numbers have gaps where the launcher's ranks count processes.
            for (agent, position) in agents.all.values_mut().zip(first..) {
                agent.title = title(position, Some(&agent.host.name));
            }
            return Ok(agents);
        }
        let error = if signals::interrupted() {
            Error::Interrupted
        } else if !refusals.is_empty() {
            Error::Input(text::join(refusals.iter().take(10), "\n"))
        } else {
            let missing = if terms.as_ref().is_some_and(|terms| terms.processes.is_some()) {
                format!("the nodes of {awaited} of the launcher's {count} ranks")
            } else {
                let is_missing = |&number: &u32| !agents.all.contains_key(&(number as usize));
                text::some_of((first..*count).filter(is_missing).map(|number| title(number, None)))
            };
            let mut message = format!("{missing} did not arrive {}", why.unwrap_or_default());
            if !wrong_tokens.is_empty() {
                message += &format!("; a wrong token came from {}", text::some_of(wrong_tokens));
            }
            Error::Machine(message + &agents.launcher_output())
        };
        agents.finish(error.exit(), Some(error.to_string()));
        Err(error)
    }

    fn launcher_output(&self) -> String {
        self.launcher.iter().map(|launcher| launcher.borrow().last_output()).collect()
    }

    /// In ascending order.
    pub fn numbers(&self) -> Vec<usize> {
        self.all.keys().copied().collect()
    }

    /// In the order of their numbers.
    pub fn hosts(&self) -> impl Iterator<Item = &NodeIdentity> {
        self.all.values().map(|agent| &agent.host)
    }

    pub fn title(&self, agent: usize) -> &str {
        &self.all[&agent].title
    }

    /// A sentence about an agent, with what the launcher last printed.
    pub fn describe(&self, agent: usize, predicate: &str) -> String {
        let output = self.launcher_output();
        text::one_line(&format!("{} {predicate}{output}", self.title(agent)))
    }

    pub fn spec_for(&self, agent: usize, spec: &LaunchSpec) -> SpecRef {
        let Some(launcher) = &self.launcher else { return SpecRef::Named(spec.name()) };
        let withheld = &launcher.borrow().withheld;
        let is_here = !withheld.is_empty() && environment::is_this_node(&self.all[&agent].host);
        SpecRef::Given(Box::new(spec.clone()), if is_here { withheld.clone() } else { Vec::new() })
    }

    pub fn send(&self, agent: usize, command: AgentCommand) {
        self.all[&agent].link.send(&command);
    }

    pub fn wake_fd(&self) -> BorrowedFd<'_> {
        self.reports.wake_fd()
    }

    /// The new reports, except those of agents that were lost earlier.
    pub fn take_reports(&self) -> Vec<(usize, AgentReport)> {
        let mut reports = self.reports.take();
        reports.retain(|(number, report)| match (self.all.get(number), report) {
            (Some(agent), AgentReport::Leaving(why)) => agent.lost.set(why.clone()).is_ok(),
            (agent, _) => agent.is_some_and(|agent| agent.lost.get().is_none()),
        });
        reports
    }

    /// Discards the new reports, so call it only between launches.
    pub fn has_lost_any(&self) -> bool {
        self.take_reports();
        self.all.values().any(|agent| agent.lost.get().is_some())
    }

    /// Why the agent is gone, according to the reports taken so far.
    pub fn why_lost(&self, agent: usize) -> Option<String> {
        Some(self.describe(agent, self.all[&agent].lost.get()?))
    }

    pub fn disconnect(&self, agent: usize, why: &str) {
        self.all[&agent].lost.get_or_init(|| why.into());
        self.all[&agent].link.hang_up();
    }

    /// Tells every agent how the run has ended.
    pub fn finish(&self, exit: Exit, error: Option<String>) {
        if self.is_finished.set(()).is_err() {
            return;
        }
        self.all
            .values()
            .for_each(|agent| agent.link.send(&AgentCommand::Finish(exit, error.clone())));
        let start = Instant::now();
        for agent in self.all.values() {
            while agent.lost.get().is_none() && start.elapsed() < TIME_TO_CLOSE {
                self.reports.wait();
                self.take_reports();
            }
        }
    }
}

impl Drop for Agents {
    fn drop(&mut self) {
        self.finish(Exit::Done, None);
    }
}
