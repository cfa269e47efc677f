//! A launcher that collplan has called.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::variables;
use crate::model::text;
use crate::protocol::TOKEN;
use crate::system::program;

/// How long it gets to end after its agents have, and again after SIGTERM.
const TIME_TO_END: Duration = Duration::from_secs(3);
/// MPI launchers print long messages, with the cause near the start.
const QUOTED_BYTES: usize = 1200;

/// Runs in the launcher's process group, and ends that group when its input closes. That happens
/// only if the coordinator is killed.
const WATCHDOG: &str = "trap '' TERM; read _; kill -s TERM 0; sleep 3; kill -s KILL 0";

/// Dropping it ends and reaps the launcher.
pub struct LauncherProcess {
    program: String,
    child: Child,
    watchdog: Option<Child>,
    output: File,
    is_reaped: bool,
    /// The variables that belong to this node, which the launcher did not get.
    pub withheld: Vec<(String, String)>,
}

impl LauncherProcess {
    pub fn start(mut command: Command) -> io::Result<Self> {
        let withheld = variables::node_local();
        withheld.iter().for_each(|(name, _)| _ = command.env_remove(name));
        let arguments = Vec::from_iter(command.get_args());
        tracing::info!(program = ?command.get_program(), ?arguments, "calling the launcher");
        let output = tempfile::tempfile()?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
        // Ctrl-C must reach only the coordinator, which saves before it ends the agents.
        let child = command.process_group(0).spawn()?;
        let program = command.get_program().to_string_lossy().into_owned();
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG]).env_remove(TOKEN).current_dir("/");
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        watchdog.process_group(child.id() as i32);
        let mut process =
            Self { program, child, watchdog: None, output, is_reaped: false, withheld };
        process.watchdog = Some(watchdog.spawn()?);
        Ok(process)
    }

    /// "srun exited with code 1", once it has.
    pub fn end(&mut self) -> Option<String> {
        let status = self.child.try_wait().ok()??;
        self.is_reaped = true;
        Some(format!("{} {}", self.program, program::describe(status)))
    }

    /// The end of its output, to append to a message about a failure.
    pub fn last_output(&self) -> String {
        let length = self.output.metadata().map_or(0, |metadata| metadata.len());
        let mut bytes = [0; QUOTED_BYTES];
        let count = self.output.read_at(&mut bytes, length.saturating_sub(QUOTED_BYTES as u64));
        let printed = String::from_utf8_lossy(&bytes[..count.unwrap_or(0)]).into_owned();
        // The first word may be the end of a secret, which could not be recognised.
        let is_cut = length > QUOTED_BYTES as u64;
        let printed = printed.trim_start_matches(|c: char| is_cut && !c.is_whitespace());
        let lines = printed.lines().filter(|line| line.contains(char::is_alphanumeric));
        match text::one_line(&text::join(lines, " ")) {
            line if line.is_empty() => line,
            line => format!("; {} printed: {line}", self.program),
        }
    }
}

impl Drop for LauncherProcess {
    fn drop(&mut self) {
        if !self.is_reaped {
            for signal in [Signal::TERM, Signal::KILL] {
                program::ends_by(&self.child, Instant::now() + TIME_TO_END);
                program::signal_group(&self.child, signal);
            }
            let _ = self.child.wait();
        }
        if let Some(watchdog) = &mut self.watchdog {
            let _ = (watchdog.kill(), watchdog.wait());
        }
    }
}
