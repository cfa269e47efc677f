//! Runs an external command. As a worker's child it has a launch's environment and log, and it
//! ends with the worker whatever happens to the coordinator.

use std::io::{self, PipeReader, Read, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};

use crate::protocol::wire::{CommandExit, CommandResult};
use crate::system::program;

/// More output is an error, not cut off: the rest could hold a different result.
const MOST_OUTPUT_BYTES: usize = 16 << 20;
const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 5_000_000 };

pub fn run(arguments: &[String], timeout: Duration) -> CommandResult {
    let mut output = Vec::new();
    let end = watch(arguments, Instant::now() + timeout, &mut output).unwrap_or_else(|error| {
        let one_string = arguments.len() == 1 && arguments[0].contains(' ');
        let hint =
            if one_string { "; no shell runs it, so list each argument separately" } else { "" };
        CommandExit::Failed(format!("cannot be run: {error}{hint}"))
    });
    CommandResult { end, output: String::from_utf8_lossy(&output).into_owned() }
}

fn watch(arguments: &[String], deadline: Instant, output: &mut Vec<u8>) -> io::Result<CommandExit> {
    let (program, arguments) = arguments.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let (pipe, printed) = io::pipe()?;
    rustix::io::ioctl_fionbio(&pipe, true)?;
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null()).stdout(printed.try_clone()?).stderr(printed);
    let mut child = command.spawn()?;
    loop {
        // The pipe may stay open after the command ends, if it has left a child running.
        let status = child.try_wait()?;
        take(&pipe, output);
        return Ok(match status {
            _ if output.len() > MOST_OUTPUT_BYTES => {
                CommandExit::Failed(format!("printed more than {} MiB", MOST_OUTPUT_BYTES >> 20))
            }
            Some(status) if status.success() => CommandExit::Succeeded,
            Some(status) => CommandExit::Failed(program::describe(status)),
            None if Instant::now() >= deadline => CommandExit::TimedOut,
            None => {
                let _ = rustix::event::poll(
                    &mut [PollFd::new(&pipe, PollFlags::IN)],
                    Some(&POLL_INTERVAL),
                );
                continue;
            }
        });
    }
}

/// Takes what is in the pipe, and passes it on to the launch's log.
fn take(pipe: &PipeReader, output: &mut Vec<u8>) {
    let before = output.len();
    // This ends in an error once the pipe is empty, and keeps what it read.
    let _ = pipe.take((MOST_OUTPUT_BYTES + 1 - before) as u64).read_to_end(output);
    let _ = io::stderr().write_all(&output[before..]);
}
