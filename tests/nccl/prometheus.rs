//! `export --format prometheus`, of a run with a failed case and a name that needs escapes.

use std::collections::BTreeSet;
use std::fs::{self, File};

use super::{gpus, run};
use crate::support::*;

const KEYS: &str = r#"name = 'nightly'
ops = 'all_gather'
num_devices = 2
bytes_grid = ['1K', '2K']
in_place = [false, true]
env_sweep = { ODD = 'a"b\c' }
expect = [{ max_us = 1 }]"#;

fn exported() -> (Sandbox, String) {
    let sandbox = gpus().with("STANDIN_FAULT", "wrong,bytes=2048");
    run(&sandbox, KEYS, &[], 3);
    let path = sandbox.write("metrics/collplan.prom", "old");
    let out = path.to_str().unwrap();
    sandbox.collplan(&["export", "latest", "--format", "prometheus", "--out", out]).exits(0);
    assert_eq!(fs::read_dir(sandbox.path("metrics")).unwrap().count(), 1);
    (sandbox, fs::read_to_string(path).unwrap())
}

#[test]
fn every_case_is_a_series_of_its_own_in_base_units_and_a_failed_one_shows() {
    let (sandbox, text) = exported();
    assert!(text.ends_with('\n'));
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    // A time stamp would not parse.
    let samples =
        lines.map(|line| line.split_once("} ").map(|(series, it)| (series, it.parse().unwrap())));
    let samples: Vec<(&str, f64)> = samples.map(Option::unwrap).collect();
    assert_eq!(BTreeSet::from_iter(samples.iter().map(|(series, _)| series)).len(), samples.len());
    let values = |name: &str, label: &str| {
        let is_wanted = |series: &str| {
            series.starts_with(&format!("collplan_{name}{{")) && series.contains(label)
        };
        Vec::from_iter(samples.iter().filter(|(series, _)| is_wanted(series)).map(|(_, it)| *it))
    };
    assert_eq!(values("case_failed", "message_bytes=\"1024\""), [0.0; 4]);
    assert_eq!(values("case_failed", "message_bytes=\"2048\""), [1.0; 4]);
    assert_eq!(values("case_info", "status=\"wrong\"").len(), 4);
    assert_eq!(values("duration_seconds", "").len(), 4);
    let seconds = values("duration_seconds", r#"variant="ODD=a\"b\\c""#);
    assert_close(seconds[0] * 1e6, crate::standin::slowest_us("all_gather", 2, 1024));
    assert_close(values("algorithm_bandwidth_bytes_per_second", "")[0], 2048.0 / seconds[0]);
    assert_eq!([values("run_complete", "nightly"), values("run_expectations_met", "")], [[0.0]; 2]);

    let again = run(&sandbox, KEYS, &[], 3);
    let first = sandbox.runs().swap_remove(0);
    let both = ["export", first.name(), again.name(), "--format", "prometheus", "--out", "-"];
    sandbox.collplan(&both).exits(2).says(&["would give the same series"]);
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_file() {
    let (sandbox, _) = exported();
    let mut promtool = sandbox.program("promtool");
    promtool
        .args(["check", "metrics"])
        .stdin(File::open(sandbox.path("metrics/collplan.prom")).unwrap());
    sandbox.ended(promtool.output().unwrap()).exits(0);
}
