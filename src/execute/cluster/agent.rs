//! An agent: starts its node's workers, and relays between them and the coordinator.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::address::{self, Address};
use super::handshake::{self, Token};
use super::link::{Link, Mailbox};
use super::message::{Command, Hello, Report, Variant};
use crate::error::{Error, Exit, Result};
use crate::execute::brief::{Brief, Duty};
use crate::execute::log::Excerpt;
use crate::execute::team::{News, Team};
use crate::system::signals;
use crate::worker::wire::{Inbox, Reply};

const REDIAL: Duration = Duration::from_millis(100);
/// How long replies wait for the rest of their team's, so that a step is one message from a node.
const HOLD: Duration = Duration::from_millis(50);
/// Of the start of a launch's output, and again of its end.
const RELAYED_BYTES: usize = 64 << 10;

pub struct Agent {
    link: Link,
    commands: Arc<Mailbox<std::result::Result<Command, String>>>,
    /// Those of this node's own copy of the plan, if it has one.
    briefs: Option<Vec<Brief>>,
    team: Team,
    printed: Excerpt,
    /// With the time at which the first of them came.
    held: Option<(Instant, Vec<News>)>,
}

impl Agent {
    /// Calls each address in turn until the coordinator answers, which may start later.
    pub fn join(
        addresses: &[Address],
        (token, hello): (&Token, &Hello),
        briefs: Option<Vec<Brief>>,
        patience: Duration,
    ) -> Result<Self> {
        let call = |address: &Address| -> io::Result<_> {
            let (socket, mut inbox) = (address::connect(address)?, Inbox::default());
            Ok((handshake::call(&socket, &mut inbox, token, hello)?, (socket, inbox)))
        };
        let start = Instant::now();
        let (verdict, connection) = loop {
            let mut causes = Vec::new();
            let mut note = |address, error| causes.push(format!("{address}: {error}"));
            match addresses.iter().find_map(|at| call(at).map_err(|error| note(at, error)).ok()) {
                Some(answered) => break answered,
                None if signals::interrupted() => return Err(Error::Interrupted),
                None if start.elapsed() < patience => std::thread::sleep(REDIAL),
                None => {
                    return Err(Error::Machine(format!(
                        "the coordinator{} did not answer within {} at {}",
                        if briefs.is_some() { ", node 0," } else { "" },
                        humantime::format_duration(patience),
                        causes.join("; ")
                    )));
                }
            }
        };
        let silence = verdict.map_err(Error::Input)?;
        let commands = Mailbox::new().map_err(super::os_error)?;
        let mailbox = commands.clone();
        let link = Link::open(connection, silence, move |command| mailbox.post(command));
        let (link, team, printed) =
            (link.map_err(super::os_error)?, Team::default(), Excerpt::default());
        Ok(Self { link, commands, briefs, team, printed, held: None })
    }

    /// Obeys until the run ends, and returns how it did.
    pub fn serve(mut self) -> Result<(Exit, Option<String>)> {
        loop {
            let longest = if self.held.is_some() { HOLD } else { Duration::MAX };
            let news = self.team.wait(longest, Some(self.commands.bell()));
            if signals::interrupted() {
                self.link.send(&Report::Leaving("was interrupted".into()));
                return Err(Error::Interrupted);
            }
            self.relay(news);
            for command in self.commands.take() {
                match command.map_err(|why| Error::Machine(format!("the coordinator {why}")))? {
                    Command::Start { variant, duties, patience } => {
                        if let Err(error) = self.start(variant, &duties, patience) {
                            self.link
                                .send(&Report::Unable(format!("cannot start a worker: {error}")));
                        }
                    }
                    Command::Orders(orders) => self.team.post(&orders),
                    Command::Stop if self.team.size() > 0 => self.stop(),
                    Command::Stop => {}
                    Command::Finish(exit, error) => return Ok((exit, error)),
                }
            }
        }
    }

    fn start(&mut self, variant: Variant, duties: &[Duty], patience: Duration) -> io::Result<()> {
        let brief = brief_for(&variant, self.briefs.as_deref())
            .ok_or_else(|| io::Error::other("its copy of the plan has no such variant"))?;
        let profiles = duties.iter().any(|duty| matches!(duty, Duty::Rank { profiles: true, .. }));
        let kept =
            (profiles && brief.keep_profiles).then(|| TempDir::with_prefix("collplan-profile-"));
        let kept = kept.transpose()?.map(TempDir::keep);
        self.team = Team::for_duties(brief, duties, kept.as_deref(), patience)?;
        self.printed = Excerpt::new(RELAYED_BYTES);
        let remark = kept.map(|folder| format!("profiles are kept in {}\n", folder.display()));
        self.relay(Vec::from_iter(remark.map(|remark| News::Output(remark.into()))));
        Ok(())
    }

    fn relay(&mut self, all: Vec<News>) {
        let mut is_urgent = false;
        for news in all {
            if let News::Output(bytes) = &news {
                let start = self.printed.add(bytes);
                self.send_output(start.into());
                continue;
            }
            is_urgent |= matches!(news, News::Reply(_, Reply::Alive | Reply::Failed(_)))
                || matches!(&news, News::Ended(_, end) if !end.is_clean);
            self.held.get_or_insert_with(|| (Instant::now(), Vec::new())).1.push(news);
        }
        let is_due = |(since, held): &mut (Instant, Vec<News>)| {
            is_urgent || held.len() >= self.team.size() || since.elapsed() >= HOLD
        };
        if let Some((_, held)) = self.held.take_if(is_due) {
            self.link.send(&Report::News(held));
        }
    }

    fn send_output(&self, bytes: Vec<u8>) {
        if !bytes.is_empty() {
            self.link.send(&Report::News(vec![News::Output(bytes)]));
        }
    }

    fn stop(&mut self) {
        self.held = None;
        let last = std::mem::take(&mut self.team).stop();
        self.relay(last);
        self.send_output(self.printed.rest());
        self.link.send(&Report::Stopped);
    }
}

/// A node that has its `own` takes no brief from the wire.
fn brief_for<'a>(variant: &'a Variant, own: Option<&'a [Brief]>) -> Option<&'a Brief> {
    match (variant, own) {
        (Variant::Named(name), Some(own)) => own.iter().find(|brief| brief.name() == *name),
        (Variant::Given(brief), None) => Some(brief),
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
        let own = Brief::all(&plan("own.so"));
        let library = |variant| brief_for(&variant, Some(&own))?.setup.library.clone();
        let [same, other] =
            ["own.so", "other.so"].map(|it| Brief::new(&plan(it), BackendKind::Nccl));
        assert_eq!(library(Variant::Named(same.name())).as_deref(), Some("own.so"));
        assert_eq!(library(Variant::Named(other.name())), None);
        assert_eq!(library(Variant::Given(Box::new(other))), None);
    }
}
