//! False alarms between launches of one setup, and planted slowdowns found, by size range.

use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use serde_json::Value;

use crate::{Bench, edit_table};

const LOGS_A_SIDE: [usize; 3] = [1, 3, 5];
/// A set with more splits than this gives this many, drawn at random.
const MOST_SPLITS: usize = 400;
const PLANTED_SIZES: usize = 4;
const LARGE_FROM_BYTES: u64 = 2 << 20;

/// How many of the tries gave exit 1.
#[derive(Clone, Copy, Default)]
struct Rate {
    hits: u32,
    tries: u32,
}

#[derive(Default)]
struct Rates {
    /// Any, and those that name a small or a large size.
    alarms: [Rate; 3],
    /// Of a rule that flags each case that is more than 5% slower.
    fixed_alarms: Rate,
    /// On a whole curve, on four small sizes, and on four large ones.
    found: [Rate; 3],
}

/// Each folder under `folder` that holds files is a set of logs of one setup. In the `flags` for
/// `import`, `{set}` stands for that folder's name.
pub fn repeats(bench: &Bench, folder: &Path, factor: f64, flags: &[&str]) {
    let rng = &mut Rng::with_seed(0);
    for count in LOGS_A_SIDE {
        let mut rates = Rates::default();
        for (name, logs) in sets(folder) {
            let flags = Vec::from_iter(flags.iter().map(|flag| flag.replace("{set}", &name)));
            let mut runs = HashMap::new();
            for split in splits(logs.len(), count, rng) {
                let [old, new] = split.map(|side| {
                    let logs = side.iter().map(|&log| logs[log].to_str().unwrap());
                    let words = ["import"].into_iter().chain(flags.iter().map(String::as_str));
                    let import = || bench.make_lone_run(&Vec::from_iter(words.chain(logs)));
                    runs.entry(side.clone()).or_insert_with(import).clone()
                });
                rates.add(bench, [&old, &new], factor, rng);
            }
        }
        rates.print(count, factor);
    }
}

fn sets(folder: &Path) -> Vec<(String, Vec<PathBuf>)> {
    let entries = folder.read_dir().expect("a folder of logs").map(|entry| entry.unwrap().path());
    let mut entries = Vec::from_iter(entries);
    entries.sort();
    let (folders, logs): (Vec<_>, Vec<_>) = entries.into_iter().partition(|path| path.is_dir());
    let own = (folder.file_name().unwrap_or_default().display().to_string(), logs);
    [own].into_iter().chain(folders.iter().flat_map(|folder| sets(folder))).collect()
}

/// The ways to give `count` of the logs to the old side and as many others to the new.
fn splits(logs: usize, count: usize, rng: &mut Rng) -> Vec<[Vec<usize>; 2]> {
    let (mut order, mut splits) = (Vec::from_iter(0..logs), Vec::new());
    for _ in (0..20 * MOST_SPLITS).filter(|_| logs >= 2 * count) {
        rng.shuffle(&mut order);
        let mut split = [0, count].map(|start| order[start..][..count].to_vec());
        split.iter_mut().for_each(|side| side.sort_unstable());
        if splits.len() < MOST_SPLITS && !splits.contains(&split) {
            splits.push(split);
        }
    }
    splits
}

impl Rate {
    fn add(&mut self, is_hit: bool) {
        self.hits += u32::from(is_hit);
        self.tries += 1;
    }
}

impl std::fmt::Display for Rate {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.tries {
            0 => write!(f, "-"),
            tries => write!(f, "{:.1}%", 100.0 * f64::from(self.hits) / f64::from(tries)),
        }
    }
}

impl Rates {
    fn add(&mut self, bench: &Bench, runs @ [_, new]: [&Path; 2], factor: f64, rng: &mut Rng) {
        let diff = || serde_json::from_str::<Value>(&bench.diff(runs, &["--json"])).unwrap();
        let same = diff();
        let cases = same["cases"].as_array().unwrap();
        let total_bytes = total_bytes(new);
        let is_large =
            |case: &Value| total_bytes[case["case_id"].as_str().unwrap()] >= LARGE_FROM_BYTES;
        self.alarms[0].add(same["go"] == false);
        for (rate, large) in self.alarms[1..].iter_mut().zip([false, true]) {
            rate.add(cases.iter().any(|case| is_flagged(case) && is_large(case) == large));
        }
        self.fixed_alarms.add(cases.iter().any(|case| case["change_percent"].as_f64() > Some(5.0)));

        let curve = any_curve(cases, rng);
        let mut four = |large: bool| {
            let spans = curve.clone().map(|start| start..start + PLANTED_SIZES);
            let spans = spans.filter(|span| {
                span.end <= curve.end && cases[span.clone()].iter().all(|it| is_large(it) == large)
            });
            rng.choice(Vec::from_iter(spans))
        };
        for (rate, planted) in
            self.found.iter_mut().zip([Some(curve.clone()), four(false), four(true)])
        {
            let Some(planted) = planted else { continue };
            let slowed = with_slowdown(new, &cases[planted.clone()], factor, diff);
            rate.add(slowed["cases"].as_array().unwrap()[planted].iter().any(is_flagged));
        }
    }

    fn print(&self, count: usize, factor: f64) {
        let Self { alarms: [any, small, large], fixed_alarms, found } = self;
        if any.tries > 0 {
            println!("{count} a side, {} diffs", any.tries);
            println!("  false alarms: {any}; below 2 MiB {small}, from 2 MiB {large}");
            println!("  false alarms of a fixed 5% rule: {fixed_alarms}");
            let [curve, small, large] = found;
            println!(
                "  x{factor} found: curve {curve}; four sizes below 2 MiB {small}, from 2 MiB {large}"
            );
        }
    }
}

fn is_flagged(case: &Value) -> bool {
    case["verdict"] == "regression" || case["verdict"] == "suspect"
}

/// By case ID.
fn total_bytes(run: &Path) -> HashMap<String, u64> {
    let rows = csv::Reader::from_path(run.join("summary.csv")).unwrap().into_deserialize();
    let sizes = rows.map(|row: csv::Result<HashMap<String, String>>| {
        let row = row.unwrap();
        (row["case_id"].clone(), row["total_bytes"].parse().unwrap())
    });
    sizes.collect()
}

/// A diff lists its cases series by series, by rising size.
fn any_curve(cases: &[Value], rng: &mut Rng) -> Range<usize> {
    let size = |case: &Value| case["message_bytes"].as_u64();
    let mut end = 0;
    let curves = cases.chunk_by(|a, b| size(a) < size(b)).map(|curve| {
        end += curve.len();
        end - curve.len()..end
    });
    rng.choice(Vec::from_iter(curves)).unwrap()
}

/// Calls `diff` while the run's times of these cases are multiplied by `factor`.
fn with_slowdown(run: &Path, cases: &[Value], factor: f64, diff: impl Fn() -> Value) -> Value {
    let table = run.join("replicates.csv");
    let measured = fs::read(&table).unwrap();
    edit_table(&table, ["case_id", "median_us"], |rows, [id, median]| {
        for row in rows.iter_mut().filter(|row| cases.iter().any(|it| it["case_id"] == row[id])) {
            row[median] = (row[median].parse::<f64>().unwrap() * factor).to_string();
        }
    });
    let slowed = diff();
    fs::write(table, measured).unwrap();
    slowed
}
