//! Runs a helper program to its end, or to a deadline.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

const MOST_OUTPUT_BYTES: u64 = 1 << 20;
const LAST_LINES: usize = 10;

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// The last lines that it printed, to append to a message about its failure.
    pub fn last_output(&self) -> String {
        let last_lines = |text: &String| {
            let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
            let last = &lines[lines.len().saturating_sub(LAST_LINES)..];
            last.iter().map(|line| format!("\n  {line}")).collect::<String>()
        };
        let lines = last_lines(&self.stdout) + &last_lines(&self.stderr);
        if lines.is_empty() { lines } else { format!("; it printed:{lines}") }
    }
}

/// A program that passes the timeout is killed with its process group, and is an error.
pub fn run(command: &mut Command, timeout: Duration) -> io::Result<Finished> {
    watch(command.process_group(0), timeout, || false, |child| signal_group(child, Signal::KILL))
}

/// For a worker. The program stays in the worker's process group, so that it and its children end
/// whenever the worker does.
pub fn run_in_this_group(command: &mut Command, timeout: Duration) -> io::Result<Finished> {
    run_while_it_advances(command, timeout, || false)
}

/// Like [`run_in_this_group`], but at each timeout the program gets another if it `has_advanced`.
pub fn run_while_it_advances(
    command: &mut Command,
    timeout: Duration,
    has_advanced: impl FnMut() -> bool,
) -> io::Result<Finished> {
    watch(command, timeout, has_advanced, |child| drop(child.kill()))
}

fn watch(
    command: &mut Command,
    timeout: Duration,
    mut has_advanced: impl FnMut() -> bool,
    end: fn(&mut Child),
) -> io::Result<Finished> {
    // A file cannot fill up and block the program, as a pipe would.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut child = command.spawn()?;
    let in_time = loop {
        let has_ended = ends_by(&child, Instant::now() + timeout);
        if has_ended || !has_advanced() {
            break has_ended;
        }
    };
    end(&mut child);
    let finished = Finished { status: child.wait()?, stdout: text(stdout)?, stderr: text(stderr)? };
    if !in_time {
        let timeout = humantime::format_duration(timeout);
        let message = format!("no answer within {timeout}{}", finished.last_output());
        return Err(io::Error::new(io::ErrorKind::TimedOut, message));
    }
    Ok(finished)
}

fn text(mut output: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    output.rewind()?;
    output.take(MOST_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Signals the process group that the child leads. The child must not have been reaped.
pub fn signal_group(child: &Child, signal: Signal) {
    // This fails only if the whole group is gone already.
    let _ = rustix::process::kill_process_group(Pid::from_child(child), signal);
}

/// Whether the child has ended by the deadline. It is not reaped, so its ID cannot be reused.
pub fn ends_by(child: &Child, deadline: Instant) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    while matches!(rustix::process::waitid(WaitId::Pid(Pid::from_child(child)), options), Ok(None))
    {
        if Instant::now() >= deadline {
            return false;
        }
        std::thread::sleep(Duration::from_micros(500));
    }
    true
}

/// "was killed by signal 11 (SIGSEGV)".
pub fn describe(status: ExitStatus) -> String {
    match (status.signal(), status.code()) {
        (Some(signal), _) => {
            let name = signal_hook::low_level::signal_name(signal).unwrap_or("unnamed");
            format!("was killed by signal {signal} ({name})")
        }
        (None, code) => format!("exited with code {}", code.unwrap_or_default()),
    }
}

#[test]
fn a_program_outlasts_its_timeout_only_while_it_advances() {
    let sleep = |seconds, mut advances: u32| {
        let has_advanced = || advances.checked_sub(1).map(|left| advances = left).is_some();
        let timeout = Duration::from_millis(5);
        run_while_it_advances(Command::new("sleep").arg(seconds), timeout, has_advanced)
    };
    assert!(sleep("0.05", u32::MAX).unwrap().status.success());
    assert_eq!(sleep("60", 2).err().map(|error| error.kind()), Some(io::ErrorKind::TimedOut));
}
