//! The steps of measuring one case: verify, warm up, sample, verify again.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::analysis::stats;
use crate::matrix::Case;
use crate::model::{BenchMode, CaseKey, Op, Submit, Workload, text};
use crate::plan::Plan;
use crate::protocol::wire::{Action, Capture, Reply, Timing};
use crate::protocol::{ErrorCause, LaunchError};
use crate::ranks::RankClient;

const LEAST_WARMUP: u32 = 2;
/// Samples between two looks at whether to stop.
const ROUND: u32 = 10;
/// Bounds the size of one reply.
const MOST_SAMPLES_AT_ONCE: u32 = 1000;
/// The median's interval must lie within this fraction of it.
const STEADY: f64 = 0.01;

/// A crew that has joined and allocated.
pub struct Bench<'a> {
    pub client: RankClient,
    pub plan: &'a Plan,
    /// The ops that have been called, and so have made their connections.
    connected: BTreeSet<Op>,
    fills: u64,
}

/// What is known of a case once it is ready to be timed.
#[derive(Clone, Copy)]
pub struct Warmed {
    pub first_call_us: f64,
    pub capture: Option<Capture>,
    pub warmup: u32,
    /// Of one whole submission.
    call_us: f64,
}

pub struct Sampled {
    pub warmed: Warmed,
    pub calls: u32,
    /// For each sample, every rank's timing.
    pub samples: Vec<Vec<Timing>>,
}

impl<'a> Bench<'a> {
    pub fn new(client: RankClient, plan: &'a Plan) -> Self {
        Self { client, plan, connected: BTreeSet::new(), fills: 0 }
    }

    pub fn step(&mut self, phase: &str, action: Action) -> Result<Vec<Reply>, LaunchError> {
        self.client.step(phase, action, self.plan.timeout)
    }

    /// In `event` or `batch` mode.
    pub fn measure(&mut self, case: &Case) -> Result<Sampled, LaunchError> {
        self.begin(case)?;
        let warmed = self.warm_up(case)?;
        let sampled = self.sample(case, warmed)?;
        self.verify_after(case)?;
        Ok(sampled)
    }

    /// Starts a session of this case and others of its series. Nothing earlier stays prepared.
    pub fn begin(&mut self, case: &Case) -> Result<(), LaunchError> {
        let phase = format!("setting up {} buffers", case.key.buffers);
        self.step(&phase, Action::Begin(case.key.buffers)).map(drop)
    }

    /// Verifies the case and leaves it prepared and warm.
    pub fn warm_up(&mut self, case: &Case) -> Result<Warmed, LaunchError> {
        const PHASE: &str = "warm-up";
        let workload = case.key.workload();
        let (mut eager_us, mut capture) = (None, None);
        if workload.submit == Submit::Graph {
            eager_us = Some(self.fill_and_call(&case.key, "the call before capture")?);
            capture = Some(self.capture()?);
        }
        let pass_us = self.verify(&case.key, "before timing")?;
        self.keep_from_overflowing(workload)?;
        let mut warmed = Warmed {
            first_call_us: eager_us.unwrap_or(pass_us),
            capture,
            warmup: 0,
            call_us: pass_us * f64::from(workload.replays),
        };
        let mut time_left_us = microseconds(case.effort.max_time);
        loop {
            let wanted = case
                .effort
                .warmup
                .saturating_sub(warmed.warmup)
                .min(fitting(time_left_us, warmed.call_us));
            let calls = wanted
                .max(LEAST_WARMUP.saturating_sub(warmed.warmup))
                .min(self.per_order(warmed.call_us));
            if calls == 0 {
                return Ok(warmed);
            }
            let us = slowest_us(self.step(PHASE, Action::Warm { calls })?, PHASE)?;
            time_left_us -= us;
            warmed.warmup += calls;
            warmed.call_us = warmed.call_us.min(us / f64::from(calls));
        }
    }

    pub fn verify_after(&mut self, case: &Case) -> Result<(), LaunchError> {
        self.verify(&case.key, "after timing").map(drop)
    }

    /// A sum in place feeds on its own results, so it is timed on zeros.
    pub fn keep_from_overflowing(&mut self, workload: Workload) -> Result<(), LaunchError> {
        if workload.accumulates() {
            self.step("clearing the buffers", Action::Zero(workload.arena_bytes()))?;
        }
        Ok(())
    }

    /// The slowest rank's time, and the first rank's nodes.
    pub fn capture(&mut self) -> Result<Capture, LaunchError> {
        const PHASE: &str = "capturing the graph";
        let mut all: Option<Capture> = None;
        for reply in self.step(PHASE, Action::Capture)? {
            let Reply::Captured(own) = reply else { return Err(LaunchError::unexpected(PHASE)) };
            all = Some(all.map_or(own, |all| Capture { us: all.us.max(own.us), ..all }));
        }
        all.ok_or_else(|| LaunchError::unexpected(PHASE))
    }

