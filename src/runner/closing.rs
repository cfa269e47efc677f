//! Lets the next launch start while the last one closes.
//!
//! The next launcher starts at once. Its workers load the library once the last ones have released
//! theirs, and join their communicator once no process of the last launch is left. So closing
//! overlaps with no timing, nor with the start-up that is measured.

use std::sync::mpsc::{self, Receiver, Sender};

use crate::protocol::LaunchError;
use crate::ranks::RankClient;

/// A launch whose results are saved, and whose ranks have been told to close. Dropping it waits
/// until all its processes have ended.
pub struct ClosingLaunch {
    number: u32,
    /// `None` after an error, which ends the processes at once.
    client: Option<RankClient>,
    warnings: Sender<String>,
}

/// Keeps the last launch from one round to the next.
pub struct Closer {
    last: Option<ClosingLaunch>,
    warnings: (Sender<String>, Receiver<String>),
}

impl Closer {
    pub fn new() -> Self {
        Self { last: None, warnings: mpsc::channel() }
    }

    /// Returns at once if the next launch `may_overlap`, and otherwise when the processes have ended.
    pub fn close(&mut self, number: u32, mut client: RankClient, may_overlap: bool) {
        client.ask_to_close();
        let launch =
            ClosingLaunch { number, client: Some(client), warnings: self.warnings.0.clone() };
        self.last = Some(launch).filter(|_| may_overlap);
    }

    pub fn take_last(&mut self) -> Option<ClosingLaunch> {
        self.last.take()
    }

    /// What has gone wrong in closing since the last call.
    pub fn warnings(&self) -> Vec<String> {
        self.warnings.1.try_iter().collect()
    }
}

impl ClosingLaunch {
    pub fn wait_until_released(&mut self) {
        self.wait(RankClient::wait_until_released);
    }

    fn wait(&mut self, step: fn(&mut RankClient) -> Result<(), LaunchError>) {
        let Some(Err(error)) = self.client.as_mut().map(step) else { return };
        self.client = None;
        if !error.is_interrupt() {
            let number = self.number;
            let warning =
                format!("launch {number}: {error}; its results were saved before and stand");
            // This fails only if the run has ended with an error.
            let _ = self.warnings.send(warning);
        }
    }
}

impl Drop for ClosingLaunch {
    fn drop(&mut self) {
        self.wait(RankClient::wait_until_ended);
    }
}
