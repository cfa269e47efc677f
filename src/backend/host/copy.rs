//! Copies to one or many places, through the caches or past them.

#![allow(unsafe_code)]

use std::ptr;

/// Stays in the first-level cache while it is written to each target.
const BLOCK_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stores {
    Cached,
    /// Non-temporal: faster once the outputs outgrow the caches, and much slower before.
    Streaming,
}

impl Stores {
    /// For a collective that writes `bytes` over all its ranks.
    pub fn for_outputs(bytes: u64) -> Self {
        if bytes >= 32 << 20 { Self::Streaming } else { Self::Cached }
    }

    /// # Safety
    /// Both ranges are valid, do not overlap and are written by nobody else. [`Self::publish`]
    /// follows before anyone uses the target.
    #[inline(always)]
    pub unsafe fn copy(self, source: *const u8, target: *mut u8, bytes: usize) {
        #[cfg(target_arch = "x86_64")]
        if self == Self::Streaming {
            // SAFETY: as the caller promises.
            return unsafe { stream(source, target, bytes) };
        }
        // SAFETY: as the caller promises.
        unsafe { ptr::copy_nonoverlapping(source, target, bytes) }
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

/// # Safety
/// As for [`Stores::copy`], with each target.
pub unsafe fn to_all(source: *const u8, targets: &[*mut u8], bytes: usize, stores: Stores) {
    let block = if targets.len() == 1 { usize::MAX } else { BLOCK_BYTES };
    for at in (0..bytes).step_by(block) {
        for &target in targets {
            // SAFETY: the block lies within the ranges that the caller vouches for.
            unsafe { stores.copy(source.add(at), target.add(at), block.min(bytes - at)) }
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn stream(source: *const u8, target: *mut u8, bytes: usize) {
    use std::arch::x86_64::{_mm_loadu_si128, _mm_stream_si128};
    const LINE: usize = 64;
    let head = target.align_offset(LINE).min(bytes);
    let tail = head + (bytes - head) / LINE * LINE;
    // SAFETY: the three parts tile the caller's ranges, the middle one is aligned as streaming
    // stores require, and every x86-64 processor has SSE2.
    unsafe {
        ptr::copy_nonoverlapping(source, target, head);
        for line in (head..tail).step_by(LINE) {
            for at in [line, line + 16, line + 32, line + 48] {
                _mm_stream_si128(target.add(at).cast(), _mm_loadu_si128(source.add(at).cast()));
            }
        }
        ptr::copy_nonoverlapping(source.add(tail), target.add(tail), bytes - tail);
    }
}
