//! What a careful reader would notice in a run: cliffs in a curve, and cases that do not repeat.

use super::{CaseSummary, Series};
use crate::model::Status;

/// Replicates that differ by more than this hide the changes that a diff looks for.
pub const NOISY_CV_PERCENT: f64 = 10.0;

/// How far outside its expected range a step in time must be to count as a cliff.
const CLIFF_FACTOR: f64 = 1.5;

/// A larger message should take no less time, and no more than in proportion to its size.
pub struct Cliff<'a> {
    pub smaller: &'a CaseSummary,
    pub larger: &'a CaseSummary,
    /// The larger one's time over the smaller one's.
    pub time_ratio: f64,
    pub size_ratio: f64,
}

/// The steepest first.
pub fn cliffs<'a>(all: &[Series<'a>]) -> Vec<Cliff<'a>> {
    let steps = all.iter().flat_map(|series| series.cases.windows(2));
    let mut cliffs: Vec<_> = steps.filter_map(|step| Cliff::between(step[0], step[1])).collect();
    cliffs.sort_by(|a, b| b.steepness().total_cmp(&a.steepness()));
    cliffs
}

/// The noisiest first.
pub fn noisy(cases: &[CaseSummary]) -> Vec<&CaseSummary> {
    let cv = |case: &CaseSummary| case.figures.cv_percent.unwrap_or_default();
    let mut noisy: Vec<_> = cases.iter().filter(|case| cv(case) > NOISY_CV_PERCENT).collect();
    noisy.sort_by(|a, b| cv(b).total_cmp(&cv(a)));
    noisy
}

impl<'a> Cliff<'a> {
    fn between(smaller: &'a CaseSummary, larger: &'a CaseSummary) -> Option<Self> {
        let times = |case: &CaseSummary| {
            let figures = &case.figures;
            let us = figures.median_us.filter(|&us| us > 0.0 && figures.status == Status::Ok)?;
            Some([figures.ci_low_us.unwrap_or(us), us, figures.ci_high_us.unwrap_or(us)])
        };
        let ([low, before, high], [next_low, after, next_high]) = (times(smaller)?, times(larger)?);
        let size_ratio = larger.key.message_bytes as f64 / smaller.key.message_bytes as f64;
        let cliff = Self { smaller, larger, time_ratio: after / before, size_ratio };
        let beyond_noise = next_low > high * size_ratio || next_high < low;
        (beyond_noise && cliff.steepness() >= CLIFF_FACTOR).then_some(cliff)
    }

    fn steepness(&self) -> f64 {
        (self.time_ratio / self.size_ratio).max(1.0 / self.time_ratio)
    }
}
