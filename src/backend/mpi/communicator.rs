//! A group's communicator, and the call that makes each op.

use std::ffi::c_int;
use std::ptr;

use super::library::{MpiLibrary, call};
use super::sys::{self, Buffer, Handle};
use crate::backend::{Fault, Peers, RankInfo, Result, lacks};
use crate::model::Op;
use crate::workload::Work;

pub struct MpiCommunicator {
    mpi: MpiLibrary,
    raw: Handle,
}

/// A collective's arguments in MPI's terms.
pub struct MpiSubmission {
    pub work: Work,
    send: Buffer,
    recv: Buffer,
    count: c_int,
    datatype: Handle,
    op: Handle,
    /// [`Work::counts_and_starts`], for uneven splits.
    parts: Option<[Vec<c_int>; 4]>,
}

impl MpiCommunicator {
    /// The launcher has started one world for all the groups of the launch.
    pub fn join(mpi: MpiLibrary, rank_info: RankInfo, peers: &mut dyn Peers) -> Result<Self> {
        let (world, errors) = (mpi.handle(&sys::COMM_WORLD)?, mpi.handle(&sys::ERRORS_RETURN)?);
        let (mut size, mut rank, mut raw) = (0, 0, 0);
        // SAFETY: this is the process's only `MPI_Init`, and the pointers are null or to locals.
        unsafe {
            call!(mpi, MPI_Init(ptr::null_mut(), ptr::null_mut()))?;
            call!(mpi, MPI_Comm_set_errhandler(world, errors))?;
            call!(mpi, MPI_Comm_size(world, &mut size))?;
            call!(mpi, MPI_Comm_rank(world, &mut rank))?;
        }
        if size as u32 != rank_info.launched {
            return Err(Fault::Call(format!(
                "the world size is {size}, not the {} that were started, so the launcher does \
                 not match the MPI library",
                rank_info.launched
            )));
        }
        // A group's color is its first rank's number in the world.
        let color = peers.broadcast(rank.to_le_bytes().into())?.try_into();
        let color = color.map_err(|_| Fault::Call("rank 0 sent no number".into()))?;
        // SAFETY: the pointers are to locals, and a handle fits.
        unsafe {
            call!(
                mpi,
                MPI_Comm_split(
                    world,
                    c_int::from_le_bytes(color),
                    rank_info.rank as c_int,
                    &mut raw
                )
            )?;
        }
        Ok(Self { mpi, raw })
    }

    /// `arena` is where the work's regions count from.
    pub fn submission(&self, work: &Work, arena: *mut u8) -> Result<MpiSubmission> {
        let collective = work.collective;
        let [input, output] = [work.input, work.output]
            .map(|region| arena.wrapping_add(region.offset as usize).cast());
        let (send, recv) = match collective.op {
            _ if !collective.in_place => (input, output),
            Op::AllReduce | Op::AllGather => (self.mpi.in_place(), output),
            Op::ReduceScatter => (self.mpi.in_place(), input),
            Op::Reduce | Op::Gather if work.is_root() => (self.mpi.in_place(), output),
            Op::Reduce | Op::Gather => (input, ptr::null_mut()),
            Op::Scatter if work.is_root() => (input, self.mpi.in_place()),
            Op::AllToAll | Op::Broadcast | Op::SendRecv | Op::Scatter | Op::Barrier => {
                (input, output)
            }
        };
        // A barrier has no dtype of its own, and needs none.
        let datatype =
            self.mpi.datatype(collective.dtype).or((collective.op == Op::Barrier).then_some(0));
        // No entry is above the count, whose range is checked below.
        let parts =
            || work.counts_and_starts().map(|all| all.iter().map(|&it| it as c_int).collect());
        Ok(MpiSubmission {
            work: *work,
            send,
            recv,
            count: collective.count().try_into().map_err(|_| lacks("calls of that size"))?,
            datatype: datatype.ok_or_else(|| lacks(&collective.dtype.to_string()))?,
            op: self.mpi.op(collective.redop)?,
            parts: collective.is_uneven().then(parts),
        })
    }

    /// # Safety
    /// The submission's arena is still mapped, holds its regions, and is not borrowed.
    #[inline]
    pub unsafe fn run(&self, submission: &MpiSubmission) -> Result<()> {
        let MpiSubmission { ref work, send, recv, count, datatype: kind, op, ref parts } =
            *submission;
        let (mpi, comm, root) = (&self.mpi, self.raw, work.collective.root as c_int);
        // SAFETY: the handles are alive, and the buffers hold what the op moves.
        unsafe {
            match work.collective.op {
                Op::AllReduce => call!(mpi, MPI_Allreduce(send, recv, count, kind, op, comm)),
                Op::AllGather => {
                    call!(mpi, MPI_Allgather(send, count, kind, recv, count, kind, comm))
                }
                Op::ReduceScatter => {
                    call!(mpi, MPI_Reduce_scatter_block(send, recv, count, kind, op, comm))
                }
                Op::AllToAll => {
                    match parts.as_ref().map(|all| all.each_ref().map(|it| it.as_ptr())) {
                        None => {
                            call!(mpi, MPI_Alltoall(send, count, kind, recv, count, kind, comm))
                        }
                        Some([sent, from, received, to]) => {
                            call!(
                                mpi,
                                MPI_Alltoallv(
                                    send, sent, from, kind, recv, received, to, kind, comm
                                )
                            )
                        }
                    }
                }
                Op::Gather => {
                    call!(mpi, MPI_Gather(send, count, kind, recv, count, kind, root, comm))
                }
                Op::Scatter => {
                    call!(mpi, MPI_Scatter(send, count, kind, recv, count, kind, root, comm))
                }
                Op::Barrier => self.barrier(),
                Op::Reduce => call!(mpi, MPI_Reduce(send, recv, count, kind, op, root, comm)),
                // MPI has only the form in place, so the root copies its own result.
                Op::Broadcast if work.is_root() && send != recv => {
                    call!(mpi, MPI_Bcast(send, count, kind, root, comm))?;
                    recv.copy_from_nonoverlapping(send, work.output.bytes as usize);
                    Ok(())
                }
                Op::Broadcast => call!(mpi, MPI_Bcast(recv, count, kind, root, comm)),
                Op::SendRecv => {
                    let (from, to) = work.ring_neighbours();
                    let (from, to, status) = (from as c_int, to as c_int, mpi.no_status());
                    call!(
                        mpi,
                        MPI_Sendrecv(
                            send, count, kind, to, 0, recv, count, kind, from, 0, comm, status
                        )
                    )
                }
            }
        }
    }

    pub fn barrier(&self) -> Result<()> {
        // SAFETY: the communicator is alive.
        unsafe { call!(self.mpi, MPI_Barrier(self.raw)) }
    }

    /// No destructor does this, as it waits for every rank of the launch.
    pub fn leave(mut self) -> Result<()> {
        // SAFETY: the communicator is alive, and nothing calls MPI after this.
        unsafe {
            call!(self.mpi, MPI_Comm_free(&mut self.raw))?;
            call!(self.mpi, MPI_Finalize())
        }
    }
}
