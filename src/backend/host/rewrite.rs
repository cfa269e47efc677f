//! Rewrites a rank's buffers between calls, as a job does.
//!
//! Without that, a peer finds an input in its own cache from the call before, an output stays in
//! the cache of the peer that wrote it, and no data crosses between the cores.

#![allow(unsafe_code)]

use super::element::LINE;
use crate::backend::Result;
use crate::workload::{Region, Work};

/// Larger outputs are left alone, since a core's own caches keep little of them.
const MOST_OUTPUT_BYTES: u64 = 8 << 20;

/// The start and length of each buffer that one pass has rewritten.
pub struct Rewrite(Vec<(*mut u8, usize)>);

impl Rewrite {
    /// `at` checks a region of the rank's own arena and gives its address.
    pub fn new(works: &[Work], at: impl Fn(Region) -> Result<*mut u8>) -> Result<Self> {
        let place = |region: Region| Ok((at(region)?, region.bytes as usize));
        regions(works).map(place).collect::<Result<_>>().map(Self)
    }

    /// Whether the outputs of so many such collectives are rewritten too.
    pub fn covers_outputs(work: &Work, width: usize) -> bool {
        work.output.bytes * width as u64 <= MOST_OUTPUT_BYTES
    }

    /// Stores one byte of each cache line again. That changes no value, but takes the whole line
    /// from every other cache and leaves it modified in this core's.
    ///
    /// # Safety
    /// The arena that it was made for is still mapped, and no collective is running.
    pub unsafe fn run(&self) {
        for &(start, bytes) in &self.0 {
            let (mut at, end) = (start, start.wrapping_add(bytes));
            while at < end {
                // SAFETY: the byte lies in a checked region, which nothing else uses now.
                unsafe { at.write_volatile(at.read_volatile()) };
                at = at.map_addr(|address| (address | (LINE - 1)) + 1);
            }
        }
    }
}

/// The inputs come last, as a job has just produced them.
fn regions(works: &[Work]) -> impl Iterator<Item = Region> {
    // In place, one buffer lies within the other.
    let has_output = |work: &&Work| {
        let is_input = work.collective.in_place && work.output.bytes <= work.input.bytes;
        !is_input && Rewrite::covers_outputs(work, works.len())
    };
    let outputs = works.iter().filter(has_output).map(|work| work.output);
    outputs.chain(works.iter().map(|work| work.input))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Collective, Dtype, Op};

    #[test]
    fn every_input_is_rewritten_and_every_output_that_a_cache_could_keep() {
        let sizes = |op, message_bytes, in_place, width| {
            let collective =
                Collective { message_bytes, in_place, ..Collective::new(op, Dtype::F32, 2) };
            let works = vec![Work::new(collective, 1); width];
            Vec::from_iter(regions(&works).map(|region| region.bytes >> 20))
        };
        assert_eq!(sizes(Op::AllGather, 4 << 20, false, 1), [8, 4]);
        assert_eq!(sizes(Op::AllGather, 4 << 20, true, 1), [8, 4]);
        assert_eq!(sizes(Op::AllGather, 4 << 20, false, 2), [4, 4]);
        assert_eq!(sizes(Op::AllReduce, 1 << 20, true, 1), [1]);
        assert_eq!(sizes(Op::ReduceScatter, 64 << 20, false, 1), [128]);
    }

    /// A private mapping of a file copies a page only when it is written.
    #[test]
    fn it_writes_to_the_end_of_an_unaligned_buffer_and_changes_no_value() {
        use std::os::unix::fs::FileExt;

        let (page, file) = (rustix::param::page_size(), tempfile::tempfile().unwrap());
        file.write_all_at(&vec![1; 4 * page], 0).unwrap();
        // SAFETY: only this test has the file.
        let mut mapping = unsafe { memmap2::MmapOptions::new().map_copy(&file) }.unwrap();
        // SAFETY: the range lies in the mapping.
        unsafe { Rewrite(vec![(mapping.as_mut_ptr().add(page - 1), page + 2)]).run() };
        file.write_all_at(&vec![2; 4 * page], 0).unwrap();
        assert!(*mapping == [1, 1, 1, 2].map(|value| vec![value; page]).concat());
    }
}
