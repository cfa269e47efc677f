//! The libraries that run collectives, behind the two traits that the worker loop uses.

mod clock;
mod hccl;
mod host;
mod memory_file;
mod mpi;
pub mod nccl;
mod sensors;
pub mod telemetry;
mod torch;
mod vendor;

use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

pub use self::hccl::{Chip, RawProfile};
use crate::model::{
    BackendKind, Buffers, Capabilities, CaseKey, Choice, Collective, KernelLaunch, Stack,
    TorchBackend, Traceable, Used, WorkItem,
};
use crate::workload::{Matmul, Pass, Region};

/// The most bytes that one [`Device::write`] or [`Device::read`] moves.
pub const CHUNK_BYTES: u64 = 4 << 20;

/// The back end of that name. `auto` is a choice among them, not one of them.
pub fn named(kind: BackendKind) -> Option<&'static dyn Backend> {
    match kind {
        BackendKind::Auto => None,
        BackendKind::Hccl => Some(&hccl::Hccl),
        BackendKind::Nccl => Some(&nccl::Nccl),
        BackendKind::Mpi => Some(&mpi::Mpi),
        BackendKind::Host => Some(&host::Host),
        BackendKind::Torch => Some(&torch::Torch),
    }
}

/// The keys of a plan that a back end obeys.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    pub backend: BackendKind,
    pub library: Option<String>,
    pub python: Option<String>,
    pub torch_backend: Option<TorchBackend>,
    pub mpi_rewrite_inputs: bool,
    pub devices: Option<Vec<u32>>,
    /// Whether this is the untimed launch in which the library logs its work.
    pub traced: bool,
    /// Whether a sweep multiplies matrices, which makes the matrix library a part of the stack.
    pub projects: bool,
}

/// One rank's place in a launch.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RankInfo {
    /// Counted within the group.
    pub rank: u32,
    pub ranks: u32,
    pub device: u32,
    /// The most ranks of the launch that any one device holds.
    pub crowding: u32,
    /// The ranks of the launch, of all its groups, on this node.
    pub on_node: u32,
    /// The same on all nodes.
    pub launched: u32,
    /// Whether any group of the launch has ranks on several nodes.
    pub spans_nodes: bool,
}

/// Why a back end cannot be used here.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum Unavailable {
    /// The node has no such accelerator.
    #[error("{0}")]
    Absent(String),
    /// It has one, but something else is missing or broken.
    #[error("{0}")]
    Unusable(String),
}

/// Why a call did not succeed.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum Fault {
    /// The call, and what the library said.
    #[error("{0}")]
    Call(String),
    #[error("{0}")]
    OutOfMemory(String),
    /// Why the library will not give the kind of buffers asked for, which no probe could tell.
    #[error("{0}")]
    Declined(String),
    /// This rank has no error, but its work did not finish in time.
    #[error("no progress within the deadline")]
    Stalled,
}

impl From<Fault> for Unavailable {
    fn from(fault: Fault) -> Self {
        Self::Unusable(fault.to_string())
    }
}

pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// Only `probe` and `open` run in a worker. The other methods must not load a vendor's library.
pub trait Backend {
    /// Records what it finds in `stack`, even if the back end is unavailable.
    fn probe(&self, setup: &Setup, stack: &mut Stack) -> Result<Capabilities, Unavailable>;

    /// Takes the rank's device and joins the group's communicator.
    fn open(
        &self,
        setup: &Setup,
        rank_info: RankInfo,
        peers: &mut dyn Peers,
    ) -> Result<Box<dyn Device>>;

    /// `None` if a trace would show nothing of the case.
    fn traceable(&self, _key: &CaseKey) -> Option<Traceable> {
        None
    }

    /// The variables of the node that were to force something else than the library ran.
    fn unused_settings(&self, _node: &Stack, _choice: Choice) -> Vec<&'static str> {
        Vec::new()
    }

    /// Sentences that must lead the report, such as that the library fell back to a slow network.
    /// `nodes` are the stacks of one group's nodes, with what [`Device::used`] gave on each. It is
    /// asked again whenever that grows, and a run keeps each distinct sentence once.
    fn cautions(&self, _nodes: &[Stack]) -> Vec<String> {
        Vec::new()
    }

    /// Variables for the ranks' processes, unless the user has set them.
    fn default_variables(&self, _init_timeout: Duration) -> Vec<(String, String)> {
        Vec::new()
    }

    /// Variables that this rank's process must be started with.
    fn rank_variables(&self, _rank_info: RankInfo) -> Vec<(String, String)> {
        Vec::new()
    }
}

