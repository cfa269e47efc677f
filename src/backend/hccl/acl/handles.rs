//! Runtime objects that free themselves. Each keeps its context alive, and none leaves its thread.

use std::ffi::c_void;
use std::rc::Rc;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{ptr, slice};

use super::calls::{Acl, call};
use super::sys::{self, Handle, Status};
use crate::backend::vendor::{self, Teardown};
use crate::backend::{CHUNK_BYTES, Fault, Result};
use crate::workload::Region;

/// How many threads of this process use the runtime.
static USERS: Mutex<u32> = Mutex::new(0);

/// One thread's reference to the runtime. The first calls `aclInit`, and the last `aclFinalize`.
pub struct Runtime {
    acl: Acl,
    teardown: Teardown,
}

impl Runtime {
    pub fn start(acl: Acl) -> Result<Self> {
        let mut users = USERS.lock().unwrap_or_else(PoisonError::into_inner);
        if *users == 0 {
            // SAFETY: null stands for no configuration file.
            unsafe { call!(acl, aclInit(ptr::null())) }?;
        }
        *users += 1;
        Ok(Self { acl, teardown: Teardown::default() })
    }

    pub fn device_count(&self) -> Result<u32> {
        let mut count = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(self.acl, aclrtGetDeviceCount(&mut count)) }.map(|()| count)
    }

    /// `None` before CANN 8.5. Despite its name, the call takes the number that this process sees.
    pub fn physical_id(&self, device: u32) -> Option<u32> {
        let mut id = 0;
        // SAFETY: the pointer is to a local.
        let status =
            unsafe { self.acl.table.aclrtGetPhyDevIdByLogicDevId?(device as i32, &mut id) };
        self.acl.check("aclrtGetPhyDevIdByLogicDevId", status).ok().and(id.try_into().ok())
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        let mut users = USERS.lock().unwrap_or_else(PoisonError::into_inner);
        *users -= 1;
        if *users == 0 {
            // SAFETY: it was initialised once, and every device has been reset.
            self.teardown.note(unsafe { call!(self.acl, aclFinalize()) });
        }
    }
}

/// A device's default context, current on this thread. HCCL takes its device from it.
pub struct AclContext {
    runtime: Runtime,
    pub device: u32,
}

pub enum SuperPod {
    Id(i64),
    /// The node is not configured as part of one.
    Outside,
}

impl AclContext {
    pub fn new(runtime: Runtime, device: u32) -> Result<Rc<Self>> {
        // SAFETY: it takes only a number.
        unsafe { call!(runtime.acl, aclrtSetDevice(device as i32)) }?;
        Ok(Rc::new(Self { runtime, device }))
    }

    pub fn acl(&self) -> &Acl {
        &self.runtime.acl
    }

    pub fn teardown(&self) -> &Teardown {
        &self.runtime.teardown
    }

    /// Such as "Ascend910_9391". All devices of a node have the same name.
    pub fn soc_name(&self) -> Result<String> {
        // SAFETY: it returns null or a string that the runtime keeps.
        let name = unsafe { vendor::c_text((self.acl().table.aclrtGetSocName)()) };
        if name.is_empty() {
            return Err(Fault::Call(self.acl().explain("aclrtGetSocName gives no name".into())));
        }
        Ok(name)
    }

    /// `None` before CANN 8.5, or where the driver does not tell.
    pub fn super_pod(&self) -> Option<SuperPod> {
        // HCCL takes this server ID to mean that there is no super-pod.
        const NO_SERVER_ID: i64 = 0x3FF;
        let (acl, get) = (self.acl(), self.acl().table.aclrtGetDeviceInfo?);
        let read = |attribute| {
            let mut value = 0;
            // SAFETY: the pointer is to a local.
            let status = unsafe { get(self.device, attribute, &mut value) };
            acl.check("aclrtGetDeviceInfo", status).ok().map(|()| value)
        };
        match read(sys::ACL_DEV_ATTR_SUPER_POD_SERVER_ID)? {
            NO_SERVER_ID => Some(SuperPod::Outside),
            _ => read(sys::ACL_DEV_ATTR_SUPER_POD_ID).map(SuperPod::Id),
        }
    }

