//! Launches on a busy machine.

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::support::processes::wait_for;
use crate::support::*;

#[test]
fn every_row_says_how_busy_the_machine_was() {
    let plan = "backend = 'host'\nops = 'all_gather'\nnum_devices = 2\nbytes_grid = '1K'\nreplicates = 1\n\
                bench_mode = ['event', 'kernel']\n[[variant]]\nname = 'own'\n[[variant]]\nname = 'command'\n\
                command = ['echo', '5', '{bench_mode}']\nresult = { regex = '([0-9.]+)', unit = 'us' }";
    let sandbox = Sandbox::new();
    let run = sandbox.run(plan, &[]).exits(0).run_dir();
    let rows = run.rows("replicates.csv");
    assert_eq!(rows.len(), 4);
    for row in rows {
        assert!(["load", "elapsed_ms", "steal_ms"].iter().all(|it| number(&row, it) >= 0.0));
    }
    assert_has(&run.text("report.md"), &["load average up to"]);
}

/// Two ranks that take turns on one CPU are what gave readings of 0.7 ms.
#[test]
fn a_disturbed_case_is_measured_again_twice_and_then_kept_with_a_mark() {
    let cpus = sched_getaffinity(None).unwrap();
    if cpus.count() < 2 || !std::path::Path::new("/proc/thread-self/schedstat").exists() {
        return eprintln!("this needs two CPUs, and a kernel that counts the waits for them");
    }
    let plan = "backend = 'host'\nops = 'all_gather'\nnum_devices = 2\nreplicates = 1\nsamples = 10\n\
                bytes_grid = { from = 64, to = 256, step = 64 }\n";
    let mut one = CpuSet::new();
    one.set((0..CpuSet::MAX_CPU).find(|&cpu| cpus.is_set(cpu)).unwrap());
    // On a loaded machine the test itself may come too late to move the workers.
    let (ended, rows) = wait_for("a disturbed run", || {
        let sandbox = Sandbox::new();
        sandbox.write("plan.toml", plan);
        let mut running = sandbox.start(sandbox.command(&["run", "plan.toml"]));
        while running.is_running() {
            // The worker before the run's directory is the probe, which must see both CPUs.
            if !sandbox.runs().is_empty() {
                for worker in running.workers() {
                    // It may have ended.
                    let _ = sched_setaffinity(Some(worker), &one);
                }
            }
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        let ended = running.finish().exits(0);
        let rows = ended.run_dir().rows("replicates.csv");
        column(&rows, "disturbed").contains(&"true").then_some((ended, rows))
    });
    ended.says(&["measured again", "kept though disturbed"]);
    let first = rows.iter().position(|row| row["disturbed"] == "true").unwrap();
    assert_eq!(rows[first]["discarded_us"].split(' ').count(), 2);
    assert!(rows[first + 1..].iter().all(|row| row["discarded_us"].is_empty()));
    assert_eq!(column(&rows, "samples"), ["10"; 4]);
}
