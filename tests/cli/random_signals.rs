//! Hits runs at random and resumes them. `COLLPLAN_RANDOM_SIGNALS` and `COLLPLAN_RANDOM_SEED` make it
//! longer or different.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;

use super::resume::assert_whole;
use crate::support::processes::{Background, send, wait_for};
use crate::support::*;

const PLAN: &str = "name = 'signalled'\nbackend = 'host'\nops = ['all_reduce', 'all_to_all']\nnum_devices = 2\n\
    bytes_grid = [64, '4K', '512K', '1M']\nbench_mode = ['event', 'kernel']\nreplicates = 12\nsamples = 4\n\
    timeout = '1s'\ninit_timeout = '3s'\n[sessions]\nsmall_samples = 4\nlarge_samples = 2";
const REPLICATES: usize = 16 * 12;
const SAMPLES: usize = 4;

/// Seeded numbers.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }
}

/// Says whether there was still something to hit.
fn strike(run: &mut Background, dice: &mut Dice) -> bool {
    sleep(Duration::from_millis(dice.below(250) as u64));
    let signal = [Signal::KILL, Signal::STOP, Signal::INT, Signal::TERM][dice.below(4)];
    let workers = run.workers();
    if !run.is_running() {
        return false;
    }
    if !workers.is_empty() && dice.below(2) == 0 {
        send(workers[dice.below(workers.len())], signal);
        return true;
    }
    send(run.id(), signal);
    if signal == Signal::STOP {
        sleep(Duration::from_millis(dice.below(300) as u64));
        send(run.id(), [Signal::CONT, Signal::KILL][dice.below(2)]);
    }
    true
}

/// The lines of `raw_measurements.csv` that a whole `ok` line of `replicates.csv` commits.
fn saved_samples(run: &RunDir) -> BTreeSet<String> {
    let replicates = run.text("replicates.csv");
    let whole = replicates.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    let good: BTreeSet<_> = whole.filter_map(|line| Some(line.split_once(",ok,")?.0)).collect();
    let owner = |line: &str| line.split(',').take(2).collect::<Vec<_>>().join(",");
    run.text("raw_measurements.csv")
        .lines()
        .filter(|line| good.contains(&*owner(line)))
        .map(String::from)
        .collect()
}

#[test]
fn runs_that_are_hit_at_random_end_whole() {
    let setting =
        |name, default| std::env::var(name).map_or(default, |value: String| value.parse().unwrap());
    let (mut signals, mut dice) =
        (setting("COLLPLAN_RANDOM_SIGNALS", 12), Dice(setting("COLLPLAN_RANDOM_SEED", 1)));
    while signals > 0 {
        let sandbox = Sandbox::new();
        sandbox.write("plan.toml", PLAN);
        let (mut saved, mut calm_tries) = (BTreeSet::new(), 0..5);
        let run = loop {
            let mut running = sandbox.start(sandbox.command(&["run", "plan.toml", "--resume"]));
            if signals > 0 && strike(&mut running, &mut dice) {
                signals -= 1;
            } else {
                assert!(
                    calm_tries.next().is_some(),
                    "the run does not complete when it is left alone"
                );
            }
            let ended = running.finish();
            // 4 is a probe that was hit.
            assert!(matches!(ended.code, None | Some(0 | 3 | 4 | 130)), "{}", ended.stderr);
            wait_for("the workers to go", || sandbox.processes().is_empty().then_some(()));
            let Some(run) = sandbox.runs().pop() else { continue };
            let now_saved = saved_samples(&run);
            assert!(now_saved.is_superset(&saved), "a saved sample was lost or changed");
            saved = now_saved;
            if run.manifest()["status"].as_str() == Some("complete") {
                break run;
            }
        };
        assert_eq!(sandbox.runs().len(), 1);
        assert_whole(&sandbox, &run, REPLICATES, SAMPLES);
        sandbox.assert_nothing_is_left();
    }
}