    /// The free and the total bytes of the device's memory.
    pub fn memory_bytes(&self) -> Result<(u64, u64)> {
        let (mut free, mut all) = (0, 0);
        // SAFETY: the pointers are to locals.
        unsafe { call!(self.acl(), aclrtGetMemInfo(sys::ACL_HBM_MEM, &mut free, &mut all)) }?;
        Ok((free as u64, all as u64))
    }
}

impl Drop for AclContext {
    fn drop(&mut self) {
        // SAFETY: the device was set once, and everything on it is gone.
        self.teardown().note(unsafe { call!(self.acl(), aclrtResetDevice(self.device as i32)) });
    }
}

/// Any of the runtime's objects, with the call that frees it.
struct Owned {
    context: Rc<AclContext>,
    raw: Handle,
    free: (&'static str, unsafe extern "C" fn(Handle) -> Status),
}

/// Makes an [`Owned`] with a call whose first argument receives the handle.
macro_rules! own {
    ($context:expr, $make:ident($($argument:expr),*), $free:ident) => {{
        let (acl, mut raw) = ($context.acl(), ptr::null_mut());
        call!(acl, $make(&mut raw $(, $argument)*)).map(|()| Owned {
            context: $context.clone(),
            raw,
            free: (stringify!($free), acl.table.$free),
        })
    }};
}

impl Owned {
    fn acl(&self) -> &Acl {
        self.context.acl()
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let (name, free) = self.free;
        // SAFETY: this is the only owner, and the context is still alive.
        self.context.teardown().note(self.acl().check(name, unsafe { free(self.raw) }));
    }
}

pub struct Stream(Owned);

impl Stream {
    /// By default a stream goes on after a failed task, which would then look like a fast call.
    pub fn new(context: &Rc<AclContext>) -> Result<Self> {
        // SAFETY: the stream is configured once, right after it is made.
        unsafe {
            let stream = own!(context, aclrtCreateStream(), aclrtDestroyStream)?;
            call!(stream.acl(), aclrtSetStreamFailureMode(stream.raw, sys::ACL_STOP_ON_FAILURE))?;
            Ok(Self(stream))
        }
    }

    pub fn raw(&self) -> Handle {
        self.0.raw
    }

    /// Unlike a query, this wait reports failed tasks and makes the events' times readable.
    pub fn wait(&self, timeout: Duration) -> Result<()> {
        const NO_TIMEOUT: i32 = -1;
        let (acl, ms) = (self.0.acl(), timeout.as_millis().max(1).try_into().unwrap_or(NO_TIMEOUT));
        // SAFETY: the stream is alive.
        match unsafe { (acl.table.aclrtSynchronizeStreamWithTimeout)(self.0.raw, ms) } {
            sys::ACL_ERROR_RT_STREAM_SYNC_TIMEOUT => Err(Fault::Stalled),
            status => acl.check("aclrtSynchronizeStreamWithTimeout", status),
        }
    }

    /// Queues a copy between two spans of one length.
    pub fn copy(&self, from: &Span, to: &Span) -> Result<()> {
        let (kind, stream) = (sys::ACL_MEMCPY_DEVICE_TO_DEVICE, self.0.raw);
        // SAFETY: both spans lie in live allocations.
        unsafe {
            call!(
                self.0.acl(),
                aclrtMemcpyAsync(to.start, to.bytes, from.start, from.bytes, kind, stream)
            )
        }
    }
}

pub struct Event(Owned);

impl Event {
    /// Only an "Ex" event may be recorded again without a reset.
    pub fn new(context: &Rc<AclContext>) -> Result<Self> {
        // SAFETY: it takes only flags.
        unsafe {
            own!(context, aclrtCreateEventExWithFlag(sys::ACL_EVENT_TIME_LINE), aclrtDestroyEvent)
        }
        .map(Self)
    }

