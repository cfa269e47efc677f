//! Accepts agents. Each connection has a thread, so that none can keep another waiting.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::net::Shutdown;
use std::sync::{Arc, Mutex, Weak};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use rustix::process::{Resource, Rlimit};
use socket2::Socket;

use super::handshake::{self, Admission, Caller, Token};
use super::link::{Link, Mailbox};
use crate::model::text;
use crate::protocol::agent::{AgentReport, Hello, Terms};

/// Callers beyond the expected ones that may be in their handshake before the oldest is dropped.
const EXTRA_CONNECTIONS: usize = 128;
/// Descriptors for all else that the coordinator opens.
const OTHER_FILES: u64 = 512;

/// Which agents are accepted.
pub struct AdmissionRules {
    pub token: Token,
    /// Agents are numbered below this.
    pub count: u32,
    /// Set where nodes have their own plan. The coordinator's node is then number 0.
    pub terms: Option<Terms>,
    pub silence: Duration,
}

pub enum Arrival {
    Agent(Hello, Link),
    /// One of the run's nodes that cannot take part: why, and its terms if they could be read.
    Refused(String, Option<Terms>),
    /// From this address.
    WrongToken(String),
}

/// Dropping it closes the port.
pub struct Listener {
    listener: Arc<Socket>,
    thread: Option<JoinHandle<()>>,
    state: Arc<ListenerState>,
}

struct ListenerState {
    rules: AdmissionRules,
    /// The host that has each number.
    taken: Mutex<BTreeMap<u32, String>>,
    arrivals: Arc<Mailbox<Arrival>>,
    reports: Arc<Mailbox<(usize, AgentReport)>>,
}

impl Listener {
    pub fn open(listener: Socket, rules: AdmissionRules) -> io::Result<Self> {
        let most_pending = rules.count as usize + EXTRA_CONNECTIONS;
        allow_files(2 * most_pending as u64 + OTHER_FILES);
        let own = rules.terms.as_ref().map(|_| (0, "the coordinator".to_owned()));
        let (taken, arrivals) = (Mutex::new(own.into_iter().collect()), Mailbox::new()?);
        let state = Arc::new(ListenerState { rules, taken, arrivals, reports: Mailbox::new()? });
        let listener = Arc::new(listener);
        let (inside, watched) = (state.clone(), listener.clone());
        let thread = Builder::new().spawn(move || inside.accept_all(&watched, most_pending))?;
        Ok(Self { listener, thread: Some(thread), state })
    }

    pub fn rules(&self) -> &AdmissionRules {
        &self.state.rules
    }

    /// Waits briefly for some.
    pub fn arrivals(&self) -> Vec<Arrival> {
        self.state.arrivals.wait();
        self.state.arrivals.take()
    }

    /// The reports of the accepted agents, each with its number.
    pub fn reports(&self) -> Arc<Mailbox<(usize, AgentReport)>> {
        self.state.reports.clone()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if self.listener.shutdown(Shutdown::Both).is_ok() {
            let _ = self.thread.take().map(JoinHandle::join);
        }
    }
}

/// The usual limit of 1024 is too low for an MPI launch of 768 ranks.
fn allow_files(wanted: u64) {
    let Rlimit { current, maximum } = rustix::process::getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < wanted) {
        let current = Some(maximum.map_or(wanted, |most| most.min(wanted)));
        // If it stays too low, the agents that could not connect are named as missing.
        let _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current, maximum });
    }
}

impl ListenerState {
    fn accept_all(self: Arc<Self>, listener: &Socket, most_pending: usize) {
        let mut pending = VecDeque::<Weak<Socket>>::new();
        loop {
            let (socket, peer) = match listener.accept() {
                Ok((socket, peer)) => (Arc::new(socket), peer.as_socket()),
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => return,
                Err(_) => {
                    std::thread::sleep(Duration::from_millis(10));
                    continue;
                }
            };
            if pending.len() >= most_pending {
                pending.retain(|socket| socket.strong_count() > 0);
            }
            if pending.len() >= most_pending {
                let oldest = pending.pop_front().and_then(|socket| socket.upgrade());
                let _ = oldest.map(|socket| socket.shutdown(Shutdown::Both));
            }
            pending.push_back(Arc::downgrade(&socket));
            let peer = peer.map_or("this node".into(), |peer| peer.ip().to_canonical().to_string());
            let state = self.clone();
            // A connection that fails gets no message. An agent then connects again.
            let _ = Builder::new().spawn(move || state.receive(&socket, peer));
        }
    }

    fn receive(&self, socket: &Socket, peer: String) -> io::Result<()> {
        let AdmissionRules { token, silence, .. } = &self.rules;
        self.arrivals.post(match handshake::answer(socket, token)? {
            Caller::WrongToken => Arrival::WrongToken(peer),
            Caller::OtherVersion(why) => {
                Arrival::Refused(format!("the node at {peer} {why}"), None)
            }
            Caller::Agent(hello, mut connection) => {
                let admission: Admission = self.admit(&hello).map(|()| *silence);
                // An agent that is gone already shows as the end of its link.
                let _ = connection.send(&admission);
                let (number, reports) = (hello.number, self.reports.clone());
                let deliver = move |report: Result<_, _>| {
                    reports.post((number as usize, report.unwrap_or_else(AgentReport::Leaving)))
                };
                match admission {
                    Ok(silence) => Arrival::Agent(hello, Link::open(connection, silence, deliver)?),
                    Err(why) => Arrival::Refused(why, hello.terms),
                }
            }
        });
        Ok(())
    }

    fn admit(&self, Hello { number, host, terms }: &Hello) -> Result<(), String> {
        let (name, count) = (text::one_line(&host.name), self.rules.count);
        let who = format!("node {number} ({name})");
        let stated =
            |terms: &Terms| terms.devices_per_node.map_or("none".into(), |n| n.to_string());
        match (terms, &self.rules.terms) {
            (None, None) => {}
            (Some(theirs), Some(ours)) if theirs.plan_hash != ours.plan_hash => {
                return Err(format!(
                    "{who} has another plan: its hash is {}, and node 0's is {}; every node needs \
                     the same plan and flags",
                    theirs.plan_hash, ours.plan_hash
                ));
            }
            (Some(theirs), Some(_)) if theirs.size != count => {
                return Err(format!("{who} counts {} nodes, and node 0 {count}", theirs.size));
            }
            (Some(theirs), Some(ours)) if theirs.devices_per_node != ours.devices_per_node => {
                let [theirs, ours] = [theirs, ours].map(stated);
                return Err(format!("{who} has NPROC {theirs}, and node 0 has {ours}"));
            }
            (Some(_), Some(_)) => {}
            _ => return Err(format!("{who} was started for another run")),
        }
        match self.taken.lock().expect("no holder panics").entry(*number) {
            _ if *number >= count => Err(format!("{who} is beyond the {count} that were started")),
            std::collections::btree_map::Entry::Occupied(first) => Err(format!(
                "node rank {number} is repeated: {name} claims it, and {} has it already",
                first.get()
            )),
            free => {
                free.or_insert(name);
                Ok(())
            }
        }
    }
}
