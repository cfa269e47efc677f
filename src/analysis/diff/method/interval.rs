//! The 95% interval of one case's change.

use super::contrast::{LEAST_VARIANCE, assumed_run_variance};
use super::{Design, Student, Values};
use crate::analysis::stats::{self, Sorted};

/// `change` is a median, or a difference of two. `None` with one replicate on each side.
pub fn of_change(
    times: &Values,
    change: f64,
    design: Design,
    student: &mut Student,
) -> Option<[f64; 2]> {
    let old = times.old_values();
    if let Some(rounds) = times.round_differences().filter(|_| design == Design::Paired) {
        let [below, above] = margins(&[rounds], student)?;
        return Some([change - below, change + above]);
    }
    let between_runs = match times.variance_of_runs() {
        Some(of_runs) => {
            let of_launch = stats::variance(&old).unwrap_or_default();
            (of_runs - of_launch * stats::variance_of_median(old.len())).max(0.0)
        }
        None => assumed_run_variance(&old),
    };
    let of_runs = student.critical(f64::INFINITY, 0.025) * (2.0 * between_runs).sqrt();
    let negated = Vec::from_iter(old.iter().map(|value| -value));
    let [below, above] = margins(&[negated, times.new_values()], student)?;
    Some([change - below.hypot(of_runs), change + above.hypot(of_runs)])
}

/// How far the interval of the sum of the samples' medians reaches below and above that sum. It
/// comes from order statistics where each sample has values enough, and otherwise from Student's t.
fn margins(samples: &[Vec<f64>], student: &mut Student) -> Option<[f64; 2]> {
    let by_order = samples.iter().try_fold([0.0_f64; 2], |[below, above], sample| {
        let sorted = Sorted::new(sample.clone());
        let (median, [low, high]) = (sorted.median()?, sorted.median_interval()?);
        Some([below.hypot(median - low), above.hypot(high - median)])
    });
    by_order.or_else(|| {
        let sum = |term: &dyn Fn(&[f64]) -> f64| samples.iter().map(|it| term(it)).sum::<f64>();
        let freedom = sum(&|sample| sample.len() as f64 - 1.0);
        let own = |sample: &[f64]| stats::variance(sample).unwrap_or_default();
        let pooled = sum(&|sample| own(sample) * (sample.len() as f64 - 1.0)) / freedom;
        // Pooling alone would understate the error where the smaller side is the noisier.
        let unpooled = sum(&|sample| own(sample) * stats::variance_of_median(sample.len()));
        let weight = sum(&|sample| stats::variance_of_median(sample.len()));
        let error = (pooled.max(LEAST_VARIANCE) * weight).max(unpooled).sqrt();
        (freedom >= 1.0).then(|| [student.critical(freedom, 0.025) * error; 2])
    })
}
