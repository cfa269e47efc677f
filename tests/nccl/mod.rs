//! The NCCL back end through the real binary, on stand-ins for NVIDIA's libraries. Their times are
//! a known function of op, size and rank, so a figure on the wrong row fails.

mod against_nccl_tests;
mod choices;
mod collectives;
mod counts;
mod devices;
mod experiments;
mod faults;
mod kernel;
mod log;
mod prometheus;
mod real;
mod script;
mod stack;
mod startup;
mod timing;
mod trace;
mod tuning;
mod used;

use std::fs;

use crate::support::*;

/// The least effort, with the default deadlines.
const BRIEF: &str = "backend = 'nccl'\nreplicates = 1\nwarmup = 2\nsamples = 2\ncalls = 3\n";

const ALL_OPS: &str = "ops = ['all_reduce', 'all_gather', 'reduce_scatter', 'all_to_all', \
    'broadcast', 'reduce', 'send_recv']\n";

/// A node with eight GPUs and a current stack.
fn gpus() -> Sandbox {
    Sandbox::new().with("LD_LIBRARY_PATH", crate::standin::nvidia::current())
}

/// Runs [`BRIEF`] with these keys, which must end with that code and misuse no library.
#[track_caller]
fn run(sandbox: &Sandbox, keys: &str, flags: &[&str], code: i32) -> RunDir {
    let run = sandbox.run(&format!("{BRIEF}{keys}"), flags).exits(code).run_dir();
    let printed = logs(&run);
    assert!(!printed.contains("stand-in misuse"), "{printed}");
    sandbox.assert_nothing_is_left();
    run
}

fn logs(run: &RunDir) -> String {
    let files = fs::read_dir(run.0.join("logs")).into_iter().flatten();
    files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
}

/// Every row is verified and has the stand-in's time: its slowest rank's, or in kernel mode its
/// first's.
#[track_caller]
fn assert_measured(rows: &[Row], count: usize) {
    assert_eq!(rows.len(), count);
    for row in rows {
        assert_eq!((&*row["status"], &*row["verified"]), ("ok", "true"), "{row:?}");
        let [ranks, bytes] = ["num_devices", "message_bytes"].map(|name| number(row, name) as u64);
        let expected = match &*row["bench_mode"] {
            "kernel" => crate::standin::duration_us(&row["op"], ranks, 0, bytes),
            _ => crate::standin::slowest_us(&row["op"], ranks, bytes),
        };
        for figure in ["min_us", "median_us", "max_us"] {
            assert!((number(row, figure) - expected).abs() < 0.0015, "not {expected}: {row:?}");
        }
    }
}
