//! The memory that the ranks of a launch share.
//!
//! It is one file without a name, which the other ranks open through rank 0's descriptor.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::sync::atomic::AtomicU32;

use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::FallocateFlags;
use rustix::mm::{MapFlags, ProtFlags};

use crate::backend::memory_file::memory_file;
use crate::backend::{Fault, Peers, RankInfo, Result};
use crate::workload::Region;

const PAGE: u64 = 4096;
const HUGE_PAGE: u64 = 2 << 20;
/// The largest input that fits a staging slot.
pub const STAGE_BYTES: u64 = PAGE;
/// Neighbouring cache lines are fetched in pairs, so unrelated words lie two lines apart.
const WORD_SPACING: usize = 128;

pub struct Shared {
    file: File,
    rank_info: RankInfo,
    /// A page of barrier words, then two staging slots for each rank.
    control: MmapRaw,
    /// Every rank's arena, and the bytes of each.
    arenas: Option<(MmapRaw, u64)>,
}

impl Shared {
    pub fn join(rank_info: RankInfo, peers: &mut dyn Peers) -> Result<Self> {
        let control_bytes = PAGE + 2 * STAGE_BYTES * u64::from(rank_info.ranks);
        let file = if rank_info.rank == 0 {
            let (file, path) = memory_file()?;
            commit(&file, 0, control_bytes)?;
            peers.broadcast(path.into())?;
            file
        } else {
            let path = String::from_utf8_lossy(&peers.broadcast(Vec::new())?).into_owned();
            let file = File::options().read(true).write(true).open(path);
            file.map_err(|error| fault("opening rank 0's shared memory", error))?
        };
        Ok(Self { control: map(&file, 0, control_bytes)?, file, rank_info, arenas: None })
    }

    /// Each rank commits its own arena, so the pages lie on its own NUMA node.
    pub fn alloc(&mut self, bytes: u64) -> Result<()> {
        // A mapping starts on one of the kernel's pages, which are 64 KiB on many aarch64 hosts.
        let page = if bytes < HUGE_PAGE { rustix::param::page_size() as u64 } else { HUGE_PAGE };
        let [start, stride] = [self.control.len() as u64, bytes].map(|n| n.next_multiple_of(page));
        let arenas = map_aligned(&self.file, start, stride * u64::from(self.rank_info.ranks))?;
        let own = stride * u64::from(self.rank_info.rank);
        for at in (0..stride / HUGE_PAGE).map(|index| own + index * HUGE_PAGE) {
            // With one small page in place, the kernel makes the rest of the huge one.
            commit(&self.file, start + at + HUGE_PAGE - PAGE, PAGE)?;
            if !make_huge(&arenas, at) {
                break;
            }
        }
        commit(&self.file, start + own, stride)?;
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
        assert!(rank < self.rank_info.ranks && slot < 2 && region.end() <= STAGE_BYTES);
        let slot_start = PAGE + (2 * u64::from(rank) + slot as u64) * STAGE_BYTES;
        self.control.as_mut_ptr().wrapping_add((slot_start + region.offset) as usize)
    }

    /// The address of a region of a rank's arena.
    pub fn arena(&self, rank: u32, region: Region) -> Result<*mut u8> {
        match &self.arenas {
            Some((arenas, stride)) if rank < self.rank_info.ranks && region.end() <= *stride => {
                Ok(aligned(arenas)
                    .wrapping_add((stride * u64::from(rank) + region.offset) as usize))
            }
            _ => Err(Fault::Call(format!("{region:?} is outside the arena of rank {rank}"))),
        }
    }
}

fn map(file: &File, offset: u64, bytes: u64) -> Result<MmapRaw> {
    MmapOptions::new()
        .offset(offset)
        .len(bytes as usize)
        .map_raw(file)
        .map_err(|error| fault("mmap", error))
}

/// The first huge page's boundary in a mapping.
fn aligned(mapping: &MmapRaw) -> *mut u8 {
    mapping.as_mut_ptr().map_addr(|address| address.next_multiple_of(HUGE_PAGE as usize))
}

/// A mapping in which that part of the file starts at [`aligned`].
fn map_aligned(file: &File, offset: u64, bytes: u64) -> Result<MmapRaw> {
    let mapping = map(file, offset, bytes + HUGE_PAGE)?;
    let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED | MapFlags::FIXED);
    // SAFETY: it replaces a part of `mapping`, which nothing has used and which will unmap it.
    unsafe {
        rustix::mm::mmap(aligned(&mapping).cast(), bytes as usize, access, flags, file, offset)
    }
    .map_err(|error| fault("mmap", error))?;
    Ok(mapping)
}

/// Large collectives spend up to half their time on address translation without huge pages.
/// It is logged if the kernel has run out of them, but not if it never provides them.
fn make_huge(arenas: &MmapRaw, at: u64) -> bool {
    /// Since Linux 6.1, whatever the system's policy on huge pages for shared memory.
    const MADV_COLLAPSE: i32 = 25;
    let start = aligned(arenas).wrapping_add(at as usize);
    // SAFETY: the advice changes neither the contents nor the addresses of any memory.
    if unsafe { libc::madvise(start.cast(), HUGE_PAGE as usize, MADV_COLLAPSE) } == 0 {
        return true;
    }
    let error = io::Error::last_os_error();
    if error.kind() != io::ErrorKind::InvalidInput {
        eprintln!("a part of the arena has no huge pages, which slows large collectives: {error}");
    }
    false
}

/// Pages that are committed now cannot fail later as a bus error.
fn commit(file: &File, offset: u64, bytes: u64) -> Result<()> {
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
