//! NVIDIA's own libraries, as far as they work without a GPU.

use std::env;

use super::gpus;
use crate::support::assert_has;

#[test]
#[ignore = "needs the real NCCL and CUPTI"]
fn the_real_libraries_load_and_nccl_gives_its_version() {
    let [nccl, cupti] = ["COLLPLAN_REAL_NCCL", "COLLPLAN_REAL_CUPTI"]
        .map(|name| env::var(name).expect("set by .ci/vendor.sh"));
    // Only the probe runs: the driver is still the stand-in.
    let folders =
        [std::path::Path::new(&nccl).parent().unwrap(), &crate::standin::nvidia::current()];
    let sandbox = gpus()
        .with("LD_LIBRARY_PATH", env::join_paths(folders).unwrap())
        .with("COLLPLAN_CUPTI", cupti);
    let found = sandbox.collplan(&["doctor", "--json"]).exits(0).json();
    let backends = found["backends"].as_array().unwrap();
    let stack = backends.iter().find(|stack| stack["backend"] == "nccl").unwrap();
    assert_eq!(stack["versions"]["nccl"], "2.32.7", "{stack}");
    assert_eq!(stack["libraries"]["nccl"], nccl);
    // CUPTI is first called once its whole table has loaded, and turns down a stand-in driver.
    assert_has(&stack["gaps"].to_string(), &["cuptiGetVersion returned"]);
}
