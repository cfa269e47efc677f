//! Keeps the time that the host takes to queue a call out of its sample.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use super::handles::Stream;
use super::memory::Pinned;
use super::sys::{self, DevicePointer};
use crate::backend::nccl::call;
use crate::backend::{Result, vendor};

/// Holds a stream until the host raises a counter in pinned memory.
pub struct Gate {
    counter: Pinned,
    address: DevicePointer,
    closed: u32,
}

impl Gate {
    /// `None` where the driver cannot make a stream wait on memory.
    pub fn new(stream: &Stream) -> Result<Option<Self>> {
        let (counter, mut address) = (Pinned::new(&stream.context, size_of::<u32>())?, 0);
        let cuda = &stream.context.cuda;
        // SAFETY: the memory was allocated as mapped, and the pointer is to a local.
        unsafe { call!(cuda, cuMemHostGetDevicePointer(&mut address, counter.raw, 0)) }?;
        let gate = Self { counter, address, closed: 0 };
        // The counter is at zero, so this trial holds nothing.
        match gate.queue_wait(stream) {
            sys::CUDA_ERROR_NOT_SUPPORTED => return Ok(None),
            status => cuda.check("cuStreamWaitValue32", status)?,
        }
        // The counter must not be freed while the trial reads it. The start-up has a deadline.
        vendor::poll(Duration::MAX, || stream.is_idle())?;
        Ok(Some(gate))
    }

    fn queue_wait(&self, stream: &Stream) -> sys::Status {
        let wait = stream.context.cuda.table.cuStreamWaitValue32;
        // SAFETY: the stream and the counter are alive.
        wait.map_or(sys::CUDA_ERROR_NOT_SUPPORTED, |wait| unsafe {
            wait(stream.raw, self.address, self.closed, sys::CU_STREAM_WAIT_VALUE_GEQ)
        })
    }

    pub fn close(&mut self, stream: &Stream) -> Result<()> {
        self.closed = self.closed.wrapping_add(1);
        stream.context.cuda.check("cuStreamWaitValue32", self.queue_wait(stream))
    }

    pub fn open(&self) {
        // SAFETY: the counter is aligned and alive, and the GPU only reads it.
        unsafe { AtomicU32::from_ptr(self.counter.raw.cast()) }
            .store(self.closed, Ordering::SeqCst);
    }
}
