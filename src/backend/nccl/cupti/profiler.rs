//! Kernel mode: the duration of each NCCL kernel between a start and a stop.

use std::ffi::c_void;
use std::rc::Rc;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{mem, ptr};

use super::calls::Cupti;
use super::sys::{self, Kernel};
use crate::backend::nccl::call;
use crate::backend::nccl::cuda::Context;
use crate::backend::{Call, Profile, Profiler, vendor};

/// Room for some 4,000 records, so that a usual session asks for one buffer only.
const BUFFER_WORDS: usize = 1 << 17;

const _: () = assert!(align_of::<u64>() >= sys::ACTIVITY_RECORD_ALIGNMENT);

struct Filled {
    words: Box<[u64]>,
    valid_bytes: usize,
}

/// CUPTI's callbacks carry no pointer of ours, and may come on any thread.
static FILLED: Mutex<Vec<Filled>> = Mutex::new(Vec::new());

unsafe extern "C" fn lend(buffer: *mut *mut u8, bytes: *mut usize, most_records: *mut usize) {
    let words = vec![0_u64; BUFFER_WORDS].into_boxed_slice();
    // SAFETY: CUPTI passes three places to write to. No limit on records is written as 0.
    unsafe {
        (*bytes, *most_records) = (size_of_val(&*words), 0);
        *buffer = Box::into_raw(words).cast();
    }
}

unsafe extern "C" fn take_back(_: *mut c_void, _: u32, buffer: *mut u8, _: usize, valid: usize) {
    if !buffer.is_null() {
        // SAFETY: this is a buffer from `lend`, which CUPTI no longer uses.
        let words =
            unsafe { Box::from_raw(ptr::slice_from_raw_parts_mut(buffer.cast(), BUFFER_WORDS)) };
        let filled = Filled { words, valid_bytes: valid };
        FILLED.lock().unwrap_or_else(PoisonError::into_inner).push(filled);
    }
}

pub struct KernelTimer {
    cupti: Cupti,
    context: Rc<Context>,
    sessions: Vec<Vec<f64>>,
    doubt: Option<String>,
}

impl KernelTimer {
    pub fn new(cupti: Cupti, context: &Rc<Context>) -> Call<Self> {
        let (request, complete) = (sys::Request(lend), sys::Complete(take_back));
        // SAFETY: both functions are as the header declares them, and live as long as the process.
        unsafe { call!(cupti, cuptiActivityRegisterCallbacks(request, complete)) }?;
        Ok(Self { cupti, context: context.clone(), sessions: Vec::new(), doubt: None })
    }

    /// Adds the start and end, in nanoseconds, of each of NCCL's kernels.
    fn read(&self, mut buffer: Filled, spans: &mut Vec<(u64, u64)>) -> Call<()> {
        let (first, mut record) = (buffer.words.as_mut_ptr().cast(), ptr::null_mut());
        let next = self.cupti.table.cuptiActivityGetNextRecord;
        loop {
            // SAFETY: the buffer is one that CUPTI filled, and `record` is null or its last answer.
            match unsafe { next(first, buffer.valid_bytes, &mut record) } {
                sys::CUPTI_ERROR_MAX_LIMIT_REACHED => return Ok(()),
                status => self.cupti.check("cuptiActivityGetNextRecord", status)?,
            }
            let kernel = record.cast::<Kernel>();
            // SAFETY: every record is aligned and begins with its kind. CUPTI keeps the names.
            unsafe {
                if (*kernel).kind == sys::CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL
                    && vendor::c_text((*kernel).name).contains("nccl")
                {
                    spans.push(((*kernel).start, (*kernel).end));
                }
            }
        }
    }
}

impl Profiler for KernelTimer {
    fn start(&mut self) -> Call<()> {
        // SAFETY: it takes only a kind.
        unsafe {
            call!(self.cupti, cuptiActivityEnable(sys::CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))
        }
    }

    fn stop(&mut self) -> Call<()> {
        // The GPU is idle, but CUPTI only promises complete records after a synchronisation.
        self.context.synchronize()?;
        let (cupti, mut dropped) = (&self.cupti, 0);
        // SAFETY: the callbacks are registered, and the pointer is to a local.
        unsafe {
            call!(cupti, cuptiActivityFlushAll(sys::CUPTI_ACTIVITY_FLAG_FLUSH_FORCED))?;
            call!(cupti, cuptiActivityGetNumDroppedRecords(ptr::null_mut(), 0, &mut dropped))?;
            call!(cupti, cuptiActivityDisable(sys::CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))?;
        }
        let mut spans = Vec::new();
        let buffers = mem::take(&mut *FILLED.lock().unwrap_or_else(PoisonError::into_inner));
        buffers.into_iter().try_for_each(|buffer| self.read(buffer, &mut spans))?;
        spans.sort_unstable();
        if dropped > 0 {
            self.doubt = Some(format!("CUPTI dropped {dropped} of its records"));
        } else if spans.iter().any(|&(start, end)| start == 0 || end <= start) {
            self.doubt = Some("CUPTI recorded a kernel without its times".into());
        } else {
            self.sessions
                .push(spans.iter().map(|(start, end)| (end - start) as f64 / 1e3).collect());
        }
        Ok(())
    }

    fn collect(&mut self, _patience: Duration) -> Call<Profile> {
        let sessions = mem::take(&mut self.sessions);
        Ok(self.doubt.take().map_or(Profile::Sessions(sessions), Profile::InDoubt))
    }
}
