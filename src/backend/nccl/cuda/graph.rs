//! Work that is captured once and launched many times.

use std::ptr;
use std::rc::Rc;

use super::handles::{CudaContext, Stream, owned};
use super::sys::{self, Handle};
use crate::backend::Result;
use crate::backend::nccl::call;

owned! { Captured { raw: Handle } freed by cuGraphDestroy }
owned! {
    /// Instantiated. NCCL waits for the graphs that use a communicator before it destroys that.
    Graph { raw: Handle, nodes: usize } freed by cuGraphExecDestroy
}

impl Graph {
    /// What `enqueue` puts on the stream, which must be idle.
    pub fn capture(stream: &Stream, enqueue: impl FnOnce() -> Result<()>) -> Result<Self> {
        let (context, cuda) = (&stream.context, &stream.context.cuda);
        let (mut raw, mut nodes) = (ptr::null_mut(), 0);
        // A global capture would forbid NCCL's own threads to allocate meanwhile.
        let mode = sys::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is alive.
        unsafe { call!(cuda, cuStreamBeginCapture(stream.raw, mode)) }?;
        enqueue()?;
        // SAFETY: the handles are alive, and the pointers are to locals or may be null.
        unsafe {
            call!(cuda, cuStreamEndCapture(stream.raw, &mut raw))?;
            let captured = Captured { context: context.clone(), raw };
            call!(cuda, cuGraphGetNodes(captured.raw, ptr::null_mut(), &mut nodes))?;
            call!(cuda, cuGraphInstantiate?(&mut raw, captured.raw, 0))?;
        }
        Ok(Self { context: context.clone(), raw, nodes })
    }

    pub fn nodes(&self) -> u32 {
        self.nodes as u32
    }

    pub fn launch(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both are alive, and so is the memory, which the captured pass keeps.
        unsafe { call!(self.context.cuda, cuGraphLaunch(self.raw, stream.raw)) }
    }
}
