//! The steps of measuring one case: verify, warm up, sample, verify again.

mod overlap;

use std::collections::HashSet;
use std::time::{Duration, Instant};

pub use self::overlap::OverlapTimes;
use crate::analysis::stats;
use crate::backend::Profile;
use crate::matrix::Case;
use crate::model::{BenchMode, CaseKey, Operation, Used, Workload, text};
use crate::plan::Plan;
use crate::protocol::wire::{Capture, Timing};
use crate::protocol::{LaunchError, LaunchErrorKind};
use crate::ranks::{Joined, RankClient};

const LEAST_WARMUP: u32 = 2;
/// Samples between two checks of the stopping rule.
const ROUND: u32 = 10;
/// Bounds the size of one reply.
const MOST_SAMPLES_AT_ONCE: u32 = 1000;
/// The median's interval must lie within this fraction of it.
const STEADY: f64 = 0.01;
/// A gate may open early once because its rank was descheduled. After this many times, the
/// submission does not fit behind it.
const GATE_TRIES: u32 = 2;

/// Measures cases on ranks that have joined and allocated.
pub struct Measurer<'a> {
    pub client: RankClient,
    pub plan: &'a Plan,
    /// What has been called, and so has made its connections: each op, or each case of it.
    connected: HashSet<(Operation, Option<Workload>)>,
    fills: u64,
    joined: Joined,
    /// What each rank's library has chosen.
    used: Vec<Used>,
    has_used_grown: bool,
}

/// What is known of a case once it is ready to be timed.
#[derive(Clone, Copy)]
pub struct Warmed {
    pub first_call_us: f64,
    pub capture: Option<Capture>,
    pub warmup: u32,
    /// The time of one whole submission.
    call_us: f64,
}

pub struct Sampled {
    pub warmed: Warmed,
    pub calls: u32,
    /// In `event` mode, whether the stream was held until each sample was queued.
    pub gated: Option<bool>,
    /// For each sample, every rank's timing.
    pub samples: Vec<Vec<Timing>>,
    pub overlap: Option<OverlapTimes>,
}

impl<'a> Measurer<'a> {
    pub fn new(client: RankClient, plan: &'a Plan, joined: Joined) -> Self {
        let (connected, used) = Default::default();
        Self { client, plan, connected, fills: 0, joined, used, has_used_grown: false }
    }

    /// What each rank's library has chosen, if that has grown since the last call.
    pub fn newly_used(&mut self) -> Option<&[Used]> {
        std::mem::take(&mut self.has_used_grown).then_some(&self.used)
    }

    /// The profile of each group, with the rank that recorded it.
    pub fn collect_profiles(&mut self) -> Result<Vec<(u32, Profile)>, LaunchError> {
        let (replies, mut profiles) = (self.client.collect_profiles()?, Vec::new());
        self.used.resize(replies.len(), Used::new());
        for ((rank, collected), known) in replies.into_iter().zip(&mut self.used) {
            let Some((profile, used)) = collected else { continue };
            self.has_used_grown |= used != *known;
            *known = used;
            profiles.push((rank, profile));
        }
        Ok(profiles)
    }

    /// In `event` or `batch` mode.
    pub fn measure(&mut self, case: &Case) -> Result<Sampled, LaunchError> {
        self.client.begin(case.key.buffers)?;
        let warmed = self.warm_up(case)?;
        let mut sampled = self.sample(case, warmed)?;
        if case.key.matmul_size.is_some() {
            sampled = self.sample_overlapped(case, sampled)?;
        }
        self.verify_after(case)?;
        Ok(sampled)
    }

