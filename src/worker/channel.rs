//! A worker's end of the control channel, which is its standard input.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::process::Signal;

use crate::backend::{Fault, Peers, Result};
use crate::protocol::channels;
use crate::protocol::wire::{self, Action, Inbox, Reply, Request};

pub struct Channel {
    stream: UnixStream,
    inbox: Inbox,
    last_message: Instant,
    timeout: Duration,
}

impl Channel {
    /// The first rank's, and those of the others.
    ///
    /// From here on the process ends when the coordinator does, even inside a stuck library call.
    pub fn open() -> io::Result<(Self, Vec<Self>)> {
        let stream = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        stream.peer_addr()?;
        // Wakes a worker that is stopped, so that the thread below can end it with its children.
        rustix::process::set_parent_process_death_signal(Some(Signal::CONT))?;
        let watched = stream.try_clone()?;
        std::thread::Builder::new().spawn(move || {
            let _ = rustix::io::retry_on_intr(|| {
                rustix::event::poll(&mut [PollFd::new(&watched, PollFlags::RDHUP)], None)
            });
            die()
        })?;
        let new = |stream| Self {
            stream,
            inbox: Inbox::default(),
            last_message: Instant::now(),
            timeout: Duration::ZERO,
        };
        let others = channels::receive(&stream)?.into_iter().map(new).collect();
        Ok((new(stream), others))
    }

    pub fn receive(&mut self) -> Request {
        loop {
            match self.inbox.take::<Request>() {
                Ok(Some(request)) => {
                    (self.last_message, self.timeout) = (Instant::now(), request.timeout);
                    return request;
                }
                Ok(None) if self.inbox.fill_from(&self.stream).is_ok() => {}
                _ => die(),
            }
        }
    }

    pub fn send(&mut self, reply: &Reply) {
        self.last_message = Instant::now();
        if self.stream.write_all(&wire::frame(reply)).is_err() {
            die()
        }
    }

    /// Tells the coordinator, now and then, that a long request is making progress.
    pub fn progress(&mut self) {
        if self.last_message.elapsed() > self.timeout / 4 {
            self.send(&Reply::Alive);
        }
    }

    /// Reports the fault and waits to be ended. Leaving sooner would make the other ranks fail
    /// too, and hide which was first.
    pub fn report_and_wait(&mut self, fault: Fault) -> ! {
        self.send(&Reply::Failed(fault));
        self.receive();
        die()
    }
}

/// The other ranks of the process would wait for one that has panicked.
impl Drop for Channel {
    fn drop(&mut self) {
        if std::thread::panicking() {
            std::process::abort()
        }
    }
}

impl Peers for Channel {
    fn broadcast(&mut self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        self.send(&Reply::CommunicatorId(bytes));
        match self.receive().action {
            Action::Join(id) => Ok(id),
            other => Err(unexpected(&other)),
        }
    }
}

pub fn unexpected(action: &Action) -> Fault {
    Fault::Call(format!("a request came out of order: {action:?}"))
}

/// Ends the process and its children without exit handlers, which a vendor's library can hang in.
fn die() -> ! {
    let me = rustix::process::getpid();
    let _ = rustix::process::kill_process_group(me, Signal::KILL);
    let _ = rustix::process::kill_process(me, Signal::KILL);
    std::process::abort()
}
