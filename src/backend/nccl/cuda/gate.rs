//! Holds a stream while a sample is queued, so that the time to queue it is not measured.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::handles::Stream;
use super::memory::Pinned;
use super::sys::{self, DevicePointer};
use crate::backend::nccl::call;
use crate::backend::{Fault, Result, vendor};

/// The watchdog opens a gate that it finds closed twice in a row, this far apart.
const WATCH_PERIOD: Duration = Duration::from_millis(150);

/// Holds a stream until the host raises a counter in pinned memory.
///
/// A call blocks when NCCL's work queue or CUDA's launch queue is full, and behind a closed gate
/// neither ever drains. The thread that would open the gate is then the one that is blocked, so a
/// watchdog thread opens it.
pub struct StreamGate {
    state: Arc<State>,
    /// Dropping the sender ends the thread.
    watchdog: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
    address: DevicePointer,
    _counter: Pinned,
}

struct State {
    /// Points to the counter: how often the gate has opened.
    counter: AtomicPtr<u32>,
    /// How often it has closed.
    closed: AtomicU32,
    /// Whether the watchdog opened it last.
    was_forced: AtomicBool,
}

impl StreamGate {
    /// `None` where the driver cannot make a stream wait on memory.
    pub fn new(stream: &Stream) -> Result<Option<Self>> {
        let (counter, mut address) = (Pinned::new(&stream.context, size_of::<u32>())?, 0);
        let cuda = &stream.context.cuda;
        // SAFETY: the memory was allocated as mapped, and the pointer is to a local.
        unsafe { call!(cuda, cuMemHostGetDevicePointer(&mut address, counter.raw, 0)) }?;
        let state = Arc::new(State {
            counter: AtomicPtr::new(counter.raw.cast()),
            closed: AtomicU32::new(0),
            was_forced: AtomicBool::new(false),
        });
        let mut gate = Self { state: state.clone(), watchdog: None, address, _counter: counter };
        // The counter is at zero, so this trial does not hold the stream.
        match gate.queue_wait(stream, 0) {
            sys::CUDA_ERROR_NOT_SUPPORTED => return Ok(None),
            status => cuda.check("cuStreamWaitValue32", status)?,
        }
        // The counter must not be freed while the trial reads it. The start-up has a deadline.
        vendor::poll(Duration::MAX, || stream.is_idle())?;
        let (sender, stop) = mpsc::channel();
        let thread = thread::Builder::new().spawn(move || state.watch(&stop));
        let thread = thread.map_err(|error| Fault::Call(format!("cannot start a thread: {error}")));
        gate.watchdog = Some((sender, thread?));
        Ok(Some(gate))
    }

    fn queue_wait(&self, stream: &Stream, count: u32) -> sys::Status {
        let wait = stream.context.cuda.table.cuStreamWaitValue32;
        // SAFETY: the stream and the counter are alive.
        wait.map_or(sys::CUDA_ERROR_NOT_SUPPORTED, |wait| unsafe {
            wait(stream.raw, self.address, count, sys::CU_STREAM_WAIT_VALUE_GEQ)
        })
    }

    pub fn close(&self, stream: &Stream) -> Result<()> {
        self.state.was_forced.store(false, SeqCst);
        let count = self.state.closed.fetch_add(1, SeqCst).wrapping_add(1);
        stream.context.cuda.check("cuStreamWaitValue32", self.queue_wait(stream, count))
    }

    pub fn open(&self) {
        self.state.opened().store(self.state.closed.load(SeqCst), SeqCst);
    }

    /// Whether the watchdog has opened it since it last closed.
    pub fn was_forced(&self) -> bool {
        self.state.was_forced.load(SeqCst)
    }
}

impl Drop for StreamGate {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.watchdog.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

impl State {
    fn opened(&self) -> &AtomicU32 {
        // SAFETY: the counter is aligned, the GPU only reads it, and the gate frees it only after
        // the watchdog has ended.
        unsafe { AtomicU32::from_ptr(self.counter.load(SeqCst)) }
    }

    fn watch(&self, stop: &mpsc::Receiver<()>) {
        let mut seen = 0;
        while stop.recv_timeout(WATCH_PERIOD) == Err(mpsc::RecvTimeoutError::Timeout) {
            let closed = self.closed.load(SeqCst);
            if closed == seen && self.opened().load(SeqCst) != closed {
                self.was_forced.store(true, SeqCst);
                // This fails if the rank has opened it meanwhile, so the counter never goes back.
                let before = closed.wrapping_sub(1);
                let _ = self.opened().compare_exchange(before, closed, SeqCst, SeqCst);
            }
            seen = closed;
        }
    }
}
