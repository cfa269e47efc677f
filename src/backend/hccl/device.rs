//! One rank on one NPU: a stream, two events, an arena and a communicator.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::acl::{Acl, AclContext, Event, Graph, NpuMemory, Runtime, Span, Staging, Stream};
use super::aclnn::{AclnnProduct, Operators};
use super::chip::Chip;
use super::comm::{HcclCommunicator, HcclLibrary, HcclSubmission};
use super::product_stream::AclnnStream;
use super::profiler::CannProfiler;
use crate::backend::vendor::{self, ready};
use crate::backend::{
    self, Device, Fault, Mark, Peers, Profiler, RankInfo, Result, SecondStream, Setup, Slot,
};
use crate::model::{Collective, Op, Used, WorkItem};
use crate::workload::{Pass, Region};

const ONE_FLOAT: Region = Region { offset: 0, bytes: 4 };

/// Fields drop in this order, so each is dropped before those that it uses.
pub struct Npu {
    prepared: Vec<Prepared>,
    second_stream: Option<AclnnStream>,
    operators: Option<Operators>,
    profiler: Option<CannProfiler>,
    communicator: HcclCommunicator,
    events: [Event; 2],
    stream: Stream,
    staging: Staging,
    /// The element of the all_reduce that aligns the ranks.
    zero: Span,
    arena: Option<NpuMemory>,
    context: Rc<AclContext>,
    ranks: u32,
    has_groups: bool,
    timeout: Duration,
}

#[derive(Default)]
struct Prepared {
    graph: Option<Graph>,
    collectives: Vec<HcclSubmission>,
    in_group: bool,
    products: Vec<AclnnProduct>,
}

impl Npu {
    pub fn open(setup: &Setup, rank_info: RankInfo, peers: &mut dyn Peers) -> Result<Self> {
        if rank_info.crowding > 1 {
            let why =
                "HCCL takes one rank of a group on each device, so `share_device` cannot work";
            return Err(Fault::Call(why.into()));
        }
        let (acl, hccl) = (Acl::load()?, HcclLibrary::load(setup.library.as_deref())?);
        let context = AclContext::new(Runtime::start(acl)?, rank_info.device)?;
        let has_groups = hccl.has_groups() && Chip::of(&context.soc_name()?).groups_collectives();
        let free_bytes = || context.memory_bytes().ok().map(|(free, _)| free);
        let before = free_bytes();
        // Some chips cannot make a communicator once device memory has been allocated.
        let communicator = HcclCommunicator::join(hccl, &context, rank_info, peers)?;
        peers.created([before, free_bytes()]);
        let mut npu = Self {
            second_stream: None,
            operators: None,
            has_groups,
            profiler: None,
            communicator,
            events: [Event::new(&context)?, Event::new(&context)?],
            stream: Stream::new(&context)?,
            staging: Staging::new(&context)?,
            zero: NpuMemory::new(&context, ONE_FLOAT.bytes)?.span(ONE_FLOAT)?,
            prepared: Vec::new(),
            arena: None,
            context,
            ranks: rank_info.ranks,
            timeout: Duration::MAX,
        };
        npu.staging.upload(&npu.zero, &mut |bytes| bytes.fill(0))?;
        Ok(npu)
    }

    /// A region of the arena, once the stream has finished with it.
    fn span_when_idle(&mut self, region: Region) -> Result<Span> {
        self.wait()?;
        ready(&self.arena, "arena")?.span(region)
    }
}

impl Prepared {
    fn call_by_call(
        &self,
        communicator: &HcclCommunicator,
        operators: &mut Option<Operators>,
        stream: &Stream,
    ) -> Result<()> {
        self.collectives.iter().try_for_each(|call| communicator.enqueue(call, stream))?;
        let Some(operators) = operators else { return Ok(()) };
        self.products.iter().try_for_each(|product| operators.enqueue(product, stream))
    }
}

impl Device for Npu {
    fn set_timeout(&mut self, timeout: Duration) {
        self.timeout = timeout;
    }

    fn free_bytes(&mut self) -> Result<u64> {
        self.context.memory_bytes().map(|(free, _)| vendor::less_reserve(free))
    }

    fn free_device_bytes(&mut self) -> Option<u64> {
        self.context.memory_bytes().ok().map(|(free, _)| free)
    }

    fn alloc(&mut self, bytes: u64) -> Result<()> {
        self.arena = Some(NpuMemory::new(&self.context, bytes)?);
        Ok(())
    }

    fn write(&mut self, region: Region, fill: &mut dyn FnMut(&mut [u8])) -> Result<()> {
        let span = self.span_when_idle(region)?;
        self.staging.upload(&span, fill)
    }