/// The other ranks, reached over the control channel.
pub trait Peers {
    /// Gives every rank the bytes that rank 0 passed. Called once, in [`Backend::open`].
    ///
    /// From its return to that of `open` is timed as the creation of the communicator, unless the
    /// next two calls narrow that.
    fn broadcast(&mut self, bytes: Vec<u8>) -> Result<Vec<u8>>;

    /// The creation starts now, in the process with that ID.
    fn creating(&mut self, _process: u32) {}

    /// It has ended. Takes the accelerator's free memory before and after it.
    fn created(&mut self, _free_bytes: [Option<u64>; 2]) {}
}

#[derive(Clone, Copy, Debug)]
pub enum Mark {
    Start,
    Stop,
}

/// Names a prepared pass until the next [`Device::forget`].
pub type Slot = usize;

/// One rank's device, with an arena, a communicator and a queue of work.
///
/// For each session the worker calls `forget`, then `use_buffers` if their kind changes, then
/// `prepare` for each case. A graph's pass is enqueued once as it is, so that the library connects
/// and loads kernels, and then captured. From there on the case is verified and timed through that
/// slot alone. Every rank makes these calls in the same order and at the same time, so they may be
/// collective. What a back end lacks, it declares as a [`crate::model::Unsupported`] and is never asked for.
///
/// After a fault the worker exits without dropping it, as cleaning up could wait for ever.
pub trait Device {
    /// How long any wait may last before it gives [`Fault::Stalled`].
    fn set_timeout(&mut self, timeout: Duration);

    /// The memory that this rank can take, now that the communicator has its own.
    fn free_bytes(&mut self) -> Result<u64>;

    /// All the free memory of an accelerator. `None` on CPUs.
    fn free_device_bytes(&mut self) -> Option<u64> {
        None
    }

    /// Allocates the arena, once, with the same size on every rank.
    fn alloc(&mut self, bytes: u64) -> Result<()>;

    /// Has `fill` produce a region of at most [`CHUNK_BYTES`].
    fn write(&mut self, region: Region, fill: &mut dyn FnMut(&mut [u8])) -> Result<()>;

    /// Shows `inspect` a region of at most [`CHUNK_BYTES`].
    fn read(&mut self, region: Region, inspect: &mut dyn FnMut(&[u8])) -> Result<()>;

    /// Makes the whole arena one of that kind, of the same size; it starts out `Plain`. Nothing is
    /// prepared and the device is idle. The arena may move, and its contents are lost.
    fn use_buffers(&mut self, buffers: Buffers) -> Result<()> {
        Err(lacks(&format!("{buffers} buffers")))
    }

    /// Does all that [`Device::enqueue`] need not do in the timed region: addresses, descriptors,
    /// workspaces. It reads no buffer, as their contents change later. Earlier slots stay valid,
    /// and may overlap this one in the arena.
    fn prepare(&mut self, pass: &Pass) -> Result<Slot>;

    /// Records what [`Device::enqueue`] would queue as a graph, ready to launch, without running
    /// it. The device is idle, and the whole call is timed as `capture_us`. Returns the graph's
    /// nodes, if the library reports them.
    fn capture(&mut self, _slot: Slot) -> Result<Option<u32>> {
        Err(lacks("graphs"))
    }

    /// Queues the pass once, or launches its graph once if it is captured.
    fn enqueue(&mut self, slot: Slot) -> Result<()>;

    /// On CPUs, comes before each timed pass: writes the rank's buffers again with the values that
    /// they hold, so that the pass must move the data, and aligns the ranks. Between two marks, its
    /// time does not count.
    fn rewrite_inputs(&mut self, _slot: Slot) -> Result<()> {
        Ok(())
    }

    /// Frees every slot and graph. The device is idle.
    fn forget(&mut self) -> Result<()>;

    /// Whether the library may connect ranks in the first call of each case, and not only in the
    /// first of each op.
    fn connects_per_case(&self) -> bool {
        false
    }

    /// The most untimed calls that are queued ahead of a batch, with no wait after them.
    fn calls_before_batch(&self) -> u32 {
        0
    }

    /// Queues a point that the ranks pass together.
    fn align(&mut self) -> Result<()>;

    /// Whether each call of a batch gets other buffers, as in the vendor's own benchmark.
    fn rotates_buffers(&self) -> bool {
        false
    }

    /// Whether [`Device::gate`] holds anything.
    fn is_gated(&self) -> bool {
        false
    }

    /// Holds the queue until the next [`Device::wait`], so that the time that the host takes to
    /// fill it is not measured.
    fn gate(&mut self) -> Result<()> {
        Ok(())
    }

