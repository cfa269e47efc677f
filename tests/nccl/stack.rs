//! What is found, recorded and chosen, and what is said when something is missing.

use super::{BRIEF, assert_measured, gpus, run};
use crate::standin::nvidia;
use crate::support::*;

const ONE_CASE: &str = "ops = 'all_reduce'\nnum_devices = 2\nbytes_grid = 1024\n";

fn node(run: &RunDir) -> toml::Value {
    run.manifest()["nodes"][0].clone()
}

#[test]
fn the_manifest_holds_the_stack_and_the_physical_gpus() {
    let sandbox = gpus().with("CUDA_VISIBLE_DEVICES", "2,7,5,4");
    let node = node(&run(&sandbox, &format!("{ONE_CASE}devices = [3, 1]"), &[], 0));
    let versions = toml::toml! { cuda = "13.0" driver = "580.65.06" firmware = "96.00.74.00.01" nccl = "2.28.9" };
    assert_eq!(node["versions"], versions.into());
    let first = toml::toml! {
        index = 3 physical_id = 4 model = "Stand-in GPU" pci_bus_id = "0000:1E:00.0"
        memory_bytes = 17179869184_i64 firmware = "96.00.74.00.01"
        sm_clock_mhz = 1404 max_sm_clock_mhz = 1904 memory_clock_mhz = 2604 max_memory_clock_mhz = 3104
        power_limit_w = 704.0 persistence_mode = false
    };
    assert_eq!(node["devices"][0], first.into());
    assert_eq!(node["devices"][1]["physical_id"].as_integer(), Some(7));
    assert_eq!(node["devices"][1].get("power_limit_w"), None);
    assert_eq!(node["environment"]["CUDA_VISIBLE_DEVICES"].as_str(), Some("2,7,5,4"));
    let loaded = nvidia::current().canonicalize().unwrap().join("libnccl.so.2");
    assert_eq!(node["libraries"]["nccl"].as_str(), loaded.to_str());
}

#[test]
fn the_run_id_follows_the_driver_the_library_and_the_tuning() {
    let hash = |sandbox: Sandbox, keys: &str| {
        run(&sandbox, &format!("{ONE_CASE}{keys}"), &[], 0).manifest()["stack_hash"].clone()
    };
    let usual = hash(gpus(), "");
    assert_eq!(hash(gpus().with("NCCL_DEBUG", "INFO").with("COLLPLAN_CUPTI", "/none"), ""), usual);
    assert_ne!(hash(gpus().with("STANDIN_DRIVER", "590.44.01"), ""), usual);
    assert_ne!(hash(gpus().with("NCCL_PROTO", "LL"), ""), usual);
    assert_ne!(hash(gpus(), &format!("library = {:?}", nvidia::nccl(23207))), usual);
}

#[test]
fn nccl_conf_is_recorded_as_nccl_reads_it() {
    let mut sandbox = gpus().with("NCCL_ALGO", "Ring");
    let lines = "# NCCL_BUFFSIZE=1\r\nNCCL_ALGO=Tree\r\nNCCL_PROTO=LL\r\nNCCL_PROTO=Simple\r\nNCCL_NTHREADS = 64\r\n";
    sandbox.set("NCCL_CONF_FILE", sandbox.write("site.conf", lines));
    let tuning = &node(&run(&sandbox, ONE_CASE, &[], 0))["tuning"];
    let found = ["NCCL_ALGO", "NCCL_PROTO", "NCCL_BUFFSIZE", "NCCL_NTHREADS"]
        .map(|name| tuning.get(name).and_then(toml::Value::as_str));
    assert_eq!(found, [Some("Ring"), Some("LL"), None, None]);
}

#[test]
fn a_broken_nvml_costs_only_its_facts() {
    let sandbox = gpus().with("STANDIN_DRIVER", "");
    let run = run(&sandbox, ONE_CASE, &[], 0);
    assert_measured(&run.summary(), 1);
    assert_has(node(&run)["system"]["nvml_error"].as_str().unwrap(), &["version mismatch"]);
}

#[test]
fn what_cannot_be_used_exits_4_and_says_why() {
    let too_old = format!("library = {:?}", nvidia::nccl(21701));
    let not_nccl = format!("library = {:?}", nvidia::current().join("libcupti.so.13"));
    for (sandbox, keys, cause) in [
        (gpus(), "library = '/opt/none/libnccl.so.2'", &["tried", "/opt/none/libnccl.so.2"][..]),
        (gpus(), &too_old, &["2.17.1", "2.18 or later"]),
        (gpus(), &not_nccl, &["has no ncclGetVersion"]),
        (gpus(), "devices = [1, 8]", &["GPU 8"]),
        (gpus().with("CUDA_VISIBLE_DEVICES", ""), "", &["finds no GPU", "CUDA_VISIBLE_DEVICES"]),
        (gpus().with("STANDIN_CUDA_STATUS", "803"), "", &["cuInit", "SYSTEM_DRIVER_MISMATCH"]),
        (gpus().with("NCCL_COMM_BLOCKING", "0"), "", &["NCCL_COMM_BLOCKING=0"]),
    ] {
        sandbox.run(&format!("{BRIEF}{ONE_CASE}{keys}"), &[]).exits(4).says(cause);
        assert!(sandbox.runs().is_empty());
    }
}

#[test]
fn auto_takes_nccl_where_a_case_fits_and_never_hides_a_broken_driver() {
    let plan = format!("{BRIEF}{ONE_CASE}");
    let auto = |sandbox: &Sandbox| sandbox.run(&plan, &["--backend", "auto"]);
    auto(&gpus()).exits(0).says(&["auto chose nccl", "hccl is absent"]);
    auto(&gpus().with("STANDIN_DEVICES", "1")).exits(4).says(&[
        "has accelerators",
        "no case fits nccl",
        "--backend host",
    ]);
    auto(&gpus().with("CUDA_VISIBLE_DEVICES", ""))
        .exits(0)
        .says(&["auto chose host", "nccl is absent"]);
    auto(&gpus().with("STANDIN_CUDA_STATUS", "803")).exits(4).says(&["--backend host"]);
}

#[test]
fn doctor_shows_the_stack() {
    let said = ["nccl: ready", "8 devices", "nccl: 2.28.9", "driver: 580.65.06", "libcupti.so.13"];
    gpus().collplan(&["doctor"]).exits(0).says(&said);
}
