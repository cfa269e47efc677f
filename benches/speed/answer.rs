//! What a whole sweep costs, and how precise it is.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::figures::{self, Contender, Rounds};
use crate::model::units;
use crate::programs::{Collplan, output, seconds};

const SMALLEST: u64 = 128;
const LARGEST: u64 = 512 << 20;
/// Below this, the barrier before a call is much of its time, and the tools differ in that.
const FIRST_COMPARED: u64 = 64 << 10;
const SWEEP: &str = "num_devices = 2\nops = 'all_reduce'\ndtype = 'f32'\n\
                     bytes_grid = { from = 128, to = '512M', factor = 2 }\n";
const QUICKSTART: &str = include_str!("../../plans/quickstart.toml");

pub struct Mpi {
    pub launcher: String,
    pub library: String,
    /// `osu_allreduce`, built against that library.
    pub osu: PathBuf,
}

/// Of one contender, in each round.
struct Sweep<'a> {
    seconds: &'a Rounds,
    /// For each size.
    times: &'a [Rounds],
    widths: &'a [Rounds],
}

/// Both tools have their defaults and the same library. `earlier` is another release of collplan.
pub fn print(collplan: &Collplan, earlier: Option<&Collplan>, mpi: &Mpi, rounds: u32) {
    let plan = &format!(
        "{SWEEP}backend = 'mpi'\nlibrary = '{}'\n\
         [launcher]\nkind = 'mpirun'\nprogram = '{}'",
        mpi.library, mpi.launcher
    );
    let mut contenders: Vec<Contender> = vec![Box::new(|| osu(mpi))];
    for binary in [collplan].into_iter().chain(earlier) {
        contenders.push(Box::new(move || own(binary, plan)));
    }
    let sizes = Vec::from_iter((SMALLEST.ilog2()..=LARGEST.ilog2()).map(|power| 1u64 << power));
    let all = figures::interleave(rounds, contenders);
    let sweeps = Vec::from_iter(all.iter().map(|figures| {
        let (times, widths) = figures[1..].split_at(sizes.len());
        Sweep { seconds: &figures[0], times, widths }
    }));
    let (osu, ours) = (&sweeps[0], &sweeps[1]);
    let first = sizes.partition_point(|&bytes| bytes < FIRST_COMPARED);

    let mut rows = vec![
        ("seconds for five verified replicates", ours.seconds.clone()),
        ("seconds for one pass of `osu_allreduce`", osu.seconds.clone()),
        ("times sooner", osu.seconds.over(ours.seconds)),
        ("medians over OSU's, from 64 KiB", typical(&ours.times[first..], &osu.times[first..])),
    ];
    if let Some(earlier) = sweeps.get(2) {
        let last = sizes.len() - 5;
        rows.extend([
            ("times sooner than the earlier release", earlier.seconds.over(ours.seconds)),
            ("medians over its medians", typical(ours.times, earlier.times)),
            ("width of the intervals over its widths", typical(ours.widths, earlier.widths)),
            ("the same from 32 MiB", typical(&ours.widths[last..], &earlier.widths[last..])),
        ]);
    }
    let rows = rows.into_iter().map(|(what, figure)| vec![what.into(), figure.to_string()]);
    figures::table("all_reduce, f32, 128 B to 512 MiB, 2 ranks | Measured", rows);

    let rows = (first..sizes.len()).map(|at| {
        vec![units::exact_size(sizes[at]), ours.times[at].over(&osu.times[at]).to_string()]
    });
    figures::table("all_reduce | Median over OSU's", rows);
}

/// The seconds, then the median of each size, then the relative width of its interval.
fn own(collplan: &Collplan, plan: &str) -> Vec<f64> {
    let mut rows = Vec::new();
    let seconds = seconds(|| rows = collplan.summary(plan));
    let column = |name: &'static str| rows.iter().map(move |row| row[name].parse::<f64>().unwrap());
    let widths = column("ci_high_us").zip(column("ci_low_us")).map(|(high, low)| (high / low).ln());
    [seconds].into_iter().chain(column("median_us")).chain(widths).collect()
}

/// The seconds, then the median of each size. `-z50` only adds that column.
fn osu(mpi: &Mpi) -> Vec<f64> {
    let (mut command, mut printed) = (Command::new(&mpi.launcher), String::new());
    command.args(["--bind-to", "core", "-n", "2"]).arg(&mpi.osu);
    command.args(["-T", "mpi_float", "-z50", "-m", &format!("{SMALLEST}:{LARGEST}")]);
    let seconds = seconds(|| printed = output(&mut command));
    let rows = printed.lines().filter(|line| line.starts_with(|c: char| c.is_ascii_digit()));
    let medians = rows.map(|row| row.split_whitespace().last().unwrap().parse().unwrap());
    [seconds].into_iter().chain(medians).collect()
}

/// In each round, the median over the sizes of one side's figure over the other's.
fn typical(ours: &[Rounds], theirs: &[Rounds]) -> Rounds {
    let ratios = Vec::from_iter(ours.iter().zip(theirs).map(|(ours, theirs)| ours.over(theirs)));
    let of_round =
        |round: usize| Rounds(ratios.iter().map(|size| size.0[round]).collect()).median();
    Rounds((0..ratios[0].0.len()).map(of_round).collect())
}

/// The time of the quickstart, and the memory of a sweep on `host`.
pub fn print_quickstart(collplan: &Collplan, earlier: Option<&Collplan>, rounds: u32) {
    let timed = |binary: &Collplan| vec![seconds(|| binary.medians(QUICKSTART))];
    let binaries = [collplan].into_iter().chain(earlier);
    let contenders = binaries.map(|binary| Box::new(move || timed(binary)) as Contender);
    let times = figures::interleave(rounds, contenders.collect());
    let beyond_buffers = |_| (peak_bytes(collplan) as f64 / 2.0 - 2.0 * LARGEST as f64) / 1048576.0;
    let mut rows = vec![
        ("seconds for the quickstart", times[0][0].clone()),
        ("MiB for each rank beyond its buffers", Rounds((0..2).map(beyond_buffers).collect())),
    ];
    rows.extend(
        times.get(1).map(|it| ("times sooner than the earlier release", it[0].over(&times[0][0]))),
    );
    let rows = rows.into_iter().map(|(what, figure)| vec![what.into(), figure.to_string()]);
    figures::table("On `host` | Measured", rows);
}

/// The most that the coordinator and its workers hold together in one launch.
fn peak_bytes(collplan: &Collplan) -> u64 {
    let mut command = collplan.running(&format!("{SWEEP}backend = 'host'\nreplicates = 1"));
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
