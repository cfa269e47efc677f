//! The time of a diff against the number of cases, on made-up runs of five replicates.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::{Bench, edit_table};

const CASES: [usize; 2] = [10_000, 100_000];
const SIZES_IN_A_SERIES: [usize; 2] = [20, 2_000];
const ROUNDS: u32 = 3;

pub fn times(bench: &Bench) {
    for sizes in SIZES_IN_A_SERIES {
        let pairs = CASES
            .map(|cases| [1.0, 1.5].map(|factor| made_up_run(bench, cases / sizes, sizes, factor)));
        let (mut least, mut cpu) = ([Duration::MAX; CASES.len()], [0.0; CASES.len()]);
        for _ in 0..ROUNDS {
            for (index, [old, new]) in pairs.iter().enumerate() {
                let (start, used) = (Instant::now(), cpu_seconds());
                bench.diff([old, new], &[]);
                least[index] = start.elapsed().min(least[index]);
                cpu[index] += (cpu_seconds() - used) / f64::from(ROUNDS);
            }
        }
        for ((cases, least), cpu) in CASES.iter().zip(least).zip(cpu) {
            println!("{cases} cases, {sizes} in a series: at best {least:.2?}, CPU time {cpu:.2}s");
        }
        println!("ten times the cases: {:.1} times the CPU time", cpu[1] / cpu[0]);
    }
}

/// Of the children that have ended. Unlike the clock's time, it hardly depends on other load.
fn cpu_seconds() -> f64 {
    let stat = fs::read_to_string("/proc/self/stat").unwrap();
    let user_and_system = stat.rsplit(')').next().unwrap().split_whitespace().skip(13).take(2);
    let ticks: f64 = user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum();
    ticks / rustix::param::clock_ticks_per_second() as f64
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
    let run =
        bench.make_lone_run(&["import", log.to_str().unwrap(), "--num-devices=2", "--dtype=f32"]);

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
