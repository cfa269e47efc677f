//! A worker's end of the control channel, which is its standard input.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::process::Signal;

use super::wire::{self, Inbox, Order, Reply, Request};
use crate::backend::{Call, Fault, Peers};

pub struct Channel {
    stream: UnixStream,
    inbox: Inbox,
    last_word: Instant,
    patience: Duration,
}

impl Channel {
    /// From here on the process ends when the coordinator does, even inside a stuck library call.
    pub fn open() -> io::Result<Self> {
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
        Ok(Self {
            stream,
            inbox: Inbox::default(),
            last_word: Instant::now(),
            patience: Duration::ZERO,
        })
    }

    pub fn receive(&mut self) -> Order {
        loop {
            match self.inbox.take::<Order>() {
                Ok(Some(order)) => {
                    (self.last_word, self.patience) = (Instant::now(), order.patience);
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
        if self.last_word.elapsed() > self.patience / 4 {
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

impl Peers for Channel {
    fn broadcast(&mut self, bytes: Vec<u8>) -> Call<Vec<u8>> {
        self.send(&Reply::Ticket(bytes));
        match self.receive().request {
            Request::Join(ticket) => Ok(ticket),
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
