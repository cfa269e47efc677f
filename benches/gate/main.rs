//! How often a verdict that collplan measures for itself is wrong, on the `host` back end.
//! docs/upgrades.md and docs/measuring.md have the figures. `COLLPLAN` names another binary.

mod nightly;
mod stored;
mod variants;

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

const USAGE: &str = "cargo bench --bench gate -- WHAT
  replay [TRIALS [ROUNDS]]  record two identical variants, and replay `auto` on them (500 and 400)
  live [RUNS]               run two identical variants with `auto` (20)
  nightly [RUNS]            run the plan of `init` with --baseline previous, in a row (40)";

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    let count = |at: usize, default| {
        arguments.get(at).map_or(default, |word| word.parse().expect("a count"))
    };
    let bench = Bench { folder: tempfile::tempdir().unwrap() };
    match arguments.first().map(String::as_str) {
        Some("replay") => variants::replay(&bench, count(1, 500), count(2, 400)),
        Some("live") => variants::live(&bench, count(1, 20)),
        Some("nightly") => nightly::in_a_row(&bench, count(1, 40)),
        _ => return println!("{USAGE}"),
    }
    print!("load average at the end: {}", std::fs::read_to_string("/proc/loadavg").unwrap());
}

/// A working folder that lasts as long as the benchmark.
struct Bench {
    folder: tempfile::TempDir,
}

impl Bench {
    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Whether the command exited 1, and its JSON.
    fn collplan(&self, arguments: &[&str]) -> (bool, Value) {
        let binary = std::env::var_os("COLLPLAN").unwrap_or(env!("CARGO_BIN_EXE_collplan").into());
        let mut command = Command::new(binary);
        command.current_dir(self.folder.path()).args(arguments).arg("--json");
        let output = command.output().expect("collplan starts");
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(matches!(output.status.code(), Some(0 | 1)), "{command:?}\n{stderr}");
        (!output.status.success(), serde_json::from_slice(&output.stdout).unwrap())
    }
}

/// Four adjacent sizes of a random series. `cases` are listed series by series, by rising size.
fn adjacent_sizes(cases: &[&Value], rng: &mut fastrand::Rng) -> Vec<String> {
    let is_rising = |four: &&[&Value]| four.is_sorted_by_key(|case| case["message_bytes"].as_u64());
    let four = rng.choice(Vec::from_iter(cases.windows(4).filter(is_rising)));
    four.expect("a series with four sizes").iter().map(|case| id_of(case)).collect()
}

fn id_of(case: &Value) -> String {
    case["case_id"].as_str().unwrap().into()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

/// Whether a diff fails any of the `planted` cases.
fn finds(diff: &Value, planted: &[String]) -> bool {
    let is_slower = |case: &&Value| case["verdict"] == "regression" || case["verdict"] == "suspect";
    items(&diff["cases"]).filter(is_slower).any(|case| planted.contains(&id_of(case)))
}

fn share(count: usize, all: usize) -> String {
    format!("{count} of {all} ({:.1}%)", 100.0 * count as f64 / all as f64)
}

/// "median 12.0, longest 30.5".
fn spread(mut values: Vec<f64>) -> String {
    values.sort_by(f64::total_cmp);
    format!("median {:.1}, longest {:.1}", values[values.len() / 2], values[values.len() - 1])
}
