//! A communicator, and the calls that make up each op.

use std::ffi::c_int;
use std::ptr;
use std::rc::Rc;

use super::calls::NcclLibrary;
use super::sys::{self, Buffer, UniqueId};
use crate::backend::nccl::call;
use crate::backend::nccl::cuda::{CudaContext, Memory, Stream};
use crate::backend::{Fault, RankInfo, Result};
use crate::model::{Dtype, Op, Redop};
use crate::workload::{PeerTransfer, Work};

pub struct NcclCommunicator {
    pub nccl: NcclLibrary,
    pub(super) raw: sys::Comm,
    pub(super) context: Rc<CudaContext>,
}

/// A collective's arguments in NCCL's terms. It keeps its memory alive.
pub struct NcclSubmission {
    work: Work,
    send: Buffer,
    recv: Buffer,
    count: usize,
    dtype: c_int,
    redop: c_int,
    transfers: Vec<(PeerTransfer, Buffer)>,
    _memory: Rc<Memory>,
}

impl NcclSubmission {
    pub fn new(work: &Work, memory: &Rc<Memory>) -> Result<Self> {
        let work = work.barrier_as_all_reduce();
        let (collective, transfers) = (work.collective, work.peer_transfers().unwrap_or_default());
        let placed = |it: PeerTransfer| Ok((it, memory.address(it.region)? as Buffer));
        Ok(Self {
            work,
            transfers: transfers.into_iter().map(placed).collect::<Result<_>>()?,
            send: memory.address(work.input)? as Buffer,
            recv: memory.address(work.output)? as Buffer,
            count: collective.count() as usize,
            dtype: match collective.dtype {
                Dtype::Bf16 => sys::ncclBfloat16,
                Dtype::F16 => sys::ncclFloat16,
                Dtype::F32 => sys::ncclFloat32,
                Dtype::F64 => sys::ncclFloat64,
                Dtype::I8 => sys::ncclInt8,
                Dtype::I32 => sys::ncclInt32,
                Dtype::U8 => sys::ncclUint8,
                Dtype::U32 => sys::ncclUint32,
                Dtype::I64 => sys::ncclInt64,
                Dtype::U64 => sys::ncclUint64,
                Dtype::F8e4m3 => sys::ncclFloat8e4m3,
                Dtype::F8e5m2 => sys::ncclFloat8e5m2,
            },
            redop: match collective.redop {
                Some(Redop::Sum) | None => sys::ncclSum,
                Some(Redop::Min) => sys::ncclMin,
                Some(Redop::Max) => sys::ncclMax,
                Some(Redop::Prod) => sys::ncclProd,
                Some(Redop::Avg) => sys::ncclAvg,
            },
            _memory: memory.clone(),
        })
    }
}

impl NcclCommunicator {
    /// Blocks until all ranks have called it; the coordinator's deadline bounds that.
    pub fn join(
        nccl: NcclLibrary,
        context: &Rc<CudaContext>,
        id: &[u8],
        rank_info: RankInfo,
    ) -> Result<Self> {
        let id = UniqueId(id.try_into().map_err(|_| Fault::Call("rank 0 sent no NCCL id".into()))?);
        let (mut raw, mut ranks) = (ptr::null_mut(), 0);
        // SAFETY: the pointers are to locals, and the context is current.
        unsafe {
            call!(
                nccl,
                ncclCommInitRank(&mut raw, rank_info.ranks as c_int, id, rank_info.rank as c_int)
            )?;
            call!(nccl, ncclCommCount(raw, &mut ranks))?;
        }
        if ranks != rank_info.ranks as c_int {
            return Err(Fault::Call(format!(
                "ncclCommCount gives {ranks} ranks, not {}",
                rank_info.ranks
            )));
        }
        Ok(Self { nccl, raw, context: context.clone() })
    }

    /// Fails if NCCL's own threads have had an error, after which the stream may never finish.
    pub fn check_health(&self) -> Result<()> {
        let mut status = sys::ncclSuccess;
        // SAFETY: the communicator is alive, and the pointer is to a local.
        unsafe { call!(self.nccl, ncclCommGetAsyncError(self.raw, &mut status)) }?;
        if status == sys::ncclInProgress {
            Ok(())
        } else {
            self.nccl.check("ncclCommGetAsyncError", status)
        }
    }

    pub fn enqueue(&self, submission: &NcclSubmission, stream: &Stream) -> Result<()> {
        let NcclSubmission { ref work, send, recv, count, dtype, redop, .. } = *submission;
        let (nccl, comm, raw) = (&self.nccl, self.raw, stream.raw());
        let (table, root) = (&nccl.table, work.collective.root as c_int);
        // SAFETY: the handles are alive, and `NcclSubmission::new` checked that both buffers hold
        // what the op moves.
        unsafe {
            match work.collective.op {
                Op::AllReduce | Op::Barrier => {
                    call!(nccl, ncclAllReduce(send, recv, count, dtype, redop, comm, raw))
                }
                Op::AllGather => call!(nccl, ncclAllGather(send, recv, count, dtype, comm, raw)),
                Op::ReduceScatter => {
                    call!(nccl, ncclReduceScatter(send, recv, count, dtype, redop, comm, raw))
                }
                Op::Broadcast => {
                    call!(nccl, ncclBroadcast(send, recv, count, dtype, root, comm, raw))
                }
                Op::Reduce => {
                    call!(nccl, ncclReduce(send, recv, count, dtype, redop, root, comm, raw))
                }
                Op::AllToAll if table.ncclAlltoAll.is_some() && !work.collective.is_uneven() => {
                    call!(nccl, ncclAlltoAll?(send, recv, count, dtype, comm, raw))
                }
                Op::Gather if table.ncclGather.is_some() => {
                    call!(nccl, ncclGather?(send, recv, count, dtype, root, comm, raw))
                }
                Op::Scatter if table.ncclScatter.is_some() => {
                    call!(nccl, ncclScatter?(send, recv, count, dtype, root, comm, raw))
                }
                Op::AllToAll | Op::Gather | Op::Scatter | Op::SendRecv => {
                    self.send_and_receive(submission, stream)
                }
            }
        }
    }

    /// The calls that `enqueue` makes reach the stream together, at the end of the outermost group.
    pub fn grouped(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
        // SAFETY: neither takes anything.
        unsafe {
            call!(self.nccl, ncclGroupStart())?;
            enqueue()?;
            call!(self.nccl, ncclGroupEnd())
        }
    }

    /// In one group, as nccl-tests and PyTorch make the ops that NCCL has no call for.
    fn send_and_receive(&self, submission: &NcclSubmission, stream: &Stream) -> Result<()> {
        let (nccl, comm, stream, dtype) = (&self.nccl, self.raw, stream.raw(), submission.dtype);
        let size = submission.work.collective.dtype.bytes();
        self.grouped(|| {
            submission.transfers.iter().try_for_each(|&(transfer, buffer)| {
                let (count, peer) =
                    ((transfer.region.bytes / size) as usize, transfer.peer as c_int);
                // SAFETY: the handles are alive, and `NcclSubmission::new` checked the region.
                unsafe {
                    match transfer.is_send {
                        true => call!(nccl, ncclSend(buffer, count, dtype, peer, comm, stream)),
                        false => call!(nccl, ncclRecv(buffer, count, dtype, peer, comm, stream)),
                    }
                }
            })
        })
    }
}

impl Drop for NcclCommunicator {
    fn drop(&mut self) {
        // SAFETY: this is the only owner, and the context is still alive.
        self.context.teardown.note(unsafe { call!(self.nccl, ncclCommDestroy(self.raw)) });
    }
}
