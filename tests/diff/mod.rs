//! `diff`, `check` and `history`, through the real binary.

mod acceptance;
mod auto;
mod baseline;
mod causes;
mod compare;
mod decision;
mod expect;
mod gate;
mod history;
mod junit;
mod naming;
mod samples;
mod upgrade;
mod variants;

use crate::support::{RunDir, Sandbox};
use serde_json::Value;

/// Four cases on the host, whose times mean nothing.
const SMALL: &str = "name = 'small'\nbackend = 'host'\nops = ['all_reduce', 'all_gather']\nnum_devices = 2\n\
                     bytes_grid = ['1K', '4K']\nreplicates = 2\nsamples = 3\nwarmup = 2\n";

/// Imports a run named `osu` of twelve sizes, in which 2^n KiB take `factor(n)` x 10(n + 1) us,
/// give or take 1%.
fn imported(
    sandbox: &Sandbox,
    label: &str,
    replicates: u32,
    factor: impl Fn(u32) -> f64,
) -> RunDir {
    imported_as(sandbox, &["--label", label, "--num-devices", "2"], replicates, factor)
}

fn imported_as(
    sandbox: &Sandbox,
    flags: &[&str],
    replicates: u32,
    factor: impl Fn(u32) -> f64,
) -> RunDir {
    let mut rng = fastrand::Rng::with_seed(sandbox.runs().len() as u64);
    let mut log = String::new();
    for _ in 0..replicates {
        log += "# OSU MPI Allreduce Latency Test v7.4\n# Datatype: MPI_FLOAT.\n# Size  Avg Latency(us)\n";
        for n in 0..12 {
            let us = f64::from(10 * (n + 1)) * factor(n) * (0.99 + 0.02 * rng.f64());
            log += &format!("{}  {us:.2}\n", 1024 << n);
        }
    }
    sandbox.write("osu.log", log);
    sandbox.collplan(&[&["import", "osu.log"], flags].concat()).exits(0).run_dir()
}

fn steady(_: u32) -> f64 {
    1.0
}

/// 50% slower from 16 KiB to 128 KiB.
fn bump(n: u32) -> f64 {
    if (4..8).contains(&n) { 1.5 } else { 1.0 }
}

/// "regression sizes all_reduce 16384..131072" for each finding.
fn findings(diff: &Value) -> Vec<String> {
    let each = diff["findings"].as_array().unwrap().iter().map(|f| {
        let [kind, scope, op] = ["kind", "scope", "op"].map(|key| f[key].as_str().unwrap_or("any"));
        format!("{kind} {scope} {op} {}..{}", f["from_bytes"], f["to_bytes"])
    });
    each.collect()
}

/// Leaves a run as a killed coordinator would, with the rows that `keep` picks.
fn interrupt(run: &RunDir, keep: impl Fn(&str) -> bool) {
    let mut manifest = run.manifest();
    manifest["status"] = "running".into();
    let checksums = manifest["checksums"].as_table_mut().unwrap();
    checksums.retain(|file, _| file.ends_with(".toml") || file == "cases.csv");
    run.edit("manifest.toml", |_| manifest.to_string());
    run.edit("replicates.csv", |text| {
        let rows = text.split_inclusive('\n');
        rows.filter(|row| row.starts_with("case_id") || keep(row)).collect()
    });
}

fn is_first_replicate(row: &str) -> bool {
    row.split(',').nth(1) == Some("1")
}
