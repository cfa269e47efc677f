//! The logic of `scripts/gpu-check.sh`, with stand-ins for the GPUs, nccl-tests and PyTorch.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use super::gpus;
use crate::support::*;

const SMALLER: &str = "--set bytes_grid=1024 --set replicates=1 --set warmup=2 --set samples=1 \
    --set layers=2 --set in_features=16 --set out_features=8 --set sessions.small_samples=1";

/// The stand-ins take 2.614 us for the one-rank all_reduce when they are twice as fast, and
/// 2.502 and 2.516 us for the slower projection.
fn check(sandbox: Sandbox, nccl_tests_us: f64, pytorch_us: f64) -> Ended {
    let collplan = env!("CARGO_BIN_EXE_collplan");
    for (name, text) in [
        ("small", format!("[ $1 = run ] && set -- \"$@\" {SMALLER}\nexec '{collplan}' \"$@\"")),
        ("all_reduce_perf", format!("echo $2 256 float sum -1 {nccl_tests_us} 0.1 0.0 0 0.5 2.0")),
        ("python", format!("[ $2 = linear ] && echo 9 us/layer || echo {pytorch_us} us/layer")),
    ] {
        let path = sandbox.write(name, format!("#!/bin/sh\n{text}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut script = sandbox.program(shipped("scripts/gpu-check.sh"));
    script.env("PYTHON", sandbox.path("python")).env("COLLPLAN_PORT", port.to_string());
    sandbox.ended(script.args(["./small", "."]).output().unwrap())
}

#[test]
fn every_check_passes_on_sound_gpus() {
    let fast =
        gpus().with("STANDIN_DEVICES", "2").with("STANDIN_FAULT", "slow,op=all_reduce,factor=0.5");
    let ended =
        check(fast, 2.6, 2.45).says(&["1.005 times the time of", "8 tokens: 1.027"]).exits(0);
    assert_eq!(ended.stdout.matches("passed ").count(), 9);
}

#[test]
fn a_missed_figure_or_a_wrong_result_fails_its_check() {
    let faulty = gpus().with("STANDIN_DEVICES", "1").with("STANDIN_FAULT", "wrong,op=broadcast");
    check(faulty, 5.1, 2.3).exits(1).says(&[
        "FAILED    shared_gpu",
        "left out  own_gpus",
        "FAILED    event_floor",
        "FAILED    against_nccl_tests",
        "FAILED    against_pytorch",
        "4 failed",
    ]);
}
