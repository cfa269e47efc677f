//! The steps of measuring one case: verify, warm up, sample, verify again.

mod counts;
mod overlap;
mod sampling;

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::Duration;

use self::counts::{CountRules, fitting, microseconds};
pub use self::overlap::OverlapTimes;
use super::noise::NoiseHistory;
use super::target::Target;
use crate::backend::Profile;
use crate::matrix::Case;
use crate::model::{BenchMode, CaseKey, Operation, Used, Workload, text};
use crate::plan::Plan;
use crate::protocol::wire::{Capture, Timing};
use crate::protocol::{LaunchError, LaunchErrorKind};
use crate::ranks::{Joined, RankClient};

/// Measures cases on ranks that have joined and allocated.
pub struct Measurer<'a> {
    pub client: RankClient,
    pub plan: &'a Plan,
    /// What has been called, and so has made its connections: each op, or each case of it.
    connected: HashSet<(Operation, Option<Workload>)>,
    fills: u64,
    pub joined: Joined,
    noise: &'a RefCell<NoiseHistory>,
    /// Each case's part of the time that the launch took to start.
    overhead: Duration,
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
    /// The calls of one verification: one for each set of buffers.
    pub calls_per_check: u32,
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
    /// Whether the last sample ran on fresh inputs, so that its output is the one to check.
    pub is_last_verified: bool,
}

impl<'a> Measurer<'a> {
    pub fn new(client: RankClient, target: &'a Target, joined: Joined, overhead: Duration) -> Self {
        let (connected, used) = Default::default();
        let (plan, noise) = (&target.plan, &target.noise);
        Self {
            client,
            plan,
            connected,
            fills: 0,
            joined,
            noise,
            overhead,
            used,
            has_used_grown: false,
        }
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
        match sampled.is_last_verified {
            true => self.check("in the last timed call")?,
            false => self.verify_after(case)?,
        }
        Ok(sampled)
    }

    /// Lets later launches learn from the samples that were kept.
    pub fn remember(&self, case: &Case, sampled: &Sampled) {
        self.noise.borrow_mut().add(&case.key, &slowest_times(&sampled.samples));
    }

    fn rules(&self, case: &Case) -> CountRules {
        CountRules::new(case.effort, self.noise.borrow().of(&case.key), self.overhead)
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
            calls_per_check: sets,
            call_us: pass_us * f64::from(workload.replays),
        };
        self.continue_warm_up(case, &mut warmed)?;
        Ok(warmed)
    }

    fn continue_warm_up(&mut self, case: &Case, warmed: &mut Warmed) -> Result<(), LaunchError> {
        let (rules, mut spent_us) = (self.rules(case), 0.0);
        loop {
            let mut wanted = rules.more_warmup(warmed.warmup, spent_us, warmed.call_us);
            if warmed.warmup == 0 && case.key.bench_mode != BenchMode::Event {
                // The first call may have made connections. In `event` mode a sample shows that.
                wanted = wanted.max(case.effort.warmup.most.min(1));
            }
            let calls = wanted.min(self.per_request(warmed.call_us));
            if calls == 0 {
                return Ok(());
            }
            let us = self.client.warm_up(calls)?;
            spent_us += us;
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
        let case = self.joined.connects_per_case.then(|| key.workload());
        let (phase, timeout) = match self.connected.insert((key.op, case)) {
            true => (format!("the first {} call", key.op), self.plan.init_timeout),
            false => (phase.into(), self.plan.timeout),
        };
        self.fill(key, sets)?;
        self.client.call(&phase, timeout)
    }

    fn fill(&mut self, key: &CaseKey, sets: u32) -> Result<(), LaunchError> {
        self.fills += 1;
        self.client.fill(key.workload(), sets, self.fills)
    }

    /// Checks one pass, and returns how long it took.
    pub fn verify(&mut self, case: &Case, when: &str) -> Result<f64, LaunchError> {
        let sets = buffer_sets(case, &self.joined);
        let us = self.fill_and_call(&case.key, sets, &format!("verification {when}"))?;
        self.check(when).map(|()| us)
    }

    /// Checks what has become of the last fill.
    fn check(&mut self, when: &str) -> Result<(), LaunchError> {
        let (checks, mut wrong) = (self.client.check()?, Vec::new());
        self.used.resize(checks.len(), Used::new());
        for ((rank, check), known) in checks.into_iter().zip(&mut self.used) {
            wrong.extend(check.wrong.map(|element| (rank, element)));
            if let Some(used) = check.newly_used {
                (*known, self.has_used_grown) = (used, true);
            }
        }
        let Some((rank, element)) = wrong.first() else { return Ok(()) };
        let mut reason = format!("wrong result {when} on rank {rank} at {element}");
        if wrong.len() > 1 {
            reason += &format!("; also on {}", text::count(wrong.len() - 1, "other rank"));
        }
        Err(LaunchErrorKind::Wrong.because(reason).on(wrong.iter().map(|(rank, _)| *rank)))
    }

    /// How many calls or samples of that length one request may hold, and still end well within `timeout`.
    fn per_request(&self, each_us: f64) -> u32 {
        fitting(microseconds(Duration::from_millis(250).min(self.plan.timeout / 8)), each_us).max(1)
    }
}

/// How many sets of buffers the case's calls use in turn.
pub fn buffer_sets(case: &Case, joined: &Joined) -> u32 {
    // A soak checks every call of a batch, so none may overwrite another.
    let rotates = (joined.rotates || case.key.soak) && case.key.bench_mode == BenchMode::Batch;
    if rotates { case.key.workload().buffer_sets(case.effort.calls.most) } else { 1 }
}

/// The index and timing of a sample's slowest rank, whose time counts.
pub fn slowest(sample: &[Timing]) -> (usize, Timing) {
    let ranks = sample.iter().copied().enumerate();
    ranks.min_by(|a, b| b.1.total_us.total_cmp(&a.1.total_us)).expect("a group has a rank")
}

fn slowest_times(samples: &[Vec<Timing>]) -> Vec<f64> {
    samples.iter().map(|sample| slowest(sample).1.total_us).collect()
}
