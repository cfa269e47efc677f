//! A collective beside a matrix product. A stand-in's streams do not slow each other.

use crate::standin::cann::{Cann, Layout};
use crate::standin::{self, nvidia};
use crate::support::*;

const PLAN: &str = "replicates = 1\nwarmup = 2\nsamples = 2\ncalls = 2\nnum_devices = 2\n\
    ops = 'all_reduce'\nbytes_grid = 4096\noverlap = ['none', 'matmul']\nmatmul_size = 32\n";

fn gpus() -> Sandbox {
    Sandbox::new().with("LD_LIBRARY_PATH", nvidia::current())
}

#[test]
fn on_the_host_both_are_timed_alone_and_together() {
    let plan = format!("{PLAN}backend = 'host'\nin_place = true\nbench_mode = ['event', 'kernel']");
    let sandbox = Sandbox::new();
    let run = sandbox.run(&plan, &[]).exits(0).run_dir();
    let summary = run.summary();
    assert_eq!(column(&summary, "status"), ["ok", "ok", "ok", "skipped"]);
    assert_eq!(column(&summary[..2], "matmul_size"), ["", "32"]);
    assert_eq!(summary[0]["collective_slowdown"], "");
    let replicates = run.rows("replicates.csv");
    let own = replicates.iter().find(|row| row["case_id"] == summary[1]["case_id"]).unwrap();
    for (slowdown, together, alone) in [
        ("collective_slowdown", "median_us", "alone_us"),
        ("matmul_slowdown", "matmul_us", "matmul_alone_us"),
    ] {
        assert_close(number(&summary[1], slowdown), number(own, together) / number(own, alone));
    }
    assert_has(&run.text("report.md"), &["## Overlap", "Its slowdown"]);
}

#[test]
fn each_accelerator_times_the_two_streams_apart() {
    let (cann, mut npus) = (Cann::new(Layout::New), Sandbox::new());
    cann.variables().into_iter().for_each(|(name, value)| npus.set(name, value));
    let plan = format!("{PLAN}bench_mode = ['event', 'batch']\nsubmit = ['sequential', 'graph']");
    for (sandbox, backend) in [(gpus(), "nccl"), (npus, "hccl")] {
        let summary = sandbox.run(&plan, &["--backend", backend]).exits(0).run_dir().summary();
        let overlapped = Vec::from_iter(summary.iter().filter(|row| row["overlap"] == "matmul"));
        assert_eq!(overlapped.len(), 4);
        for row in overlapped {
            assert_eq!(row["verified"], "true");
            let product_us = 2.0 + 32.0 * 32.0 * 32.0 / 64e3;
            for (column, expected) in [
                ("median_us", standin::slowest_us("all_reduce", 2, 4096)),
                ("matmul_us", product_us),
                ("collective_slowdown", 1.0),
                ("matmul_slowdown", 1.0),
            ] {
                assert!((number(row, column) - expected).abs() < 0.002, "{column}: {row:?}");
            }
        }
    }
}

#[test]
fn a_wrong_product_or_one_that_ends_too_early_gives_no_time() {
    for (fault, status, reason) in [
        ("wrong,op=projection", "wrong", "the overlapped matmul"),
        ("short_product", "failed", "raise `matmul_size`"),
    ] {
        let flags = ["--backend", "nccl", "--set", "matmul_size=8"];
        let sandbox = gpus().with("STANDIN_FAULT", fault);
        let summary = sandbox.run(PLAN, &flags).exits(3).run_dir().summary();
        assert_eq!(column(&summary, "status"), ["ok", status]);
        assert_has(&summary[1]["reason"], &[reason]);
    }
}

#[test]
fn the_default_size_suits_the_device() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.toml", PLAN.replace("matmul_size = 32", ""));
    for (backend, size) in [("host", 256), ("nccl", 4096)] {
        let planned = sandbox.collplan(&["plan", "plan.toml", "--json", "--backend", backend]);
        assert_eq!(planned.exits(0).json()["cases"][1]["matmul_size"], size);
    }
}
