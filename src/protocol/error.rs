//! The ways in which a step of a launch can go wrong.

use std::time::Duration;

use crate::backend::Fault;
use crate::model::Status;

#[derive(Clone, Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("interrupted")]
    Interrupted,
    /// The only one after which the launch can go on.
    #[error("{0}")]
    Wrong(ErrorCause),
    #[error("{0}")]
    Failed(ErrorCause),
    #[error("{0}")]
    OutOfMemory(ErrorCause),
    #[error("{0}")]
    Timeout(ErrorCause),
    /// It holds for every case of the group with that kind of buffers.
    #[error("{0}")]
    Declined(ErrorCause),
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub struct ErrorCause {
    pub reason: String,
    /// The ranks that had the setback. Empty where it is no rank's own.
    pub ranks: Vec<u32>,
}

impl From<String> for ErrorCause {
    fn from(reason: String) -> Self {
        Self { reason, ranks: Vec::new() }
    }
}

impl LaunchError {
    pub fn failed(reason: String) -> Self {
        Self::Failed(reason.into())
    }

    /// Says which ranks had it.
    pub fn on(mut self, ranks: impl IntoIterator<Item = u32>) -> Self {
        match &mut self {
            Self::Interrupted => {}
            Self::Wrong(cause)
            | Self::Failed(cause)
            | Self::OutOfMemory(cause)
            | Self::Timeout(cause)
            | Self::Declined(cause) => cause.ranks.extend(ranks),
        }
        self
    }

    pub fn ranks(&self) -> &[u32] {
        match self {
            Self::Interrupted => &[],
            Self::Wrong(cause)
            | Self::Failed(cause)
            | Self::OutOfMemory(cause)
            | Self::Timeout(cause)
            | Self::Declined(cause) => &cause.ranks,
        }
    }

    pub fn of_fault(fault: &Fault, rank: &str, phase: &str) -> Self {
        let reason = format!("{rank} during {phase}: {fault}");
        match fault {
            Fault::OutOfMemory(_) => Self::OutOfMemory(reason.into()),
            Fault::Declined(why) => Self::Declined(why.clone().into()),
            _ => Self::failed(reason),
        }
    }

    /// `missing` ranks gave no sign of life; `waiting` ones reported that their work did not end.
    pub fn timeout(phase: &str, timeout: Duration, missing: &str, waiting: &str) -> Self {
        let named = |state, ranks: &str| (!ranks.is_empty()).then(|| format!("; {state} {ranks}"));
        let ranks =
            [named("missing:", missing), named("still waiting for the collective:", waiting)];
        let ranks: String = ranks.into_iter().flatten().collect();
        Self::Timeout(
            format!(
                "no progress for {} during {phase}{ranks}",
                humantime::format_duration(timeout)
            )
            .into(),
        )
    }

    pub fn of_start(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::Interrupted => Self::Interrupted,
            _ => Self::failed(format!("cannot start a worker: {error}")),
        }
    }

    pub fn unexpected(phase: &str) -> Self {
        Self::failed(format!("a worker gave a reply that does not belong to {phase}"))
    }

    /// The status of the case that takes the blame.
    pub fn status(&self) -> Status {
        match self {
            Self::Interrupted => Status::Pending,
            Self::Wrong(_) => Status::Wrong,
            Self::Failed(_) | Self::OutOfMemory(_) => Status::Failed,
            Self::Timeout(_) => Status::Timeout,
            Self::Declined(_) => Status::Skipped,
        }
    }
}
