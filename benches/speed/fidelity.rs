//! Whether collplan reads what the libraries' own benchmarks read.

use std::path::Path;
use std::process::Command;

use crate::figures::{self, Rounds};
use crate::model::{Op, text, units};
use crate::programs::{self, Collplan, FAIR_MALLOC, Mpi};

pub fn print_mpi(collplan: &Collplan, mpi: &Mpi, library: &str, rounds: u32) {
    const CALLS: u32 = 30;
    let sizes = Vec::from_iter((16..=24).map(|power| 1 << power));
    let env = text::join(FAIR_MALLOC.map(|(name, value)| format!("{name} = '{value}'")), "\n");
    let plan = format!(
        "backend = 'mpi'\nlibrary = '{library}'\nreplicates = 1\nops = 'all_reduce'\ndtype = 'f32'\n\
         num_devices = 2\nbytes_grid = {sizes:?}\nsamples = {CALLS}\n[env]\n{env}\n\
         [launcher]\nkind = 'mpirun'\nprogram = '{}'",
        mpi.launcher
    );
    let times = figures::interleave(
        rounds,
        vec![
            Box::new(|| collplan.medians(&plan)),
            Box::new(|| mpi.medians(Op::AllReduce, 2, &sizes, CALLS)),
        ],
    );
    print_ratios("collplan over OSU (target: 0.9 to 1.1)", &sizes, &times[0], &times[1]);
}

pub fn print_gpu(collplan: &Collplan, nccl_tests: &Path, rounds: u32) {
    const ONE_RANK: &str =
        "backend = 'nccl'\nreplicates = 1\nops = 'all_reduce'\ndtype = 'f32'\nnum_devices = 1\n";
    let sizes = [32 << 20, 128 << 20, 512 << 20];
    let theirs = || {
        let mut command = Command::new(nccl_tests);
        command.args(["-b", "32M", "-e", "512M", "-f", "4", "-g", "1", "-d", "float"]);
        let log = collplan.write("nccl-tests.log", &programs::output(&mut command));
        let mut rows = programs::summary(&mut collplan.command("import", &log));
        rows.retain(|row| row["in_place"] == "false");
        assert_eq!(rows.len(), sizes.len(), "{rows:?}");
        rows.iter().map(|row| row["median_us"].parse().unwrap()).collect()
    };
    let batch = format!("{ONE_RANK}bench_mode = 'batch'\nbytes_grid = {sizes:?}");
    let times = figures::interleave(
        rounds,
        vec![
            Box::new(|| collplan.medians(&batch)),
            Box::new(theirs),
            Box::new(|| collplan.medians(&format!("{ONE_RANK}bytes_grid = '1K'"))),
        ],
    );
    print_ratios("`batch` over nccl-tests (target: 0.98 to 1.02)", &sizes, &times[0], &times[1]);
    println!("An `event` sample of 1 KiB, in us (target: at most 3.5): {}", times[2][0]);
}

fn print_ratios(title: &str, sizes: &[u64], ours: &[Rounds], theirs: &[Rounds]) {
    let rows = sizes.iter().zip(ours.iter().zip(theirs));
    let rows = rows.map(|(&bytes, (ours, theirs))| {
        vec![units::exact_size(bytes), ours.over(theirs).to_string()]
    });
    figures::table(&format!("all_reduce | {title}"), rows);
}
