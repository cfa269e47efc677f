//! Kernel mode on the host: timestamps inside the collective.

use std::time::Instant;

use crate::backend::{Profile, Profiler, RawProfile, Result};

/// Enough that a session of default size never allocates between its calls.
const USUAL_RECORDS: usize = 4096;

#[derive(Default)]
pub struct Stopwatch {
    running: Option<Vec<f64>>,
    sessions: Vec<Vec<f64>>,
}

impl Stopwatch {
    /// Reads the clock only during a session, so the other modes do not pay for it.
    pub fn begin(&self) -> Option<Instant> {
        self.running.as_ref().map(|_| Instant::now())
    }

    pub fn end(&mut self, started: Option<Instant>) {
        if let (Some(records), Some(started)) = (&mut self.running, started) {
            records.push(started.elapsed().as_nanos() as f64 / 1e3);
        }
    }
}

impl Profiler for Stopwatch {
    fn start(&mut self) -> Result<()> {
        self.running = Some(Vec::with_capacity(USUAL_RECORDS));
        Ok(())
    }

    fn stop(&mut self) -> Result<Option<RawProfile>> {
        self.sessions.extend(self.running.take());
        Ok(None)
    }

    fn collect(&mut self) -> Profile {
        self.sessions.drain(..).map(Ok).collect()
    }
}