    fn read(&mut self, region: Region, inspect: &mut dyn FnMut(&[u8])) -> Result<()> {
        let span = self.span_when_idle(region)?;
        self.staging.download(&span).map(inspect)
    }

    fn prepare(&mut self, pass: &Pass) -> Result<Slot> {
        let (arena, mut prepared) = (ready(&self.arena, "arena")?, Prepared::default());
        match pass {
            Pass::Sequential(works) | Pass::Grouped(works) => {
                let submissions = works.iter().map(|work| HcclSubmission::new(work, arena));
                prepared.collectives = submissions.collect::<Result<_>>()?;
                // A pass that cannot be grouped is unsupported, unless it is for a graph.
                prepared.in_group = matches!(pass, Pass::Grouped(_))
                    && self.has_groups
                    && works.iter().all(|work| work.collective.op != Op::SendRecv);
            }
            Pass::Products(matmuls) => {
                if self.operators.is_none() {
                    self.operators = Some(Operators::load(&self.context)?);
                }
                let products = matmuls.iter().map(|matmul| AclnnProduct::new(matmul, arena));
                prepared.products = products.collect::<Result<_>>()?;
            }
        }
        Ok(backend::keep(&mut self.prepared, prepared))
    }

    fn capture(&mut self, slot: Slot) -> Result<Option<u32>> {
        let Self { prepared, operators, communicator, stream, context, .. } = self;
        let queue = || prepared[slot].call_by_call(communicator, operators, stream);
        let graph = Graph::capture(context, stream, queue)?;
        Ok(prepared[slot].graph.insert(graph).task_count())
    }

    fn enqueue(&mut self, slot: Slot) -> Result<()> {
        let Self { prepared, operators, profiler, communicator, stream, .. } = self;
        let pass = &prepared[slot];
        if let Some(profiler) = profiler {
            pass.collectives.iter().for_each(|call| profiler.count(call.work.collective));
        }
        let mut queue = || pass.call_by_call(communicator, operators, stream);
        match &pass.graph {
            Some(graph) => graph.launch(stream),
            None if pass.in_group => communicator.grouped(queue),
            None => queue(),
        }
    }

    fn forget(&mut self) -> Result<()> {
        self.prepared.clear();
        Ok(())
    }

    /// HCCL connects for each new algorithm, which it chooses by size.
    fn connects_per_case(&self) -> bool {
        true
    }

    /// hccl_test's default warm-up. The first timed call then pays neither for a launch on an idle
    /// device nor for the skew between the ranks.
    fn calls_before_batch(&self) -> u32 {
        10
    }

    fn align(&mut self) -> Result<()> {
        if self.ranks > 1 { self.communicator.barrier(&self.zero, &self.stream) } else { Ok(()) }
    }

    fn mark(&mut self, mark: Mark) -> Result<Instant> {
        vendor::stamped(mark, || self.events[mark as usize].record(&self.stream))
    }

    fn wait(&mut self) -> Result<()> {
        match self.stream.wait(self.timeout) {
            Err(Fault::Stalled) => self.communicator.check_links().and(Err(Fault::Stalled)),
            result => result,
        }
    }

    fn elapsed_us(&mut self) -> Result<f64> {
        self.events[Mark::Stop as usize].us_since(&self.events[Mark::Start as usize])
    }

    fn second_stream(&mut self) -> Result<&mut dyn SecondStream> {
        let stream = match self.second_stream.take() {
            Some(stream) => stream,
            None => AclnnStream::new(&self.context, ready(&self.arena, "arena")?)?,
        };
        Ok(self.second_stream.insert(stream))
    }

    fn profiler(&mut self, folder: &Path) -> Result<&mut dyn Profiler> {
        let profiler = match self.profiler.take() {
            Some(profiler) => profiler,
            None => CannProfiler::new(&self.context, folder)?,
        };
        Ok(self.profiler.insert(profiler))
    }

    fn profiled_item(&self, collective: &Collective) -> Option<WorkItem> {
        self.profiler.as_ref()?.choices.of(collective)
    }

    /// In AIV mode HCCL uses the AI CPU for large sizes, and only a profile shows that.
    fn used(&mut self) -> Result<Used> {
        let engines = self.profiler.iter().flat_map(|profiler| &profiler.engines);
        let engines = BTreeSet::from_iter(engines.map(ToString::to_string));
        Ok(Used::from_iter((!engines.is_empty()).then(|| ("expansion_engine".into(), engines))))
    }

    fn release(self: Box<Self>) -> Result<()> {
        self.context.teardown().clone().after_dropping(self)
    }
}
