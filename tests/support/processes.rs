//! Runs the binary in the background, and finds the processes that it has started.

use std::fs::{self, File};
use std::process::{Child, Command, Output};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

use super::{Ended, Sandbox};

/// Far beyond what anything takes on a loaded machine; it only keeps a broken test from hanging.
const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Background<'a> {
    sandbox: &'a Sandbox,
    child: Child,
    output: [tempfile::NamedTempFile; 2],
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < TIMEOUT, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(3));
    }
}

/// Does nothing to a process that has ended meanwhile.
pub fn send(process: Pid, signal: Signal) {
    let _ = rustix::process::kill_process(process, signal);
}

impl Sandbox {
    pub fn start(&self, mut command: Command) -> Background<'_> {
        let output = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        let [stdout, stderr]: [File; 2] = output.each_ref().map(|file| file.reopen().unwrap());
        Background {
            sandbox: self,
            child: command.stdout(stdout).stderr(stderr).spawn().unwrap(),
            output,
        }
    }

    /// The live processes that work in this sandbox's folder, which are all its own.
    pub fn processes(&self) -> Vec<Pid> {
        let folder = self.path("").canonicalize().unwrap();
        let all = fs::read_dir("/proc").unwrap().flatten();
        let own = all.filter(|entry| {
            fs::read_link(entry.path().join("cwd")).is_ok_and(|cwd| cwd.starts_with(&folder))
        });
        own.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)).collect()
    }

    /// Shared memory is anonymous, so it is gone once the processes are.
    #[track_caller]
    pub fn assert_nothing_is_left(&self) {
        assert_eq!(self.processes(), []);
        let named = fs::read_dir("/dev/shm").into_iter().flatten().flatten();
        assert_eq!(
            named.filter(|entry| entry.file_name().to_string_lossy().contains("collplan")).count(),
            0
        );
    }

    /// Waits until the only run has saved that many replicates.
    pub fn wait_for_replicates(&self, count: usize) {
        wait_for("saved replicates", || {
            let saved = self.runs().first()?.text("replicates.csv").matches('\n').count();
            (saved > count).then_some(())
        });
    }
}

impl Background<'_> {
    pub fn id(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// In the order of their ranks.
    pub fn workers(&self) -> Vec<Pid> {
        let id = self.child.id();
        let children =
            fs::read_to_string(format!("/proc/{id}/task/{id}/children")).unwrap_or_default();
        children.split_whitespace().filter_map(|child| Pid::from_raw(child.parse().ok()?)).collect()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    #[track_caller]
    pub fn finish(mut self) -> Ended {
        let status = wait_for("collplan to end", || self.child.try_wait().unwrap());
        let [stdout, stderr] = self.output.each_ref().map(|file| fs::read(file).unwrap());
        self.sandbox.ended(Output { status, stdout, stderr })
    }
}

impl Drop for Background<'_> {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
