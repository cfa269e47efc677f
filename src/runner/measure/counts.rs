//! How many calls a case gets, within the bounds of its plan. `docs/measuring.md` has the rules.
//!
//! The interval of a result comes from the spread of its launches. So more samples in one launch
//! buy precision only while the error of their median is a notable part of that spread.

use std::time::Duration;

use crate::analysis::stats::{self, Sorted};
use crate::model::Effort;
use crate::runner::noise::{self, KnownNoise};

/// Work of this length is past the effects of a cold start, and of what the caches held before it.
const LONG_US: f64 = 25_000.0;
/// A shorter call may work in the caches, which take two calls to settle after a check.
const IN_CACHE_US: f64 = 5_000.0;
/// The fewest samples from which the diff takes a 95th percentile. They are taken if they fit in
/// the case's share, or in [`FULL_SET_US`].
const FULL_SET: u32 = 10;
const FULL_SET_US: f64 = 10_000.0;
/// The least share of a case.
const LEAST_SHARE_US: f64 = 1_000.0;
/// Sampling ends once the median's interval lies within this fraction of it.
const STEADY: f64 = 0.01;
/// A standard error that is small enough, however little the launches differ.
const NEGLIGIBLE_ERROR: f64 = 0.005;
/// The part of the variance between launches that may come from the error within each. For short
/// calls the interval is then a tenth wider than with endless samples, and for long ones at most 40%.
const SHORT_ERROR_PART: f64 = 0.2;
const LONG_ERROR_PART: f64 = 0.5;
/// So many samples may be taken beyond `max_time`.
const MOST_WHEN_LATE: u32 = 5;
/// Two times disagree if they are this far apart, and three standard deviations.
const LEAST_DISAGREEMENT: f64 = 0.1;

/// The rules for one case in one launch.
#[derive(Clone, Copy)]
pub struct CountRules {
    effort: Effort,
    noise: KnownNoise,
    /// The time that warm-up, and then sampling, may take whatever the noise.
    share_us: f64,
}

impl CountRules {
    /// `overhead` is the case's part of the time that its launch took to start. Calls that take no
    /// longer than that are cheap.
    pub fn new(effort: Effort, noise: KnownNoise, overhead: Duration) -> Self {
        let share = effort.max_time.unwrap_or(overhead).min(effort.time_limit());
        let least = if effort.max_time.is_some() { 0.0 } else { LEAST_SHARE_US };
        Self { effort, noise, share_us: microseconds(share).max(least) }
    }

    pub fn is_long(us: f64) -> bool {
        us >= LONG_US
    }

    /// How many more warm-up calls to make, after `done` that took `spent_us`.
    pub fn more_warmup(&self, done: u32, spent_us: f64, call_us: f64) -> u32 {
        let fit = done.saturating_add(fitting(self.share_us - spent_us, call_us));
        let is_skipped = Self::is_long(call_us) && self.effort.max_time.is_none();
        let least = if call_us <= IN_CACHE_US { 2 } else { 1 };
        let wanted = if is_skipped { 0 } else { fit.max(least) };
        self.effort.warmup.clamp(wanted).saturating_sub(done)
    }

    /// The calls in one `batch` sample.
    pub fn batch_calls(&self, call_us: f64, timeout: Duration) -> u32 {
        let longest = self.effort.time_limit().min(timeout / 2);
        self.effort.calls.clamp(fitting(microseconds(longest), call_us))
    }

    /// How many more samples to take before asking again. `times_us` are those so far, which took
    /// `spent_us` in all, and one more takes `sample_us`.
    pub fn more_samples(&self, times_us: &[f64], spent_us: f64, sample_us: f64) -> u32 {
        let taken = times_us.len() as u32;
        let fit = |time_us: f64| taken.saturating_add(fitting(time_us - spent_us, sample_us));
        let full_set = fitting(self.share_us.max(FULL_SET_US), sample_us).min(FULL_SET);
        let wanted = if taken < full_set {
            full_set
        } else if Sorted::new(times_us.into()).median_is_within(STEADY) {
            taken
        } else {
            let in_time = fit(microseconds(self.effort.time_limit())).max(MOST_WHEN_LATE);
            self.needed(times_us, sample_us).min(in_time).max(fit(self.share_us))
        };
        self.effort.samples.clamp(wanted).saturating_sub(taken)
    }

    /// The samples that the noise asks for.
    fn needed(&self, times_us: &[f64], sample_us: f64) -> u32 {
        let is_long = Self::is_long(sample_us);
        let own = noise::deviation(times_us).filter(|_| times_us.len() >= FULL_SET as usize);
        let by_noise = match (own.or(self.noise.within), self.noise.between) {
            (Some(within), Some(between)) => {
                let part = if is_long { LONG_ERROR_PART } else { SHORT_ERROR_PART };
                let allowed = (part * between.powi(2)).max(NEGLIGIBLE_ERROR.powi(2));
                let is_enough = |&count: &u32| {
                    within.powi(2) * stats::variance_of_median(count as usize) <= allowed
                };
                (1..self.effort.samples.most).find(is_enough).unwrap_or(u32::MAX)
            }
            _ => 2,
        };
        let least = if is_long { 1 } else { 2 };
        by_noise.max(if self.may_hold_a_stall(times_us) { 3 } else { least })
    }

    /// The median of one or two samples follows a stall, and that of three does not.
    fn may_hold_a_stall(&self, times_us: &[f64]) -> bool {
        let KnownNoise { within, between, median_us } = self.noise;
        let (a, b, deviation) = match (times_us, median_us) {
            (&[a], Some(earlier)) => (a, earlier, between),
            (&[a, b], _) => (a, b, within),
            _ => return false,
        };
        noise::distance(a, b) > LEAST_DISAGREEMENT.max(3.0 * deviation.unwrap_or(0.0))
    }
}

pub fn fitting(time_us: f64, each_us: f64) -> u32 {
    (time_us / each_us) as u32
}

pub fn microseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

#[cfg(test)]
mod tests;