    /// After a wait: whether the last gate had to open before it, because queueing had blocked.
    fn gate_opened_early(&self) -> bool {
        false
    }

    /// Queues a timestamp. Returns the host's time just after a start or just before a stop.
    fn mark(&mut self, mark: Mark) -> Result<Instant>;

    /// Waits until all that is queued is done.
    fn wait(&mut self) -> Result<()>;

    /// Between the two marks, after a wait.
    fn elapsed_us(&mut self) -> Result<f64>;

    /// The host's time between the marks, where the back end measures it itself.
    fn host_us(&self) -> Option<f64> {
        None
    }

    /// For `overlap`. It is made when it is first asked for.
    fn second_stream(&mut self) -> Result<&mut dyn SecondStream> {
        Err(lacks("second stream"))
    }

    /// Asked of the group's first rank only. The profiler's own files go to `folder`, which
    /// exists and is the same throughout a launch.
    fn profiler(&mut self, folder: &Path) -> Result<&mut dyn Profiler>;

    /// Makes the library log its work items from here on, which may slow its calls. False if it
    /// cannot be made to.
    fn log_work_items(&mut self) -> bool {
        false
    }

    /// What the profiles that were collected show of such a call.
    fn profiled_item(&self, _collective: &Collective) -> Option<WorkItem> {
        None
    }

    /// In a traced launch or after [`Device::log_work_items`], what the group's first rank has
    /// logged since its last `align`.
    fn work_items(&mut self) -> Result<Vec<WorkItem>> {
        Ok(Vec::new())
    }

    /// What the library has chosen so far. It is asked at each verification, so it must be cheap.
    fn used(&mut self) -> Result<Used> {
        Ok(Used::new())
    }

    /// Frees everything, and returns the first error of a destructor.
    fn release(self: Box<Self>) -> Result<()>;
}

/// Runs matrix products at the same time as the device's own queue: a stream, or on CPUs a thread.
/// Each start is followed by a [`SecondStream::wait`].
pub trait SecondStream {
    /// Queues the product `count` times between two timestamps, and returns without waiting.
    fn start(&mut self, product: &Matmul, count: u32) -> Result<()>;

    /// The same where only being busy matters, so that it may run until the wait instead.
    fn keep_busy(&mut self, product: &Matmul, count: u32) -> Result<()> {
        self.start(product, count)
    }

    fn is_busy(&mut self) -> Result<bool>;

    /// Returns the microseconds between the two timestamps.
    fn wait(&mut self, timeout: Duration) -> Result<f64>;
}

/// Gives the duration of each sequential collective, group call or graph replay that runs between
/// a start and a stop: one session. Where that is not one record each, kernel mode is unsupported.
pub trait Profiler {
    /// The device is idle at both ends, and between them runs nothing but `enqueue`d work.
    fn start(&mut self) -> Result<()>;

    /// Returns the session's raw data if its export is slow. Several sessions are then collected
    /// together.
    fn stop(&mut self) -> Result<Option<RawProfile>>;

    /// Does the next part of a slow export, each within its own `timeout`. False once none is
    /// left, and [`Profiler::collect`] may follow.
    fn export_part(&mut self, _timeout: Duration) -> Result<bool> {
        Ok(false)
    }

    /// The sessions since the last call. More sessions may follow.
    fn collect(&mut self) -> Profile;

    /// In place of [`Profiler::collect`]: every kernel of the one session since the last call.
    fn kernels(&mut self) -> Result<Vec<KernelLaunch>> {
        Err(lacks("kernels"))
    }
}

/// For each session, the microseconds of its records in the order in which they started, or why they
/// cannot be trusted. The coordinator checks their number.
pub type Profile = Vec<Result<Vec<f64>, String>>;

/// The error for a call that the back end has declared unsupported.
fn lacks(what: &str) -> Fault {
    Fault::Call(format!("the back end has no {what}"))
}

/// Adds a prepared pass to a device's list of them.
fn keep<T>(prepared: &mut Vec<T>, pass: T) -> Slot {
    prepared.push(pass);
    prepared.len() - 1
}

/// The plan's `devices`, or else all that are `visible`.
fn choose_devices(setup: &Setup, visible: Vec<u32>, noun: &str) -> Result<Vec<u32>, Unavailable> {
    let Some(wanted) = &setup.devices else { return Ok(visible) };
    match wanted.iter().find(|device| !visible.contains(device)) {
        None => Ok(wanted.clone()),
        Some(device) => Err(Unavailable::Unusable(format!(
            "`devices` names {noun} {device}, and those that this process can use are {}",
            crate::model::text::number_list(std::collections::BTreeSet::from_iter(visible))
        ))),
    }
}
