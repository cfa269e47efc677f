//! How much the times of a run have varied so far, within a launch and between launches.

use std::collections::{BTreeMap, HashMap};

use crate::analysis::stats;
use crate::model::CaseKey;

/// The launches of a case that are remembered.
const LAUNCHES: usize = 8;
/// A few launches say little about one size, so this many sizes on each side count too.
const NEIGHBOURS: usize = 2;
/// The median distance between two normal values, in standard deviations.
const MEDIAN_DISTANCE: f64 = 0.954;

/// For each series and size, its latest launches.
#[derive(Default)]
pub struct NoiseHistory(HashMap<CaseKey, BTreeMap<u64, Vec<LaunchNoise>>>);

#[derive(Clone, Copy)]
struct LaunchNoise {
    median_us: f64,
    within: Option<f64>,
}

/// What earlier launches say of one case. Deviations are those of the logarithms of times.
#[derive(Clone, Copy, Debug, Default)]
pub struct KnownNoise {
    /// The standard deviation of the samples of one launch.
    pub within: Option<f64>,
    /// That of the launches' medians.
    pub between: Option<f64>,
    pub median_us: Option<f64>,
}

impl NoiseHistory {
    pub fn add(&mut self, key: &CaseKey, samples_us: &[f64]) {
        let Some(median_us) = stats::median(samples_us.iter().copied()) else { return };
        let launches =
            self.0.entry(key.series()).or_default().entry(key.message_bytes).or_default();
        if launches.len() == LAUNCHES {
            launches.remove(0);
        }
        launches.push(LaunchNoise { median_us, within: deviation(samples_us) });
    }

    pub fn of(&self, key: &CaseKey) -> KnownNoise {
        let Some(sizes) = self.0.get(&key.series()) else { return KnownNoise::default() };
        let smaller = sizes.range(..key.message_bytes).rev().take(NEIGHBOURS);
        let others = sizes.range(key.message_bytes..).take(NEIGHBOURS + 1);
        let near = Vec::from_iter(smaller.chain(others).map(|(_, launches)| launches));
        let medians =
            |launches: &[LaunchNoise]| Vec::from_iter(launches.iter().map(|it| it.median_us));
        let own = sizes.get(&key.message_bytes);
        KnownNoise {
            within: stats::median(near.iter().copied().flatten().filter_map(|it| it.within)),
            between: stats::median(near.iter().filter_map(|it| deviation(&medians(it)))),
            median_us: own.and_then(|launches| stats::median(medians(launches))),
        }
    }
}

/// The standard deviation of the times' logarithms. It is taken from the median distance between
/// neighbours, so that a stall does not move it.
pub fn deviation(times_us: &[f64]) -> Option<f64> {
    let distances = times_us.windows(2).map(|pair| distance(pair[0], pair[1]));
    stats::median(distances).map(|distance| distance / MEDIAN_DISTANCE)
}

pub fn distance(a_us: f64, b_us: f64) -> f64 {
    if a_us == b_us { 0.0 } else { (a_us / b_us).ln().abs() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_kinds_of_noise_are_told_apart_and_a_stall_moves_neither() {
        let rng = &mut fastrand::Rng::with_seed(1);
        let mut normal = || (0..12).map(|_| rng.f64()).sum::<f64>() - 6.0;
        let key = |message_bytes| CaseKey { message_bytes, ..CaseKey::default() };
        let mut history = NoiseHistory::default();
        for bytes in (1..=5).cycle().take(100) {
            let level = 100.0 * (0.1 * normal()).exp();
            let mut samples = Vec::from_iter((0..20).map(|_| level * (0.01 * normal()).exp()));
            samples[7] *= 300.0;
            history.add(&key(bytes), &samples);
        }
        let KnownNoise { within, between, median_us } = history.of(&key(3));
        assert!((0.008..0.014).contains(&within.unwrap()), "{within:?}");
        assert!((0.06..0.15).contains(&between.unwrap()), "{between:?}");
        assert!((85.0..115.0).contains(&median_us.unwrap()), "{median_us:?}");
        assert!(history.of(&CaseKey { width: 7, ..key(3) }).within.is_none());
    }
}
