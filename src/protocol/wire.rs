//! The control channel. The coordinator sends every rank one request and waits for one reply from
//! each, so all ranks make the same calls and agree on nothing over the measured communicator.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::backend::telemetry::Watched;
use crate::backend::{Fault, Profile, RankInfo, RawProfile, Setup, Unavailable};
use crate::model::{
    BenchMode, Buffers, Capabilities, Collective, DeviceState, KernelLaunch, MachineLoad,
    RankStartup, SoakCycle, Stack, Used, WorkItem, Workload,
};
use crate::system::cpu::CpuMask;

const LENGTH_BYTES: usize = size_of::<u32>();
const MOST_MESSAGE_BYTES: usize = 256 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub action: Action,
    /// The longest that the rank may wait for anything.
    pub timeout: Duration,
}

/// Only the first three may hold a command, path or variable. A worker takes one of them as its
/// first request, from its own parent, and never later, when requests may come from another node.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Action {
    /// Also records the named variables, whether or not they are on the allow-list.
    Probe(Setup, Vec<String>),
    /// An external command, with its arguments.
    Command(Vec<String>),
    /// With the folder for the profiler's files, if this rank will run one, and the CPUs to bind to.
    Open(Setup, RankInfo, PathBuf, Option<CpuMask>),
    /// With the bytes that identify the communicator, from the group's first rank.
    Join(Vec<u8>),
    Alloc(u64),
    /// Forgets all that is prepared, and switches to this kind of buffers.
    Begin(Buffers),
    /// Prepares the workload on so many sets of buffers unless it is, writes its inputs with this
    /// salt and poisons its outputs. Requests that name no workload mean this one.
    Fill {
        workload: Workload,
        sets: u32,
        salt: u64,
    },
    /// One pass over each set. The host's clock times the first.
    Call,
    /// From here on a pass is the replay of a graph.
    Capture,
    /// Compares the output with what the last fill must give.
    Check,
    /// Clears so many bytes from the start of the arena.
    Zero(u64),
    /// Here and below, a call is one whole submission.
    Warm {
        calls: u32,
    },
    Sample {
        mode: BenchMode,
        calls: u32,
        samples: u32,
        /// Whether to hold the stream until each sample is queued.
        gated: bool,
    },
    /// From here on, the second stream is busy during each call and sample, with this many
    /// products. `Begin` and 0 end that. The reply is about the samples since the last such request.
    Overlap {
        products: u32,
    },
    /// Times the overlapped product, each time while the first stream makes this many calls.
    TimeProduct {
        calls: u32,
        samples: u32,
    },
    Soak(SoakRequest),
    StartProfile,
    /// So many calls of each prepared workload, all back to back.
    Burst(Vec<(Workload, u32)>),
    StopProfile,
    Collect,
    /// In place of `Collect`, in a traced launch.
    Kernels,
    /// Makes the library log its work items from here on. Nothing is timed after this.
    LogWorkItems,
    /// What the collected profiles show of such a call.
    ProfiledItems(Collective),
    /// What the library logged of the last call or capture.
    WorkItems,
    /// How busy the node was since the last such request, or since `Alloc`.
    Load,
    /// What the communicator has cost so far.
    Startup,
    /// Opens the sensors. The error counters count from here.
    Watch(Watched),
    /// Untimed passes. The gauges are read once such requests have gone on for the `lead`.
    LoadDevice {
        passes: u64,
        lead: Duration,
    },
    /// Ends a reading.
    DeviceStates,
    Close,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// Not yet the reply: a long request is making progress.
    Alive,
    Failed(Fault),
    Done,
    Probed(Box<Probe>),
    CommandResult(CommandResult),
    CommunicatorId(Vec<u8>),
    Joined {
        free_bytes: u64,
        gated: bool,
        rotates: bool,
        connects_per_case: bool,
    },
    Took {
        us: f64,
    },
    Captured(Capture),
    /// Whether this rank will have work items to tell.
    Logging(bool),
    Checked(Check),
    /// Whether the second stream was still busy at the end of every sample.
    Overlapped(bool),
    /// The microseconds of each product, or `None` if the calls ended before one of them.
    ProductTimes(Option<Vec<f64>>),
    /// `None` if a gate had to open before its sample was queued.
    Sampled(Option<Vec<Timing>>),
    Soaked(SoakBlock),
    ProfilerStopped(Option<RawProfile>),
    /// With what the library has chosen, which a profile may show for the first time.
    Collected(Profile, Used),
    Kernels(Vec<KernelLaunch>),
    WorkItems(Vec<WorkItem>),
    Load(MachineLoad),
    Startup(RankStartup),
    /// Whether the rank has any sensor.
    Watching(bool),
    /// False while they need more load.
    GaugesRead(bool),
    DeviceStates(Vec<DeviceState>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Probe {
    pub stack: Stack,
    pub capabilities: Result<Capabilities, Unavailable>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CommandResult {
    pub end: CommandExit,
    /// Standard output and standard error together.
    pub output: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum CommandExit {
    Succeeded,
    TimedOut,
    Failed(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Check {
    /// Describes the first wrong element, if there is one.
    pub wrong: Option<String>,
    /// All that the library has chosen, unless the last check said the same.
    pub newly_used: Option<Used>,
}

/// Prepares the workload unless it is, and fills, times and checks it so many times.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SoakRequest {
    pub workload: Workload,
    pub mode: BenchMode,
    pub sets: u32,
    pub cycles: u32,
    /// That of the first fill. Each further fill takes the next.
    pub salt: u64,
    pub gated: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SoakBlock {
    pub cycles: Vec<SoakCycle>,
    /// The index of each wrong cycle, and its first wrong element.
    pub wrong: Vec<(usize, String)>,
}

/// The capture of a graph.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Capture {
    pub us: f64,
    pub nodes: Option<u32>,
}

/// One rank's sample, for each call in it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Timing {
    pub total_us: f64,
    pub host_us: f64,
}

/// The message with its length as a prefix.
pub fn frame(message: &impl Serialize) -> Vec<u8> {
    let mut frame =
        postcard::to_extend(message, vec![0; LENGTH_BYTES]).expect("messages are plain data");
    let length = (frame.len() - LENGTH_BYTES) as u32;
    frame[..LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
    frame
}

/// The bytes that have arrived and are not yet messages.
#[derive(Default)]
pub struct Inbox(Vec<u8>);

impl Inbox {
    /// Reads once. The end of the channel is an error.
    pub fn fill_from(&mut self, mut channel: impl io::Read) -> io::Result<()> {
        let mut bytes = [0; 16 << 10];
        match channel.read(&mut bytes) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(count) => self.0.extend(&bytes[..count]),
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
                ) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub fn take<M: DeserializeOwned>(&mut self) -> io::Result<Option<M>> {
        let Some((length, rest)) = self.0.split_first_chunk() else { return Ok(None) };
        let length = u32::from_le_bytes(*length) as usize;
        if length > MOST_MESSAGE_BYTES {
            return Err(io::Error::other(format!("a message of {length} bytes")));
        }
        let Some(body) = rest.get(..length) else { return Ok(None) };
        let message = postcard::from_bytes(body).map_err(io::Error::other)?;
        self.0.drain(..LENGTH_BYTES + length);
        Ok(Some(message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_may_arrive_byte_by_byte() {
        let (mut inbox, mut taken) = (Inbox::default(), Vec::new());
        for byte in [frame(&"one"), frame(&"two")].concat() {
            inbox.fill_from(&[byte][..]).unwrap();
            taken.extend(inbox.take::<String>().unwrap());
        }
        assert_eq!(taken, ["one", "two"]);
    }

    #[test]
    fn a_damaged_or_oversized_frame_is_an_error() {
        let framed = |length: u32, body: &[u8]| Inbox([&length.to_le_bytes()[..], body].concat());
        assert!(framed(1, &[0x7f]).take::<Reply>().is_err(), "no such reply");
        let whole = frame(&Reply::CommunicatorId(vec![7; 9]));
        assert!(framed(4, &whole[LENGTH_BYTES..]).take::<Reply>().is_err(), "cut short");
        assert!(framed(MOST_MESSAGE_BYTES as u32 + 1, &[]).take::<Reply>().is_err());
        assert!(
            matches!(Inbox(whole).take(), Ok(Some(Reply::CommunicatorId(bytes))) if bytes == [7; 9])
        );
    }
}
