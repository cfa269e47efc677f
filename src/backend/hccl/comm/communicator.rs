//! A communicator, and the calls that make up each op.

use std::ffi::c_int;
use std::ptr;
use std::rc::Rc;

use super::calls::HcclLibrary;
use super::sys::{self, RootInfo, SendRecvItem};
use crate::backend::hccl::acl::{AclContext, NpuMemory, Span, Stream};
use crate::backend::{self, Fault, Peers, RankInfo, Result};
use crate::model::{Dtype, Op, Redop};
use crate::workload::Work;

/// Calls a function of the table and turns its status into a fault that names it.
macro_rules! call {
    ($hccl:expr, $context:expr, $name:ident($($argument:expr),*)) => {
        $hccl.check($context.acl(), stringify!($name), ($hccl.table.$name)($($argument),*))
    };
}

pub struct HcclCommunicator {
    hccl: HcclLibrary,
    raw: sys::Comm,
    context: Rc<AclContext>,
}

/// A collective's arguments in HCCL's terms.
pub struct HcclSubmission {
    pub work: Work,
    input: Span,
    output: Span,
    count: u64,
    dtype: c_int,
    redop: c_int,
    /// [`Work::counts_and_starts`], for an all_to_all.
    parts: [Vec<u64>; 4],
}

impl HcclSubmission {
    pub fn new(work: &Work, memory: &NpuMemory) -> Result<Self> {
        let work = work.barrier_as_all_reduce();
        let collective = work.collective;
        Ok(Self {
            work,
            count: collective.count(),
            input: memory.span(work.input)?,
            output: memory.span(work.output)?,
            dtype: match collective.dtype {
                Dtype::Bf16 => sys::HCCL_DATA_TYPE_BFP16,
                Dtype::F16 => sys::HCCL_DATA_TYPE_FP16,
                Dtype::F32 => sys::HCCL_DATA_TYPE_FP32,
                Dtype::F64 => sys::HCCL_DATA_TYPE_FP64,
                Dtype::I8 => sys::HCCL_DATA_TYPE_INT8,
                Dtype::I32 => sys::HCCL_DATA_TYPE_INT32,
                Dtype::U8 => sys::HCCL_DATA_TYPE_UINT8,
                Dtype::U32 => sys::HCCL_DATA_TYPE_UINT32,
                Dtype::I64 => sys::HCCL_DATA_TYPE_INT64,
                Dtype::U64 => sys::HCCL_DATA_TYPE_UINT64,
                Dtype::F8e4m3 => sys::HCCL_DATA_TYPE_FP8E4M3,
                Dtype::F8e5m2 => sys::HCCL_DATA_TYPE_FP8E5M2,
            },
            redop: match collective.redop {
                Some(Redop::Sum) | None => sys::HCCL_REDUCE_SUM,
                Some(Redop::Min) => sys::HCCL_REDUCE_MIN,
                Some(Redop::Max) => sys::HCCL_REDUCE_MAX,
                Some(Redop::Prod) => sys::HCCL_REDUCE_PROD,
                Some(Redop::Avg) => return Err(backend::lacks("avg")),
            },
            parts: if collective.op == Op::AllToAll {
                work.counts_and_starts()
            } else {
                Default::default()
            },
        })
    }
}

impl HcclCommunicator {
    /// Blocks until all ranks have called it; the coordinator's deadline bounds that.
    pub fn join(
        hccl: HcclLibrary,
        context: &Rc<AclContext>,
        rank_info: RankInfo,
        peers: &mut dyn Peers,
    ) -> Result<Self> {
        let mut root = RootInfo([0; _]);
        if rank_info.rank == 0 {
            // SAFETY: the pointer is to a local, and the device is set.
            unsafe { call!(hccl, context, HcclGetRootInfo(&mut root)) }?;
        }
        let shared = peers.broadcast(root.0.to_vec())?.try_into();
        root.0 = shared.map_err(|_| Fault::Call("rank 0 sent no HCCL root info".into()))?;
        let (mut raw, mut size) = (ptr::null_mut(), 0);
        // SAFETY: as above.
        unsafe {
            call!(
                hccl,
                context,
                HcclCommInitRootInfo(rank_info.ranks, &root, rank_info.rank, &mut raw)
            )?;
            call!(hccl, context, HcclGetRankSize(raw, &mut size))?;
        }
        if size != rank_info.ranks {
            return Err(Fault::Call(format!(
                "HcclGetRankSize gives {size}, not {}",
                rank_info.ranks
            )));
        }
        Ok(Self { hccl, raw, context: context.clone() })
    }

