//! The time of a diff against the number of cases, on made-up runs of five replicates.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::{Bench, edit_table};

const CASES: [usize; 3] = [1_000, 10_000, 100_000];
const ROUNDS: usize = 5;

pub fn times(bench: &Bench) {
    for (shape, most_sizes) in [("series of 20 sizes", 20), ("one series", usize::MAX)] {
        let pairs = CASES.map(|cases| {
            let sizes = cases.min(most_sizes);
            [1.0, 1.5].map(|factor| made_up_run(bench, cases / sizes, sizes, factor))
        });
        let mut least = [Duration::MAX; CASES.len()];
        for _ in 0..ROUNDS {
            for ([old, new], least) in pairs.iter().zip(&mut least) {
                let start = Instant::now();
                bench.diff([old, new], &[]);
                *least = start.elapsed().min(*least);
            }
        }
        for (index, cases) in CASES.iter().enumerate() {
            let ratio = index
                .checked_sub(1)
                .map(|smaller| format!(", x{:.1}", least[index].div_duration_f64(least[smaller])));
            println!("{shape}, {cases} cases: {:.3?}{}", least[index], ratio.unwrap_or_default());
        }
    }
}

/// Imports one series, in which `factor` slows 4 sizes in every 20, and copies it to other rank
/// counts with new noise.
fn made_up_run(bench: &Bench, series: usize, sizes: usize, factor: f64) -> PathBuf {
    let rows = (1..=sizes).map(|size| {
        let slowed = if size % 20 < 4 { factor } else { 1.0 };
        format!("{} {:.2}\n", 4 * size, (10 + size) as f64 * slowed)
    });
    let table = String::from("# OSU MPI Allreduce Latency Test v7.4\n# Size Avg Latency(us)\n");
    let log = bench.folder.path().join("osu.log");
    fs::write(&log, (table + &String::from_iter(rows)).repeat(5)).unwrap();
    let run = bench.make_run(&["import", log.to_str().unwrap(), "--num-devices=2", "--dtype=f32"]);

    let rng = &mut Rng::with_seed(factor.to_bits());
    let mut copy = |file: &str, column, cell: fn(usize, &str, &mut Rng) -> String| {
        edit_table(&run.join(file), ["case_id", column], |rows, [id, column]| {
            let copies = (0..series).flat_map(|n| rows.iter().map(move |row| (n, row.clone())));
            let copies = copies.map(|(n, mut row)| {
                row[id] = format!("{n:04x}{}", &row[id][4..]);
                row[column] = cell(n, &row[column], rng);
                row
            });
            *rows = copies.collect();
        });
    };
    copy("cases.csv", "num_devices", |n, _, _| (n + 2).to_string());
    copy("replicates.csv", "median_us", |_, us, rng| {
        format!("{:.3}", us.parse::<f64>().unwrap() * (0.95 + 0.1 * rng.f64()))
    });
    let path = run.join("manifest.toml");
    let mut manifest: toml::Table = fs::read_to_string(&path).unwrap().parse().unwrap();
    manifest["counts"]["cases"] = ((series * sizes) as u32).into();
    fs::write(path, manifest.to_string()).unwrap();
    run
}
