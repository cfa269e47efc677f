//! Start-up in the run, the report and the diff.

use super::{gpus, run};
use crate::support::*;

const KEYS: &str = "ops = 'all_gather'\nnum_devices = [2, 3]\nbytes_grid = ['1K', '2K']\n";

#[test]
fn a_slower_and_larger_communicator_is_shown_and_does_not_fail_the_diff() {
    let keys = format!(
        "{KEYS}[[variant]]\nname = 'old'\nenv.STANDIN_FAULT = 'init_memory,factor=100'\n\
         [[variant]]\nname = 'new'\nenv.STANDIN_FAULT = 'init_memory,rank=1,ranks=2,factor=300;\
         init_memory,rank=0,factor=100;init_slow,rank=1,ranks=2,factor=0.4'"
    );
    let sandbox = gpus();
    let run = run(&sandbox, &keys, &["--set", "replicates=2"], 0);
    let rows = run.rows("startup.csv");
    assert_eq!(rows.len(), 8);
    for row in &rows {
        let is_planted = row["variant"] == "new" && row["ranks"] == "0-1";
        let mib = if is_planted { 300.0 } else { 100.0 };
        assert_eq!(number(row, "device_memory_bytes"), mib * 1048576.0, "{row:?}");
        assert!(!is_planted || number(row, "init_us") >= 400_000.0, "{row:?}");
        assert!(number(row, "first_call_us") > 0.0 && row["first_case"].starts_with("all_gather "));
    }
    assert_has(&run.text("report.md"), &["## Start-up", "| new | 2 | 0-1 |", "| 300 MiB |"]);

    let diff = |flags: &[&str]| {
        sandbox.collplan(&[&["diff", "latest:old", "latest:new"], flags].concat()).exits(0)
    };
    let json = diff(&["--json"]).json();
    let memory = json["startup"].as_array().unwrap().iter();
    let memory = memory.filter(|change| change["figure"] == "device_memory_bytes");
    assert_eq!(Vec::from_iter(memory.map(|it| &it["verdict"])), ["regression", "unchanged"]);
    diff(&[]).says(&["Device memory", "300 MiB", "larger"]);
    diff(&["--format", "markdown"])
        .says(&["| Device memory | new | 0-1 | 100 MiB | 300 MiB | larger |"]);
    assert!(!diff(&["--where", "num_devices=3"]).stdout.contains("300 MiB"));
}

#[test]
fn a_resumed_run_has_one_row_for_each_launch_that_it_keeps() {
    let mut sandbox = gpus().with("STANDIN_FAULT", "error,ranks=3,op=all_gather");
    run(&sandbox, KEYS, &[], 3);
    sandbox.unset("STANDIN_FAULT");
    let run = run(&sandbox, KEYS, &["--resume"], 0);
    assert_eq!(column(&run.rows("startup.csv"), "ranks"), ["0-1", "0-2"]);
    assert_eq!(column(&run.rows("devices.csv"), "device"), ["0", "1", "0", "1", "2"]);
    sandbox.collplan(&["verify", run.name()]).exits(0);
}
