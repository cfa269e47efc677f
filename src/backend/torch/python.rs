//! The Python process of one rank, and the requests to it.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::backend::{Fault, Result};
use crate::system::program;

const SCRIPT: &str = include_str!("rank.py");
/// Reads the script from the first line of its input. Unless Python is isolated, its path starts
/// with the working folder, where a folder named `torch` would hide the real one.
const LOADER: &str = "import sys; sys.path = [p for p in sys.path if p]; import json; \
                      exec(compile(json.loads(sys.stdin.readline()), 'rank.py', 'exec'))";
/// After a process has ended, how long its last output may take to arrive.
const OUTPUT_TIME: Duration = Duration::from_millis(200);

/// It is in the worker's process group, and ends with that.
pub struct Python {
    program: String,
    child: Child,
    socket: BufReader<UnixStream>,
    /// Passes standard error on to the launch's log, and returns its last line.
    errors: Option<JoinHandle<String>>,
    /// `None` leaves the deadline to the coordinator.
    pub timeout: Option<Duration>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum PythonReply<T> {
    Value(T),
    /// The last line of the traceback.
    Error(String),
    OutOfMemory(String),
    Stalled,
}

impl Python {
    /// The `defaults` are variables that it gets unless they are set.
    pub fn start(program: &str, defaults: &[(&str, &str)]) -> io::Result<Self> {
        let (socket, far_end) = UnixStream::pair()?;
        let mut command = Command::new(program);
        command.args(["-c", LOADER]).stdin(OwnedFd::from(far_end)).stderr(Stdio::piped());
        command.envs(defaults.iter().copied().filter(|(name, _)| std::env::var_os(name).is_none()));
        let mut child = command.spawn()?;
        drop(command);
        let lines = BufReader::new(child.stderr.take().expect("it is piped")).split(b'\n');
        let errors = std::thread::Builder::new().spawn(|| {
            let lines =
                lines.map_while(io::Result::ok).map(|it| String::from_utf8_lossy(&it).into_owned());
            let lines = lines.inspect(|line| drop(writeln!(io::stderr(), "{line}")));
            lines.filter(|line| !line.trim().is_empty()).last().unwrap_or_default()
        })?;
        let (program, socket) = (program.into(), BufReader::new(socket));
        let mut python = Self { program, child, socket, errors: Some(errors), timeout: None };
        python.send(&json!(SCRIPT));
        Ok(python)
    }

    fn send(&mut self, message: &Value) {
        // A process that has ended shows when its reply is read.
        let _ = self.socket.get_mut().write_all(format!("{message}\n").as_bytes());
    }

    /// Calls the method of the script's `Rank` with these keyword arguments.
    pub fn ask<T: DeserializeOwned>(&mut self, method: &str, arguments: Value) -> Result<T> {
        self.send(&json!([method, arguments, self.timeout.map(|it| it.as_secs_f64())]));
        let mut line = String::new();
        if !matches!(self.socket.read_line(&mut line), Ok(1..)) {
            return Err(self.ended());
        }
        match serde_json::from_str(&line) {
            Ok(PythonReply::Value(value)) => Ok(value),
            Ok(PythonReply::Error(line)) => Err(Fault::Call(format!("{}: {line}", self.program))),
            Ok(PythonReply::OutOfMemory(line)) => Err(Fault::OutOfMemory(line)),
            Ok(PythonReply::Stalled) => Err(Fault::Stalled),
            Err(error) => {
                Err(Fault::Call(format!("{} gave an unreadable reply: {error}", self.program)))
            }
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// `None` on CPUs.
    pub fn free_device_bytes(&mut self) -> Option<u64> {
        self.ask("free_bytes", json!({})).ok().flatten()
    }

    fn ended(&mut self) -> Fault {
        let how = self.child.wait().map_or_else(|error| error.to_string(), program::describe);
        // A process that it started may hold the pipe open.
        let start = Instant::now();
        while self.errors.as_ref().is_some_and(|it| !it.is_finished())
            && start.elapsed() < OUTPUT_TIME
        {
            std::thread::sleep(Duration::from_millis(2));
        }
        let last = self.errors.take_if(|it| it.is_finished()).and_then(|it| it.join().ok());
        let last =
            last.filter(|line| !line.is_empty()).map(|line| format!("; last output: {line}"));
        Fault::Call(format!("{} {how}{}", self.program, last.unwrap_or_default()))
    }

    /// Closes its input, and waits for it to exit.
    pub fn finish(mut self) -> Result<()> {
        let _ = self.socket.get_ref().shutdown(std::net::Shutdown::Write);
        match self.child.wait() {
            Ok(status) if status.success() => Ok(()),
            _ => Err(self.ended()),
        }
    }
}
