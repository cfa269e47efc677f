//! Stand-in agents: one process holds a connection for each node, and answers for all its ranks at
//! once. No worker starts and no collective runs, so their times are made up.

use crate::cluster::net::address;
use crate::cluster::net::handshake::{self, Token};
use crate::cluster::net::link::{Link, Mailbox};
use crate::model::{
    Capabilities, DeviceInfo, DeviceKind, DeviceState, MachineLoad, RankStartup, Stack, Used,
    WorkItem,
};
use crate::protocol::WorkerRole;
use crate::protocol::agent::{
    AgentCommand, AgentReport, Hello, NodeIdentity, WorkerEvent, WorkerExit,
};
use crate::protocol::wire::{Action, Check, Probe, Reply, Timing};

pub const RANKS_PER_NODE: u32 = 8;
const MEMORY_BYTES: u64 = 80 << 30;
const CALL_US: f64 = 50.0;

struct StandInAgent {
    node: u32,
    link: Link,
    /// The ranks of the current launch.
    ranks: usize,
    /// Whether they have said what their library chose.
    has_told_used: bool,
}

/// Serves the coordinator at `address` until its run ends.
pub fn serve(address: &str, nodes: u32) {
    let (token, commands) = (Token::from_environment().unwrap(), Mailbox::new().unwrap());
    let join = |number: u32| {
        let name = format!("n{number}");
        let hello =
            Hello { number, host: NodeIdentity { computer: name.clone(), name }, terms: None };
        let socket = address::connect(address).unwrap();
        let (connection, silence) = handshake::call(&socket, &token, &hello).unwrap().unwrap();
        let commands = commands.clone();
        let deliver = move |command| commands.post((number as usize, command));
        let link = Link::open(connection, silence, deliver).unwrap();
        StandInAgent { node: number, link, ranks: 0, has_told_used: false }
    };
    let mut agents = Vec::from_iter((0..nodes).map(join));
    loop {
        commands.wait();
        for (node, command) in commands.take() {
            match command {
                Ok(AgentCommand::Finish(..)) | Err(_) => return,
                Ok(command) => agents[node].obey(command),
            }
        }
    }
}

impl StandInAgent {
    fn obey(&mut self, command: AgentCommand) {
        match command {
            AgentCommand::Start { roles, .. } => {
                (self.ranks, self.has_told_used) = (roles.len(), false);
                self.reply(|rank| match roles[rank] {
                    WorkerRole::Probe => Reply::Probed(Box::new(probe(self.node))),
                    WorkerRole::Rank { .. } => Reply::CommunicatorId(vec![7; 128]),
                });
            }
            AgentCommand::Requests(requests) => {
                let action = |rank: usize| &requests[rank % requests.len()].action;
                self.reply(|rank| answer(action(rank), rank, !self.has_told_used));
                self.has_told_used |= matches!(action(0), Action::Check);
                if matches!(action(0), Action::Close) {
                    let (how, last_output) = Default::default();
                    let exit = WorkerExit { is_clean: true, was_shared: false, how, last_output };
                    let ends = (0..self.ranks).map(|rank| WorkerEvent::Ended(rank, exit.clone()));
                    self.link.send(&AgentReport::Events(ends.collect()));
                }
            }
            _ => self.link.send(&AgentReport::Stopped),
        }
    }

    fn reply(&self, of_rank: impl Fn(usize) -> Reply) {
        let replies = (0..self.ranks).map(|rank| WorkerEvent::Reply(rank, of_rank(rank)));
        self.link.send(&AgentReport::Events(replies.collect()));
    }
}

fn probe(node: u32) -> Probe {
    let device = |index| DeviceInfo {
        index,
        model: "stand-in".into(),
        pci_bus_id: Some(format!("0000:{index:02x}:00.0")),
        near_cpus: Some(if index < RANKS_PER_NODE / 2 { "0-31" } else { "32-63" }.into()),
        memory_bytes: Some(MEMORY_BYTES),
        ..DeviceInfo::default()
    };
    let mut stack = Stack { backend: "nccl".into(), revision: Stack::REVISION, ..Stack::default() };
    stack.versions.insert("nccl".into(), "stand-in".into());
    stack.environment.insert("NCCL_HOSTID".into(), node.to_string());
    stack.set_devices((0..RANKS_PER_NODE).map(device).collect());
    let memory_bytes = vec![MEMORY_BYTES; RANKS_PER_NODE as usize];
    let capabilities = Capabilities {
        devices: (0..RANKS_PER_NODE).collect(),
        device_kind: DeviceKind::Accelerators { memory_bytes },
        unsupported: Vec::new(),
    };
    Probe { stack, capabilities: Ok(capabilities) }
}

fn answer(action: &Action, rank: usize, tells_used: bool) -> Reply {
    let us = || CALL_US * (1.0 + 0.01 * fastrand::f64());
    match *action {
        Action::Join(_) => Reply::Joined {
            free_bytes: MEMORY_BYTES,
            gated: true,
            rotates: false,
            connects_per_case: false,
        },
        Action::Call => Reply::Took { us: us() },
        Action::Warm { calls } => Reply::Took { us: us() * f64::from(calls) },
        Action::Check => {
            let used = || Used::from([("network".into(), ["IB".into()].into())]);
            Reply::Checked(Check { wrong: None, newly_used: tells_used.then(used) })
        }
        Action::Sample { samples, .. } => {
            let timing = |_| Timing { total_us: us(), host_us: 5.0 };
            Reply::Sampled(Some((0..samples).map(timing).collect()))
        }
        Action::Load => Reply::Load(MachineLoad::default()),
        Action::LogWorkItems => Reply::Logging(true),
        Action::WorkItems => {
            Reply::WorkItems(vec![WorkItem { algorithm: "RING".into(), ..WorkItem::default() }])
        }
        Action::Startup => Reply::Startup(RankStartup {
            init_us: 1e4 * us(),
            first_call_us: Some(1e3 * us()),
            device_memory_bytes: Some(1 << 29),
            host_memory_bytes: Some(1 << 28),
        }),
        Action::Watch(_) => Reply::Watching(true),
        Action::LoadDevice { .. } => Reply::GaugesRead(true),
        Action::DeviceStates => Reply::DeviceStates(vec![DeviceState {
            device: rank.to_string(),
            readings: 1,
            clock_mhz: Some(1980),
            power_w: Some(4.0 * us()),
            temperature_c: Some(60),
            link_errors: Some(0),
            other_processes: Some(0),
            ..DeviceState::default()
        }]),
        _ => Reply::Done,
    }
}
