//! `trace = true`, which on Ascend lists the profiler's kernels.

use super::{Node, assert_known_times};
use crate::support::*;

#[test]
fn every_kernel_is_listed_and_each_collective_is_counted_once() {
    let node = Node::new().with("HCCL_OP_EXPANSION_MODE", "AIV");
    let run = node.run("trace = true\nbytes_grid = '1K'\nwidth = 3").exits(0).run_dir();
    assert_known_times(&run.summary(), 1);
    let kernels = run.rows("kernels.csv");
    assert_eq!(column(&kernels, "kernel"), ["hcom_allGather", "hcom_allGather_AivKernel"]);
    for count in ["expected", "seen", "launches"] {
        assert_eq!(column(&kernels, count), ["3"; 2]);
    }
    assert_eq!(column(&run.rows("trace.csv"), "algorithm"), ["MESH-HD"]);
}

#[test]
fn kernel_mode_records_the_algorithm_and_the_engine_of_each_size_from_its_own_profiles() {
    let plan = "bench_mode = 'kernel'\nbytes_grid = ['1K', '64K', '1M']\n\
                env = { HCCL_OP_EXPANSION_MODE = 'AIV', HCCL_ALGO = 'level0:NA;level1:ring' }";
    let node = Node::new();
    let ended = node.run(plan).exits(0).says(&["MODE=AIV was not used where all_gather ran with"]);
    let summary = ended.run_dir().summary();
    assert_known_times(&summary, 3);
    assert_eq!(column(&summary, "algorithm"), ["MESH-HD", "MESH-RING", "MESH-RING"]);
    assert_eq!(column(&summary, "protocol"), ["AIV", "AIV", "AI_CPU"]);
    assert_eq!(column(&summary, "unused_setting"), ["HCCL_ALGO", "", "HCCL_OP_EXPANSION_MODE"]);
}

#[test]
fn a_projection_lists_its_products() {
    let node = Node::new();
    let plan = "trace = true\nops = 'projection'\nformulation = 'linear'\ntokens = 1\nlayers = 3\n\
                in_features = 16\nout_features = 16";
    let kernels = node.run(plan).exits(0).says(&["tracing ranks 0"]).run_dir().rows("kernels.csv");
    let [row] = &kernels[..] else { panic!("{kernels:?}") };
    assert_eq!([&row["kernel"], &row["expected"], &row["seen"]], ["aclnnMm_MatMulV2", "", "3"]);
}

#[test]
fn a_failing_export_is_a_missed_expectation_and_costs_no_timing() {
    let node = Node::new().failing("msprof_fail");
    let run = node.run("trace = true").exits(1).says(&["missed by 3 of 3 cases"]).run_dir();
    assert_known_times(&run.summary(), 3);
    assert_has(&run.rows("kernels.csv")[0]["problem"], &["injected export error"]);
}
