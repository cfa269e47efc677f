//! NCCL's debug log, which is the only place where it says what it chose.
//!
//! The log goes to a pipe. A thread reads it, takes the facts from it, and passes on the lines
//! that the user asked for, so those still arrive when the rank hangs.

mod choices;
mod settings;
mod work_items;

use std::io::{self, PipeReader, Read};
use std::os::fd::IntoRawFd;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{OFlags, fcntl_setfl};

pub use self::choices::TRANSPORTS;
use self::settings::UserLog;
use crate::backend::{Fault, Result};
use crate::model::{Used, WorkItem};

/// NCCL has one log for the process, however many ranks the process holds.
static LOG: OnceLock<io::Result<NcclLog>> = OnceLock::new();

pub struct NcclLog(Arc<Mutex<Reader>>);

struct Reader {
    pipe: PipeReader,
    /// The start of a line whose end has not arrived.
    unfinished: Vec<u8>,
    used: Used,
    /// While work items are wanted, the lines since the last [`NcclLog::skip_work_items`].
    recent: Option<String>,
    user_log: UserLog,
}

impl NcclLog {
    /// Must be called before NCCL or CUDA is loaded.
    pub fn capture(traced: bool) -> Result<&'static Self> {
        let log = LOG.get_or_init(|| Self::start(traced)).as_ref();
        log.map_err(|error| Fault::Call(format!("cannot capture NCCL's log: {error}")))
    }

    /// Passes on what NCCL has written. A worker may end before the thread would get to it.
    pub fn flush() {
        if let Some(Ok(log)) = LOG.get() {
            drop(log.caught_up());
        }
    }

    fn start(traced: bool) -> io::Result<Self> {
        let (pipe, write_end) = io::pipe()?;
        fcntl_setfl(&pipe, OFlags::NONBLOCK)?;
        let watched = pipe.try_clone()?;
        // The write end stays open for the life of the process.
        let path = format!("/proc/self/fd/{}", write_end.into_raw_fd());
        let reader = Arc::new(Mutex::new(Reader {
            pipe,
            unfinished: Vec::new(),
            used: Used::new(),
            recent: traced.then(String::new),
            user_log: settings::redirect(&path, traced),
        }));
        let log = Self(reader.clone());
        std::thread::Builder::new().spawn(move || {
            loop {
                // If a signal interrupts the wait, there is only nothing to read.
                let _ = poll(&mut [PollFd::new(&watched, PollFlags::IN)], None);
                drop(log.caught_up());
            }
        })?;
        Ok(Self(reader))
    }

    /// The reader, once it has read all that NCCL has written.
    fn caught_up(&self) -> MutexGuard<'_, Reader> {
        let mut reader = self.0.lock().expect("a panic ends the process");
        reader.read_lines();
        reader
    }

    pub fn used(&self) -> Used {
        self.caught_up().used.clone()
    }

    /// NCCL must then be told to read its variables again.
    pub fn start_work_items(&self) {
        settings::add_tuning();
        self.caught_up().recent.get_or_insert_default();
    }

    pub fn skip_work_items(&self) {
        self.caught_up().recent.iter_mut().for_each(String::clear);
    }

    /// Those that were logged since the last call or skip.
    pub fn take_work_items(&self) -> Vec<WorkItem> {
        let lines = self.caught_up().recent.as_mut().map(std::mem::take);
        work_items::items(&lines.unwrap_or_default())
    }
}

impl Reader {
    fn read_lines(&mut self) {
        // This always ends with `WouldBlock`, and keeps what it read until then.
        let _ = self.pipe.read_to_end(&mut self.unfinished);
        let Some(end) = self.unfinished.iter().rposition(|&byte| byte == b'\n') else { return };
        let bytes = Vec::from_iter(self.unfinished.drain(..=end));
        let text = String::from_utf8_lossy(&bytes);
        for line in text.lines() {
            if let Some((fact, value)) = choices::in_line(line) {
                self.used.entry(fact.into()).or_default().insert(value);
            }
            self.user_log.pass_on(line);
        }
        if let Some(recent) = &mut self.recent {
            recent.push_str(&text);
        }
    }
}
