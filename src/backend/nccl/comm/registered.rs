//! Memory that NCCL allocates and registers, so that it can move data without its own buffers.

use std::ffi::c_void;
use std::ptr;
use std::rc::Rc;

use super::communicator::NcclCommunicator;
use super::sys::{self, Buffer};
use crate::backend::nccl::call;
use crate::backend::nccl::cuda::Memory;
use crate::backend::{Fault, Result};

/// At most one of `handle` and `window` is not null.
struct Registered {
    communicator: Rc<NcclCommunicator>,
    raw: Buffer,
    bytes: usize,
    handle: *mut c_void,
    window: *mut c_void,
}

// NCCL reports success for a registration that it has not made. The calls would then be timed on
// plain buffers under another name, so the handle that it returns is checked.
impl NcclCommunicator {
    /// Not registered, but NCCL can register it by itself when a graph is captured.
    pub fn library_memory(self: &Rc<Self>, bytes: u64) -> Result<Memory> {
        Registered::allocate(self, bytes).map(Registered::into_memory)
    }

    pub fn registered_memory(self: &Rc<Self>, bytes: u64) -> Result<Memory> {
        let mut memory = Registered::allocate(self, bytes)?;
        memory.handle = memory.register()?;
        if memory.handle.is_null() {
            return Err(Fault::Declined(
                "NCCL does not register buffers here; NCCL_LOCAL_REGISTER=0 is one cause".into(),
            ));
        }
        Ok(memory.into_memory())
    }

    /// Every rank must call this at the same time.
    pub fn symmetric_memory(self: &Rc<Self>, bytes: u64) -> Result<Memory> {
        let (mut memory, mut window) = (Registered::allocate(self, bytes)?, ptr::null_mut());
        let (nccl, flags) = (&self.nccl, sys::NCCL_WIN_COLL_SYMMETRIC);
        // SAFETY: the range was just allocated, and the pointer is to a local.
        unsafe {
            call!(
                nccl,
                ncclCommWindowRegister?(self.raw, memory.raw, memory.bytes, &mut window, flags)
            )
        }?;
        memory.window = window;
        // In place of a window, 2.28 and 2.29 give the handle of an ordinary registration.
        let ordinary = memory.register()?;
        memory.deregister(ordinary)?;
        if window.is_null() || window == ordinary {
            return Err(Fault::Declined(
                "NCCL makes no symmetric window for these ranks; it needs peer access among all \
                 their GPUs, and neither NCCL_WIN_ENABLE=0 nor NCCL_CUMEM_ENABLE=0"
                    .into(),
            ));
        }
        Ok(memory.into_memory())
    }
}

impl Registered {
    fn allocate(communicator: &Rc<NcclCommunicator>, bytes: u64) -> Result<Self> {
        let (mut raw, bytes, none) = (ptr::null_mut(), bytes as usize, ptr::null_mut());
        // SAFETY: the pointer is to a local, and the context is current.
        unsafe { call!(communicator.nccl, ncclMemAlloc?(&mut raw, bytes)) }?;
        Ok(Self { communicator: communicator.clone(), raw, bytes, handle: none, window: none })
    }

    fn into_memory(self) -> Memory {
        // SAFETY: this is the range that `allocate` got, and only `drop` frees it.
        unsafe { Memory::owned_by(self.raw as _, self.bytes as u64, self) }
    }

    fn register(&self) -> Result<*mut c_void> {
        let (NcclCommunicator { nccl, raw: comm, .. }, mut handle) =
            (&*self.communicator, ptr::null_mut());
        // SAFETY: the communicator and the range are alive, and the pointer is to a local.
        unsafe { call!(nccl, ncclCommRegister?(*comm, self.raw, self.bytes, &mut handle)) }?;
        Ok(handle)
    }

    fn deregister(&self, handle: *mut c_void) -> Result<()> {
        if handle.is_null() {
            return Ok(());
        }
        // SAFETY: the handle is one from `register`, and no work is queued.
        unsafe { call!(self.communicator.nccl, ncclCommDeregister?(self.communicator.raw, handle)) }
    }

    fn free(&self) -> Result<()> {
        let NcclCommunicator { nccl, raw: comm, .. } = &*self.communicator;
        self.deregister(self.handle)?;
        // SAFETY: this is the only owner of both, and no rank has work queued.
        unsafe {
            if !self.window.is_null() {
                call!(nccl, ncclCommWindowDeregister?(*comm, self.window))?;
            }
            call!(nccl, ncclMemFree?(self.raw))
        }
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        self.communicator.context.teardown.note(self.free());
    }
}
