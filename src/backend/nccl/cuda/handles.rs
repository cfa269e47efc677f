//! CUDA objects that free themselves. Each keeps its context alive, and none leaves its thread.

use std::ffi::c_void;
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use std::{ptr, slice};

use super::calls::Cuda;
use super::sys::{self, DevicePointer, Handle};
use crate::backend::Call;
use crate::backend::nccl::call;
use crate::backend::vendor::{self, Teardown};
use crate::workload::Region;

/// A GPU's primary context, current on this thread. NCCL takes its device from it.
pub struct Context {
    pub cuda: Cuda,
    device: i32,
    pub teardown: Teardown,
}

impl Context {
    pub fn new(cuda: Cuda, index: u32) -> Call<Rc<Self>> {
        let (device, mut handle) = (cuda.device(index)?, ptr::null_mut());
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuda, cuDevicePrimaryCtxRetain(&mut handle, device)) }?;
        let context = Self { cuda, device, teardown: Teardown::default() };
        // SAFETY: the context was just retained.
        unsafe { call!(context.cuda, cuCtxSetCurrent(handle)) }?;
        Ok(Rc::new(context))
    }

    pub fn free_bytes(&self) -> Call<u64> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are to locals.
        unsafe { call!(self.cuda, cuMemGetInfo(&mut free, &mut total)) }?;
        Ok(free as u64)
    }

    /// It has no deadline, so call it only on an idle GPU.
    pub fn synchronize(&self) -> Call<()> {
        // SAFETY: the context is current.
        unsafe { call!(self.cuda, cuCtxSynchronize()) }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: it was retained once, and everything in it is gone.
        self.teardown.note(unsafe { call!(self.cuda, cuDevicePrimaryCtxRelease(self.device)) });
    }
}

/// Declares a handle that one call frees.
macro_rules! owned {
    ($(#[$doc:meta])* $name:ident { raw: $raw:ty $(, $field:ident: $type:ty)* } freed by $free:ident) => {
        $(#[$doc])*
        pub struct $name {
            context: Rc<Context>,
            raw: $raw,
            $($field: $type,)*
        }

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: this is the only owner, and the context is still alive.
                self.context.teardown.note(unsafe { call!(self.context.cuda, $free(self.raw)) });
            }
        }
    };
}

owned! { Stream { raw: Handle } freed by cuStreamDestroy }
owned! { Event { raw: Handle } freed by cuEventDestroy }
owned! {
    /// Memory on the GPU.
    Memory { raw: DevicePointer, bytes: u64 } freed by cuMemFree
}
owned! {
    /// Host memory that the GPU can reach.
    Pinned { raw: *mut c_void, bytes: usize } freed by cuMemFreeHost
}

impl Stream {
    pub fn new(context: &Rc<Context>) -> Call<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(context.cuda, cuStreamCreate(&mut raw, sys::CU_STREAM_NON_BLOCKING)) }?;
        Ok(Self { context: context.clone(), raw })
    }

    pub fn raw(&self) -> Handle {
        self.raw
    }

    pub fn is_idle(&self) -> Call<bool> {
        let cuda = &self.context.cuda;
        // SAFETY: the stream is alive.
        match unsafe { (cuda.table.cuStreamQuery)(self.raw) } {
            sys::CUDA_ERROR_NOT_READY => Ok(false),
            status => cuda.check("cuStreamQuery", status).map(|()| true),
        }
    }
}

impl Event {
    pub fn new(context: &Rc<Context>) -> Call<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(context.cuda, cuEventCreate(&mut raw, sys::CU_EVENT_DEFAULT)) }?;
        Ok(Self { context: context.clone(), raw })
    }

    pub fn record(&self, stream: &Stream) -> Call<()> {
        // SAFETY: both are alive.
        unsafe { call!(self.context.cuda, cuEventRecord(self.raw, stream.raw)) }
    }

    pub fn us_since(&self, start: &Self) -> Call<f64> {
        let mut ms = 0.0;
        // SAFETY: both are alive, and the pointer is to a local.
        unsafe { call!(self.context.cuda, cuEventElapsedTime(&mut ms, start.raw, self.raw)) }?;
        Ok(vendor::event_us(ms))
    }
}

impl Memory {
    pub fn new(context: &Rc<Context>, bytes: u64) -> Call<Self> {
        let mut raw = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(context.cuda, cuMemAlloc(&mut raw, bytes as usize)) }?;
        Ok(Self { context: context.clone(), raw, bytes })
    }

    pub fn address(&self, region: Region) -> Call<DevicePointer> {
        vendor::check_bounds(region, self.bytes)?;
        Ok(self.raw + region.offset)
    }
}

impl Pinned {
    pub fn new(context: &Rc<Context>, bytes: usize) -> Call<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local, and the bytes cleared are those just allocated.
        unsafe {
            call!(context.cuda, cuMemHostAlloc(&mut raw, bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP))?;
            raw.cast::<u8>().write_bytes(0, bytes);
        }
        Ok(Self { context: context.clone(), raw, bytes })
    }

    fn first(&mut self, bytes: u64) -> &mut [u8] {
        // SAFETY: the allocation is initialised, and no copy outlives `upload` or `download`.
        let whole = unsafe { slice::from_raw_parts_mut(self.raw.cast(), self.bytes) };
        &mut whole[..bytes as usize]
    }

    /// Sends what `fill` produces to a region. `wait` must wait for the stream.
    pub fn upload(
        &mut self,
        fill: &mut dyn FnMut(&mut [u8]),
        (memory, region): (&Memory, Region),
        stream: &Stream,
        wait: impl FnOnce() -> Call<()>,
    ) -> Call<()> {
        fill(self.first(region.bytes));
        let (target, bytes) = (memory.address(region)?, region.bytes as usize);
        // SAFETY: both ranges were just checked.
        unsafe {
            call!(self.context.cuda, cuMemcpyHtoDAsync(target, self.raw, bytes, stream.raw))
        }?;
        wait()
    }

    /// Fetches a region. `wait` must wait for the stream.
    pub fn download(
        &mut self,
        (memory, region): (&Memory, Region),
        stream: &Stream,
        wait: impl FnOnce() -> Call<()>,
    ) -> Call<&[u8]> {
        let (source, bytes) = (memory.address(region)?, self.first(region.bytes).len());
        // SAFETY: both ranges were just checked.
        unsafe {
            call!(self.context.cuda, cuMemcpyDtoHAsync(self.raw, source, bytes, stream.raw))
        }?;
        wait()?;
        Ok(self.first(region.bytes))
    }
}

/// Holds a stream until the host raises a counter in pinned memory.
pub struct Gate {
    counter: Pinned,
    address: DevicePointer,
    closed: u32,
}

impl Gate {
    /// `None` where the driver cannot make a stream wait on memory.
    pub fn new(stream: &Stream) -> Call<Option<Self>> {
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

    pub fn close(&mut self, stream: &Stream) -> Call<()> {
        self.closed = self.closed.wrapping_add(1);
        stream.context.cuda.check("cuStreamWaitValue32", self.queue_wait(stream))
    }

    pub fn open(&self) {
        // SAFETY: the counter is aligned and alive, and the GPU only reads it.
        unsafe { AtomicU32::from_ptr(self.counter.raw.cast()) }
            .store(self.closed, Ordering::SeqCst);
    }
}
