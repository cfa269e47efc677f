//! Ranges of bytes in a rank's arena.

/// Separate buffers start on a page, as they would if each were allocated alone.
const ALIGNMENT: u64 = 4096;
/// CANN demands this much after each buffer that is cut from a larger allocation.
const SPARE_BYTES: u64 = 32;

/// From the start of a buffer of that size to the start of the next.
pub(super) fn spaced(bytes: u64) -> u64 {
    (bytes + SPARE_BYTES).next_multiple_of(ALIGNMENT)
}

/// A range of bytes in a rank's arena.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub offset: u64,
    pub bytes: u64,
}

impl Region {
    pub fn end(self) -> u64 {
        self.offset + self.bytes
    }

    /// The `bytes` that start `at` bytes into it.
    pub fn part(self, at: u64, bytes: u64) -> Self {
        Self { offset: self.offset + at, bytes }
    }

    /// Consecutive parts of at most `most` bytes.
    pub fn chunks(self, most: u64) -> impl Iterator<Item = Self> {
        let offsets = (self.offset..self.end()).step_by(most as usize);
        offsets.map(move |offset| Self { offset, bytes: most.min(self.end() - offset) })
    }
}
