//! Nodes that are lost in the middle of a run.

use rustix::process::Signal;

use super::nodes::Nodes;
use crate::support::processes::{Background, send, wait_for};
use crate::support::*;

/// Its second case is slow enough for a signal to arrive during it, and still ends within seconds.
pub const SLOW_MIDDLE: &str = "name = 'slow'\nbackend = 'host'\nnum_devices = 2\nreplicates = 1\nsamples = 2\n\
    bytes_grid = 64\n[[sweep]]\nops = ['all_reduce', 'broadcast']\n\
    [[sweep]]\nops = 'all_gather'\nbytes_grid = '4M'\nsamples = 2000";

fn start_and_wait_for_a_result<'a>(nodes: &'a Nodes, flags: &[&str]) -> [Background<'a>; 2] {
    let started = [0, 1].map(|node| nodes.start(node, flags));
    nodes.all[0].wait_for_replicates(1);
    started
}

#[test]
fn an_interrupt_on_node_0_ends_every_node_with_130() {
    let nodes = Nodes::new(2, SLOW_MIDDLE);
    let [first, second] = start_and_wait_for_a_result(&nodes, &[]);
    send(first.id(), Signal::INT);
    let run = first.finish().exits(130).run_dir();
    second.finish().exits(130);
    assert_eq!(run.manifest()["status"].as_str(), Some("interrupted"));
    assert_eq!(column(&run.summary(), "status")[0], "ok");
}

#[test]
fn agents_leave_a_coordinator_that_dies_or_stops_answering() {
    for (signal, why) in [(Signal::KILL, "its connection closed"), (Signal::STOP, "silent for 5s")]
    {
        let nodes = Nodes::new(2, SLOW_MIDDLE);
        let [first, second] = start_and_wait_for_a_result(&nodes, &["--set", "timeout=5s"]);
        send(first.id(), signal);
        second.finish().exits(4).says(&["the coordinator vanished", why]);
        drop(first);
        wait_for("all to go", || {
            nodes.all.iter().all(|it| it.processes().is_empty()).then_some(())
        });
    }
}
