//! Runs collplan and other programs, and reads collplan's figures.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

/// Without these, glibc hands an MPI's large scratch buffers back to the kernel after each call.
pub const FAIR_MALLOC: [(&str, &str); 2] =
    [("MALLOC_MMAP_MAX_", "0"), ("MALLOC_TRIM_THRESHOLD_", "4294967296")];

/// Standard output, of a command that must succeed.
pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// A binary, with a folder for its plans and runs.
pub struct Collplan {
    binary: PathBuf,
    folder: tempfile::TempDir,
}

impl Collplan {
    pub fn new(binary: PathBuf) -> Self {
        Self { binary, folder: tempfile::tempdir().unwrap() }
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        path
    }

    pub fn command(&self, name: &str, subject: &Path) -> Command {
        let mut command = Command::new(&self.binary);
        command.arg(name).arg(subject).arg("--runs-dir").arg(self.folder.path().join("runs"));
        command
    }

    pub fn running(&self, plan: &str) -> Command {
        self.command("run", &self.write("plan.toml", plan))
    }

    /// The rows of `summary.csv`, of a plan whose cases must all be verified.
    pub fn summary(&self, plan: &str) -> Vec<HashMap<String, String>> {
        let printed = output(&mut self.running(plan));
        let path = Path::new(printed.lines().last().unwrap()).join("summary.csv");
        let rows: Vec<HashMap<String, String>> =
            csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect();
        assert!(
            rows.iter().all(|row| row["status"] == "ok" && row["verified"] == "true"),
            "{rows:?}"
        );
        rows
    }

    /// The `median_us` of each case of the plan, in the order of the summary.
    pub fn medians(&self, plan: &str) -> Vec<f64> {
        self.summary(plan).iter().map(|row| row["median_us"].parse().unwrap()).collect()
    }
}
