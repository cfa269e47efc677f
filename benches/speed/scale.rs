//! How the time and memory of each command grow with its input.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use wait4::Wait4;

use crate::figures::{self, Contender};
use crate::model::text;
use crate::programs::{Collplan, output};

/// Makes the command for an input of so many tenths of the full size.
type Maker = fn(&Collplan, u32) -> Command;

pub fn print(collplan: &Collplan, rounds: u32) {
    let commands: [(&str, Maker, u32); 4] = [
        ("`plan --json`, 100,000 cases", plan, rounds),
        ("`report`, 1,000,000 samples", report, rounds.div_ceil(3)),
        ("`import`, 100,000 rows", import, rounds.div_ceil(3)),
        ("`run`, 2,000 cases and 1,000,000 samples", run, rounds.div_ceil(7)),
    ];
    let rows = commands.map(|(name, make, rounds)| {
        let contender = |tenths| -> Contender {
            let mut command = make(collplan, tenths);
            Box::new(move || cost(&mut command))
        };
        let costs = figures::interleave(rounds, vec![contender(1), contender(10)]);
        let (tenth, full) = (&costs[0], &costs[1]);
        let growth = [0, 1].map(|figure| full[figure].over(&tenth[figure]));
        let cells = full.iter().chain(&growth).map(ToString::to_string);
        std::iter::once(name.into()).chain(cells).collect()
    });
    figures::table("Command | Seconds | MiB | Time over a tenth's | Memory over a tenth's", rows);
}

/// Seconds, and the most MiB that one process held.
fn cost(command: &mut Command) -> Vec<f64> {
    let start = Instant::now();
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let ended = child.and_then(|mut child| child.wait4()).unwrap();
    assert!(ended.status.success(), "{command:?}");
    vec![start.elapsed().as_secs_f64(), ended.rusage.maxrss as f64 / 1048576.0]
}

fn plan(collplan: &Collplan, tenths: u32) -> Command {
    let plan = format!(
        "num_devices = {{ from = 1, to = 25, step = 1 }}\n\
         bytes_grid = {{ from = '8K', to = '{}K', step = '8K' }}",
        800 * tenths
    );
    let mut command = collplan.command("plan", &collplan.write(&format!("{tenths}.toml"), &plan));
    command.arg("--json");
    command
}

/// Calls that take no time, so that what shows is the cost of directing and saving them.
fn run(collplan: &Collplan, tenths: u32) -> Command {
    let plan = format!(
        "backend = 'host'\nnum_devices = 1\nsamples = 100\nsubmit = 'grouped'\nwidth = {:?}\n\
         bytes_grid = {{ from = 8, to = 200, step = 8 }}",
        Vec::from_iter(1..=2 * tenths)
    );
    collplan.command("run", &collplan.write(&format!("{tenths}.toml"), &plan))
}

fn report(collplan: &Collplan, tenths: u32) -> Command {
    let printed = output(&mut run(collplan, tenths));
    collplan.command("report", &PathBuf::from(printed.lines().last().unwrap()))
}

/// An OSU log with five passes over many sizes.
fn import(collplan: &Collplan, tenths: u32) -> Command {
    let rows =
        (1..=2000 * tenths).map(|row| format!("{} {}.{:02}", 4 * row, 1 + row / 100, row % 100));
    let pass = format!(
        "# OSU MPI Allreduce Latency Test v7.4\n# Datatype: MPI_FLOAT.\n# Size       Avg Latency(us)\n{}\n",
        text::join(rows, "\n")
    );
    let mut command =
        collplan.command("import", &collplan.write(&format!("{tenths}.log"), &pass.repeat(5)));
    command.args(["--num-devices", "2"]);
    command
}
