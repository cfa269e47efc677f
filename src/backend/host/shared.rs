//! The memory that the ranks of a launch share.
//!
//! It is one anonymous file, which the other ranks open through rank 0's descriptor. It has no
//! name, so it goes with the last process, and a container's small `/dev/shm` does not limit it.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::AtomicU32;

use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{FallocateFlags, MemfdFlags};

use crate::backend::{Call, Fault, Peers, Seat};
use crate::workload::Region;

const PAGE: u64 = 4096;
/// The largest input that fits a staging slot.
pub const STAGE_BYTES: u64 = PAGE;
/// Neighbouring cache lines are fetched in pairs, so unrelated words lie two lines apart.
const WORD_SPACING: usize = 128;

pub struct Shared {
    file: File,
    seat: Seat,
    /// A page of barrier words, then two staging slots for each rank.
    control: MmapRaw,
    /// Every rank's arena, and the bytes of each.
    arenas: Option<(MmapRaw, u64)>,
}

impl Shared {
    pub fn join(seat: Seat, peers: &mut dyn Peers) -> Call<Self> {
        let control_bytes = PAGE + 2 * STAGE_BYTES * u64::from(seat.ranks);
        let file = if seat.rank == 0 {
            let file = rustix::fs::memfd_create("collplan", MemfdFlags::CLOEXEC);
            let file = File::from(file.map_err(|error| fault("memfd_create", error))?);
            commit(&file, 0, control_bytes)?;
            peers.broadcast(
                format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into(),
            )?;
            file
        } else {
            let path = String::from_utf8_lossy(&peers.broadcast(Vec::new())?).into_owned();
            let file = File::options().read(true).write(true).open(path);
            file.map_err(|error| fault("opening rank 0's shared memory", error))?
        };
        Ok(Self { control: map(&file, 0, control_bytes)?, file, seat, arenas: None })
    }

    /// Each rank commits its own arena, so the pages lie on its own NUMA node.
    pub fn alloc(&mut self, bytes: u64) -> Call<()> {
        let (start, stride) = (self.control.len() as u64, bytes.next_multiple_of(PAGE));
        let arenas = map(&self.file, start, stride * u64::from(self.seat.ranks))?;
        commit(&self.file, start + stride * u64::from(self.seat.rank), stride)?;
        self.arenas = Some((arenas, stride));
        Ok(())
    }

    pub fn words<const N: usize>(&self) -> [&AtomicU32; N] {
        const { assert!(N * WORD_SPACING <= PAGE as usize) };
        // SAFETY: the words are aligned, lie in the first page of a mapping that lives as long as
        // `self`, and are only ever used as atomics.
        std::array::from_fn(|index| unsafe {
            &*self.control.as_ptr().add(index * WORD_SPACING).cast()
        })
    }

    /// The address of a region of one of a rank's two staging slots.
    pub fn stage(&self, rank: u32, slot: usize, region: Region) -> *mut u8 {
        assert!(rank < self.seat.ranks && slot < 2 && region.end() <= STAGE_BYTES);
        let slot_start = PAGE + (2 * u64::from(rank) + slot as u64) * STAGE_BYTES;
        self.control.as_mut_ptr().wrapping_add((slot_start + region.offset) as usize)
    }

    /// The address of a region of a rank's arena.
    pub fn arena(&self, rank: u32, region: Region) -> Call<*mut u8> {
        match &self.arenas {
            Some((arenas, stride)) if rank < self.seat.ranks && region.end() <= *stride => {
                Ok(arenas
                    .as_mut_ptr()
                    .wrapping_add((stride * u64::from(rank) + region.offset) as usize))
            }
            _ => Err(Fault::Call(format!("{region:?} is outside the arena of rank {rank}"))),
        }
    }
}

fn map(file: &File, offset: u64, bytes: u64) -> Call<MmapRaw> {
    MmapOptions::new()
        .offset(offset)
        .len(bytes as usize)
        .map_raw(file)
        .map_err(|error| fault("mmap", error))
}

/// Pages that are committed now cannot fail later as a bus error.
fn commit(file: &File, offset: u64, bytes: u64) -> Call<()> {
    rustix::io::retry_on_intr(|| {
        rustix::fs::fallocate(file, FallocateFlags::empty(), offset, bytes)
    })
    .map_err(|error| fault("fallocate", error))
}

fn fault(call: &str, error: impl Into<io::Error>) -> Fault {
    use io::ErrorKind::{FileTooLarge, OutOfMemory, StorageFull};
    let error = error.into();
    let message = format!("{call}: {error}");
    match error.kind() {
        OutOfMemory | StorageFull | FileTooLarge => Fault::OutOfMemory(message),
        _ => Fault::Call(message),
    }
}
