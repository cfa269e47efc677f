//! One rank on one GPU: a stream, two events, an arena and a communicator.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::comm::{NcclCommunicator, NcclLibrary, NcclSubmission};
use super::cublas::{Cublas, Multiplier, Product};
use super::cuda::{Cuda, CudaContext, Event, Graph, Memory, Pinned, Stream, StreamGate};
use super::cupti::{Cupti, KernelTimer};
use super::log::NcclLog;
use super::plugins::{self, PLUGINS};
use super::product_stream::CublasStream;
use crate::backend::vendor::{self, ready};
use crate::backend::{
    self, CHUNK_BYTES, Device, Fault, Mark, Peers, Profiler, RankInfo, Result, SecondStream, Setup,
    Slot,
};
use crate::model::{Buffers, Collective, Dtype, Op, Used, WorkItem};
use crate::workload::{Pass, Region, Work};

/// NCCL frees the registrations of destroyed graphs once in this many calls.
const CALLS_TO_RECLAIM: u32 = 11;

/// Fields drop in order: graphs, then registered memory, then the communicator, then its stream.
pub struct Gpu {
    prepared: Vec<Prepared>,
    second_stream: Option<CublasStream>,
    arena: Option<Rc<Memory>>,
    arena_bytes: u64,
    /// Made for the first projection.
    multiplier: Option<Multiplier>,
    queue: Queue,
    rank_info: RankInfo,
    events: [Event; 2],
    staging: Pinned,
    /// The collective that aligns the ranks. `None` for one rank.
    alignment: Option<NcclSubmission>,
    /// Loaded only for kernel mode, as CUPTI slows every launch.
    profiler: Option<KernelTimer>,
    log: &'static NcclLog,
    /// True for the first rank, while NCCL logs them.
    reads_work_items: bool,
    plugins: BTreeSet<String>,
    nccl_path: String,
    context: Rc<CudaContext>,
}

struct Prepared {
    graph: Option<Graph>,
    calls: Calls,
}

enum Calls {
    Sequential(Vec<NcclSubmission>),
    Grouped(Vec<NcclSubmission>),
    Products(Vec<Product>),
}

/// The stream, with all that is needed to wait for it.
struct Queue {
    communicator: Rc<NcclCommunicator>,
    stream: Stream,
    gate: Option<StreamGate>,
    timeout: Duration,
}

impl Queue {
    fn wait(&self) -> Result<()> {
        if let Some(gate) = &self.gate {
            gate.open();
        }
        vendor::poll(self.timeout, || {
            let idle = self.stream.is_idle()?;
            // Also when idle: an aborted kernel ends early, which would pass for a fast one.
            self.communicator.check_health().map(|()| idle)
        })
    }
}

impl Gpu {
    pub fn open(setup: &Setup, rank_info: RankInfo, peers: &mut dyn Peers) -> Result<Self> {
        let log = NcclLog::capture(setup.traced)?;
        let (cuda, nccl) = (Cuda::load()?, NcclLibrary::load(setup.library.as_deref())?);
        cuda.init()?;
        let context = CudaContext::new(cuda, rank_info.device)?;
        let stream = Stream::new(&context)?;
        let events = [Event::new(&context)?, Event::new(&context)?];
        let staging = Pinned::new(&context, CHUNK_BYTES as usize)?;
        let alignment =
            (rank_info.ranks > 1).then(|| alignment(&context, rank_info)).transpose()?;
        // A launch that blocks until its kernel ends would never return behind a closed gate.
        let launches_block = std::env::var("CUDA_LAUNCH_BLOCKING").is_ok_and(|value| value != "0");
        let gate = if launches_block { None } else { StreamGate::new(&stream)? };

        let free_bytes = context.free_bytes().ok();
        let id =
            peers.broadcast(if rank_info.rank == 0 { nccl.unique_id()? } else { Vec::new() })?;
        let nccl_path = nccl.path.clone();
        let communicator = Rc::new(NcclCommunicator::join(nccl, &context, &id, rank_info)?);
        peers.created([free_bytes, context.free_bytes().ok()]);
        let queue = Queue { communicator, stream, gate, timeout: Duration::ZERO };
        Ok(Self {
            queue,
            rank_info,
            events,
            staging,
            second_stream: None,
            arena: None,
            arena_bytes: 0,
            multiplier: None,
            prepared: Vec::new(),
            alignment,
            profiler: None,
            log,
            reads_work_items: setup.traced && rank_info.rank == 0,
            plugins: plugins::loaded(),
            nccl_path,
            context,
        })
    }

