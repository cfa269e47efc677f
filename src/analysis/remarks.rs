//! The cliffs in a run's curves, and its noisy cases.

use super::curve::{Cliff, SizeCurve};
use super::{CaseSummary, Series};
use crate::model::CaseKey;

/// Replicates that differ by more than this hide the changes that a diff looks for.
pub const NOISY_CV_PERCENT: f64 = 10.0;

/// Each with the key of its series, the steepest first.
pub fn cliffs<'a>(all: &'a [Series]) -> Vec<(&'a CaseKey, Cliff)> {
    let mut cliffs = Vec::new();
    for series in all {
        cliffs.extend(SizeCurve::new(&series.cases).cliffs().map(|cliff| (&series.key, cliff)));
    }
    cliffs.sort_by(|a, b| b.1.steepness.total_cmp(&a.1.steepness));
    cliffs
}

/// The noisiest first.
pub fn noisy(cases: &[CaseSummary]) -> Vec<&CaseSummary> {
    let cv = |case: &CaseSummary| case.figures.cv_percent.unwrap_or_default();
    let mut noisy: Vec<_> = cases.iter().filter(|case| cv(case) > NOISY_CV_PERCENT).collect();
    noisy.sort_by(|a, b| cv(b).total_cmp(&cv(a)));
    noisy
}
