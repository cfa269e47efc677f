//! What the coordinator costs for 4,096 ranks, against 512. docs/clusters.md has the method.
//!
//! This program is also the launcher that the plan names, and then serves as all the agents.

mod agents;
#[allow(dead_code)]
#[path = "../speed/figures.rs"]
mod figures;

// The agents speak the real protocol, so its modules are compiled in, with all that they name.
macro_rules! product {
    ($($name:ident $path:literal;)+) => {$(
        #[allow(dead_code, unused_imports, unused_macros, clippy::len_without_is_empty)]
        #[path = $path]
        pub mod $name;
    )+};
}
product! {
    analysis "../../src/analysis/mod.rs";
    backend "../../src/backend/mod.rs";
    error "../../src/error.rs";
    matrix "../../src/matrix/mod.rs";
    model "../../src/model/mod.rs";
    plan "../../src/plan/mod.rs";
    protocol "../../src/protocol/mod.rs";
    secrets "../../src/secrets/mod.rs";
    store "../../src/store/mod.rs";
    system "../../src/system/mod.rs";
    workload "../../src/workload/mod.rs";
}
#[path = "../../src/cluster"]
mod cluster {
    product! {
        environment "environment.rs";
        net "net/mod.rs";
    }
}

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use agents::RANKS_PER_NODE;
use clap::Parser;
use figures::Contender;
use rustix::process::{Pid, WaitId, WaitIdOptions};

#[derive(Parser)]
#[command(bin_name = "cargo bench --bench nodes --")]
struct Arguments {
    /// The binary to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_collplan"))]
    collplan: PathBuf,
    #[arg(long, default_value_t = 5)]
    rounds: u32,
    /// The nodes of each run; the others are compared with the first
    #[arg(long, value_delimiter = ',', default_value = "64,512")]
    nodes: Vec<u32>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let words = Vec::from_iter(std::env::args());
    if words.iter().any(|word| word == "--version") {
        return println!("a stand-in for HYDRA");
    }
    if let Some(count) = words.iter().position(|word| word == "-n") {
        return agents::serve(&words[words.len() - 1], words[count + 1].parse().unwrap());
    }
    let Arguments { collplan, rounds, nodes, .. } = Arguments::parse();
    let collplan = &collplan;
    let contenders =
        nodes.iter().map(|&nodes| Box::new(move || cost(collplan, nodes)) as Contender);
    let costs = figures::interleave(rounds, contenders.collect());
    let rows = nodes.iter().zip(&costs).map(|(nodes, cost)| {
        let (ranks, ratio) = (nodes * RANKS_PER_NODE, cost[0].over(&costs[0][0]));
        vec![ranks.to_string(), cost[0].to_string(), ratio.to_string(), cost[1].to_string()]
    });
    figures::table("Ranks | CPU seconds | Over the first | Peak MiB", rows);
}

/// One group of all ranks, and every placement that tiles the machine.
fn plan(nodes: u32) -> String {
    let launcher = toml::Value::from(std::env::current_exe().unwrap().to_str().unwrap());
    let hosts = toml::Value::from(vec!["localhost"; nodes as usize]);
    let (all, pair) = (nodes * RANKS_PER_NODE, 2 * RANKS_PER_NODE);
    format!(
        "backend = 'nccl'\nreplicates = 3\nwarmup = 2\nsamples = 10\n\
         ops = ['all_reduce', 'all_to_all']\nbytes_grid = ['64K', '1M', '16M']\n\
         launcher = {{ kind = 'mpirun', program = {launcher}, hosts = {hosts} }}\n\
         [[sweep]]\nnum_devices = {all}\n\
         [[sweep]]\nnum_devices = {nodes}\nplacement = 'rails'\n\
         [[sweep]]\nnum_devices = {RANKS_PER_NODE}\nplacement = 'each_node'\n\
         [[sweep]]\nnum_devices = {pair}\nplacement = 'pairs'\npair_rounds = 2"
    )
}

/// The CPU seconds and peak MiB of a whole run with its report, without those of the agents.
fn cost(collplan: &Path, nodes: u32) -> Vec<f64> {
    let folder = tempfile::tempdir().unwrap();
    let [plan_file, errors] = ["nodes.toml", "errors"].map(|name| folder.path().join(name));
    std::fs::write(&plan_file, plan(nodes)).unwrap();
    let mut command = Command::new(collplan);
    command
        .arg("run")
        .arg(plan_file)
        .arg("--strict")
        .arg("--runs-dir")
        .arg(folder.path().join("runs"));
    command.stdout(Stdio::null()).stderr(std::fs::File::create(&errors).unwrap());
    let mut run = command.spawn().unwrap();
    let read = |file| std::fs::read_to_string(format!("/proc/{}/{file}", run.id())).unwrap();

    // Left unreaped, it still shows its times. Its peak of memory goes when it ends.
    let unreaped = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let mut peak_kib = 0.0;
    while rustix::process::waitid(WaitId::Pid(Pid::from_child(&run)), unreaped).unwrap().is_none() {
        let status = read("status");
        let mut words = status.split_whitespace().skip_while(|&word| word != "VmHWM:");
        peak_kib = words.nth(1).map_or(peak_kib, |kib| kib.parse().unwrap());
        std::thread::sleep(Duration::from_millis(20));
    }
    let stat = read("stat");
    let user_and_system = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    let ticks: f64 = user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum();
    assert!(run.wait().unwrap().success(), "{}", std::fs::read_to_string(errors).unwrap());
    vec![ticks / rustix::param::clock_ticks_per_second() as f64, peak_kib / 1024.0]
}
