//! A communicator, and the calls that make up each op.

use std::ffi::c_int;
use std::ptr;
use std::rc::Rc;

use super::calls::NcclLibrary;
use super::sys::{self, Buffer, UniqueId};
use crate::backend::nccl::call;
use crate::backend::nccl::cuda::{Context, Memory, Stream};
use crate::backend::{Fault, RankInfo, Result};
use crate::model::{Dtype, Op, Redop};
use crate::workload::{ROOT, Work};

pub struct NcclCommunicator {
    pub(super) nccl: NcclLibrary,
    pub(super) raw: sys::Comm,
    pub(super) context: Rc<Context>,
}

/// A collective's arguments in NCCL's terms. It keeps its memory alive.
pub struct NcclSubmission {
    work: Work,
    send: Buffer,
    recv: Buffer,
    count: usize,
    dtype: c_int,
    redop: c_int,
    _memory: Rc<Memory>,
}

impl NcclSubmission {
    pub fn new(work: &Work, memory: &Rc<Memory>) -> Result<Self> {
        let collective = work.collective;
        Ok(Self {
            work: *work,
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
            },
            redop: match collective.redop {
                Some(Redop::Sum) | None => sys::ncclSum,
                Some(Redop::Min) => sys::ncclMin,
                Some(Redop::Max) => sys::ncclMax,
            },
            _memory: memory.clone(),
        })
    }
}

impl NcclCommunicator {
    /// Blocks until all ranks have called it; the coordinator's deadline bounds that.
    pub fn join(
        nccl: NcclLibrary,
        context: &Rc<Context>,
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
        let (nccl, comm, root, raw) = (&self.nccl, self.raw, ROOT as c_int, stream.raw());
        // SAFETY: the handles are alive, and `NcclSubmission::new` checked that both buffers hold what
        // the op moves.
        unsafe {
            match (work.collective.op, nccl.table.ncclAlltoAll) {
                (Op::AllReduce, _) => {
                    call!(nccl, ncclAllReduce(send, recv, count, dtype, redop, comm, raw))
                }
                (Op::AllGather, _) => {
                    call!(nccl, ncclAllGather(send, recv, count, dtype, comm, raw))
                }
                (Op::ReduceScatter, _) => {
                    call!(nccl, ncclReduceScatter(send, recv, count, dtype, redop, comm, raw))
                }
                (Op::Broadcast, _) => {
                    call!(nccl, ncclBroadcast(send, recv, count, dtype, root, comm, raw))
                }
                (Op::Reduce, _) => {
                    call!(nccl, ncclReduce(send, recv, count, dtype, redop, root, comm, raw))
                }
                (Op::AllToAll, Some(own)) => {
                    nccl.check("ncclAlltoAll", own(send, recv, count, dtype, comm, raw))
                }
                (Op::AllToAll, None) => self.exchange(
                    submission,
                    (0..work.collective.ranks).map(|peer| (peer, peer)),
                    stream,
                ),
                (Op::SendRecv, _) => {
                    self.exchange(submission, std::iter::once(work.ring_neighbours()), stream)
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

    /// In one group, receives each part of the buffers from one rank and sends it to another.
    fn exchange(
        &self,
        submission: &NcclSubmission,
        peers: impl Iterator<Item = (u32, u32)>,
        stream: &Stream,
    ) -> Result<()> {
        let NcclSubmission { ref work, send, recv, count, dtype, .. } = *submission;
        let (nccl, comm, stream) = (&self.nccl, self.raw, stream.raw());
        let part_bytes = count * work.collective.dtype.bytes() as usize;
        self.grouped(|| {
            peers.enumerate().try_for_each(|(part, (from, to))| {
                let [send, recv] =
                    [send, recv].map(|buffer| buffer.wrapping_byte_add(part * part_bytes));
                // SAFETY: the handles are alive, and the buffers hold a part for each pair of peers.
                unsafe {
                    call!(nccl, ncclSend(send, count, dtype, to as c_int, comm, stream))?;
                    call!(nccl, ncclRecv(recv, count, dtype, from as c_int, comm, stream))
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
