//! One worker process, and its parent's end of a rank's channel.

use std::io::{self, PipeWriter, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags};
use rustix::process::Signal;

use crate::protocol::channels;
use crate::protocol::wire::{Inbox, Reply};
use crate::system::program;

pub struct WorkerProcess {
    child: Child,
    /// Set once it has been reaped, after which its number may be another process's.
    ended: Option<ExitStatus>,
}

pub struct RankChannel {
    socket: UnixStream,
    inbox: Inbox,
    unsent: Vec<u8>,
    pub is_closed: bool,
}

impl WorkerProcess {
    /// Starts any program that serves requests on its standard input, with a channel for each rank.
    pub fn start(
        mut command: Command,
        ranks: usize,
        output: &PipeWriter,
    ) -> io::Result<(Self, Vec<RankChannel>)> {
        let (own_ends, mut far_ends): (Vec<_>, Vec<_>) =
            (0..ranks).map(|_| RankChannel::new()).collect::<io::Result<_>>()?;
        let channel = far_ends.remove(0);
        channels::send(&own_ends[0].socket, &far_ends)?;
        command.stdin(channel).stdout(output.try_clone()?).stderr(output.try_clone()?);
        // Its own group keeps the terminal's Ctrl-C from it, and lets us end all that it starts.
        Ok((Self { child: command.process_group(0).spawn()?, ended: None }, own_ends))
    }

    pub fn signal(&self, signal: Signal) {
        if self.ended.is_none() {
            program::signal_group(&self.child, signal);
        }
    }

    pub fn is_reaped(&self) -> bool {
        self.ended.is_some()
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

impl RankChannel {
    /// Also returns the rank's end of it.
    fn new() -> io::Result<(Self, OwnedFd)> {
        let (socket, far_end) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        let channel =
            Self { socket, inbox: Inbox::default(), unsent: Vec::new(), is_closed: false };
        Ok((channel, far_end.into()))
    }

    /// Never blocks: what a stopped worker does not take is sent by [`RankChannel::exchange`].
    pub fn post(&mut self, frame: &[u8]) {
        self.unsent.extend(frame);
        self.flush();
    }

    fn flush(&mut self) {
        // A closed channel shows when it is read.
        if let Ok(count) = self.socket.write(&self.unsent) {
            self.unsent.drain(..count);
        }
    }

    pub fn interest(&self) -> PollFd<'_> {
        let writable = if self.unsent.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
        PollFd::new(&self.socket, PollFlags::IN | writable)
    }

    /// The replies that have arrived.
    pub fn exchange(&mut self) -> Vec<Reply> {
        if !self.unsent.is_empty() {
            self.flush();
        }
        let arrived = self.inbox.fill_from(&self.socket).and_then(|()| {
            std::iter::from_fn(|| self.inbox.take().transpose()).collect::<io::Result<_>>()
        });
        self.is_closed = arrived.is_err();
        arrived.unwrap_or_default()
    }
}