    fn submit(&self, calls: &Calls) -> Result<()> {
        let Queue { communicator, stream, .. } = &self.queue;
        let each = |all: &[NcclSubmission]| {
            all.iter().try_for_each(|one| communicator.enqueue(one, stream))
        };
        match calls {
            Calls::Sequential(all) => each(all),
            Calls::Grouped(all) => communicator.grouped(|| each(all)),
            Calls::Products(all) => {
                let multiplier = ready(&self.multiplier, "cuBLAS handle")?;
                all.iter().try_for_each(|product| multiplier.enqueue(product))
            }
        }
    }
}

/// Ranks leave an all_reduce one hop after another, and the first to leave would count its wait for
/// the last. An all_to_all is a single hop, and no `NCCL_ALGO` changes it. Across nodes it would
/// connect every pair of ranks, which costs too much memory.
fn alignment(context: &Rc<CudaContext>, rank_info: RankInfo) -> Result<NcclSubmission> {
    let op = if rank_info.spans_nodes { Op::AllReduce } else { Op::AllToAll };
    let empty = Collective::new(op, Dtype::I32, rank_info.ranks);
    let collective = Collective { message_bytes: empty.granule_bytes(), ..empty };
    NcclSubmission::new(
        &Work::new(collective, rank_info.rank),
        &Rc::new(Memory::new(context, collective.arena_bytes())?),
    )
}

impl Device for Gpu {
    fn set_timeout(&mut self, timeout: Duration) {
        self.queue.timeout = timeout;
    }

    fn free_bytes(&mut self) -> Result<u64> {
        let share = self.context.free_bytes()? / u64::from(self.rank_info.crowding);
        Ok(vendor::less_reserve(share))
    }

    fn free_device_bytes(&mut self) -> Option<u64> {
        self.context.free_bytes().ok()
    }

    fn alloc(&mut self, bytes: u64) -> Result<()> {
        self.arena = Some(Rc::new(Memory::new(&self.context, bytes)?));
        self.arena_bytes = bytes;
        Ok(())
    }

    fn write(&mut self, region: Region, fill: &mut dyn FnMut(&mut [u8])) -> Result<()> {
        self.staging.upload(
            fill,
            (ready(&self.arena, "arena")?, region),
            &self.queue.stream,
            || self.queue.wait(),
        )
    }

    fn read(&mut self, region: Region, inspect: &mut dyn FnMut(&[u8])) -> Result<()> {
        let source = (&**ready(&self.arena, "arena")?, region);
        self.staging.download(source, &self.queue.stream, || self.queue.wait()).map(inspect)
    }

    fn use_buffers(&mut self, buffers: Buffers) -> Result<()> {
        // The new arena may get the old one's address, and must not find its registrations.
        (0..CALLS_TO_RECLAIM).try_for_each(|_| self.align())?;
        self.wait()?;
        (self.second_stream, self.arena) = (None, None);
        self.arena = Some(Rc::new(match buffers {
            Buffers::Plain => Memory::new(&self.context, self.arena_bytes)?,
            Buffers::Library => self.queue.communicator.library_memory(self.arena_bytes)?,
            Buffers::Registered => self.queue.communicator.registered_memory(self.arena_bytes)?,
            Buffers::Symmetric => self.queue.communicator.symmetric_memory(self.arena_bytes)?,
        }));
        Ok(())
    }

