//! One table of a log: the timings of one launch of one benchmark.

use std::collections::BTreeSet;

use super::command::PastedCommand;
use super::setup::LoggedSetup;
use crate::model::{CaseKey, Op};

#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    Time { us: f64, checked: bool },
    Wrong(String),
    Failed(String),
}

/// What some logs print beside the mean time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LoggedDetails {
    pub min_us: Option<f64>,
    pub p50_us: Option<f64>,
    pub p90_us: Option<f64>,
    pub p95_us: Option<f64>,
    pub p99_us: Option<f64>,
    pub max_us: Option<f64>,
    pub algorithm: Option<String>,
    pub protocol: Option<String>,
}

#[derive(Debug)]
pub struct LoggedTiming {
    pub key: CaseKey,
    pub reading: Reading,
    pub line: usize,
    /// Boxed, because most logs have none.
    pub details: Option<Box<LoggedDetails>>,
}

impl LoggedTiming {
    pub fn new(key: CaseKey, reading: Reading, line: usize) -> Self {
        Self { key, reading, line, details: None }
    }

    pub fn with_details(self, details: LoggedDetails) -> Self {
        Self { details: (details != LoggedDetails::default()).then(|| details.into()), ..self }
    }

    pub fn us(&self) -> Option<f64> {
        match self.reading {
            Reading::Time { us, .. } => Some(us),
            Reading::Wrong(_) | Reading::Failed(_) => None,
        }
    }
}

#[derive(Debug, Default)]
pub struct LogTable {
    /// The index of its file in the import.
    pub file: usize,
    /// The line on which it starts.
    pub line: usize,
    pub calls: Option<u32>,
    pub warmup: Option<u32>,
    pub setup: LoggedSetup,
    /// Those that the log names, which may not be all.
    pub hosts: BTreeSet<String>,
    /// The node count, where it is certain.
    pub nodes: Option<u32>,
    pub failure: Option<FailedTest>,
    pub timings: Vec<LoggedTiming>,
}

/// A test that stopped before it had measured all its sizes.
#[derive(Debug)]
pub struct FailedTest {
    pub op: Option<Op>,
    pub ranks: u32,
    pub reason: String,
}

impl LogTable {
    pub fn new(line: usize, backend: &str) -> Self {
        Self { line, setup: LoggedSetup::of_backend(backend), ..Self::default() }
    }

    /// Takes the node count from the launcher's options, and the hosts if the log names none.
    pub fn set_nodes(&mut self, command: &PastedCommand) {
        self.nodes = command.nodes;
        if self.hosts.is_empty() {
            self.hosts.clone_from(&command.hosts);
        }
    }
}