    /// Verifies the case and leaves it prepared and warm.
    pub fn warm_up(&mut self, case: &Case) -> Result<Warmed, LaunchError> {
        let (workload, sets) = (case.key.workload(), buffer_sets(case, &self.joined));
        let (mut eager_us, mut capture) = (None, None);
        if workload.submit.is_graph() {
            eager_us = Some(self.fill_and_call(&case.key, sets, "the call before capture")?);
            capture = Some(self.client.capture()?);
        }
        let pass_us = self.verify(case, "before timing")?;
        self.keep_from_overflowing(workload.all_sets(sets))?;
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
                .min(self.per_request(warmed.call_us));
            if calls == 0 {
                return Ok(warmed);
            }
            let us = self.client.warm_up(calls)?;
            time_left_us -= us;
            warmed.warmup += calls;
            warmed.call_us = warmed.call_us.min(us / f64::from(calls));
        }
    }

    pub fn verify_after(&mut self, case: &Case) -> Result<(), LaunchError> {
        self.verify(case, "after timing").map(drop)
    }

    /// A sum in place adds to its own results, so it is timed on zeros.
    pub fn keep_from_overflowing(&mut self, workload: Workload) -> Result<(), LaunchError> {
        if workload.accumulates() {
            self.client.zero(workload.task_bytes())?;
        }
        Ok(())
    }

    /// Makes one pass over fresh inputs in each set of buffers, and returns how long the first took.
    pub fn fill_and_call(
        &mut self,
        key: &CaseKey,
        sets: u32,
        phase: &str,
    ) -> Result<f64, LaunchError> {
        self.fills += 1;
        let case = self.joined.connects_per_case.then(|| key.workload());
        let (phase, timeout) = match self.connected.insert((key.op, case)) {
            true => (format!("the first {} call", key.op), self.plan.init_timeout),
            false => (phase.into(), self.plan.timeout),
        };
        self.client.fill(key.workload(), sets, self.fills)?;
        self.client.call(&phase, timeout)
    }

    /// Checks one pass, and returns how long it took.
    fn verify(&mut self, case: &Case, when: &str) -> Result<f64, LaunchError> {
        let sets = buffer_sets(case, &self.joined);
        let us = self.fill_and_call(&case.key, sets, &format!("verification {when}"))?;
        let (checks, mut wrong) = (self.client.check()?, Vec::new());
        self.used.resize(checks.len(), Used::new());
        for ((rank, check), known) in checks.into_iter().zip(&mut self.used) {
            wrong.extend(check.wrong.map(|element| (rank, element)));
            if let Some(used) = check.newly_used {
                (*known, self.has_used_grown) = (used, true);
            }
        }
        let Some((rank, element)) = wrong.first() else { return Ok(us) };
        let mut reason = format!("wrong result {when} on rank {rank} at {element}");
        if wrong.len() > 1 {
            reason += &format!("; also on {}", text::count(wrong.len() - 1, "other rank"));
        }
        Err(LaunchErrorKind::Wrong.because(reason).on(wrong.iter().map(|(rank, _)| *rank)))
    }

    fn sample(&mut self, case: &Case, warmed: Warmed) -> Result<Sampled, LaunchError> {
        let (effort, mode) = (case.effort, case.key.bench_mode);
        let calls = match mode {
            BenchMode::Batch => {
                let longest = effort.max_time.min(self.plan.timeout / 2);
                effort.calls.min(fitting(microseconds(longest), warmed.call_us)).max(1)
            }
            _ => 1,
        };
        self.sample_calls(case, warmed, calls)
    }

    fn sample_calls(
        &mut self,
        case: &Case,
        warmed: Warmed,
        calls: u32,
    ) -> Result<Sampled, LaunchError> {
        let (effort, mode) = (case.effort, case.key.bench_mode);
        let is_event = mode == BenchMode::Event;
        let mut gated = is_event && self.joined.gated && case.key.workload().fits_behind_gate();
        let (mut start, mut early_openings) = (Instant::now(), 0);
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
                return Ok(Sampled {
                    warmed,
                    calls,
                    gated: is_event.then_some(gated),
                    samples,
                    overlap: None,
                });
            };
            let count = wanted.min(self.per_request(sample_us)).min(MOST_SAMPLES_AT_ONCE);
            let began = Instant::now();
            let Some(block) = self.client.sample(mode, calls, count, gated)? else {
                early_openings += 1;
                if early_openings == GATE_TRIES {
                    // Samples with and without launch time are never mixed.
                    (gated, samples) = (false, Vec::new());
                }
                start = Instant::now();
                continue;
            };
            samples.extend(block);
            sample_us = microseconds(began.elapsed()) / f64::from(count);
        }
    }

    /// How many calls or samples of that length one request may hold, and still end well within `timeout`.
    fn per_request(&self, each_us: f64) -> u32 {
        fitting(microseconds(Duration::from_millis(250).min(self.plan.timeout / 8)), each_us).max(1)
    }
}

/// How many sets of buffers the case's calls use in turn.
pub fn buffer_sets(case: &Case, joined: &Joined) -> u32 {
    let rotates = joined.rotates && case.key.bench_mode == BenchMode::Batch;
    if rotates { case.key.workload().buffer_sets(case.effort.calls) } else { 1 }
}

/// The index and timing of a sample's slowest rank, whose time counts.
pub fn slowest(sample: &[Timing]) -> (usize, Timing) {
    let ranks = sample.iter().copied().enumerate();
    ranks.min_by(|a, b| b.1.total_us.total_cmp(&a.1.total_us)).expect("a group has a rank")
}

fn is_steady(samples: &[Vec<Timing>]) -> bool {
    stats::Sorted::new(samples.iter().map(|sample| slowest(sample).1.total_us).collect())
        .median_is_within(STEADY)
}

fn fitting(time_us: f64, each_us: f64) -> u32 {
    (time_us / each_us) as u32
}

fn microseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}
