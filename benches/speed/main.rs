//! collplan beside its peers. Each command prints tables of docs/performance.md, which has the
//! methods.

mod answer;
mod buffers;
mod collectives;
mod figures;
mod programs;
mod scale;
mod torch;
mod traces;

// Filling and checking have no command of their own, so their pure modules are compiled in.
#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../../src/model/mod.rs"]
mod model;
#[allow(dead_code, unused_imports)]
#[path = "../../src/workload/mod.rs"]
mod workload;

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use programs::Collplan;

#[derive(Parser)]
#[command(bin_name = "cargo bench --bench speed --")]
struct Arguments {
    /// The binary to measure
    #[arg(long, global = true, default_value = env!("CARGO_BIN_EXE_collplan"))]
    collplan: PathBuf,
    /// Another release, which `answer` and `quickstart` compare it with
    #[arg(long, global = true)]
    earlier: Option<PathBuf>,
    /// Rounds where a round is short; long ones get a third to a seventh of them
    #[arg(long, global = true, default_value_t = 21)]
    rounds: u32,
    /// Cargo passes this
    #[arg(long, global = true, hide = true)]
    bench: bool,
    #[command(subcommand)]
    benchmark: Option<Benchmark>,
}

#[derive(Subcommand)]
enum Benchmark {
    /// A sweep on the mpi back end, against one default pass of osu_allreduce
    Answer {
        /// The MPI's launcher
        #[arg(long)]
        launcher: String,
        /// Its library
        #[arg(long)]
        library: String,
        /// The osu_allreduce that was built against it
        #[arg(long)]
        osu: PathBuf,
    },
    /// Filling and checking a buffer, against a memcpy of it
    Buffers,
    /// The host collectives on 2 ranks, against the fastest MPI and a copy between the cores
    Collectives {
        /// An MPI's library; give it once for each MPI
        #[arg(long, required = true)]
        library: Vec<String>,
        /// The smallest size, which is doubled up to 64 MiB or just beyond
        #[arg(long, default_value_t = 128)]
        first: u64,
    },
    /// The host's all_reduce on 8 ranks, against an MPI that may oversubscribe
    Crowded {
        /// The MPI's library
        #[arg(long)]
        library: String,
    },
    /// The time of the quickstart, and the memory of a sweep on the host back end
    Quickstart,
    /// Planning, running, reporting and importing, at two sizes ten times apart
    Scale,
    /// `init --from-trace` on traces of 1 GiB, and of a tenth of that
    Traces,
    /// The torch back end on gloo, against a plain script, and the time of a whole sweep
    Torch {
        /// An interpreter that has PyTorch
        #[arg(long, default_value = "python3")]
        python: String,
    },
}

fn main() {
    let Arguments { collplan, earlier, rounds, benchmark, .. } = Arguments::parse();
    let (collplan, earlier) = (Collplan::new(collplan), earlier.map(Collplan::new));
    match benchmark {
        None => println!("name a benchmark: cargo bench --bench speed -- --help"),
        Some(Benchmark::Answer { launcher, library, osu }) => {
            let mpi = answer::Mpi { launcher, library, osu };
            answer::print(&collplan, earlier.as_ref(), &mpi, rounds.div_ceil(5))
        }
        Some(Benchmark::Buffers) => buffers::print(rounds),
        Some(Benchmark::Collectives { library, first }) => {
            collectives::print(&collplan, &library, first, rounds)
        }
        Some(Benchmark::Crowded { library }) => {
            collectives::print_crowded(&collplan, library, rounds)
        }
        Some(Benchmark::Quickstart) => {
            answer::print_quickstart(&collplan, earlier.as_ref(), rounds.div_ceil(5))
        }
        Some(Benchmark::Scale) => scale::print(&collplan, rounds),
        Some(Benchmark::Traces) => traces::print(&collplan, rounds),
        Some(Benchmark::Torch { python }) => torch::print(&collplan, &python, rounds),
    }
}
