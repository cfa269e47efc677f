//! CUPTI's records. There is one queue of them in a process, whichever GPU they come from.

use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{mem, ptr};

use super::calls::Cupti;
use super::sys;
use crate::backend::nccl::call;
use crate::backend::{Result, vendor};

/// Room for some 4,000 records, so that a usual session asks for one buffer only.
const BUFFER_WORDS: usize = 1 << 17;

const _: () = assert!(align_of::<u64>() >= sys::ACTIVITY_RECORD_ALIGNMENT);

struct Filled {
    words: Box<[u64]>,
    valid_bytes: usize,
}

/// CUPTI's callbacks carry no pointer of ours, and may come on any thread.
static FILLED: Mutex<Vec<Filled>> = Mutex::new(Vec::new());

/// What has been read from those buffers since the last start. Several ranks may be recording.
static RECORDED: Mutex<Recorded> = Mutex::new(Recorded { kernels: Vec::new(), dropped: 0 });

#[derive(Default)]
pub struct Recorded {
    pub kernels: Vec<KernelRecord>,
    pub dropped: usize,
}

pub struct KernelRecord {
    device: u32,
    pub name: String,
    pub start_ns: u64,
    pub end_ns: u64,
    pub grid: [i32; 3],
    pub block: [i32; 3],
}

impl KernelRecord {
    pub fn is_collective(&self) -> bool {
        self.name.contains("nccl")
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

unsafe extern "C" fn request_buffer(
    buffer: *mut *mut u8,
    bytes: *mut usize,
    most_records: *mut usize,
) {
    let words = vec![0_u64; BUFFER_WORDS].into_boxed_slice();
    // SAFETY: CUPTI passes three valid pointers. No limit on records is written as 0.
    unsafe {
        (*bytes, *most_records) = (size_of_val(&*words), 0);
        *buffer = Box::into_raw(words).cast();
    }
}

unsafe extern "C" fn complete_buffer(
    _: *mut c_void,
    _: u32,
    buffer: *mut u8,
    _: usize,
    valid: usize,
) {
    if !buffer.is_null() {
        // SAFETY: this is a buffer from `request_buffer`, which CUPTI no longer uses.
        let words =
            unsafe { Box::from_raw(ptr::slice_from_raw_parts_mut(buffer.cast(), BUFFER_WORDS)) };
        let filled = Filled { words, valid_bytes: valid };
        lock(&FILLED).push(filled);
    }
}

impl Cupti {
    /// No GPU of the process may be working, as earlier records are discarded.
    pub(super) fn start_recording(&self) -> Result<()> {
        let mut recorded = lock(&RECORDED);
        *recorded = Recorded::default();
        let (request, complete) = (sys::Request(request_buffer), sys::Complete(complete_buffer));
        // SAFETY: both functions are as the header declares them, and live as long as the process.
        unsafe {
            call!(self, cuptiActivityRegisterCallbacks(request, complete))?;
            call!(self, cuptiActivityEnable(sys::CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))
        }
    }

    /// Gives the kernels of this thread's GPU in the order of their starts.
    pub(super) fn stop_recording(&self) -> Result<Recorded> {
        let (mut recorded, mut dropped, mut device) = (lock(&RECORDED), 0, 0);
        // SAFETY: the pointers are to locals, and a null context is the current one or all.
        unsafe {
            call!(self, cuptiActivityFlushAll(sys::CUPTI_ACTIVITY_FLAG_FLUSH_FORCED))?;
            call!(self, cuptiActivityGetNumDroppedRecords(ptr::null_mut(), 0, &mut dropped))?;
            call!(self, cuptiActivityDisable(sys::CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))?;
            call!(self, cuptiGetDeviceId(ptr::null_mut(), &mut device))?;
        }
        recorded.dropped += dropped;
        let buffers = mem::take(&mut *lock(&FILLED));
        buffers.into_iter().try_for_each(|buffer| self.read(buffer, &mut recorded.kernels))?;
        let mut kernels: Vec<_> =
            recorded.kernels.extract_if(.., |kernel| kernel.device == device).collect();
        kernels.sort_by_key(|kernel| kernel.start_ns);
        Ok(Recorded { kernels, dropped: recorded.dropped })
    }

    fn read(&self, mut buffer: Filled, kernels: &mut Vec<KernelRecord>) -> Result<()> {
        let (first, mut record) = (buffer.words.as_mut_ptr().cast(), ptr::null_mut());
        let next = self.table.cuptiActivityGetNextRecord;
        loop {
            // SAFETY: the buffer is one that CUPTI filled, and `record` is null or the previous record.
            match unsafe { next(first, buffer.valid_bytes, &mut record) } {
                sys::CUPTI_ERROR_MAX_LIMIT_REACHED => return Ok(()),
                status => self.check("cuptiActivityGetNextRecord", status)?,
            }
            // SAFETY: every record is aligned and begins with its kind. CUPTI keeps the names.
            unsafe {
                if *record.cast::<i32>() == sys::CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL {
                    let sys::Kernel { device, name, start, end, grid, block, .. } = *record.cast();
                    let name = vendor::c_text(name);
                    kernels.push(KernelRecord {
                        device,
                        name,
                        start_ns: start,
                        end_ns: end,
                        grid,
                        block,
                    });
                }
            }
        }
    }
}
