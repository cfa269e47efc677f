//! What a whole sweep costs.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use crate::figures::{self, Rounds};
use crate::model::Op;
use crate::programs::{Collplan, Mpi, output, seconds};

const LARGEST: u64 = 512 << 20;
const ONE_OP: &str = "backend = 'host'\nnum_devices = 2\nops = 'all_reduce'\ndtype = 'f32'\n\
                      bytes_grid = { from = 128, to = '512M', factor = 2 }\n";
const FOUR_OPS: &str =
    "backend = 'host'\nnum_devices = 2\nbytes_grid = { from = '1K', to = '16M', factor = 2 }\n";

pub fn print(collplan: &Collplan, mpi: &Mpi, rounds: u32) {
    let times = figures::interleave(
        rounds.div_ceil(7),
        vec![
            Box::new(|| [ONE_OP, FOUR_OPS].map(|plan| seconds(|| collplan.medians(plan))).into()),
            Box::new(|| vec![seconds(|| output(&mut mpi.osu(Op::AllReduce, 2, [128, LARGEST])))]),
        ],
    );
    let (ours, osu) = (&times[0], &times[1][0]);
    let beyond_buffers = |_| (peak_bytes(collplan) as f64 / 2.0 - 2.0 * LARGEST as f64) / 1048576.0;
    let rows = [
        ("all_reduce, f32, 128 B to 512 MiB, 5 replicates: seconds", &ours[0], ""),
        ("one default pass of `osu_allreduce` over those sizes: seconds", osu, ""),
        ("times sooner", &osu.over(&ours[0]), "at least 3"),
        (
            "MiB for each rank beyond its buffers",
            &Rounds((0..2).map(beyond_buffers).collect()),
            "at most 64",
        ),
        ("four ops, bf16, 1 KiB to 16 MiB, 5 replicates: seconds", &ours[1], "under 10"),
    ];
    let rows =
        rows.map(|(what, figure, target)| vec![what.into(), figure.to_string(), target.into()]);
    figures::table("On 2 ranks | Measured | Target", rows);
}

/// The most that the coordinator and its workers hold together in one launch.
fn peak_bytes(collplan: &Collplan) -> u64 {
    let mut command = collplan.running(&format!("{ONE_OP}replicates = 1"));
    let mut run = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut peak = 0;
    while run.try_wait().unwrap().is_none() {
        peak = peak.max(family_bytes(&run.id().to_string()));
        std::thread::sleep(Duration::from_millis(100));
    }
    assert!(run.wait().unwrap().success());
    peak
}

/// The private pages and page tables of a process and its descendants, and the largest shared
/// mapping among them. The ranks share one file, which is fully committed.
fn family_bytes(root: &str) -> u64 {
    let (mut waiting, mut private, mut shared) = (vec![root.to_owned()], 0, 0);
    while let Some(pid) = waiting.pop() {
        let read =
            |file: &str| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
        for line in read("status").lines() {
            if let ["RssAnon:" | "RssFile:" | "VmPTE:", kib, _] =
                line.split_whitespace().collect::<Vec<_>>()[..]
            {
                private += kib.parse::<u64>().unwrap() << 10;
            }
        }
        for file in fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten() {
            if fs::read_link(file.path())
                .is_ok_and(|name| name.to_string_lossy().starts_with("/memfd:"))
            {
                shared = shared.max(fs::metadata(file.path()).map_or(0, |file| file.len()));
            }
        }
        waiting.extend(read(&format!("task/{pid}/children")).split_whitespace().map(str::to_owned));
    }
    private + shared
}
