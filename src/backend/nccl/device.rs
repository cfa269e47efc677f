//! One rank on one GPU: a stream, two events, an arena and a communicator.

use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::comm::{Communicator, NcclLibrary, Submission};
use super::cublas::{Cublas, Multiplier, Product};
use super::cuda::{Context, Cuda, Event, Gate, Graph, Memory, Pinned, Stream};
use super::cupti::{Cupti, KernelTimer};
use super::trace::Log;
use crate::backend::vendor::{self, ready};
use crate::backend::{
    self, CHUNK_BYTES, Call, Device, Fault, Mark, Peers, Profiler, Seat, Setup, Slot,
};
use crate::model::{Buffers, Collective, Dtype, Op, Redop, WorkItem};
use crate::workload::{Pass, Region, Work};

/// NCCL lets go of what a destroyed graph had registered at one call in so many.
const CALLS_TO_RECLAIM: u32 = 11;

/// Fields drop in order: graphs, then registered memory, then the communicator, then its stream.
pub struct Gpu {
    prepared: Vec<Prepared>,
    arena: Option<Rc<Memory>>,
    arena_bytes: u64,
    /// Made for the first projection.
    multiplier: Option<Multiplier>,
    queue: Queue,
    seat: Seat,
    events: [Event; 2],
    staging: Pinned,
    /// The smallest all_reduce there is. `None` for one rank, which has nobody to wait for.
    alignment: Option<Submission>,
    /// Loaded only for kernel mode, as CUPTI slows every launch.
    profiler: Option<KernelTimer>,
    /// In a traced launch, on the first rank.
    log: Option<Log>,
    nccl_path: String,
    context: Rc<Context>,
}

struct Prepared {
    graph: Option<Graph>,
    calls: Calls,
}

enum Calls {
    Sequential(Vec<Submission>),
    Grouped(Vec<Submission>),
    Products(Vec<Product>),
}

/// All that a wait needs.
struct Queue {
    communicator: Rc<Communicator>,
    stream: Stream,
    gate: Option<Gate>,
    patience: Duration,
}

impl Queue {
    fn wait(&self) -> Call<()> {
        if let Some(gate) = &self.gate {
            gate.open();
        }
        vendor::poll(self.patience, || {
            let idle = self.stream.is_idle()?;
            // Also when idle: an aborted kernel ends early, which would pass for a fast one.
            self.communicator.check_health().map(|()| idle)
        })
    }
}

impl Gpu {
    pub fn open(setup: &Setup, seat: Seat, peers: &mut dyn Peers) -> Call<Self> {
        let log = setup.traced.then(Log::divert).transpose()?.filter(|_| seat.rank == 0);
        let (cuda, nccl) = (Cuda::load()?, NcclLibrary::load(setup.library.as_deref())?);
        cuda.init()?;
        let context = Context::new(cuda, seat.device)?;
        let stream = Stream::new(&context)?;
        let events = [Event::new(&context)?, Event::new(&context)?];
        let staging = Pinned::new(&context, CHUNK_BYTES as usize)?;
        let alignment = (seat.ranks > 1).then(|| alignment(&context, seat)).transpose()?;
        // A launch that blocks until its kernel ends would never return behind a closed gate.
        let launches_block = std::env::var("CUDA_LAUNCH_BLOCKING").is_ok_and(|value| value != "0");
        let gate = if launches_block { None } else { Gate::new(&stream)? };

        let id = peers.broadcast(if seat.rank == 0 { nccl.unique_id()? } else { Vec::new() })?;
        let nccl_path = nccl.path.clone();
        let communicator = Rc::new(Communicator::join(nccl, &context, &id, seat)?);
        let queue = Queue { communicator, stream, gate, patience: Duration::ZERO };
        Ok(Self {
            queue,
            seat,
            events,
            staging,
            arena: None,
            arena_bytes: 0,
            multiplier: None,
            prepared: Vec::new(),
            alignment,
            profiler: None,
            log,
            nccl_path,
            context,
        })
    }

