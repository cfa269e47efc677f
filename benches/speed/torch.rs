//! The torch back end, against a plain script that times the same calls.

use std::process::Command;

use crate::figures::{interleave, table};
use crate::model::units;
use crate::programs::{Collplan, output, seconds};

const SIZES: [u64; 4] = [64 << 10, 512 << 10, 4 << 20, 16 << 20];
const SAMPLES: u32 = 60;

pub fn print(collplan: &Collplan, python: &str, rounds: u32) {
    let base = format!(
        "backend = 'torch'\ntorch_backend = 'gloo'\npython = '{python}'\nnum_devices = 2\ndtype = 'f32'\n"
    );
    let plan = format!(
        "{base}ops = 'all_reduce'\nbytes_grid = {SIZES:?}\nreplicates = 1\nsamples = {SAMPLES}\nmax_time = '10s'\nwarmup = 10"
    );
    let plain = || {
        let mut command = Command::new(python);
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/plain_torch.py"));
        let printed =
            output(command.arg(SAMPLES.to_string()).args(SIZES.map(|size| size.to_string())));
        printed.lines().map(|line| line.parse().unwrap()).collect()
    };
    let all = interleave(rounds, vec![Box::new(|| collplan.medians(&plan)), Box::new(plain)]);
    let rows = SIZES.iter().zip(all[0].iter().zip(&all[1])).map(|(&size, (ours, plain))| {
        vec![
            units::exact_size(size),
            ours.to_string(),
            plain.to_string(),
            ours.over(plain).to_string(),
        ]
    });
    table("all_reduce | torch back end, us | plain script, us | ratio", rows);

    let sizes = Vec::from_iter((0..15).map(|power| 256 << power));
    let sweep = format!(
        "{base}ops = ['all_reduce', 'all_gather', 'reduce_scatter', 'all_to_all']\nbytes_grid = {sizes:?}\nreplicates = 5"
    );
    let whole = || vec![seconds(|| collplan.medians(&sweep))];
    let whole = &interleave(rounds.div_ceil(7), vec![Box::new(whole)])[0][0];
    table(
        "4 ops, 256 B to 4 MiB, 5 replicates | seconds",
        [vec!["gloo".into(), whole.to_string()]],
    );
}
