//! An agent: starts its node's workers, and relays between them and the coordinator.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::net::address::{self, Address};
use super::net::handshake::{self, Token};
use super::net::link::{Link, Mailbox};
use crate::error::{Error, Exit, Result};
use crate::process::Excerpt;
use crate::process::LocalWorkers;
use crate::protocol::agent::WorkerEvent;
use crate::protocol::agent::{AgentCommand, AgentReport, Hello, SpecRef};
use crate::protocol::wire::Reply;
use crate::protocol::{LaunchSpec, WorkerRole};
use crate::system::signals;

const REDIAL: Duration = Duration::from_millis(100);
/// How long replies wait for the rest of their team's, so that a step is one message from a node.
const HOLD: Duration = Duration::from_millis(50);
/// Of the start of a launch's output, and again of its end.
const RELAYED_BYTES: usize = 64 << 10;

pub struct Agent {
    link: Link,
    commands: Arc<Mailbox<std::result::Result<AgentCommand, String>>>,
    /// Those of this node's own copy of the plan, if it has one.
    specs: Option<Vec<LaunchSpec>>,
    workers: LocalWorkers,
    printed: Excerpt,
    /// With the time at which the first of them came.
    held: Option<(Instant, Vec<WorkerEvent>)>,
}

impl Agent {
    /// Calls each address in turn until the coordinator answers, which may start later.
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
                None if start.elapsed() < timeout => std::thread::sleep(REDIAL),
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
        let commands = Mailbox::new().map_err(super::os_error)?;
        let mailbox = commands.clone();
        let link = Link::open(connection, silence, move |command| mailbox.post(command));
        let (link, workers, printed) =
            (link.map_err(super::os_error)?, LocalWorkers::default(), Excerpt::default());
        Ok(Self { link, commands, specs, workers, printed, held: None })
    }

    /// Obeys until the run ends, and returns how it did.
    pub fn serve(mut self) -> Result<(Exit, Option<String>)> {
        loop {
            let longest = if self.held.is_some() { HOLD } else { Duration::MAX };
            let news = self.workers.wait(longest, Some(self.commands.wake_fd()));
            if signals::interrupted() {
                self.link.send(&AgentReport::Leaving("was interrupted".into()));
                return Err(Error::Interrupted);
            }
            self.relay(news);
            for command in self.commands.take() {
                match command.map_err(|why| Error::Machine(format!("the coordinator {why}")))? {
                    AgentCommand::Start { variant, roles, timeout } => {
                        if let Err(error) = self.start(variant, &roles, timeout) {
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
        let spec = spec_for(&variant, self.specs.as_deref())
            .ok_or_else(|| io::Error::other("its copy of the plan has no such variant"))?;
        let profiles =
            roles.iter().any(|role| matches!(role, WorkerRole::Rank { profiles: true, .. }));
        let kept =
            (profiles && spec.keep_profiles).then(|| TempDir::with_prefix("collplan-profile-"));
        let kept = kept.transpose()?.map(TempDir::keep);
        self.workers = LocalWorkers::for_roles(spec, roles, kept.as_deref(), timeout)?;
        self.printed = Excerpt::new(RELAYED_BYTES);
        let remark = kept.map(|folder| format!("profiles are kept in {}\n", folder.display()));
        self.relay(Vec::from_iter(remark.map(|remark| WorkerEvent::Output(remark.into()))));
        Ok(())
    }

    fn relay(&mut self, all: Vec<WorkerEvent>) {
        let mut is_urgent = false;
        for news in all {
            if let WorkerEvent::Output(bytes) = &news {
                let start = self.printed.add(bytes);
                self.send_output(start.into());
                continue;
            }
            is_urgent |= matches!(news, WorkerEvent::Reply(_, Reply::Alive | Reply::Failed(_)))
                || matches!(&news, WorkerEvent::Ended(_, end) if !end.is_clean);
            self.held.get_or_insert_with(|| (Instant::now(), Vec::new())).1.push(news);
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

/// A node that has its `own` takes no brief from the wire.
fn spec_for<'a>(variant: &'a SpecRef, own: Option<&'a [LaunchSpec]>) -> Option<&'a LaunchSpec> {
    match (variant, own) {
        (SpecRef::Named(name), Some(own)) => own.iter().find(|spec| spec.name() == *name),
        (SpecRef::Given(spec), None) => Some(spec),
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
        let library = |variant| spec_for(&variant, Some(&own))?.setup.library.clone();
        let [same, other] =
            ["own.so", "other.so"].map(|it| LaunchSpec::new(&plan(it), BackendKind::Nccl));
        assert_eq!(library(SpecRef::Named(same.name())).as_deref(), Some("own.so"));
        assert_eq!(library(SpecRef::Named(other.name())), None);
        assert_eq!(library(SpecRef::Given(Box::new(other))), None);
    }
}
