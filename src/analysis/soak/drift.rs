//! Whether a case's usual time at the end of a soak differs from that at its start.

use serde::Serialize;

use crate::analysis::stats::Sorted;
use crate::model::units::stored;
use crate::model::{CaseId, SoakWindow};

const LEAST_CHANGE_PERCENT: f64 = 5.0;
/// In each of the two quarters.
const LEAST_WINDOWS: usize = 5;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Drift {
    pub case_id: CaseId,
    /// The median of the windows' medians in the first quarter of the time, and in the last.
    pub first_us: f64,
    pub last_us: f64,
    pub change_percent: f64,
    /// Whether the change is large, and beyond how much the windows of either quarter vary.
    pub is_clear: bool,
}

impl Drift {
    /// `None` if there are too few windows to tell.
    pub fn of(case_id: CaseId, windows: &[SoakWindow]) -> Option<Self> {
        let end_s = windows.last()?.at_s;
        let quarter = |from: f64, to: f64| {
            let inside = windows.iter().filter(|it| (from * end_s..=to * end_s).contains(&it.at_s));
            let medians = Sorted::new(inside.map(|window| window.median_us).collect());
            let at =
                |fraction| medians.quantile(fraction).filter(|_| medians.len() >= LEAST_WINDOWS);
            Some([at(0.1)?, at(0.5)?, at(0.9)?])
        };
        let [first_low, first_us, first_high] = quarter(0.0, 0.25)?;
        let [last_low, last_us, last_high] = quarter(0.75, 1.0)?;
        let change_percent = stored(100.0 * (last_us / first_us - 1.0));
        let is_apart = last_low > first_high || last_high < first_low;
        let is_clear = is_apart && change_percent.abs() >= LEAST_CHANGE_PERCENT;
        let [first_us, last_us] = [first_us, last_us].map(stored);
        Some(Self { case_id, first_us, last_us, change_percent, is_clear })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::CaseKey;

    #[test]
    fn a_steady_rise_or_a_step_is_drift_and_noise_or_a_slow_minute_is_not() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut is_clear = |count: u32, noise: f64, curve: fn(f64) -> f64| {
            let windows = Vec::from_iter((0..count).map(|at| {
                let median_us = curve(f64::from(at) / f64::from(count)) * (1.0 + noise * rng.f64());
                SoakWindow { at_s: at.into(), samples: 100, median_us, max_us: 1e3 }
            }));
            Drift::of(CaseKey::default().id(), &windows).map(|drift| drift.is_clear)
        };
        assert_eq!(is_clear(120, 0.03, |at| 10.0 + 2.0 * at), Some(true));
        assert_eq!(is_clear(120, 0.03, |at| if at < 0.6 { 10.0 } else { 9.0 }), Some(true));
        assert_eq!(is_clear(120, 0.0, |at| 10.0 + 0.2 * at), Some(false));
        assert_eq!(is_clear(120, 0.03, |at| if at < 0.95 { 10.0 } else { 30.0 }), Some(false));
        assert!((0..200).all(|_| is_clear(120, 0.5, |_| 10.0) == Some(false)));
        assert_eq!(is_clear(12, 0.0, |at| 1.0 + at), None);
    }
}
