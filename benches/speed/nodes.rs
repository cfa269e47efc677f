//! What the coordinator costs as the nodes grow in number.

use std::process::{Child, Stdio};
use std::time::Duration;

use rustix::process::{Pid, WaitId, WaitIdOptions};

use crate::figures::{self, Contender};
use crate::programs::Collplan;

const NODES: [usize; 2] = [5, 48];
const PLAN: &str = "backend = 'host'\nplacement = 'each_node'\nnum_devices = 16\nreplicates = 3\n\
    bytes_grid = ['1K', '4K', '16K', '64K']\nwarmup = 2\nsamples = 10\ntimeout = '5min'";

pub fn print(collplan: &Collplan, rounds: u32) {
    let contenders = NODES.map(|nodes| Box::new(move || cost(collplan, nodes)) as Contender);
    let costs = figures::interleave(rounds.div_ceil(7), contenders.into());
    let rows = NODES.iter().zip(&costs).map(|(nodes, cost)| {
        let ratio = cost[0].over(&costs[0][0]);
        vec![nodes.to_string(), cost[0].to_string(), ratio.to_string(), cost[1].to_string()]
    });
    figures::table(
        "Nodes of 16 ranks | CPU seconds | Over the first (target: at most 12) | Peak MiB (target: under 200)",
        rows,
    );
}

/// The coordinator's CPU seconds and peak MiB, without those of its workers.
fn cost(collplan: &Collplan, nodes: usize) -> Vec<f64> {
    let plan = collplan.write("nodes.toml", PLAN);
    let start = |node: usize| {
        let mut command = collplan.command("run", &plan);
        command.env("NNODES", nodes.to_string()).env("NODE_RANK", node.to_string());
        command.envs([("MASTER_ADDR", "127.0.0.1"), ("NPROC", "16")]);
        command.env("COLLPLAN_TOKEN", format!("benchmark in {}", plan.display()));
        command.arg("--strict").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    };
    let all: Vec<Child> = (0..nodes).map(start).collect();
    let read = |file| std::fs::read_to_string(format!("/proc/{}/{file}", all[0].id())).unwrap();

    // Left unreaped, it still shows its times. Its peak of memory goes when it ends.
    let unreaped = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let mut peak_kib = 0.0;
    while rustix::process::waitid(WaitId::Pid(Pid::from_child(&all[0])), unreaped)
        .unwrap()
        .is_none()
    {
        let status = read("status");
        let mut words = status.split_whitespace().skip_while(|&word| word != "VmHWM:");
        peak_kib = words.nth(1).map_or(peak_kib, |kib| kib.parse().unwrap());
        std::thread::sleep(Duration::from_millis(5));
    }
    let stat = read("stat");
    let user_and_system = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    let ticks: f64 = user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum();
    all.into_iter().for_each(|mut node| assert!(node.wait().unwrap().success()));
    vec![ticks / rustix::param::clock_ticks_per_second() as f64, peak_kib / 1024.0]
}