    pub fn record(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both are alive.
        unsafe { call!(self.0.acl(), aclrtRecordEvent(self.0.raw, stream.raw())) }
    }

    /// Whether its stream has not reached its last record yet.
    pub fn is_pending(&self) -> Result<bool> {
        let mut status = 0;
        // SAFETY: the event is alive, and the pointer is to a local.
        unsafe { call!(self.0.acl(), aclrtQueryEventStatus(self.0.raw, &mut status)) }?;
        Ok(status == sys::ACL_EVENT_RECORDED_STATUS_NOT_READY)
    }

    pub fn us_since(&self, start: &Self) -> Result<f64> {
        let mut ms = 0.0;
        // SAFETY: both are alive, and the pointer is to a local.
        unsafe { call!(self.0.acl(), aclrtEventElapsedTime(&mut ms, start.0.raw, self.0.raw)) }?;
        Ok(vendor::event_us(ms))
    }
}

/// Memory on the device.
#[derive(Clone)]
pub struct NpuMemory {
    allocation: Rc<Owned>,
    bytes: u64,
}

/// A part of a [`NpuMemory`], which it keeps alive.
pub struct Span {
    start: *mut c_void,
    bytes: usize,
    _allocation: Rc<Owned>,
}

impl Span {
    pub fn start(&self) -> *mut c_void {
        self.start
    }

    pub fn bytes(&self) -> u64 {
        self.bytes as u64
    }
}

impl NpuMemory {
    pub fn new(context: &Rc<AclContext>, bytes: u64) -> Result<Self> {
        let policy = sys::ACL_MEM_MALLOC_HUGE_FIRST;
        // SAFETY: it takes only numbers.
        let allocation = unsafe { own!(context, aclrtMalloc(bytes as usize, policy), aclrtFree) }?;
        Ok(Self { allocation: Rc::new(allocation), bytes })
    }

    pub fn span(&self, region: Region) -> Result<Span> {
        vendor::check_bounds(region, self.bytes)?;
        Ok(Span {
            start: self.allocation.raw.wrapping_byte_add(region.offset as usize),
            bytes: region.bytes as usize,
            _allocation: self.allocation.clone(),
        })
    }
}

/// Pinned host memory for one chunk. Its copies do not wait for any stream.
pub struct Staging(Owned);

impl Staging {
    const BYTES: usize = CHUNK_BYTES as usize;

    pub fn new(context: &Rc<AclContext>) -> Result<Self> {
        // SAFETY: the bytes cleared are those just allocated.
        unsafe {
            let pinned = own!(context, aclrtMallocHost(Self::BYTES), aclrtFreeHost)?;
            pinned.raw.write_bytes(0, Self::BYTES);
            Ok(Self(pinned))
        }
    }

    fn whole(&mut self) -> &mut [u8] {
        // SAFETY: the allocation is initialised, and every copy ends before its call returns.
        unsafe { slice::from_raw_parts_mut(self.0.raw.cast(), Self::BYTES) }
    }

    pub fn upload(&mut self, to: &Span, fill: &mut dyn FnMut(&mut [u8])) -> Result<()> {
        fill(&mut self.whole()[..to.bytes]);
        let (from, kind) = (self.0.raw, sys::ACL_MEMCPY_HOST_TO_DEVICE);
        // SAFETY: the span is alive, and slicing has shown that the chunk is as long.
        unsafe { call!(self.0.acl(), aclrtMemcpy(to.start, to.bytes, from, to.bytes, kind)) }
    }

    pub fn download(&mut self, from: &Span) -> Result<&[u8]> {
        let (to, kind) = (self.0.raw, sys::ACL_MEMCPY_DEVICE_TO_HOST);
        // SAFETY: the span is alive, and the call is told how much the chunk holds.
        unsafe { call!(self.0.acl(), aclrtMemcpy(to, Self::BYTES, from.start, from.bytes, kind)) }?;
        Ok(&self.whole()[..from.bytes])
    }
}
