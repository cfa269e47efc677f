//! Work that is captured from a stream once, and launched as a whole.

use std::ptr;
use std::rc::Rc;

use super::calls::Acl;
use super::handles::{AclContext, Stream};
use super::sys::{self, Handle, Status};
use crate::backend::{self, Result};

/// What Huawei calls a model running instance. It needs no instantiation.
pub struct Graph {
    raw: Handle,
    calls: Calls,
    context: Rc<AclContext>,
}

#[derive(Clone, Copy)]
struct Calls {
    begin: unsafe extern "C" fn(Handle, i32) -> Status,
    end: unsafe extern "C" fn(Handle, *mut Handle) -> Status,
    launch: unsafe extern "C" fn(Handle, Handle) -> Status,
    destroy: unsafe extern "C" fn(Handle) -> Status,
}

impl Calls {
    fn of(acl: &Acl) -> Option<Self> {
        Some(Self {
            begin: acl.table.aclmdlRICaptureBegin?,
            end: acl.table.aclmdlRICaptureEnd?,
            launch: acl.table.aclmdlRIExecuteAsync?,
            destroy: acl.table.aclmdlRIDestroy?,
        })
    }
}

impl Graph {
    pub fn is_supported(acl: &Acl) -> bool {
        Calls::of(acl).is_some()
    }

    /// `queue` must neither wait nor copy synchronously. Other ranks' threads still may.
    pub fn capture(
        context: &Rc<AclContext>,
        stream: &Stream,
        queue: impl FnOnce() -> Result<()>,
    ) -> Result<Self> {
        let (acl, mode) = (context.acl(), sys::ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL);
        let calls = Calls::of(acl).ok_or_else(|| backend::lacks("graphs"))?;
        // SAFETY: the stream is alive.
        acl.check("aclmdlRICaptureBegin", unsafe { (calls.begin)(stream.raw(), mode) })?;
        queue()?;
        let mut raw = ptr::null_mut();
        // SAFETY: this thread began the capture, and the pointer is to a local.
        acl.check("aclmdlRICaptureEnd", unsafe { (calls.end)(stream.raw(), &mut raw) })?;
        Ok(Self { raw, calls, context: context.clone() })
    }

    pub fn launch(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both are alive, and the device keeps all that the graph uses.
        let status = unsafe { (self.calls.launch)(self.raw, stream.raw()) };
        self.context.acl().check("aclmdlRIExecuteAsync", status)
    }

    /// The tasks on all its streams. CANN reports them from 9.1 on, and not on every chip.
    pub fn task_count(&self) -> Option<u32> {
        let acl = self.context.acl();
        let list = |name, call: unsafe extern "C" fn(_, _, _) -> _, of: Handle, into, mut count| {
            // SAFETY: `into` has room for `count` handles, or is null to ask only for their number.
            let status = unsafe { call(of, into, &raw mut count) };
            acl.check(name, status).ok().map(|()| count)
        };
        let (streams_of, tasks_of) =
            (acl.table.aclmdlRIGetStreams?, acl.table.aclmdlRIGetTasksByStream?);
        let count = list("aclmdlRIGetStreams", streams_of, self.raw, ptr::null_mut(), 0)?;
        let mut streams = vec![ptr::null_mut(); count as usize];
        list("aclmdlRIGetStreams", streams_of, self.raw, streams.as_mut_ptr(), count)?;
        let tasks = |stream| list("aclmdlRIGetTasksByStream", tasks_of, stream, ptr::null_mut(), 0);
        streams.into_iter().map(tasks).sum()
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: this is the only owner, and the device is idle.
        let status = unsafe { (self.calls.destroy)(self.raw) };
        self.context.teardown().note(self.context.acl().check("aclmdlRIDestroy", status));
    }
}
