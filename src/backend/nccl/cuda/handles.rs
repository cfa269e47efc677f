//! CUDA objects that free themselves. Each keeps its context alive, and none leaves its thread.

use std::ptr;
use std::rc::Rc;

use super::calls::Cuda;
use super::sys::{self, Handle};
use crate::backend::Result;
use crate::backend::nccl::call;
use crate::backend::vendor::{self, Teardown};

/// A GPU's primary context, current on this thread. NCCL takes its device from it.
pub struct CudaContext {
    pub cuda: Cuda,
    device: i32,
    pub teardown: Teardown,
}

impl CudaContext {
    pub fn new(cuda: Cuda, index: u32) -> Result<Rc<Self>> {
        let (device, mut handle) = (cuda.device(index)?, ptr::null_mut());
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuda, cuDevicePrimaryCtxRetain(&mut handle, device)) }?;
        let context = Self { cuda, device, teardown: Teardown::default() };
        // SAFETY: the context was just retained.
        unsafe { call!(context.cuda, cuCtxSetCurrent(handle)) }?;
        Ok(Rc::new(context))
    }

    pub fn free_bytes(&self) -> Result<u64> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are to locals.
        unsafe { call!(self.cuda, cuMemGetInfo(&mut free, &mut total)) }?;
        Ok(free as u64)
    }

    /// It has no deadline, so call it only on an idle GPU.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the context is current.
        unsafe { call!(self.cuda, cuCtxSynchronize()) }
    }
}

impl Drop for CudaContext {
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
            pub(super) context: Rc<CudaContext>,
            pub(super) raw: $raw,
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

pub(super) use owned;

impl Stream {
    pub fn new(context: &Rc<CudaContext>) -> Result<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(context.cuda, cuStreamCreate(&mut raw, sys::CU_STREAM_NON_BLOCKING)) }?;
        Ok(Self { context: context.clone(), raw })
    }

    pub fn raw(&self) -> Handle {
        self.raw
    }

    pub fn is_idle(&self) -> Result<bool> {
        let cuda = &self.context.cuda;
        // SAFETY: the stream is alive.
        match unsafe { (cuda.table.cuStreamQuery)(self.raw) } {
            sys::CUDA_ERROR_NOT_READY => Ok(false),
            status => cuda.check("cuStreamQuery", status).map(|()| true),
        }
    }
}

impl Event {
    pub fn new(context: &Rc<CudaContext>) -> Result<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(context.cuda, cuEventCreate(&mut raw, sys::CU_EVENT_DEFAULT)) }?;
        Ok(Self { context: context.clone(), raw })
    }

    pub fn record(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both are alive.
        unsafe { call!(self.context.cuda, cuEventRecord(self.raw, stream.raw)) }
    }

    /// Whether its stream has not reached its last record yet.
    pub fn is_pending(&self) -> Result<bool> {
        let cuda = &self.context.cuda;
        // SAFETY: the event is alive.
        match unsafe { (cuda.table.cuEventQuery)(self.raw) } {
            sys::CUDA_ERROR_NOT_READY => Ok(true),
            status => cuda.check("cuEventQuery", status).map(|()| false),
        }
    }

    pub fn us_since(&self, start: &Self) -> Result<f64> {
        let mut ms = 0.0;
        // SAFETY: both are alive, and the pointer is to a local.
        unsafe { call!(self.context.cuda, cuEventElapsedTime(&mut ms, start.raw, self.raw)) }?;
        Ok(vendor::event_us(ms))
    }
}
