//! Runs a helper program to its end, or to a deadline.

use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

const MOST_OUTPUT_BYTES: u64 = 1 << 20;

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
}

/// An overdue program is killed with all that it started, and is an error.
pub fn run(command: &mut Command, patience: Duration) -> io::Result<Finished> {
    // A file cannot fill up and block the program, as a pipe would.
    let mut output = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(Stdio::null());
    let mut child = command.process_group(0).spawn()?;
    let in_time = ends_by(&child, Instant::now() + patience);
    signal_group(&child, Signal::KILL);
    let status = child.wait()?;
    if !in_time {
        let message = format!("no answer within {}", humantime::format_duration(patience));
        return Err(io::Error::new(io::ErrorKind::TimedOut, message));
    }
    let mut stdout = Vec::new();
    output.rewind()?;
    output.take(MOST_OUTPUT_BYTES).read_to_end(&mut stdout)?;
    Ok(Finished { status, stdout: String::from_utf8_lossy(&stdout).into_owned() })
}

/// Signals a child that leads a process group, and has not been reaped, with all of that group.
pub fn signal_group(child: &Child, signal: Signal) {
    // This fails only if the whole group is gone already.
    let _ = rustix::process::kill_process_group(Pid::from_child(child), signal);
}

/// Whether the child has ended by the deadline. It is left unreaped, so its number stays its own.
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
