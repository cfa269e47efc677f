//! Runs collplan and its peers, and reads their figures.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;
use std::time::Instant;

use crate::model::Op;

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

    /// The `median_us` of each case of the plan, in the order of the summary.
    pub fn medians(&self, plan: &str) -> Vec<f64> {
        let rows = summary(&mut self.running(plan));
        assert!(
            rows.iter().all(|row| row["status"] == "ok" && row["verified"] == "true"),
            "{rows:?}"
        );
        rows.iter().map(|row| row["median_us"].parse().unwrap()).collect()
    }
}

/// The rows of `summary.csv` in the run that the command makes.
fn summary(command: &mut Command) -> Vec<HashMap<String, String>> {
    let path = Path::new(output(command).lines().last().unwrap()).join("summary.csv");
    csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect()
}

/// An MPI's launcher, and the OSU collectives that were built against it.
#[derive(Clone)]
pub struct Mpi {
    pub launcher: String,
    folder: PathBuf,
}

impl FromStr for Mpi {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (launcher, folder) = text.split_once(',').ok_or("expected LAUNCHER,FOLDER")?;
        Ok(Self { launcher: launcher.into(), folder: folder.into() })
    }
}

impl Mpi {
    /// OSU on f32, from one `message_bytes` to another. Ranks are pinned if each can have a core.
    pub fn osu(&self, op: Op, ranks: u64, [first, last]: [u64; 2]) -> Command {
        let (program, sizes) = match op {
            Op::AllGather => ("osu_allgather", [first, last]),
            Op::ReduceScatter => ("osu_reduce_scatter_block", [first * ranks, last * ranks]),
            Op::AllToAll => ("osu_alltoall", [first / ranks, last / ranks]),
            _ => ("osu_allreduce", [first, last]),
        };
        let mut command = Command::new(&self.launcher);
        if ranks <= std::thread::available_parallelism().unwrap().get() as u64 {
            command.args(["--bind-to", "core"]);
        } else {
            command.arg("--oversubscribe");
        }
        command.args(["-n", &ranks.to_string()]).arg(self.folder.join(program));
        command.args(["-T", "mpi_float", "-m", &format!("{}:{}", sizes[0], sizes[1])]);
        command
    }

    /// OSU's median, in microseconds, for each of some sizes that double.
    pub fn medians(&self, op: Op, ranks: u64, sizes: &[u64], calls: u32) -> Vec<f64> {
        let mut command = self.osu(op, ranks, [sizes[0], sizes[sizes.len() - 1]]);
        let warmup = (calls / 5).max(2).to_string();
        command.envs(FAIR_MALLOC).args(["-z50", "-i", &calls.to_string(), "-x", &warmup]);
        let printed = output(&mut command);
        let rows = printed.lines().filter(|line| line.starts_with(|c: char| c.is_ascii_digit()));
        let medians = rows.map(|row| row.split_whitespace().last().unwrap().parse().unwrap());
        let medians = Vec::from_iter(medians);
        assert_eq!(medians.len(), sizes.len(), "{command:?}\n{printed}");
        medians
    }
}
