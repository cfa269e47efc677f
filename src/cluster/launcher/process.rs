//! A launcher that collplan has called.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::model::text;
use crate::system::program;

/// For it to end by itself once its agents have, and again after it is told to.
const TIME_TO_END: Duration = Duration::from_secs(3);
/// MPI launchers explain at length, with the cause near the start.
const QUOTED_BYTES: usize = 1200;

/// Dropping it ends and reaps the launcher.
pub struct LauncherProcess {
    program: String,
    child: Child,
    output: File,
    is_reaped: bool,
}

impl LauncherProcess {
    pub fn start(mut command: Command) -> io::Result<Self> {
        let output = tempfile::tempfile()?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
        // Ctrl-C must reach only the coordinator, which saves before it ends the agents.
        let child = command.process_group(0).spawn()?;
        let program = command.get_program().to_string_lossy().into_owned();
        Ok(Self { program, child, output, is_reaped: false })
    }

    /// "srun exited with code 1", once it has.
    pub fn end(&mut self) -> Option<String> {
        let status = self.child.try_wait().ok()??;
        self.is_reaped = true;
        Some(format!("{} {}", self.program, program::describe(status)))
    }

    /// To follow a message about a failure.
    pub fn last_words(&self) -> String {
        let length = self.output.metadata().map_or(0, |metadata| metadata.len());
        let mut bytes = [0; QUOTED_BYTES];
        let count = self.output.read_at(&mut bytes, length.saturating_sub(QUOTED_BYTES as u64));
        let printed = String::from_utf8_lossy(&bytes[..count.unwrap_or(0)]).into_owned();
        let lines = printed.lines().filter(|line| line.contains(char::is_alphanumeric));
        match text::one_line(&text::join(lines, " ")) {
            words if words.is_empty() => words,
            words => format!("; {} printed: {words}", self.program),
        }
    }
}

impl Drop for LauncherProcess {
    fn drop(&mut self) {
        if self.is_reaped {
            return;
        }
        for signal in [Signal::TERM, Signal::KILL] {
            program::ends_by(&self.child, Instant::now() + TIME_TO_END);
            program::signal_group(&self.child, signal);
        }
        let _ = self.child.wait();
    }
}
