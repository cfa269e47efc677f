//! The tests for variants that took turns, on the difference within each round.

use statrs::function::erf::erfc;

use super::Student;
use super::moderate::Variance;
use super::threshold::Direction;
use crate::analysis::stats::{self, Sorted};

/// The numbers of rounds after which a run may compare its variants and stop. The chance of a
/// false alarm is divided among them.
pub const LOOKS: [u32; 8] = [5, 12, 24, 48, 96, 160, 256, 400];

/// From this many rounds on, the signed-rank test decides.
pub const MANY_ROUNDS: u32 = 24;

/// From this many rounds on, a fifth of them is trimmed from each end.
const LEAST_TRIMMED_ROUNDS: usize = 10;

/// The share of the false alarms that a comparison of so many rounds may use. The shares add
/// up to well under 1, which leaves room for a last look between two of those.
pub fn share_of_budget(rounds: usize) -> f64 {
    if rounds <= LOOKS[0] as usize { 0.15 } else { 0.03 }
}

/// New minus old in each of at least two rounds.
#[derive(Clone, Debug)]
pub struct Rounds(Sorted);

/// A change, with its standard error and that error's degrees of freedom.
#[derive(Clone, Copy, Debug)]
pub struct ChangeEstimate {
    pub change: f64,
    pub error: f64,
    pub freedom: f64,
}

impl Rounds {
    pub fn new(differences: Vec<f64>) -> Self {
        Self(Sorted::new(differences))
    }

    /// Whether they are enough for the signed-rank test to reach a small p-value.
    pub fn are_many(&self) -> bool {
        self.0.len() >= MANY_ROUNDS as usize
    }

    /// Yuen's trimmed mean, whose error comes from the winsorised variance.
    pub fn estimate(&self) -> ChangeEstimate {
        let (values, count) = (self.0.values(), self.0.len());
        let trimmed = if count < LEAST_TRIMMED_ROUNDS { 0 } else { count / 5 };
        let (low, high) = (values[trimmed], values[count - 1 - trimmed]);
        let winsorised = Vec::from_iter(values.iter().map(|value| value.clamp(low, high)));
        let squares = stats::variance(&winsorised).unwrap_or_default() * (count - 1) as f64;
        let kept = (count - 2 * trimmed) as f64;
        ChangeEstimate {
            change: stats::mean(&values[trimmed..count - trimmed]).unwrap_or_default(),
            error: (squares / (kept * (kept - 1.0))).sqrt(),
            freedom: kept - 1.0,
        }
    }

    /// The signed-rank test, in which a larger difference never weakens the evidence.
    pub fn is_significant(&self, direction: Direction, reference: f64, alpha: f64) -> bool {
        let along = self.0.values().iter().map(|value| direction.along(value - reference));
        signed_rank_p(along.collect()) < alpha
    }

    /// For rounds that are too few for that test: whether each one exceeds what chance reaches in
    /// all of them together. `old` is the variance of one old value.
    pub fn are_all_beyond(
        &self,
        direction: Direction,
        old: Variance,
        alpha: f64,
        student: &mut Student,
    ) -> bool {
        // All rounds share one estimate of the variance, so they pass together more often.
        const SHARED_ESTIMATE: f64 = 4.0;
        let each = (alpha / SHARED_ESTIMATE).powf(1.0 / self.0.len() as f64).min(0.5);
        let bar = student.critical(old.freedom, each) * (2.0 * old.value).sqrt();
        self.0.values().iter().all(|&value| direction.along(value) > bar.max(0.0))
    }
}

/// Wilcoxon's one-sided p-value by the normal approximation, which errs upwards in the far tail.
fn signed_rank_p(mut values: Vec<f64>) -> f64 {
    values.sort_by(|a, b| a.abs().total_cmp(&b.abs()).then(b.total_cmp(a)));
    let positive = (1..).zip(&values).filter(|(_, value)| **value > 0.0);
    let (sum, n) = (positive.map(|(rank, _)| f64::from(rank)).sum::<f64>(), values.len() as f64);
    let z = (sum - n * (n + 1.0) / 4.0) / (n * (n + 1.0) * (2.0 * n + 1.0) / 24.0).sqrt();
    erfc(z / std::f64::consts::SQRT_2) / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signed_rank_test_has_its_textbook_value() {
        // The positive ranks add up to 27 of 45, so z is 0.533.
        let values = vec![-9.0, -5.0, -3.0, -1.0, 2.0, 4.0, 6.0, 7.0, 8.0];
        assert!((signed_rank_p(values) - 0.297).abs() < 1e-3);
    }
}
