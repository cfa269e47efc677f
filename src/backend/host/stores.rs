//! Ordinary stores, and stores that bypass the caches.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{_mm_sfence, _mm_stream_si128, _mm256_stream_si256, _mm512_stream_si512};
use std::sync::LazyLock;

use super::element::Line;
use super::rewrite::Rewrite;
use crate::model::units;
use crate::workload::Work;

/// A larger L3 serves many more cores, often of other virtual machines, and is little faster than
/// memory.
const MOST_USEFUL_L3_BYTES: u64 = 32 << 20;

/// The sizes of the L2 and L3 caches, or usual ones if the kernel reports none.
static CACHE_BYTES: LazyLock<[u64; 2]> = LazyLock::new(|| {
    [(2, 512 << 10), (3, MOST_USEFUL_L3_BYTES)].map(|(level, usual)| {
        let path = format!("/sys/devices/system/cpu/cpu0/cache/index{level}/size");
        let size = std::fs::read_to_string(path).ok();
        size.and_then(|size| units::parse_size(size.trim()).ok()).unwrap_or(usual)
    })
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stores {
    Cached,
    /// Non-temporal: faster once the buffers outgrow the caches, and much slower before.
    Streaming,
}

impl Stores {
    /// For `width` such collectives, with `crowding` ranks on a CPU.
    pub fn of(work: &Work, width: usize, crowding: u32) -> Self {
        Self::with_caches(work, width, crowding, *CACHE_BYTES)
    }

    fn with_caches(work: &Work, width: usize, crowding: u32, [l2, l3]: [u64; 2]) -> Self {
        let bytes = work.collective.arena_bytes() * width as u64;
        let fits = bytes * u64::from(crowding) <= l2
            || bytes * u64::from(work.collective.ranks) <= l3.min(MOST_USEFUL_L3_BYTES) / 3 * 2;
        // An output that its owner does not rewrite would stay in the cache of the writer.
        if fits && Rewrite::covers_outputs(work, width) { Self::Cached } else { Self::Streaming }
    }

    /// Asks for a line that will be written soon. The processor's own prefetchers fetch a line that
    /// another core has modified too late, which costs a fifth of the speed.
    #[inline(always)]
    pub fn prefetch(self, target: *mut u8) {
        if self == Self::Streaming {
            return;
        }
        // SAFETY: a prefetch is a hint, which changes no value and cannot fault.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("prefetchw [{}]", in(reg) target, options(nostack, preserves_flags, readonly));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("prfm pstl1keep, [{}]", in(reg) target, options(nostack, preserves_flags, readonly));
        }
    }

    /// # Safety
    /// The target is valid and written by nobody else, and if streamed it starts on a cache line.
    /// The processor has vectors of that size. [`Self::publish`] follows before anyone uses it.
    #[inline(always)]
    pub unsafe fn put(self, line: Line, target: *mut u8, vector_bytes: usize) {
        #[cfg(target_arch = "x86_64")]
        macro_rules! stream {
            ($store:ident) => {
                for at in (0..line.len() / vector_bytes).map(|index| index * vector_bytes) {
                    $store(
                        target.add(at).cast(),
                        std::ptr::read_unaligned(line[at..].as_ptr().cast()),
                    );
                }
            };
        }
        // SAFETY: as the caller promises, and every x86-64 processor has SSE2.
        unsafe {
            // One wide store takes a fifth less time than four narrow ones.
            match (self, vector_bytes) {
                #[cfg(target_arch = "x86_64")]
                (Self::Streaming, 64) => stream!(_mm512_stream_si512),
                #[cfg(target_arch = "x86_64")]
                (Self::Streaming, 32) => stream!(_mm256_stream_si256),
                #[cfg(target_arch = "x86_64")]
                (Self::Streaming, 16) => stream!(_mm_stream_si128),
                _ => target.cast::<Line>().write(line),
            }
        }
    }

    /// Orders streaming stores before the next barrier, which alone would not.
    pub fn publish(self) {
        #[cfg(target_arch = "x86_64")]
        if self == Self::Streaming {
            // SAFETY: every x86-64 processor has SSE.
            unsafe { _mm_sfence() }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Collective, Dtype, Op};

    #[test]
    fn stores_bypass_the_caches_once_the_buffers_fit_in_none() {
        let first_streamed_kib = |op, ranks, crowding, l3_mib: u64| {
            (0..20).map(|power| 1 << power).find(|kib| {
                let collective = Collective::new(op, Dtype::F32, ranks);
                let work = Work::new(Collective { message_bytes: kib << 10, ..collective }, 0);
                Stores::with_caches(&work, 1, crowding, [1280 << 10, l3_mib << 20])
                    == Stores::Streaming
            })
        };
        for l3_mib in [32, 48, 384] {
            assert_eq!(first_streamed_kib(Op::AllReduce, 2, 1, l3_mib), Some(8192));
            assert_eq!(first_streamed_kib(Op::AllGather, 2, 1, l3_mib), Some(4096));
        }
        assert_eq!(first_streamed_kib(Op::AllReduce, 2, 1, 8), Some(2048));
        assert_eq!(first_streamed_kib(Op::AllReduce, 64, 1, 32), Some(1024));
        assert_eq!(first_streamed_kib(Op::AllReduce, 64, 32, 32), Some(256));
        assert_eq!(first_streamed_kib(Op::AllReduce, 1, 1, 32), Some(16384));
    }
}
