//! Several copies of collplan on one node: the first works, and the others wait for its exit code.

use std::io::Write;
use std::time::{Duration, Instant};

use socket2::Socket;

use super::job::Job;
use super::net::address;
use crate::error::{Error, Exit, Result};
use crate::model::short_hash;
use crate::protocol::wire::{self, Inbox};
use crate::system::signals;

const PAUSE: Duration = Duration::from_millis(100);
/// For copies that have yet to start when a short run is over.
const STRAGGLING: Duration = Duration::from_secs(10);

/// Their connections wait in its queue until there is something to tell.
pub struct Copies {
    listener: Socket,
    others: u32,
}

fn name(job: &Job) -> String {
    format!("collplan-copies-{}", short_hash(&job.key()))
}

impl Copies {
    pub fn expect(job: &Job) -> Result<Option<Self>> {
        if job.copies == 1 {
            return Ok(None);
        }
        let (listener, _) = address::listen_locally(&name(job)).map_err(|error| {
            Error::Machine(format!("cannot meet the other copies on node {}: {error}", job.node))
        })?;
        Ok(Some(Self { listener, others: job.copies - 1 }))
    }

    pub fn release(self, exit: Exit) {
        let timeout = if signals::interrupted() { PAUSE } else { STRAGGLING };
        let next = |_| {
            self.listener.set_read_timeout(Some(timeout)).and_then(|()| self.listener.accept()).ok()
        };
        let callers = (0..self.others).map_while(next);
        // A copy that has gone needs no code.
        callers.for_each(|(mut copy, _)| drop(copy.write_all(&wire::frame(&exit))));
    }
}

pub fn wait_for_first(job: &Job, timeout: Duration) -> Result<Exit> {
    let start = Instant::now();
    let failed = |what: &str| Error::Machine(format!("the first copy on node {} {what}", job.node));
    let (mut first, mut inbox) = (None, Inbox::default());
    while !signals::interrupted() {
        let Some(socket) = &first else {
            first = address::connect(&format!("@{}", name(job))).ok();
            if first.is_none() && start.elapsed() > timeout {
                return Err(failed("did not start"));
            }
            std::thread::sleep(PAUSE);
            continue;
        };
        let read = socket.set_read_timeout(Some(PAUSE)).and_then(|()| inbox.fill_from(socket));
        if let Some(exit) = read.and_then(|()| inbox.take()).map_err(|_| failed("vanished"))? {
            return Ok(exit);
        }
    }
    Err(Error::Interrupted)
}
