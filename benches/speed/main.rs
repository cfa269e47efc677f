//! collplan beside its peers. Each command prints tables of docs/performance.md, which has the
//! methods.

mod answer;
mod buffers;
mod collectives;
mod fidelity;
mod figures;
mod nodes;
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
use programs::{Collplan, Mpi};

#[derive(Parser)]
#[command(bin_name = "cargo bench --bench speed --")]
struct Arguments {
    /// The binary to measure
    #[arg(long, global = true, default_value = env!("CARGO_BIN_EXE_collplan"))]
    collplan: PathBuf,
    /// Rounds where a round is short; long ones get a third or a seventh of them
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
    /// The time and memory of whole sweeps, against one default pass of osu_allreduce
    Answer {
        /// LAUNCHER,FOLDER: an MPI's launcher, and the OSU collectives built against it
        #[arg(long)]
        mpi: Mpi,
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
    /// The mpi back end, against OSU on the same library
    Mpi {
        /// LAUNCHER,FOLDER
        #[arg(long)]
        mpi: Mpi,
        /// The library that OSU was built against
        #[arg(long)]
        library: String,
    },
    /// The coordinator of 48 nodes on loopback, against that of 5
    Nodes,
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
    let Arguments { collplan, rounds, benchmark, .. } = Arguments::parse();
    let collplan = Collplan::new(collplan);
    match benchmark {
        None => println!("name a benchmark: cargo bench --bench speed -- --help"),
        Some(Benchmark::Answer { mpi }) => answer::print(&collplan, &mpi, rounds),
        Some(Benchmark::Buffers) => buffers::print(rounds),
        Some(Benchmark::Collectives { library, first }) => {
            collectives::print(&collplan, &library, first, rounds)
        }
        Some(Benchmark::Crowded { library }) => {
            collectives::print_crowded(&collplan, library, rounds)
        }
        Some(Benchmark::Mpi { mpi, library }) => fidelity::print(&collplan, &mpi, &library, rounds),
        Some(Benchmark::Nodes) => nodes::print(&collplan, rounds),
        Some(Benchmark::Scale) => scale::print(&collplan, rounds),
        Some(Benchmark::Traces) => traces::print(&collplan, rounds),
        Some(Benchmark::Torch { python }) => torch::print(&collplan, &python, rounds),
    }
}