    fn submit(&self, calls: &Calls) -> Call<()> {
        let Queue { communicator, stream, .. } = &self.queue;
        let each =
            |all: &[Submission]| all.iter().try_for_each(|one| communicator.enqueue(one, stream));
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

fn alignment(context: &Rc<Context>, seat: Seat) -> Call<Submission> {
    let (dtype, redop) = (Dtype::I32, Some(Redop::Sum));
    let collective = Collective {
        op: Op::AllReduce,
        dtype,
        redop,
        in_place: true,
        ranks: seat.ranks,
        message_bytes: dtype.bytes(),
    };
    Submission::new(
        &Work::new(collective, seat.rank),
        &Rc::new(Memory::new(context, collective.arena_bytes())?),
    )
}

impl Device for Gpu {
    fn set_patience(&mut self, patience: Duration) {
        self.queue.patience = patience;
    }

    fn free_bytes(&mut self) -> Call<u64> {
        let share = self.context.free_bytes()? / u64::from(self.seat.crowding);
        Ok(vendor::less_reserve(share))
    }

    fn alloc(&mut self, bytes: u64) -> Call<()> {
        self.arena = Some(Rc::new(Memory::new(&self.context, bytes)?));
        self.arena_bytes = bytes;
        Ok(())
    }

    fn write(&mut self, region: Region, fill: &mut dyn FnMut(&mut [u8])) -> Call<()> {
        self.staging.upload(
            fill,
            (ready(&self.arena, "arena")?, region),
            &self.queue.stream,
            || self.queue.wait(),
        )
    }

    fn read(&mut self, region: Region, inspect: &mut dyn FnMut(&[u8])) -> Call<()> {
        let source = (&**ready(&self.arena, "arena")?, region);
        self.staging.download(source, &self.queue.stream, || self.queue.wait()).map(inspect)
    }

    fn use_buffers(&mut self, buffers: Buffers) -> Call<()> {
        // The new arena may get the old one's address, and must not find its registrations.
        (0..CALLS_TO_RECLAIM).try_for_each(|_| self.align())?;
        self.wait()?;
        self.arena = None;
        self.arena = Some(Rc::new(match buffers {
            Buffers::Plain => Memory::new(&self.context, self.arena_bytes)?,
            Buffers::Registered => self.queue.communicator.registered_memory(self.arena_bytes)?,
            Buffers::Symmetric => self.queue.communicator.symmetric_memory(self.arena_bytes)?,
        }));
        Ok(())
    }

    fn prepare(&mut self, pass: &Pass) -> Call<Slot> {
        let arena = ready(&self.arena, "arena")?;
        let submissions = |works: &[Work]| {
            works.iter().map(|work| Submission::new(work, arena)).collect::<Call<_>>()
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
                    shapes.iter().map(|shape| Product::new(shape, arena)).collect::<Call<_>>()?,
                )
            }
        };
        Ok(backend::keep(&mut self.prepared, Prepared { graph: None, calls }))
    }

    fn capture(&mut self, slot: Slot) -> Call<Option<u32>> {
        let graph = Graph::capture(&self.queue.stream, || self.submit(&self.prepared[slot].calls))?;
        Ok(Some(self.prepared[slot].graph.insert(graph).nodes()))
    }

    fn enqueue(&mut self, slot: Slot) -> Call<()> {
        match &self.prepared[slot] {
            Prepared { graph: Some(graph), .. } => graph.launch(&self.queue.stream),
            Prepared { calls, .. } => self.submit(calls),
        }
    }

    fn forget(&mut self) -> Call<()> {
        self.prepared.clear();
        Ok(())
    }

    fn align(&mut self) -> Call<()> {
        let Some(tiny) = &self.alignment else { return Ok(()) };
        // A forced algorithm can refuse this, whichever op is being measured.
        let explain =
            |fault| Fault::Call(format!("aligning the ranks with an all_reduce: {fault}"));
        self.queue.communicator.enqueue(tiny, &self.queue.stream).map_err(explain)?;
        self.log.iter_mut().try_for_each(Log::skip)
    }

    fn is_gated(&self) -> bool {
        self.queue.gate.is_some()
    }

    fn gate(&mut self) -> Call<()> {
        self.queue.gate.iter_mut().try_for_each(|gate| gate.close(&self.queue.stream))
    }

    fn mark(&mut self, mark: Mark) -> Call<Instant> {
        vendor::stamped(mark, || self.events[mark as usize].record(&self.queue.stream))
    }

    fn wait(&mut self) -> Call<()> {
        self.queue.wait()
    }

    fn elapsed_us(&mut self) -> Call<f64> {
        let [start, stop] = &self.events;
        stop.us_since(start)
    }

    fn profiler(&mut self, _folder: &Path) -> Call<&mut dyn Profiler> {
        let profiler = match self.profiler.take() {
            Some(profiler) => profiler,
            None => {
                KernelTimer::new(Cupti::load(&self.context.cuda, &self.nccl_path)?, &self.context)
            }
        };
        Ok(self.profiler.insert(profiler))
    }

    fn work_items(&mut self) -> Call<Vec<WorkItem>> {
        self.log.as_mut().map_or(Ok(Vec::new()), Log::items)
    }

    fn release(self: Box<Self>) -> Call<()> {
        self.context.teardown.clone().after_dropping(self)
    }
}
