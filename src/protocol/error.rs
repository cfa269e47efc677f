//! The ways in which a step of a launch can fail.

use std::time::Duration;

use crate::backend::Fault;
use crate::model::Status;
use crate::secrets;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub struct LaunchError {
    pub kind: LaunchErrorKind,
    pub reason: String,
    /// The ranks that had the error. Empty if it belongs to no particular rank.
    pub ranks: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchErrorKind {
    Interrupted,
    /// A wrong result, the only error after which the launch can go on.
    Wrong,
    Failed,
    OutOfMemory,
    Timeout,
    /// The library refuses a kind of buffers, so all cases of the group with it are skipped.
    Declined,
}

impl LaunchErrorKind {
    /// The reason may quote a program, so its secrets are masked.
    pub fn because(self, reason: impl AsRef<str>) -> LaunchError {
        LaunchError { kind: self, reason: secrets::mask(reason.as_ref()), ranks: Vec::new() }
    }

    /// The status of a case that fails with it.
    pub fn status(self) -> Status {
        match self {
            Self::Interrupted => Status::Pending,
            Self::Wrong => Status::Wrong,
            Self::Failed | Self::OutOfMemory => Status::Failed,
            Self::Timeout => Status::Timeout,
            Self::Declined => Status::Skipped,
        }
    }
}

impl LaunchError {
    pub fn failed(reason: String) -> Self {
        LaunchErrorKind::Failed.because(reason)
    }

    pub fn interrupted() -> Self {
        LaunchErrorKind::Interrupted.because("interrupted")
    }

    pub fn is_interrupt(&self) -> bool {
        self.kind == LaunchErrorKind::Interrupted
    }

    /// Says which ranks had it.
    pub fn on(self, ranks: impl IntoIterator<Item = u32>) -> Self {
        Self { ranks: ranks.into_iter().collect(), ..self }
    }

    pub fn of_fault(fault: &Fault, rank: &str, phase: &str) -> Self {
        let reason = format!("{rank} during {phase}: {fault}");
        match fault {
            Fault::OutOfMemory(_) => LaunchErrorKind::OutOfMemory.because(reason),
            Fault::Declined(why) => LaunchErrorKind::Declined.because(why),
            Fault::Call(_) | Fault::Stalled => Self::failed(reason),
        }
    }

    /// The `missing` ranks did not reply. The `waiting` ones replied that their work did not end.
    pub fn timeout(phase: &str, timeout: Duration, missing: &str, waiting: &str) -> Self {
        let lists = [("missing:", missing), ("still waiting for the collective:", waiting)];
        let lists = lists.iter().filter(|(_, ranks)| !ranks.is_empty());
        let lists: String = lists.map(|(state, ranks)| format!("; {state} {ranks}")).collect();
        let timeout = humantime::format_duration(timeout);
        LaunchErrorKind::Timeout.because(format!("no progress for {timeout} during {phase}{lists}"))
    }

    pub fn of_start(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::Interrupted => Self::interrupted(),
            _ => Self::failed(format!("cannot start a worker: {error}")),
        }
    }
}
