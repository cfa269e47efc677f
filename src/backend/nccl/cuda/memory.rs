//! Memory on the GPU, and the host memory through which it is filled and read.

use std::any::Any;
use std::ffi::c_void;
use std::rc::Rc;
use std::{ptr, slice};

use super::handles::{CudaContext, Stream, owned};
use super::sys::{self, DevicePointer};
use crate::backend::nccl::call;
use crate::backend::{Result, vendor};
use crate::workload::Region;

owned! { Allocation { raw: DevicePointer } freed by cuMemFree }
owned! {
    /// Host memory that the GPU can reach.
    Pinned { raw: *mut c_void, bytes: usize } freed by cuMemFreeHost
}

pub struct Memory {
    raw: DevicePointer,
    bytes: u64,
    _owner: Box<dyn Any>,
}

impl Memory {
    pub fn new(context: &Rc<CudaContext>, bytes: u64) -> Result<Self> {
        let mut raw = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(context.cuda, cuMemAlloc(&mut raw, bytes as usize)) }?;
        Ok(Self { raw, bytes, _owner: Box::new(Allocation { context: context.clone(), raw }) })
    }

    /// # Safety
    /// The range is device memory that stays valid until `owner` drops.
    pub unsafe fn owned_by(raw: DevicePointer, bytes: u64, owner: impl Any) -> Self {
        Self { raw, bytes, _owner: Box::new(owner) }
    }

    pub fn address(&self, region: Region) -> Result<DevicePointer> {
        vendor::check_bounds(region, self.bytes)?;
        Ok(self.raw + region.offset)
    }
}

impl Pinned {
    pub fn new(context: &Rc<CudaContext>, bytes: usize) -> Result<Self> {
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
        wait: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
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
        wait: impl FnOnce() -> Result<()>,
    ) -> Result<&[u8]> {
        let (source, bytes) = (memory.address(region)?, self.first(region.bytes).len());
        // SAFETY: both ranges were just checked.
        unsafe {
            call!(self.context.cuda, cuMemcpyDtoHAsync(self.raw, source, bytes, stream.raw))
        }?;
        wait()?;
        Ok(self.first(region.bytes))
    }
}
