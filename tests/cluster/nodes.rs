//! Nodes that share nothing but the loopback interface, started in the `NNODES` form.

use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::sync::atomic::{AtomicU8, Ordering};

use crate::support::processes::{Background, wait_for};
use crate::support::{Ended, Sandbox};

pub const TOKEN: &str = "a token for tests";

/// Each node has a folder of its own, with its own copy of the plan.
pub struct Nodes {
    pub all: Vec<Sandbox>,
    pub address: SocketAddr,
}

impl Nodes {
    pub fn new(count: usize, plan: &str) -> Self {
        // Each test gets its own loopback address, so that all can use the default port.
        static MADE: AtomicU8 = AtomicU8::new(1);
        let [.., high, low] = std::process::id().to_be_bytes();
        let ip = Ipv4Addr::new(127, high | 0x80, low, MADE.fetch_add(1, Ordering::Relaxed));
        let node = |rank: usize| {
            let sandbox = Sandbox::new()
                .with("NNODES", count.to_string())
                .with("NODE_RANK", rank.to_string())
                .with("MASTER_ADDR", ip.to_string())
                .with("NPROC", "2")
                .with("COLLPLAN_TOKEN", TOKEN);
            sandbox.write("plan.toml", plan);
            sandbox
        };
        Self { all: (0..count).map(node).collect(), address: (ip, 29701).into() }
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.all.iter_mut().for_each(|node| node.set(name, value));
    }

    pub fn start(&self, node: usize, flags: &[&str]) -> Background<'_> {
        let node = &self.all[node];
        node.start(node.command(&[&["run", "plan.toml"], flags].concat()))
    }

    /// Node 0 starts last.
    pub fn start_all(&self, flags: &[&str]) -> Vec<Background<'_>> {
        let mut started: Vec<_> =
            (0..self.all.len()).rev().map(|at| self.start(at, flags)).collect();
        started.reverse();
        started
    }

    /// Asserts that every node exits with that code and leaves no process.
    #[track_caller]
    pub fn run(&self, flags: &[&str], code: i32) -> Vec<Ended> {
        let ended =
            self.start_all(flags).into_iter().map(|node| node.finish().exits(code)).collect();
        self.all.iter().for_each(Sandbox::assert_nothing_is_left);
        ended
    }

    /// Waits until node 0 listens.
    pub fn connect(&self) -> TcpStream {
        wait_for("the port to open", || TcpStream::connect(self.address).ok())
    }
}
