//! The time of one call on one series, measured or interpolated.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::curve::{Cliff, Interpolation};
use crate::analysis::{CaseSummary, stats};
use crate::model::CaseKey;
use crate::model::units::{exact_size, rough_time};

/// Times by replicate number.
pub(super) type ReplicateTimes = BTreeMap<u32, f64>;

pub struct Price {
    /// The key that the call's case would have in the series that was used.
    pub key: CaseKey,
    pub us: f64,
    pub(super) replicates: ReplicateTimes,
    /// The measured size, twice, or the two that were interpolated between.
    pub measured_bytes: [u64; 2],
    pub(super) interpolation: Option<Interpolation>,
    pub cliff: Option<Cliff>,
    /// The columns in which the series differs from the call, as "dtype f32".
    pub substitutes: Vec<String>,
    /// A case between the two sizes that has no time.
    pub(super) gap: Option<String>,
}

impl Price {
    pub fn is_interpolated(&self) -> bool {
        self.interpolation.is_some()
    }

    pub(super) fn interpolation_error(&self) -> f64 {
        self.interpolation.map_or(0.0, |it| it.error)
    }

    /// The factor within which the true time is expected. `None` for a size that was measured in
    /// a single replicate.
    pub fn error_factor(&self) -> Option<f64> {
        let noise = noise_factor(self.replicates.values().copied());
        let error = noise.map_or(0.0, f64::ln).hypot(self.interpolation_error());
        (noise.is_some() || self.is_interpolated()).then(|| error.exp())
    }

    /// What must be known to read the time rightly, in phrases.
    pub fn notes(&self) -> Vec<String> {
        let substitutes = (!self.substitutes.is_empty())
            .then(|| format!("measured with {}", self.substitutes.join(", ")));
        let cliff = self.cliff.map(|Cliff { smaller, larger, .. }| {
            let [from, to] = [smaller, larger]
                .map(|it| format!("{} at {}", rough_time(it.us), exact_size(it.bytes)));
            format!("beside a cliff, from {from} to {to}")
        });
        [substitutes, cliff, self.gap.clone()].into_iter().flatten().collect()
    }
}

/// The factor between the median of some times and the farther end of its 95% interval.
pub(super) fn noise_factor(times: impl Iterator<Item = f64>) -> Option<f64> {
    let times = Vec::from_iter(times);
    let ([low, high], median) = (stats::time_interval(&times)?, stats::median(times)?);
    Some((high / median).max(median / low)).filter(|factor| factor.is_finite())
}

pub(super) fn describe_gap(case: &CaseSummary) -> String {
    let size = exact_size(case.key.message_bytes);
    format!("interpolated across {size}, which has the status {}", case.figures.status)
}

/// The sum of `weight` x time in each replicate that all parts have.
pub(super) fn weighted_sum<'a>(
    parts: impl Iterator<Item = (f64, &'a ReplicateTimes)> + Clone,
) -> ReplicateTimes {
    let numbers = BTreeSet::from_iter(parts.clone().take(1).flat_map(|(_, times)| times.keys()));
    let sum = |number| parts.clone().map(|(weight, times)| Some(weight * times.get(number)?)).sum();
    numbers.into_iter().filter_map(|number| Option::zip(Some(*number), sum(number))).collect()
}
