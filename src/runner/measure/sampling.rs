//! Takes a warm case's samples, a block at a time, for as long as the rules ask for more.

use std::time::Instant;

use super::counts::{CountRules, microseconds};
use super::{Measurer, Sampled, Warmed, slowest_times};
use crate::analysis::stats;
use crate::matrix::Case;
use crate::model::BenchMode;
use crate::protocol::LaunchError;

/// Bounds the size of one reply.
const MOST_SAMPLES_AT_ONCE: u32 = 1000;
/// A gate may open early once because its rank was descheduled. After this many times, the
/// submission does not fit behind it.
const GATE_TRIES: u32 = 2;

impl Measurer<'_> {
    pub(super) fn sample(&mut self, case: &Case, warmed: Warmed) -> Result<Sampled, LaunchError> {
        let calls = match case.key.bench_mode {
            BenchMode::Batch => self.rules(case).batch_calls(warmed.call_us, self.plan.timeout),
            _ => 1,
        };
        self.sample_calls(case, warmed, calls)
    }

    pub(super) fn sample_calls(
        &mut self,
        case: &Case,
        warmed: Warmed,
        calls: u32,
    ) -> Result<Sampled, LaunchError> {
        let (rules, mode, workload) = (self.rules(case), case.key.bench_mode, case.key.workload());
        let is_event = mode == BenchMode::Event;
        let gated = is_event.then(|| self.joined.gated && workload.fits_behind_gate());
        let (samples, overlap) = (Vec::new(), None);
        let mut so_far =
            Sampled { warmed, calls, gated, samples, overlap, is_last_verified: false };
        let can_verify = is_event && workload.passes(1) == 1 && case.key.matmul_size.is_none();
        let (mut spent_us, mut early_openings) = (0.0, 0);
        // By the back end's clock, and by this one, which also sees the ranks being aligned.
        let mut sample_us = warmed.call_us * f64::from(calls);
        let mut wall_us = warmed.call_us * f64::from(calls + 1);
        loop {
            let wanted = rules.more_samples(&slowest_times(&so_far.samples), spent_us, sample_us);
            if wanted == 0 {
                return Ok(so_far);
            }
            if std::mem::take(&mut so_far.is_last_verified) {
                self.keep_from_overflowing(workload)?;
            }
            let mut count = wanted.min(self.per_request(wall_us)).min(MOST_SAMPLES_AT_ONCE);
            // A fill costs less than the call that would otherwise follow the samples.
            let verifies = can_verify && CountRules::is_long(sample_us);
            if verifies && wanted == 1 {
                self.fill(&case.key, 1)?;
                so_far.is_last_verified = true;
            } else if verifies {
                count = count.min(wanted - 1);
            }

            let (began, is_gated) = (Instant::now(), so_far.gated == Some(true));
            let expected_us = sample_us * f64::from(count);
            let Some(block) = self.client.sample(mode, calls, count, is_gated, expected_us)? else {
                early_openings += 1;
                if early_openings == GATE_TRIES {
                    // Samples with and without launch time are never mixed.
                    (so_far.gated, so_far.samples, spent_us) = (Some(false), Vec::new(), 0.0);
                }
                continue;
            };
            let took_us = microseconds(began.elapsed());
            (spent_us, wall_us) = (spent_us + took_us, took_us / f64::from(count));
            so_far.samples.extend(block);
            let median_us = stats::median(slowest_times(&so_far.samples)).unwrap_or(sample_us);
            sample_us = median_us * f64::from(calls);

            // The verifying call was long only because it was the first, so a warm-up is due.
            let Warmed { warmup, call_us, .. } = so_far.warmed;
            let is_cold = warmup == 0 && CountRules::is_long(call_us) && median_us < call_us / 2.0;
            if is_cold && rules.more_warmup(0, 0.0, median_us) > 0 {
                so_far.warmed.warmup = std::mem::take(&mut so_far.samples).len() as u32;
                (so_far.warmed.call_us, spent_us) = (median_us, 0.0);
                if std::mem::take(&mut so_far.is_last_verified) {
                    self.keep_from_overflowing(workload)?;
                }
                self.continue_warm_up(case, &mut so_far.warmed)?;
            }
        }
    }
}
