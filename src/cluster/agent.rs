//! An agent: starts its node's workers, and relays between them and the coordinator.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::environment;
use super::launcher::style::LauncherStyle;
use super::net::address::{self, Address};
use super::net::handshake::{self, Token};
use super::net::link::{Link, Mailbox};
use crate::error::{Error, Exit, Result};
use crate::plan::limits;
use crate::process::{Excerpt, LocalWorkers};
use crate::protocol::agent::{AgentCommand, AgentReport, Hello, SpecRef, WorkerEvent};
use crate::protocol::wire::Reply;
use crate::protocol::{LaunchSpec, WorkerRole};
use crate::system::signals;

/// The pause between attempts to connect is a tenth of the time waited so far, within these bounds.
/// Each attempt may be a DNS query, from every node of the job.
const RETRY_INTERVAL: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(2)];
/// The coordinator listens before it calls a launcher, so one that does not answer soon is gone.
const LAUNCHED_AGENT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a reply waits for those of the node's other ranks, so that they go in one message.
const HOLD: Duration = Duration::from_millis(50);
/// How much is sent of the start of a launch's output, and again of its end.
const RELAYED_BYTES: usize = 64 << 10;

pub struct Agent {
    link: Link,
    commands: Arc<Mailbox<std::result::Result<AgentCommand, String>>>,
    /// Made from this node's own copy of the plan, if it has one.
    specs: Option<Vec<LaunchSpec>>,
    /// Why this node must not run any rank. It is the answer to every launch.
    pub refusal: Option<String>,
    workers: LocalWorkers,
    printed: Excerpt,
    /// Events not yet sent, and the time of the first.
    held: Option<(Instant, Vec<WorkerEvent>)>,
}

/// The agent that a launcher starts when collplan calls it.
pub fn serve_as_agent(style: LauncherStyle, folder: &Path, addresses: &[Address]) -> Result<()> {
    // Without a shared file system the folder may not exist here, and then no path needs it.
    let _ = std::env::set_current_dir(folder);
    let name = style.rank_variable();
    let number = environment::number(name, 0..=limits::RANKS)?.ok_or_else(|| {
        Error::Input(format!("only a launcher starts agents, and {name} is not set"))
    })?;
    let host = environment::this_node(style == LauncherStyle::Srun);
    let (token, hello) = (Token::from_environment()?, Hello { number, host, terms: None });
    Agent::join(addresses, (&token, &hello), None, LAUNCHED_AGENT_TIMEOUT)?.serve().map(drop)
}

impl Agent {
    /// Tries each address in turn until the coordinator answers. It may start later than this
    /// agent, and its name may not resolve until then.
    pub fn join(
        addresses: &[Address],
        (token, hello): (&Token, &Hello),
        specs: Option<Vec<LaunchSpec>>,
        timeout: Duration,
    ) -> Result<Self> {
        let call = |address: &Address| handshake::call(&address::connect(address)?, token, hello);
        let start = Instant::now();
        let admitted = loop {
            let mut causes = Vec::new();
            let mut note = |address, error| causes.push(format!("{address}: {error}"));
            match addresses.iter().find_map(|at| call(at).map_err(|error| note(at, error)).ok()) {
                Some(answered) => break answered,
                None if signals::interrupted() => return Err(Error::Interrupted),
                None if start.elapsed() < timeout => {
                    let [shortest, longest] = RETRY_INTERVAL;
                    std::thread::sleep((start.elapsed() / 10).clamp(shortest, longest));
                }
                None => {
                    return Err(Error::Machine(format!(
                        "the coordinator{} did not answer within {} at {}",
                        if specs.is_some() { ", node 0," } else { "" },
                        humantime::format_duration(timeout),
                        causes.join("; ")
                    )));
                }
            }
        };
        let (connection, silence) = admitted.map_err(Error::Input)?;
        let commands = Mailbox::new().map_err(super::connection_error)?;
        let mailbox = commands.clone();
        let link = Link::open(connection, silence, move |command| mailbox.post(command));
        let (link, workers, printed) =
            (link.map_err(super::connection_error)?, LocalWorkers::default(), Excerpt::default());
        Ok(Self { link, commands, specs, refusal: None, workers, printed, held: None })
    }

