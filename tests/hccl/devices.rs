//! The NPUs' state from DCMI, and the cost of starting HCCL.

use super::Node;
use crate::support::*;

#[test]
fn each_visible_npu_is_read_and_what_is_planted_is_named() {
    let faults =
        "power_cap,device=5,factor=0.5;link_errors,device=2,factor=40;init_memory,factor=400";
    let node = Node::new().with("ASCEND_RT_VISIBLE_DEVICES", "2,5").failing(faults);
    let run = node.run("").exits(0).run_dir();
    let rows = run.rows("devices.csv");
    for (name, expected) in [
        ("clock_mhz", ["1802", "903"]),
        ("throttle", ["none", "power_cap"]),
        ("power_w", ["302.0", "305.0"]),
        ("temperature_c", ["52", "55"]),
        ("ecc_uncorrected", ["0", "0"]),
        ("other_processes", ["0", "0"]),
    ] {
        assert_eq!(column(&rows, name), expected, "{name}");
    }
    assert_has(&run.text("report.md"), &["ran at 903 MHz", "link errors (hccs"]);
    assert_eq!(column(&run.rows("startup.csv"), "device_memory_bytes"), ["419430400"]);
}

#[test]
fn the_clock_of_idle_cores_is_left_empty_and_so_is_all_without_dcmi() {
    let node = Node::new().failing("idle");
    let rows = node.run("").exits(0).run_dir().rows("devices.csv");
    assert_eq!(
        ["clock_mhz", "temperature_c"].map(|it| column(&rows, it)),
        [["", ""], ["50", "51"]]
    );
    std::fs::remove_file(node.cann.driver_libraries().join("libdcmi.so")).unwrap();
    assert!(!node.run("").exits(0).run_dir().0.join("devices.csv").exists());
}
