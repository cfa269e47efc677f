//! A worker's end of the control channel, which is its standard input. A worker with several
//! ranks is first handed a channel for each of the others over it.

use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use rustix::process::Signal;

use crate::backend::{Fault, Peers, Result};
use crate::protocol::wire::{self, Action, Inbox, Reply, Request};

/// Below the kernel's limit for one message.
const MOST_HANDED: usize = 128;

pub struct Channel {
    stream: UnixStream,
    inbox: Inbox,
    last_word: Instant,
    timeout: Duration,
}

/// Sends `others` in batches, each beside one byte, and last a byte alone.
pub fn hand_over(first: &UnixStream, others: &[OwnedFd]) -> io::Result<()> {
    for batch in others.chunks(MOST_HANDED) {
        let batch: Vec<_> = batch.iter().map(AsFd::as_fd).collect();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_HANDED))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&batch));
        net::sendmsg(first, &[IoSlice::new(&[1])], &mut control, SendFlags::NOSIGNAL)?;
    }
    (&*first).write_all(&[0])
}

fn take_over(first: &UnixStream) -> io::Result<Vec<UnixStream>> {
    let mut others = Vec::new();
    loop {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_HANDED))];
        let (mut control, mut more) = (RecvAncillaryBuffer::new(&mut space), [0]);
        net::recvmsg(
            first,
            &mut [IoSliceMut::new(&mut more)],
            &mut control,
            RecvFlags::CMSG_CLOEXEC,
        )?;
        match control.drain().next() {
            Some(RecvAncillaryMessage::ScmRights(batch)) => {
                others.extend(batch.map(UnixStream::from))
            }
            _ if more == [0] => return Ok(others),
            _ => return Err(io::Error::other("a rank's channel did not arrive")),
        }
    }
}

impl Channel {
    /// The first rank's, and those of the others.
    ///
    /// From here on the process ends when the coordinator does, even inside a stuck library call.
    pub fn open() -> io::Result<(Self, Vec<Self>)> {
        let stream = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        stream.peer_addr()?;
        // Wakes a worker that is stopped, so that the thread below can end it with its helpers.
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
            last_word: Instant::now(),
            timeout: Duration::ZERO,
        };
        let others = take_over(&stream)?.into_iter().map(new).collect();
        Ok((new(stream), others))
    }

    pub fn receive(&mut self) -> Request {
        loop {
            match self.inbox.take::<Request>() {
                Ok(Some(order)) => {
                    (self.last_word, self.timeout) = (Instant::now(), order.timeout);
                    return order;
                }
                Ok(None) if self.inbox.fill_from(&self.stream).is_ok() => {}
                _ => die(),
            }
        }
    }

    pub fn send(&mut self, reply: &Reply) {
        self.last_word = Instant::now();
        if self.stream.write_all(&wire::frame(reply)).is_err() {
            die()
        }
    }

    /// Tells the coordinator, now and then, that a long order is getting on.
    pub fn progress(&mut self) {
        if self.last_word.elapsed() > self.timeout / 4 {
            self.send(&Reply::Alive);
        }
    }

    /// Reports the fault and waits to be ended. Leaving sooner would make the other ranks fail
    /// too, and hide which was first.
    pub fn give_up(&mut self, fault: Fault) -> ! {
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
        self.send(&Reply::Ticket(bytes));
        match self.receive().action {
            Action::Join(ticket) => Ok(ticket),
            other => Err(super::out_of_turn(&other)),
        }
    }
}

/// Ends the process and its helpers without exit handlers, which a vendor's library can hang in.
fn die() -> ! {
    let me = rustix::process::getpid();
    let _ = rustix::process::kill_process_group(me, Signal::KILL);
    let _ = rustix::process::kill_process(me, Signal::KILL);
    std::process::abort()
}
