//! Why a command gave up, and the exit codes.

use std::io;
use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The exit codes, which scripts rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Exit {
    Done = 0,
    /// A regression, a missed expectation, or damage to a run.
    Finding = 1,
    BadInput = 2,
    FailedCases = 3,
    CannotRun = 4,
    Interrupted = 130,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Arguments or a file are wrong; nothing was started.
    #[error("{0}")]
    Input(String),
    /// Every mistake of a file, already laid out beside its lines.
    #[error("{0}")]
    Diagnostics(String),
    /// The request is valid, but this machine cannot carry it out.
    #[error("{0}")]
    Machine(String),
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub fn reading(path: &Path, cause: impl std::fmt::Display) -> Self {
        Self::Input(format!("cannot read {}: {cause}", path.display()))
    }

    pub fn writing(path: &Path, cause: impl Into<io::Error>) -> Self {
        Self::Machine(format!("cannot write {}: {}", path.display(), cause.into()))
    }

    pub fn exit(&self) -> Exit {
        match self {
            Self::Input(_) | Self::Diagnostics(_) => Exit::BadInput,
            Self::Machine(_) => Exit::CannotRun,
            Self::Interrupted => Exit::Interrupted,
        }
    }
}
