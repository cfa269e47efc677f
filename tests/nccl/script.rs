//! The logic of `scripts/gpu-check.sh`, with stand-ins for the GPUs, nvidia-smi, nccl-tests and PyTorch.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use super::gpus;
use crate::support::*;

const SMALLER: &str = "--set 'bytes_grid=[1024,65536]' --set replicates=1 --set warmup=2 \
    --set samples=1 --set layers=2 --set matmul_size=16 --set in_features=16 --set out_features=8 \
    --set sessions.small_samples=1";

/// Prints a row with the time of [`fast_gpus`], or twice that for the op and size in `$SLOW`.
const NCCL_TESTS: &str = r#"
case ${0##*/} in
all_reduce_perf) op=0 parts=1 ;;
all_gather_perf) op=1 parts=$8 ;;
reduce_scatter_perf) op=2 parts=$8 ;;
alltoall_perf) op=3 parts=1 ;;
esac
[ "$1 $3 $4 $7" = "-b -e 512M -t" ] || exit 1
ns=$((5000 + 1000 * op + 100 * $8 + $2 / parts / 8 + ($8 > 1 ? 700 : 0)))
[ $op = 0 ] && ns=$((ns / 2))
[ "$op $2" = "$SLOW" ] && ns=$((2 * ns))
echo "$2 256 float sum -1 $((ns / 1000)).$(printf %03d $((ns % 1000))) 0.1 0.0 0 0.5 2.0"
"#;

/// The stand-ins take 2.502 and 2.516 us for the slower projection.
fn check(sandbox: Sandbox, pytorch_us: f64) -> Ended {
    let collplan = env!("CARGO_BIN_EXE_collplan");
    let tests = ["all_reduce_perf", "all_gather_perf", "reduce_scatter_perf", "alltoall_perf"];
    let others = [
        ("small", format!("[ $1 = run ] && set -- \"$@\" {SMALLER}\nexec '{collplan}' \"$@\"")),
        ("nvidia-smi", "echo 00000000:1A:00.0, ${SMI_MHZ:-1400}, 2600, 290.1, 700.00, 50".into()),
        ("python", format!("[ $2 = linear ] && echo 9 us/layer || echo {pytorch_us} us/layer")),
    ];
    for (name, text) in tests.map(|name| (name, NCCL_TESTS.to_owned())).into_iter().chain(others) {
        let path = sandbox.write(name, format!("#!/bin/sh\n{text}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut script = sandbox.program(shipped("scripts/gpu-check.sh"));
    script
        .env("PATH", format!("{}:{}", sandbox.path("").display(), std::env::var("PATH").unwrap()));
    script.env("PYTHON", sandbox.path("python")).env("COLLPLAN_PORT", port.to_string());
    sandbox.ended(script.args(["./small", "."]).output().unwrap())
}

/// Two GPUs whose all_reduce is twice as fast as the stand-in's usual one, as `event_floor` needs.
fn fast_gpus() -> Sandbox {
    let faults = "slow,op=all_reduce,factor=0.5;init_memory,factor=100";
    gpus().with("STANDIN_DEVICES", "2").with("STANDIN_FAULT", faults)
}

#[test]
fn every_check_passes_on_working_gpus() {
    let said = ["all_to_all, 65536 bytes: 1.000 times the time of", "8 tokens: 1.027"];
    let ended = check(fast_gpus(), 2.45).says(&said).exits(0);
    assert_eq!(ended.stdout.matches("passed ").count(), 15);
}

#[test]
fn one_op_and_size_that_differs_from_nccl_tests_fails_the_comparison() {
    let ended = check(fast_gpus().with("SLOW", "1 65536"), 2.45).exits(1).says(&[
        "FAILED    all_gpus_against_nccl_tests",
        "all_gather, 65536 bytes: 0.500 times the time of nccl-tests: MISSED",
        "1 failed",
    ]);
    assert_eq!(ended.stdout.matches("MISSED").count(), 1);
}

#[test]
fn a_missed_figure_or_a_wrong_result_fails_its_check() {
    let faulty = gpus().with("STANDIN_DEVICES", "1").with("STANDIN_FAULT", "wrong,op=broadcast");
    check(faulty.with("SMI_MHZ", "900"), 2.3).exits(1).says(&[
        "FAILED    shared_gpu",
        "left out  own_gpus",
        "FAILED    every_kind",
        "FAILED    event_floor",
        "FAILED    one_gpu_against_nccl_tests",
        "left out  all_gpus_against_nccl_tests",
        "FAILED    against_pytorch",
        "clock_mhz: 1400, of 630 to 945: MISSED",
        "6 failed",
    ]);
}
