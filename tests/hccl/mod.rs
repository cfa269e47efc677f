//! The HCCL back end, through the real binary on a stand-in for CANN. Its times are a known
//! function of op, size and rank, so a time on the wrong row fails.

mod collectives;
mod devices;
mod faults;
mod kernel;
mod merge;
mod stack;
mod submission;
mod tables;
mod trace;

use crate::standin::cann::{Cann, Layout};
use crate::support::*;

/// A node with CANN installed and its `set_env.sh` sourced.
struct Node {
    cann: Cann,
    sandbox: Sandbox,
}

impl Node {
    fn new() -> Self {
        Self::of(Layout::New)
    }

    fn of(layout: Layout) -> Self {
        let (cann, mut sandbox) = (Cann::new(layout), Sandbox::new());
        cann.variables().into_iter().for_each(|(name, value)| sandbox.set(name, value));
        Self { cann, sandbox }
    }

    fn with(mut self, name: &str, value: &str) -> Self {
        self.sandbox.set(name, value);
        self
    }

    /// `ONCE` in the text makes that fault happen only once.
    fn failing(self, fault: &str) -> Self {
        let once = format!("once={}", self.sandbox.path("struck").display());
        self.with("STANDIN_FAULT", &fault.replace("ONCE", &once))
    }

    /// A short plan on two devices. The keys in `plan` replace its own.
    fn write_plan(&self, plan: &str) {
        let defaults = "backend = 'hccl'\nnum_devices = 2\nreplicates = 1\nsamples = 2\nwarmup = 2\n\
                        calls = 2\nops = 'all_gather'\nbytes_grid = ['1K', '2K', '4K']";
        let mut table: toml::Table = defaults.parse().unwrap();
        table.extend(plan.parse::<toml::Table>().unwrap());
        self.sandbox.write("plan.toml", table.to_string());
    }

    /// Also asserts that the stand-in saw none of Huawei's rules broken, and that nothing is left.
    #[track_caller]
    fn run(&self, plan: &str) -> Ended {
        self.write_plan(plan);
        self.run_file("plan.toml", &[])
    }

    #[track_caller]
    fn run_file(&self, file: &str, flags: &[&str]) -> Ended {
        let ended = self.sandbox.collplan(&[&["run", file], flags].concat());
        let runs = self.sandbox.runs();
        for log in runs.iter().flat_map(|run| run.0.join("logs").read_dir().unwrap()) {
            let text = std::fs::read_to_string(log.unwrap().path()).unwrap();
            assert!(!text.contains("stand-in misuse"), "{text}");
        }
        processes::wait_for("every process to end", || {
            self.sandbox.processes().is_empty().then_some(())
        });
        ended
    }
}

/// The stand-in's time for a row: of the first rank in kernel mode, otherwise of the slowest.
fn known_us(row: &Row) -> f64 {
    let [ranks, bytes] = ["num_devices", "message_bytes"].map(|column| number(row, column) as u64);
    match row["bench_mode"].as_str() {
        "kernel" => crate::standin::duration_us(&row["op"], ranks, 0, bytes),
        _ => crate::standin::slowest_us(&row["op"], ranks, bytes),
    }
}

/// Asserts that there are that many rows, and that every sample of each took the known time.
#[track_caller]
fn assert_known_times(rows: &[Row], count: usize) {
    assert_eq!(rows.len(), count);
    for row in rows {
        assert_eq!((&*row["status"], &*row["verified"]), ("ok", "true"), "{row:?}");
        for column in ["min_us", "max_us"] {
            assert!((number(row, column) - known_us(row)).abs() < 1e-3, "{row:?}");
        }
    }
}

fn with_status(rows: &[Row], status: &str) -> Vec<Row> {
    rows.iter().filter(|row| row["status"] == status).cloned().collect()
}
