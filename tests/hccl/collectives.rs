//! Every op, mode and dtype, what each chip lacks, and the choice of devices.

use super::*;

#[test]
fn the_smoke_plan_goes_through_every_op_and_mode_in_both_layouts() {
    for layout in [Layout::Old, Layout::New] {
        let flags = ["--set", "replicates=1", "--set", "samples=2"];
        let node = Node::of(layout);
        let run = node.run_file(&shipped("plans/hccl-smoke.toml"), &flags).exits(0).run_dir();
        let summary = run.summary();
        assert_known_times(&summary, 7 * 3 * 3 + 4 * (3 + 1 + 3));
        assert!(column(&summary, "backend").iter().all(|&backend| backend == "hccl"));
    }
}

#[test]
fn an_odd_group_moves_odd_sizes_of_every_dtype() {
    let node = Node::new();
    let plan = format!(
        "ops = {:?}\nnum_devices = 3\nbytes_grid = 1001\ndtype = ['bf16', 'f16', 'f32', 'i8', 'i32']",
        crate::standin::OPS
    );
    assert_known_times(&node.run(&plan).exits(0).run_dir().summary(), 7 * 5);
}

#[test]
fn what_a_chip_lacks_is_skipped_with_the_reason() {
    let one_rank = "num_devices = 1\nops = 'broadcast'\nbench_mode = 'kernel'";
    for (soc, sweep, reason) in [
        (
            "Ascend910_9391",
            "ops = 'all_reduce'\ndtype = 'f64'",
            "no f64 all_reduce on Ascend910_9391",
        ),
        ("Ascend910B3", "in_place = true", "does not document all_gather in place"),
        ("Ascend910B3", one_rank, "one HCCL rank only copies"),
        ("Ascend910A", "dtype = 'bf16'", "no bf16 on Ascend910A"),
        ("Ascend910A", "num_devices = 3", "no groups of 3 on Ascend910A"),
        ("Ascend310P3", "ops = 'broadcast'", "no broadcast on Ascend310P3"),
    ] {
        let node = Node::new().with("STANDIN_SOC", soc);
        let plan = format!("bytes_grid = '1K'\ndtype = 'f64'\n[[sweep]]\n[[sweep]]\n{sweep}");
        let summary = node.run(&plan).exits(0).run_dir().summary();
        assert_known_times(&with_status(&summary, "ok"), 1);
        assert_has(&with_status(&summary, "skipped")[0]["reason"], &[reason]);
    }
}

#[test]
fn devices_chooses_the_npus_and_the_first_of_them_profiles() {
    let node = Node::new();
    let run = node.run("devices = [9, 8]\nbench_mode = 'kernel'").exits(0).run_dir();
    assert_known_times(&run.summary(), 3);
    assert_eq!([9, 8, 0].map(|id| node.cann.logged(&format!("session on device {id}"))), [1, 0, 0]);
    let devices = &run.manifest()["nodes"][0]["devices"];
    assert_eq!([0, 1].map(|at| devices[at]["physical_id"].as_integer()), [Some(109), Some(108)]);
    node.run("devices = [0, 16]").exits(4).says(&["names NPU 16", "0-15"]);
}

#[test]
fn groups_that_run_at_once_each_profile_their_first_device() {
    let node = Node::new().with("STANDIN_DEVICES", "4");
    let run = node.run("placement = 'concurrent'\nbench_mode = 'kernel'").exits(0).run_dir();
    assert_known_times(&run.summary(), 3);
    assert_eq!([0, 1, 2].map(|id| node.cann.logged(&format!("session on device {id}"))), [1, 0, 1]);
}

#[test]
fn kernel_mode_profiles_the_first_visible_device() {
    let node = Node::new().with("ASCEND_RT_VISIBLE_DEVICES", "2,3");
    let run = node.run("bench_mode = ['event', 'kernel']").exits(0).run_dir();
    assert_known_times(&run.summary(), 6);
    assert_eq!([2, 0].map(|id| node.cann.logged(&format!("session on device {id}"))), [1, 0]);
    assert_eq!(run.manifest()["nodes"][0]["devices"][1]["physical_id"].as_integer(), Some(103));
}

#[test]
fn a_batch_does_not_pay_for_a_launch_on_an_idle_device() {
    let node = Node::new().with("STANDIN_IDLE_NS", "50000");
    let run = node.run("bench_mode = 'batch'\ncalls = 1").exits(0).run_dir();
    assert_known_times(&run.summary(), 3);
    assert_eq!(run.manifest()["nodes"][0]["methods"]["batch"].as_integer(), Some(2));
}

#[test]
fn ranks_cannot_share_an_npu() {
    Node::new().run("devices = [0]\nshare_device = true").exits(3).says(&["`share_device` cannot"]);
}

#[test]
fn auto_chooses_hccl_and_init_writes_a_plan_that_fits_the_chip() {
    for (soc, has_grid, dtype) in [
        ("Ascend910_9391", true, "bf16"),
        ("Ascend910B3", false, "bf16"),
        ("Ascend910A", false, "f16"),
    ] {
        let node = Node::new().with("STANDIN_SOC", soc).with("STANDIN_DEVICES", "2");
        node.sandbox.collplan(&["init"]).exits(0).says(&["2 ranks on hccl"]);
        let plan = std::fs::read_to_string(node.sandbox.path("plan.toml")).unwrap();
        assert_eq!(plan.contains("\ngrid_shape = [48, 8, 2]\n"), has_grid, "{plan}");
        let flags = ["--backend", "auto", "--set", "bytes_grid=1K", "--set", "replicates=1"];
        let run = node.run_file("plan.toml", &flags).exits(0).says(&["auto chose hccl"]).run_dir();
        assert_known_times(&run.summary(), 4);
        assert_eq!(run.summary()[0]["dtype"], dtype);
    }
}