    /// Fails after an RDMA error. HCCL reports nothing else here, not even a dead peer, and on
    /// Ascend 950 the query itself fails, which is no sign of a link error.
    pub fn check_links(&self) -> Result<()> {
        let mut status = sys::HCCL_SUCCESS;
        // SAFETY: the communicator is alive, and the pointer is to a local.
        let asked =
            unsafe { call!(self.hccl, self.context, HcclGetCommAsyncError(self.raw, &mut status)) };
        asked.map_or(Ok(()), |()| {
            self.hccl.check(self.context.acl(), "HcclGetCommAsyncError", status)
        })
    }

    /// Sums one `f32` in place, as `HcclBarrier` would; not every chip has that call.
    pub fn barrier(&self, zero: &Span, stream: &Stream) -> Result<()> {
        let (at, dtype, sum) = (zero.start(), sys::HCCL_DATA_TYPE_FP32, sys::HCCL_REDUCE_SUM);
        // SAFETY: the handles are alive, and the span holds an element.
        unsafe {
            call!(
                self.hccl,
                self.context,
                HcclAllReduce(at, at, 1, dtype, sum, self.raw, stream.raw())
            )
        }
    }

    /// HCCL keeps what `queue` submits, launches it call by call at the group's end, and then waits
    /// for the stream. So a group cannot be captured.
    pub fn grouped(&self, queue: impl FnOnce() -> Result<()>) -> Result<()> {
        let call = |name, function: Option<unsafe extern "C" fn() -> sys::Status>| {
            let function = function.ok_or_else(|| backend::lacks("group calls"))?;
            // SAFETY: it takes nothing, and the submissions outlive the group.
            self.hccl.check(self.context.acl(), name, unsafe { function() })
        };
        call("HcclGroupStart", self.hccl.table.HcclGroupStart)?;
        queue()?;
        call("HcclGroupEnd", self.hccl.table.HcclGroupEnd)
    }

    pub fn enqueue(&self, submission: &HcclSubmission, stream: &Stream) -> Result<()> {
        let HcclSubmission { work, dtype, redop, .. } = *submission;
        let (send, recv) = (submission.input.start(), submission.output.start());
        let (count, root) = (submission.count, work.collective.root);
        macro_rules! queue {
            ($name:ident($($argument:expr),*)) => {
                call!(self.hccl, self.context, $name($($argument,)* self.raw, stream.raw()))
            };
        }
        // SAFETY: the handles are alive, the spans hold what the op moves, and the arrays have an
        // entry for each rank.
        unsafe {
            match work.collective.op {
                Op::AllReduce | Op::Barrier => {
                    queue!(HcclAllReduce(send, recv, count, dtype, redop))
                }
                Op::AllGather => queue!(HcclAllGather(send, recv, count, dtype)),
                Op::ReduceScatter => queue!(HcclReduceScatter(send, recv, count, dtype, redop)),
                Op::Reduce => queue!(HcclReduce(send, recv, count, dtype, redop, root)),
                Op::AllToAll if work.collective.hccl_alltoall => {
                    queue!(HcclAlltoAll(send, count, dtype, recv, count, dtype))
                }
                Op::AllToAll => {
                    let [sent, from, received, to] =
                        submission.parts.each_ref().map(|it| it.as_ptr().cast());
                    queue!(HcclAlltoAllV(send, sent, from, dtype, recv, received, to, dtype))
                }
                Op::Scatter => {
                    let scatter =
                        self.hccl.table.HcclScatter.ok_or_else(|| backend::lacks("scatter"))?;
                    let status = scatter(send, recv, count, dtype, root, self.raw, stream.raw());
                    self.hccl.check(self.context.acl(), "HcclScatter", status)
                }
                Op::Gather => Err(backend::lacks("gather")),
                // The call has one buffer, so out of place the root fills its own output. It does
                // so last, to keep no peer waiting.
                Op::Broadcast if work.is_root() && !work.collective.in_place => {
                    queue!(HcclBroadcast(send, count, dtype, root))?;
                    stream.copy(&submission.input, &submission.output)
                }
                Op::Broadcast => queue!(HcclBroadcast(recv, count, dtype, root)),
                // HcclSend waits for its receiver, so a ring of them would deadlock.
                Op::SendRecv => {
                    let (from, to) = work.ring_neighbours();
                    let mut items = [(sys::HCCL_SEND, send, to), (sys::HCCL_RECV, recv, from)].map(
                        |(direction, buffer, peer)| SendRecvItem {
                            direction,
                            buffer,
                            count,
                            dtype,
                            peer,
                        },
                    );
                    queue!(HcclBatchSendRecv(items.as_mut_ptr(), items.len() as u32))
                }
            }
        }
    }
}

impl Drop for HcclCommunicator {
    fn drop(&mut self) {
        // SAFETY: this is the only owner, and the device is still set.
        let destroyed = unsafe { call!(self.hccl, self.context, HcclCommDestroy(self.raw)) };
        self.context.teardown().note(destroyed);
    }
}
