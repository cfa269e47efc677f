//! One worker process, and the coordinator's end of its channel.

use std::io::{self, PipeWriter, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags};
use rustix::process::Signal;

use crate::plan::Plan;
use crate::system::{program, variables};
use crate::worker::wire::{Inbox, Reply};

pub struct Worker {
    child: Child,
    /// Set once it has been reaped, after which its number may be another process's.
    ended: Option<ExitStatus>,
    channel: UnixStream,
    inbox: Inbox,
    unsent: Vec<u8>,
}

impl Worker {
    pub fn start(
        plan: &Plan,
        own_variables: &[(String, String)],
        output: &PipeWriter,
    ) -> io::Result<Self> {
        let (channel, far_end) = UnixStream::pair()?;
        channel.set_nonblocking(true)?;
        // This very binary, even if an upgrade has replaced its file since the run began.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("collplan").arg("worker");
        for (name, _) in std::env::vars_os() {
            if plan.clean_env && variables::is_cleaned(&name.to_string_lossy()) {
                command.env_remove(name);
            }
        }
        command.envs(&plan.env).envs(own_variables.iter().cloned());
        command
            .stdin(OwnedFd::from(far_end))
            .stdout(output.try_clone()?)
            .stderr(output.try_clone()?);
        // Its own group keeps the terminal's Ctrl-C from it, and lets us end all that it starts.
        let child = command.process_group(0).spawn()?;
        Ok(Self { child, ended: None, channel, inbox: Inbox::default(), unsent: Vec::new() })
    }

    /// Never blocks: what a stopped worker does not take is sent by [`Worker::exchange`].
    pub fn post(&mut self, frame: &[u8]) {
        self.unsent.extend(frame);
        self.flush();
    }

    fn flush(&mut self) {
        // A closed channel shows when it is read.
        if let Ok(count) = self.channel.write(&self.unsent) {
            self.unsent.drain(..count);
        }
    }

    pub fn interest(&self) -> PollFd<'_> {
        let writable = if self.unsent.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
        PollFd::new(&self.channel, PollFlags::IN | writable)
    }

    /// The replies that have arrived. An error means that the worker is gone.
    pub fn exchange(&mut self) -> io::Result<Vec<Reply>> {
        if !self.unsent.is_empty() {
            self.flush();
        }
        self.inbox.fill_from(&self.channel)?;
        std::iter::from_fn(|| self.inbox.take().transpose()).collect()
    }

    pub fn signal(&self, signal: Signal) {
        if self.ended.is_none() {
            program::signal_group(&self.child, signal);
        }
    }

    pub fn ends_by(&self, deadline: Instant) -> bool {
        self.ended.is_some() || program::ends_by(&self.child, deadline)
    }

    /// How it ended, if it does by the deadline. Whatever it left running is killed.
    pub fn reap(&mut self, deadline: Instant) -> Option<ExitStatus> {
        if self.ended.is_none() && self.ends_by(deadline) {
            self.signal(Signal::KILL);
            self.ended = self.child.wait().ok();
        }
        self.ended
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }
}