    /// Serves commands until the run ends. Returns the run's exit code and error.
    pub fn serve(mut self) -> Result<(Exit, Option<String>)> {
        loop {
            let longest = if self.held.is_some() { HOLD } else { Duration::MAX };
            let events = self.workers.wait(longest, Some(self.commands.wake_fd()));
            if signals::interrupted() {
                self.link.send(&AgentReport::Leaving("was interrupted".into()));
                return Err(Error::Interrupted);
            }
            self.relay(events);
            for command in self.commands.take() {
                match command.map_err(|why| Error::Machine(format!("the coordinator {why}")))? {
                    AgentCommand::Start { variant, roles, timeout } => {
                        if let Some(why) = &self.refusal {
                            self.link.send(&AgentReport::Unable(why.clone()));
                        } else if let Err(error) = self.start(variant, &roles, timeout) {
                            self.link.send(&AgentReport::Unable(format!(
                                "cannot start a worker: {error}"
                            )));
                        }
                    }
                    AgentCommand::Requests(requests) => self.workers.post(&requests),
                    AgentCommand::Stop if self.workers.size() > 0 => self.stop(),
                    AgentCommand::Stop => {}
                    AgentCommand::Finish(exit, error) => return Ok((exit, error)),
                }
            }
        }
    }

    fn start(
        &mut self,
        variant: SpecRef,
        roles: &[WorkerRole],
        timeout: Duration,
    ) -> io::Result<()> {
        let spec = spec_for(variant, self.specs.as_deref())
            .ok_or_else(|| io::Error::other("its copy of the plan has no such variant"))?;
        let profiles =
            roles.iter().any(|role| matches!(role, WorkerRole::Rank { profiles: true, .. }));
        let kept =
            (profiles && spec.keep_profiles).then(|| TempDir::with_prefix("collplan-profile-"));
        let kept = kept.transpose()?.map(TempDir::keep);
        self.workers = LocalWorkers::for_roles(&spec, roles, kept.as_deref(), timeout)?;
        self.printed = Excerpt::new(RELAYED_BYTES);
        let remark = kept.map(|folder| format!("profiles are kept in {}\n", folder.display()));
        self.relay(Vec::from_iter(remark.map(|remark| WorkerEvent::Output(remark.into()))));
        Ok(())
    }

    fn relay(&mut self, all: Vec<WorkerEvent>) {
        let mut is_urgent = false;
        for event in all {
            if let WorkerEvent::Output(bytes) = &event {
                let start = self.printed.add(bytes);
                self.send_output(start.into());
                continue;
            }
            is_urgent |= matches!(event, WorkerEvent::Reply(_, Reply::Alive | Reply::Failed(_)))
                || matches!(&event, WorkerEvent::Ended(_, end) if !end.is_clean);
            self.held.get_or_insert_with(|| (Instant::now(), Vec::new())).1.push(event);
        }
        let is_due = |(since, held): &mut (Instant, Vec<WorkerEvent>)| {
            is_urgent || held.len() >= self.workers.size() || since.elapsed() >= HOLD
        };
        if let Some((_, held)) = self.held.take_if(is_due) {
            self.link.send(&AgentReport::Events(held));
        }
    }

    fn send_output(&self, bytes: Vec<u8>) {
        if !bytes.is_empty() {
            self.link.send(&AgentReport::Events(vec![WorkerEvent::Output(bytes)]));
        }
    }

    fn stop(&mut self) {
        self.held = None;
        let last = std::mem::take(&mut self.workers).stop();
        self.relay(last);
        self.send_output(self.printed.rest());
        self.link.send(&AgentReport::Stopped);
    }
}

/// A node that has its `own` specs accepts none from the connection.
fn spec_for(variant: SpecRef, own: Option<&[LaunchSpec]>) -> Option<LaunchSpec> {
    match (variant, own) {
        (SpecRef::Named(name), Some(own)) => own.iter().find(|spec| spec.name() == name).cloned(),
        (SpecRef::Given(mut spec, node_variables), None) => {
            // The plan has priority, and so has a value that the launcher set for this agent.
            for (name, value) in node_variables {
                if std::env::var_os(&name).is_none() {
                    spec.env.entry(name).or_insert(value);
                }
            }
            Some(*spec)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::BackendKind;
    use crate::plan::Plan;

    #[test]
    fn a_node_with_its_own_plan_loads_only_what_that_names() {
        let plan = |library| Plan::of(&format!("num_devices = 2\nlibrary = '{library}'"));
        let own = LaunchSpec::all(&plan("own.so"));
        let library = |variant| spec_for(variant, Some(&own))?.setup.library;
        let [same, other] =
            ["own.so", "other.so"].map(|it| LaunchSpec::new(&plan(it), BackendKind::Nccl));
        assert_eq!(library(SpecRef::Named(same.name())).as_deref(), Some("own.so"));
        assert_eq!(library(SpecRef::Named(other.name())), None);
        assert_eq!(library(SpecRef::Given(Box::new(other), Vec::new())), None);
    }
}