    /// Makes one pass over fresh inputs, and returns how long it took.
    pub fn fill_and_call(&mut self, key: &CaseKey, phase: &str) -> Result<f64, LaunchError> {
        self.fills += 1;
        let (phase, timeout) = match self.connected.insert(key.op) {
            true => (format!("the first {} call", key.op), self.plan.init_timeout),
            false => (phase.into(), self.plan.timeout),
        };
        self.step("filling the buffers", Action::Fill(key.workload(), self.fills))?;
        slowest_us(self.client.step(&phase, Action::Call, timeout)?, &phase)
    }

    /// Checks one pass, and returns how long it took.
    fn verify(&mut self, key: &CaseKey, when: &str) -> Result<f64, LaunchError> {
        let us = self.fill_and_call(key, &format!("verification {when}"))?;
        let replies = self.step("checking the output", Action::Check)?;
        let wrong =
            self.client.ranks().iter().zip(replies).filter_map(|(&rank, reply)| match reply {
                Reply::Wrong(element) => Some((rank, element)),
                _ => None,
            });
        let (ranks, elements): (Vec<_>, Vec<_>) = wrong.unzip();
        let Some((rank, element)) = ranks.first().zip(elements.first()) else { return Ok(us) };
        let mut reason = format!("wrong result {when} on rank {rank} at {element}");
        if ranks.len() > 1 {
            reason += &format!("; also on {}", text::count(ranks.len() - 1, "other rank"));
        }
        Err(LaunchError::Wrong(ErrorCause { reason, ranks }))
    }

    fn sample(&mut self, case: &Case, warmed: Warmed) -> Result<Sampled, LaunchError> {
        const PHASE: &str = "sampling";
        let (effort, mode) = (case.effort, case.key.bench_mode);
        let calls = match mode {
            BenchMode::Batch => {
                let longest = effort.max_time.min(self.plan.timeout / 2);
                effort.calls.min(fitting(microseconds(longest), warmed.call_us)).max(1)
            }
            _ => 1,
        };
        let start = Instant::now();
        let mut samples: Vec<Vec<Timing>> = Vec::new();
        // Aligning the ranks can cost as much as a small call.
        let mut sample_us = warmed.call_us * f64::from(calls + 1);
        loop {
            let taken = samples.len() as u32;
            let time_left_us = microseconds(effort.max_time.saturating_sub(start.elapsed()));
            let wanted = if taken < effort.samples.least {
                effort.samples.least - taken
            } else if taken < effort.samples.most && time_left_us > 0.0 && !is_steady(&samples) {
                (effort.samples.most - taken)
                    .min(ROUND)
                    .min(fitting(time_left_us, sample_us).max(1))
            } else {
                return Ok(Sampled { warmed, calls, samples });
            };
            let count = wanted.min(self.per_order(sample_us)).min(MOST_SAMPLES_AT_ONCE);
            let began = Instant::now();
            samples.resize((taken + count) as usize, Vec::new());
            for reply in self.step(PHASE, Action::Sample { mode, calls, samples: count })? {
                let Reply::Sampled(timings) = reply else {
                    return Err(LaunchError::unexpected(PHASE));
                };
                samples[taken as usize..]
                    .iter_mut()
                    .zip(timings)
                    .for_each(|(sample, timing)| sample.push(timing));
            }
            sample_us = microseconds(began.elapsed()) / f64::from(count);
        }
    }

    /// How many things of that length one order may hold, and still end well within `timeout`.
    fn per_order(&self, each_us: f64) -> u32 {
        fitting(microseconds(Duration::from_millis(250).min(self.plan.timeout / 8)), each_us).max(1)
    }
}

/// The place and timing of the rank that a sample is counted by.
pub fn slowest(sample: &[Timing]) -> (usize, Timing) {
    let ranks = sample.iter().copied().enumerate();
    ranks.min_by(|a, b| b.1.total_us.total_cmp(&a.1.total_us)).expect("a group has a rank")
}

fn is_steady(samples: &[Vec<Timing>]) -> bool {
    stats::Sorted::new(samples.iter().map(|sample| slowest(sample).1.total_us).collect())
        .median_is_within(STEADY)
}

fn slowest_us(replies: Vec<Reply>, phase: &str) -> Result<f64, LaunchError> {
    replies.into_iter().try_fold(0.0, |slowest, reply| match reply {
        Reply::Took { us } => Ok(us.max(slowest)),
        _ => Err(LaunchError::unexpected(phase)),
    })
}

fn fitting(time_us: f64, each_us: f64) -> u32 {
    (time_us / each_us) as u32
}

fn microseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}
