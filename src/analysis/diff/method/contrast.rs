//! The test of one quantity, old against new.
//!
//! A plain t-test loses its verdict when one new launch gets much slower, because the variance
//! grows faster than the mean. This one may first lower the slowest new values to any common cap,
//! and takes the cap that gives the strongest evidence. Raising a value only adds caps to choose
//! from, so the verdict cannot be lost. For the same reason all other noise comes from the old run.

use super::moderate::Variance;
use super::paired::Rounds;
use super::threshold::Direction;
use super::{Design, Student, Values};
use crate::analysis::stats;

/// No measurement repeats better than 0.1%. The floor gives data without noise a finite t.
pub const LEAST_VARIANCE: f64 = 1e-6;
/// From twice this many replicates on, a side counts as the medians of this many blocks in time.
/// Launches that follow each other are alike, so they are not independent evidence.
const BLOCKS: usize = 5;
/// Without earlier runs, the assumed variance between runs as a share of that between launches.
const ASSUMED_RUN_SHARE: f64 = 0.1;
/// Turns a median absolute deviation into a standard deviation.
const MAD_SCALE: f64 = 1.4826;

#[derive(Clone, Debug)]
pub struct Contrast {
    old_mean: f64,
    old_count: f64,
    /// Of one old value.
    pub old_variance: Variance,
    new: Vec<f64>,
    /// The replicates of the smaller side, before any were put into blocks.
    pub replicates: usize,
    pub rounds: Option<Rounds>,
    /// What similar quantities say of the variance of one value.
    pub prior: Variance,
    /// A floor for that variance.
    pub least_variance: f64,
    /// The part of the change's variance that more replicates do not remove.
    pub run_variance: f64,
}

impl Contrast {
    /// `None` without two old values and a new one.
    pub fn new(values: &Values, design: Design) -> Option<Self> {
        let (launches, new) = (values.old_values(), values.new_values());
        let replicates = launches.len().min(new.len());
        let assumed = assumed_run_variance(&launches);
        let old = without_outlier(in_blocks(launches));
        let variance = stats::variance(&old).filter(|_| replicates > 0)?.max(LEAST_VARIANCE);
        let of_median = variance * stats::variance_of_median(old.len());
        let between_runs = match values.variance_of_runs() {
            Some(of_runs) => (of_runs - of_median).max(0.0),
            None if design == Design::Separate => assumed,
            None => 0.0,
        };
        let rounds = (design == Design::Paired).then(|| values.round_differences()).flatten();
        Some(Self {
            old_mean: stats::mean(&old)?,
            old_count: old.len() as f64,
            old_variance: Variance { value: variance, freedom: old.len() as f64 - 1.0 },
            new: in_blocks(new),
            replicates,
            rounds: rounds.map(Rounds::new),
            prior: Variance::default(),
            least_variance: LEAST_VARIANCE,
            run_variance: 2.0 * between_runs,
        })
    }

    /// The new mean minus the old.
    pub fn change(&self) -> f64 {
        stats::mean(&self.new).unwrap_or_default() - self.old_mean
    }

    /// The same with the new median, which one odd launch does not move.
    pub fn median_change(&self) -> f64 {
        stats::median(self.new.iter().copied()).unwrap_or_default() - self.old_mean
    }

    /// Turns the variance of one value into that of the change.
    pub fn weight(&self) -> f64 {
        1.0 / self.old_count + 1.0 / self.new.len() as f64
    }

    pub fn freedom(&self) -> f64 {
        self.old_variance.freedom + self.prior.freedom + self.new.len() as f64 - 1.0
    }

    /// For the critical value. A cap takes away part of the new variance, so that counts half.
    pub fn test_freedom(&self) -> f64 {
        self.freedom() - (self.new.len() as f64 - 1.0) / 2.0
    }

    /// The standard error of the change, with no cap.
    pub fn error(&self) -> f64 {
        self.capped(Direction::Slower, f64::INFINITY).1
    }

