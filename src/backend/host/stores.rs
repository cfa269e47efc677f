//! Ordinary stores, and stores that bypass the caches.

#![allow(unsafe_code)]

use std::sync::LazyLock;

use super::element::Line;
use crate::model::units;

/// The size of the last-level cache, if the kernel reports it.
static CACHE_BYTES: LazyLock<u64> = LazyLock::new(|| {
    let size = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index3/size").ok();
    size.and_then(|size| units::parse_size(size.trim()).ok()).unwrap_or(32 << 20)
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stores {
    Cached,
    /// Non-temporal: faster once the buffers outgrow the caches, and much slower before.
    Streaming,
}

impl Stores {
    /// For collectives whose buffers take `bytes` over all their ranks.
    pub fn for_buffers(bytes: u64) -> Self {
        if bytes > *CACHE_BYTES / 3 * 2 { Self::Streaming } else { Self::Cached }
    }

    /// # Safety
    /// The target is valid and written by nobody else, and if streamed it starts on a cache line.
    /// [`Self::publish`] follows before anyone uses it.
    #[inline(always)]
    pub unsafe fn put(self, line: Line, target: *mut u8) {
        #[cfg(target_arch = "x86_64")]
        if self == Self::Streaming {
            use std::arch::x86_64::{__m128i, _mm_stream_si128};
            for (index, part) in bytemuck::cast::<_, [__m128i; 4]>(line).into_iter().enumerate() {
                // SAFETY: as the caller promises, and every x86-64 processor has SSE2.
                unsafe { _mm_stream_si128(target.cast::<__m128i>().add(index), part) }
            }
            return;
        }
        // SAFETY: as the caller promises.
        unsafe { target.cast::<Line>().write(line) }
    }

    /// Orders streaming stores before the next barrier, which alone would not.
    pub fn publish(self) {
        #[cfg(target_arch = "x86_64")]
        if self == Self::Streaming {
            // SAFETY: every x86-64 processor has SSE.
            unsafe { std::arch::x86_64::_mm_sfence() }
        }
    }
}
