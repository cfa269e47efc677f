//! The devices' state under load, and the cause that it gives.

use super::{BRIEF, assert_measured, gpus, logs, run};
use crate::support::*;

const KEYS: &str = "ops = 'all_gather'\nnum_devices = 2\nbytes_grid = ['1K', '2K', '4K', '8K']\n";
const SLOW: &str = "slow,op=all_gather,factor=2";

fn with_faults(sandbox: &mut Sandbox, faults: &str) -> RunDir {
    sandbox.set("STANDIN_FAULT", faults);
    run(sandbox, KEYS, &["--set", "replicates=2"], 0)
}

fn device_causes(causes: &serde_json::Value) -> Vec<String> {
    let own = causes.as_array().unwrap().iter().filter(|cause| cause["kind"] == "device");
    own.map(|cause| cause["sentence"].as_str().unwrap().into()).collect()
}

fn in_diff(sandbox: &Sandbox, old: &RunDir, new: &RunDir) -> Vec<String> {
    let diff = sandbox.collplan(&["diff", old.name(), new.name(), "--json"]).json();
    device_causes(&diff["findings"][0]["causes"])
}

fn in_run(sandbox: &Sandbox, run: &RunDir) -> Vec<String> {
    device_causes(&sandbox.collplan(&["show", run.name(), "--json"]).json()["causes"])
}

#[test]
fn each_gpu_is_read_under_load_and_its_earlier_errors_do_not_count() {
    let sandbox = gpus().with("CUDA_VISIBLE_DEVICES", "5,7");
    let run = run(&sandbox, KEYS, &["--redact"], 0);
    assert_measured(&run.summary(), 4);
    let rows = run.rows("devices.csv");
    for (name, expected) in [
        ("host", ["host0", "host0"]),
        ("device", ["0", "1"]),
        ("clock_mhz", ["1405", "1407"]),
        ("memory_clock_mhz", ["2605", "2607"]),
        ("throttle", ["none", "none"]),
        ("power_w", ["305.0", "307.0"]),
        ("power_limit_w", ["705.0", ""]),
        ("temperature_c", ["55", "57"]),
        ("ecc_corrected", ["0", "0"]),
        ("link_errors", ["0", "0"]),
        ("other_processes", ["0", "0"]),
    ] {
        assert_eq!(column(&rows, name), expected, "{name}");
    }
    assert_has(
        &run.text("report.md"),
        &["| host0 | 1 | 1407 | 2607 | none | 307 | 57 | 0 | 0 | 0 |"],
    );
    run.edit("devices.csv", |text| text.replace("1407", "1408"));
    sandbox.collplan(&["verify", run.name()]).says(&["devices.csv has changed"]);
}

#[test]
fn each_planted_fault_is_named_in_the_diff_and_in_the_run_and_nothing_else_is() {
    let mut sandbox = gpus();
    let healthy = with_faults(&mut sandbox, "");
    for (fault, said) in [
        ("power_cap,device=1,factor=0.5", &["Device 1 of", "701 MHz in 2 of 2", "power_cap"][..]),
        ("thermal,factor=0.8", &["Device 0 of", "thermal", "91 C", "Likewise 1 of"]),
        ("link_errors,device=0,factor=40", &["Device 0 of", "link errors (nvlink_replay="]),
        ("bad_ecc_errors,device=1", &["Device 1 of", "uncorrected ECC error"]),
        ("other_process,device=1", &["Device 1 of", "another process"]),
        ("idle,device=1", &[]),
        ("power_cap,device=2,factor=0.5", &[]),
    ] {
        let new = with_faults(&mut sandbox, &format!("{SLOW};{fault}"));
        for causes in [in_diff(&sandbox, &healthy, &new), in_run(&sandbox, &new)] {
            assert_eq!(causes.len(), usize::from(!said.is_empty()), "{fault}: {causes:?}");
            assert_has(&causes.concat(), said);
        }
    }
}

#[test]
fn a_power_cap_that_was_there_before_is_no_cause_and_one_that_went_explains_a_gain() {
    let (mut sandbox, cap) = (gpus(), "power_cap,device=1,factor=0.5");
    let [old, new, free] =
        [cap, &format!("{cap};{SLOW}"), ""].map(|faults| with_faults(&mut sandbox, faults));
    assert!(in_diff(&sandbox, &old, &new).is_empty());
    assert_has(&in_diff(&sandbox, &new, &free)[0], &["In the old run: Device 1 of", "701 MHz"]);
}

#[test]
fn what_cannot_be_read_is_empty_and_costs_no_measurement() {
    let sandbox = gpus().with("STANDIN_FAULT", "no_sensors,device=0;sensor_hang,device=1");
    let run = run(&sandbox, KEYS, &["--set", "timeout=4s"], 0);
    assert_measured(&run.summary(), 4);
    let rows = run.rows("devices.csv");
    assert_eq!(
        ["device", "throttle", "link_errors"].map(|it| column(&rows, it)),
        [["0"], [""], [""]]
    );
    assert_has(&logs(&run), &["its driver does not answer"]);
}

#[test]
fn ranks_that_share_a_gpu_are_no_other_processes() {
    let sandbox = gpus().with("STANDIN_FAULT", "other_process");
    let run = run(&sandbox, &format!("{KEYS}devices = [0]\nshare_device = true"), &[], 0);
    assert_eq!(column(&run.rows("devices.csv"), "other_processes"), ["0"]);
    assert_eq!(column(&run.rows("startup.csv"), "device_memory_bytes"), [""]);
}

#[test]
fn a_crash_while_the_devices_are_read_fails_the_case_that_was_repeated() {
    // Two verifying calls, two of warm-up and two samples come first.
    let sandbox = gpus().with("STANDIN_FAULT", "crash,op=all_gather,rank=1,skip=6");
    let plan = format!("{BRIEF}ops = 'all_gather'\nnum_devices = 2\nbytes_grid = '1K'");
    let rows = sandbox.run(&plan, &[]).exits(3).run_dir().summary();
    assert!(rows[0]["reason"].contains("rank 1"), "{rows:?}");
}
