//! One quantity in each replicate of two runs, and the difference between the runs.

use super::{Student, median};

/// No measurement repeats better than 0.1%. The floor gives data without noise a finite t.
const LEAST_VARIANCE: f64 = 1e-6;

/// The old run's values and the new one's, by replicate. Each side has at least one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Paired(pub [Vec<Option<f64>>; 2]);

#[derive(Clone, Copy, Debug)]
pub struct Contrast {
    /// The new mean less the old.
    pub change: f64,
    /// Of one replicate.
    pub variance: f64,
    pub freedom: f64,
    /// Turns the variance of one replicate into that of `change`.
    pub weight: f64,
}

impl Contrast {
    pub fn error(&self) -> f64 {
        (self.variance * self.weight).sqrt()
    }
}

impl Paired {
    fn values(&self) -> impl Iterator<Item = f64> {
        self.0.iter().flatten().flatten().copied()
    }

    /// Whether a side has one replicate, whose outliers nothing evens out.
    pub(super) fn has_lone_side(&self) -> bool {
        self.0.iter().any(|side| side.iter().flatten().nth(1).is_none())
    }

    pub fn has_variance(&self) -> bool {
        self.values().nth(2).is_some()
    }

    /// Half the width of the 95% interval of the change.
    pub fn margin(&self, student: &mut Student) -> Option<f64> {
        let contrast = self.has_variance().then(|| self.contrast())?;
        Some(student.critical(contrast.freedom, 0.05) * contrast.error())
    }

    pub(super) fn contrast(&self) -> Contrast {
        let [(n, old_mean, old_squares), (m, new_mean, new_squares)] =
            self.0.each_ref().map(|side| {
                let values = || side.iter().flatten();
                let count = values().count() as f64;
                let mean = values().sum::<f64>() / count;
                (count, mean, values().map(|value| (value - mean).powi(2)).sum::<f64>())
            });
        let (freedom, weight) = (n + m - 2.0, 1.0 / n + 1.0 / m);
        let mut variance = (old_squares + new_squares) / freedom;
        if n > 1.0 && m > 1.0 {
            // Pooling alone would understate the error where the smaller side is the noisier.
            let apart = old_squares / (n - 1.0) / n + new_squares / (m - 1.0) / m;
            variance = variance.max(apart / weight);
        }
        Contrast {
            change: new_mean - old_mean,
            variance: variance.max(LEAST_VARIANCE),
            freedom,
            weight,
        }
    }

    /// Combines, replicate by replicate, the values that `parts` have.
    fn across(parts: &[Self], combine: impl Fn(&[f64]) -> f64) -> Self {
        let mut present = Vec::with_capacity(parts.len());
        Self([0, 1].map(|side| {
            let replicates = parts.iter().map(|part| part.0[side].len()).max().unwrap_or(0);
            let combined = (0..replicates).map(|replicate| {
                present.clear();
                present.extend(parts.iter().filter_map(|part| *part.0[side].get(replicate)?));
                (!present.is_empty()).then(|| combine(&present))
            });
            combined.collect()
        }))
    }

    pub(super) fn mean_of(parts: &[Self]) -> Self {
        Self::across(parts, |values| values.iter().sum::<f64>() / values.len() as f64)
    }

    /// What `parts` share in each replicate.
    pub(super) fn level_of(parts: &[Self]) -> Self {
        Self::across(parts, |values| median(values.iter().copied()))
    }

    fn map(&self, change: impl Fn(usize, usize, f64) -> Option<f64>) -> Self {
        Self([0, 1].map(|side| {
            let values = self.0[side].iter().enumerate();
            values.map(|(replicate, value)| change(side, replicate, (*value)?)).collect()
        }))
    }

    /// Less its mean over both runs.
    pub(super) fn centred(&self) -> Self {
        let mean = self.values().sum::<f64>() / self.values().count() as f64;
        self.map(|_, _, value| Some(value - mean))
    }

    pub(super) fn less(&self, other: &Self) -> Self {
        self.map(|side, replicate, value| Some(value - (*other.0[side].get(replicate)?)?))
    }

    pub(super) fn with_new_raised_by(&self, shift: f64) -> Self {
        self.map(|side, _, value| Some(if side == 1 { value + shift } else { value }))
    }
}
