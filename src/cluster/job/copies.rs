//! Several copies of collplan on one node. Each tells the first what the launcher gave it, and then
//! waits for the exit code of the first, which does the work.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use socket2::Socket;

use super::confinement::Share;
use super::{Job, Ranked};
use crate::cluster::environment::variable;
use crate::cluster::net::address;
use crate::error::{Error, Exit, Result};
use crate::model::{short_hash, text};
use crate::protocol::wire::{self, Inbox};
use crate::system::{self, signals};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Variables that tell one job from another on a node.
const JOB_VARIABLES: [&str; 8] = [
    "MASTER_ADDR",
    "MASTER_PORT",
    "TORCHELASTIC_RUN_ID",
    "TORCHELASTIC_RESTART_COUNT",
    "SLURM_JOB_ID",
    "SLURM_STEP_ID",
    "PMIX_NAMESPACE",
    "MPIR_CVAR_CH3_INTERFACE_HOSTNAME",
];

/// The first copy's connections to the others.
#[derive(Default)]
pub struct OtherCopies {
    sockets: Vec<Socket>,
    pub shares: Vec<Share>,
}

/// The same for the copies of one job on one node.
fn socket_name(job: &Job) -> String {
    let node = match job.ranked {
        Ranked::Nodes => job.rank.to_string(),
        // Hydra gives a job no ID, so the folder helps to tell two jobs apart.
        Ranked::Processes => format!("{} {:?}", system::host_name(), std::env::current_dir().ok()),
    };
    let (user, values) = (rustix::process::getuid().as_raw(), JOB_VARIABLES.map(variable));
    format!("collplan-copies-{}", short_hash(&format!("{user} {node} {values:?}")))
}

impl OtherCopies {
    /// Waits for all of them.
    pub fn accept(&mut self, job: &Job, timeout: Duration) -> Result<()> {
        let others = job.copies as usize - 1;
        if others == 0 {
            return Ok(());
        }
        let failed = |error: io::Error| {
            Error::Machine(format!(
                "cannot reach the other copies on {}: {error}",
                job.node_label()
            ))
        };
        let (listener, _) = address::listen_locally(&socket_name(job)).map_err(failed)?;
        listener.set_read_timeout(Some(POLL_INTERVAL)).map_err(failed)?;
        let start = Instant::now();
        while self.sockets.len() < others {
            if let Ok((socket, _)) = listener.accept() {
                self.shares.push(receive(&socket, failed)?);
                self.sockets.push(socket);
            } else if signals::interrupted() {
                return Err(Error::Interrupted);
            } else if start.elapsed() > timeout {
                return Err(Error::Machine(format!(
                    "{} started {} on {}, and {} of them did not run collplan within {}",
                    job.launcher,
                    text::count(job.copies, "task"),
                    job.node_label(),
                    others - self.sockets.len(),
                    humantime::format_duration(timeout)
                )));
            }
        }
        Ok(())
    }

    pub fn send_exit_code(self, exit: Exit) {
        // A copy that has ended needs no code.
        self.sockets.into_iter().for_each(|mut copy| drop(copy.write_all(&wire::frame(&exit))));
    }
}

/// What every copy but the first does.
pub fn wait_for_first(job: &Job, timeout: Duration) -> Result<Exit> {
    let failed =
        |what: &str| Error::Machine(format!("the first copy on {} {what}", job.node_label()));
    let (address, start) = (format!("@{}", socket_name(job)), Instant::now());
    let mut first = loop {
        match address::connect(&address) {
            Ok(socket) => break socket,
            Err(_) if signals::interrupted() => return Err(Error::Interrupted),
            Err(_) if start.elapsed() > timeout => return Err(failed("did not start")),
            Err(_) => std::thread::sleep(POLL_INTERVAL),
        }
    };
    first.write_all(&wire::frame(&Share::own())).map_err(|_| failed("vanished"))?;
    receive(&first, |_| failed("vanished"))
}

fn receive<M: DeserializeOwned>(socket: &Socket, failed: impl Fn(io::Error) -> Error) -> Result<M> {
    socket.set_read_timeout(Some(POLL_INTERVAL)).map_err(&failed)?;
    let mut inbox = Inbox::default();
    while !signals::interrupted() {
        if let Some(message) =
            inbox.fill_from(socket).and_then(|()| inbox.take()).map_err(&failed)?
        {
            return Ok(message);
        }
    }
    Err(Error::Interrupted)
}