    /// The change in `direction` and its standard error, with no new value beyond `cap`.
    fn capped(&self, direction: Direction, cap: f64) -> (f64, f64) {
        let new = || self.new.iter().map(|&value| direction.along(value).min(cap));
        let mean = new().sum::<f64>() / self.new.len() as f64;
        let known = [self.old_variance, self.prior].map(|part| part.value * part.freedom);
        let squares = new().map(|value| (value - mean).powi(2)).chain(known).sum::<f64>();
        let variance = (squares / self.freedom()).max(self.least_variance);
        let error = (variance * self.weight() + self.run_variance).sqrt();
        (mean - direction.along(self.old_mean), error)
    }

    /// Whether the change goes beyond `reference` in `direction`, at the significance `alpha`.
    pub fn is_significant(
        &self,
        direction: Direction,
        reference: f64,
        alpha: f64,
        student: &mut Student,
    ) -> bool {
        if let Some(rounds) = &self.rounds {
            let is_significant = rounds.is_significant(direction, reference, alpha);
            // Without a prior, the t-test of a few blocks would only add false alarms to that.
            if is_significant || rounds.are_many() && self.prior.freedom == 0.0 {
                return is_significant;
            }
        }
        let critical = student.critical(self.test_freedom(), alpha);
        let surplus = |cap: f64| {
            let (change, error) = self.capped(direction, cap);
            change - direction.along(reference) - critical * error
        };
        let caps = self.new.iter().map(|&value| direction.along(value));
        let caps =
            caps.fold([f64::MAX, f64::MIN], |[low, high], cap| [low.min(cap), high.max(cap)]);
        // No cap helps a change that would not be significant even without any new variance.
        let best = self.capped(direction, f64::INFINITY).0 - direction.along(reference);
        let may_be = best > critical * self.capped(direction, caps[0]).1;
        may_be && maximum(surplus, caps) > 0.0
    }

    /// Whether every round of two variants shows a change in `direction` that chance does not
    /// explain.
    pub fn holds_in_every_round(
        &self,
        direction: Direction,
        alpha: f64,
        student: &mut Student,
    ) -> bool {
        let value = self.old_variance.value.max(self.least_variance);
        let old = Variance { value, ..self.old_variance };
        self.rounds.as_ref().is_some_and(|it| it.are_all_beyond(direction, old, alpha, student))
    }
}

/// Of a function with a single peak between the two ends.
fn maximum(function: impl Fn(f64) -> f64, [mut low, mut high]: [f64; 2]) -> f64 {
    for _ in 0..30 {
        let third = (high - low) / 3.0;
        match function(low + third) < function(high - third) {
            true => low += third,
            false => high -= third,
        }
    }
    function(low)
}

fn in_blocks(values: Vec<f64>) -> Vec<f64> {
    let count = values.len();
    if count < 2 * BLOCKS {
        return values;
    }
    let block = |index: usize| &values[index * count / BLOCKS..(index + 1) * count / BLOCKS];
    (0..BLOCKS).filter_map(|index| stats::median(block(index).iter().copied())).collect()
}

/// One old launch that was far slower than all others must not hide a regression. Among four or
/// more, it is lowered to twice the others' range above them.
fn without_outlier(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_unstable_by(f64::total_cmp);
    if let [fastest, _, .., second, ref mut slowest] = values[..] {
        *slowest = slowest.min(second + 2.0 * (second - fastest));
    }
    values
}

/// The variance between runs that is assumed where no earlier runs show it. With few replicates
/// their own error covers it. With many, it keeps them from confirming every difference of the day.
pub fn assumed_run_variance(launches: &[f64]) -> f64 {
    if launches.len() < 2 * BLOCKS {
        return 0.0;
    }
    let median = stats::median(launches.iter().copied()).unwrap_or_default();
    let deviation = stats::median(launches.iter().map(|value| (value - median).abs()));
    ASSUMED_RUN_SHARE * (MAD_SCALE * deviation.unwrap_or_default()).powi(2)
}