    fn prepare(&mut self, pass: &Pass) -> Result<Slot> {
        let arena = ready(&self.arena, "arena")?;
        let submissions = |works: &[Work]| {
            works.iter().map(|work| NcclSubmission::new(work, arena)).collect::<Result<_>>()
        };
        let calls = match pass {
            Pass::Sequential(works) => Calls::Sequential(submissions(works)?),
            Pass::Grouped(works) => Calls::Grouped(submissions(works)?),
            Pass::Products(shapes) => {
                if self.multiplier.is_none() {
                    let cublas = Cublas::load(&self.context.cuda, &self.nccl_path)?;
                    self.multiplier =
                        Some(Multiplier::new(cublas, &self.context, &self.queue.stream)?);
                }
                Calls::Products(
                    shapes.iter().map(|shape| Product::new(shape, arena)).collect::<Result<_>>()?,
                )
            }
        };
        Ok(backend::keep(&mut self.prepared, Prepared { graph: None, calls }))
    }

    fn capture(&mut self, slot: Slot) -> Result<Option<u32>> {
        let graph = Graph::capture(&self.queue.stream, || self.submit(&self.prepared[slot].calls))?;
        Ok(Some(self.prepared[slot].graph.insert(graph).nodes()))
    }

    fn enqueue(&mut self, slot: Slot) -> Result<()> {
        match &self.prepared[slot] {
            Prepared { graph: Some(graph), .. } => graph.launch(&self.queue.stream),
            Prepared { calls, .. } => self.submit(calls),
        }
    }

    fn forget(&mut self) -> Result<()> {
        self.prepared.clear();
        Ok(())
    }

    fn align(&mut self) -> Result<()> {
        let Some(tiny) = &self.alignment else { return Ok(()) };
        // Across nodes a forced algorithm can refuse this, whichever op is being measured.
        let explain = |fault| Fault::Call(format!("aligning the ranks: {fault}"));
        self.queue.communicator.enqueue(tiny, &self.queue.stream).map_err(explain)?;
        if self.reads_work_items {
            self.log.skip_work_items();
        }
        Ok(())
    }

    fn rotates_buffers(&self) -> bool {
        true
    }

    fn is_gated(&self) -> bool {
        self.queue.gate.is_some()
    }

    fn gate(&mut self) -> Result<()> {
        self.queue.gate.iter().try_for_each(|gate| gate.close(&self.queue.stream))
    }

    fn gate_opened_early(&self) -> bool {
        self.queue.gate.as_ref().is_some_and(StreamGate::was_forced)
    }

    fn mark(&mut self, mark: Mark) -> Result<Instant> {
        vendor::stamped(mark, || self.events[mark as usize].record(&self.queue.stream))
    }

    fn wait(&mut self) -> Result<()> {
        self.queue.wait()
    }

    fn elapsed_us(&mut self) -> Result<f64> {
        let [start, stop] = &self.events;
        stop.us_since(start)
    }

    fn second_stream(&mut self) -> Result<&mut dyn SecondStream> {
        let stream = match self.second_stream.take() {
            Some(stream) => stream,
            None => {
                let cublas = Cublas::load(&self.context.cuda, &self.nccl_path)?;
                CublasStream::new(cublas, &self.context, ready(&self.arena, "arena")?)?
            }
        };
        Ok(self.second_stream.insert(stream))
    }

    fn profiler(&mut self, _folder: &Path) -> Result<&mut dyn Profiler> {
        let profiler = match self.profiler.take() {
            Some(profiler) => profiler,
            None => {
                KernelTimer::new(Cupti::load(&self.context.cuda, &self.nccl_path)?, &self.context)
            }
        };
        Ok(self.profiler.insert(profiler))
    }

    fn log_work_items(&mut self) -> bool {
        if self.rank_info.rank == 0 {
            self.reads_work_items = self.queue.communicator.nccl.log_work_items(self.log);
        }
        self.reads_work_items
    }

    fn work_items(&mut self) -> Result<Vec<WorkItem>> {
        Ok(if self.reads_work_items { self.log.take_work_items() } else { Vec::new() })
    }

    fn used(&mut self) -> Result<Used> {
        let mut used = self.log.used();
        used.insert(PLUGINS.into(), self.plugins.clone());
        Ok(used)
    }

    fn release(self: Box<Self>) -> Result<()> {
        let released = self.context.teardown.clone().after_dropping(self);
        NcclLog::flush();
        released
    }
}
