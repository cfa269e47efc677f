//! Reports, plots and pages, through the real binary.

mod browser;
mod contents;
mod plots;
mod scaling;
mod templates;
mod terminal;

use crate::support::{RunDir, Sandbox};

/// Six cases on the host, whose times mean nothing.
const SMALL: &str = "name = 'small'\nbackend = 'host'\nops = ['all_reduce', 'all_gather']\nnum_devices = 2\n\
                     bytes_grid = ['512', '1K', '4K']\nreplicates = 2\nsamples = 3\nwarmup = 2\n";

/// Imports three replicates of twelve sizes. 2^n KiB take `us(n, replicate)`.
fn imported(sandbox: &Sandbox, label: &str, us: impl Fn(u32, u32) -> f64) -> RunDir {
    let mut log = String::new();
    for replicate in 0..3 {
        log += "# OSU MPI Allreduce Latency Test v7.4\n# Size  Avg Latency(us)\n";
        log.extend((0..12).map(|n| format!("{}  {:.2}\n", 1024 << n, us(n, replicate))));
    }
    sandbox.write("osu.log", log);
    let flags = ["--num-devices", "2", "--dtype", "f32", "--label", label];
    sandbox.collplan(&[&["import", "osu.log"][..], &flags].concat()).exits(0).run_dir()
}

/// From 100 us to 1.2 ms, and 1% more in each replicate.
fn steady(n: u32, replicate: u32) -> f64 {
    f64::from((n + 1) * (99 + replicate))
}

/// Twice as long from 16 KiB to 128 KiB.
fn slowed(n: u32, replicate: u32) -> f64 {
    steady(n, replicate) * if (4..8).contains(&n) { 2.0 } else { 1.0 }
}

/// The SVGs that a Markdown file shows, in its order.
fn plots(folder: &RunDir, file: &str) -> Vec<String> {
    let text = folder.text(file);
    let images = text.lines().filter(|line| line.starts_with("!["));
    images.map(|line| folder.text(line.rsplit(['(', ')']).nth(1).unwrap())).collect()
}
