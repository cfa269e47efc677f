//! False alarms between runs of one setup, and planted slowdowns found, beside a fixed 5% rule.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use serde_json::Value;

use crate::{Bench, edit_table};

const DRAWS: usize = 400;
const LAUNCHES_A_SIDE: usize = 5;
const QUICKSTART_RUNS: usize = 20;
const PLANTED_SIZES: usize = 4;
const PLANTED_FACTOR: f64 = 3.0;

/// For the method and for the fixed rule, the diffs with any alarm and those that found the plant.
#[derive(Default)]
struct Tally {
    diffs: u32,
    alarms: [u32; 2],
    found: [u32; 2],
}

pub fn launches(bench: &Bench, folder: &Path, flags: &[&str]) {
    let entries = folder.read_dir().expect("a folder of logs").map(Result::unwrap);
    let mut logs = Vec::from_iter(entries.map(|entry| entry.path().display().to_string()));
    assert!(logs.len() >= 2 * LAUNCHES_A_SIDE, "too few logs for five against five");
    logs.sort();
    let (rng, mut tally) = (&mut Rng::with_seed(0), Tally::default());
    for _ in 0..DRAWS {
        rng.shuffle(&mut logs);
        let [old, new] = [0, LAUNCHES_A_SIDE].map(|start| {
            let drawn = logs[start..][..LAUNCHES_A_SIDE].iter().map(String::as_str);
            bench.make_run(&[&["import"], flags, &Vec::from_iter(drawn)].concat())
        });
        tally.add(bench, [&old, &new], rng);
        [old, new].into_iter().for_each(|run| fs::remove_dir_all(run).unwrap());
    }
    tally.print();
}

pub fn quickstart(bench: &Bench) {
    let plan = concat!(env!("CARGO_MANIFEST_DIR"), "/plans/quickstart.toml");
    let runs = [(); QUICKSTART_RUNS].map(|()| bench.make_run(&["run", plan]));
    let (rng, mut tally) = (&mut Rng::with_seed(0), Tally::default());
    for (place, new) in runs.iter().enumerate() {
        runs[..place].iter().for_each(|old| tally.add(bench, [old, new], rng));
    }
    tally.print();
    print!("load average at the end: {}", fs::read_to_string("/proc/loadavg").unwrap());
}

impl Tally {
    fn add(&mut self, bench: &Bench, runs @ [_, new]: [&Path; 2], rng: &mut Rng) {
        let cases = || {
            let diff: Value = serde_json::from_str(&bench.diff(runs, &["--json"])).unwrap();
            diff["cases"].as_array().unwrap().clone()
        };
        let same = cases();
        let planted = adjacent_sizes(&same, rng);
        let table = new.join("replicates.csv");
        let measured = fs::read(&table).unwrap();
        edit_table(&table, ["case_id", "median_us"], |rows, [id, median]| {
            for row in rows.iter_mut() {
                if same[planted.clone()].iter().any(|case| case["case_id"] == row[id]) {
                    row[median] =
                        (row[median].parse::<f64>().unwrap() * PLANTED_FACTOR).to_string();
                }
            }
        });
        let slowed = cases();
        fs::write(table, measured).unwrap();

        self.diffs += 1;
        for (index, rule) in [by_method, by_fixed_rule].into_iter().enumerate() {
            self.alarms[index] += u32::from(same.iter().any(|case| rule(case).is_some()));
            let mut flagged = slowed[planted.clone()].iter().filter_map(rule);
            self.found[index] += u32::from(flagged.any(|change| change > 0.0));
        }
    }

    fn print(&self) {
        println!("{} diffs; x{PLANTED_FACTOR} planted on {PLANTED_SIZES} sizes", self.diffs);
        for (index, rule) in ["collplan diff", "fixed 5% rule"].iter().enumerate() {
            let [alarms, found] = [self.alarms, self.found]
                .map(|counts| 100.0 * f64::from(counts[index]) / f64::from(self.diffs));
            println!("{rule}: any false alarm {alarms:.1}%, planted slowdown found {found:.1}%");
        }
    }
}

/// A diff lists its cases series by series, by rising size.
fn adjacent_sizes(cases: &[Value], rng: &mut Rng) -> std::ops::Range<usize> {
    let windows = cases.windows(PLANTED_SIZES).enumerate();
    let rising =
        windows.filter(|(_, cases)| cases.is_sorted_by_key(|case| case["message_bytes"].as_u64()));
    let (start, _) = rng.choice(Vec::from_iter(rising)).expect("a series with four sizes");
    start..start + PLANTED_SIZES
}

/// The case's change, if it is flagged. An improvement is as false an alarm as a regression.
fn by_method(case: &Value) -> Option<f64> {
    let is_flagged = case["verdict"] == "regression" || case["verdict"] == "improvement";
    case["change_percent"].as_f64().filter(|_| is_flagged)
}

fn by_fixed_rule(case: &Value) -> Option<f64> {
    case["change_percent"].as_f64().filter(|change| change.abs() > 5.0)
}
