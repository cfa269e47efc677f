//! What a diff rules out, what it leaves open, and what it could have found.

use serde::Serialize;

use super::method::{Bound, Curve, Design, LARGE_FROM_BYTES, Power, Threshold};
use super::{CaseChange, CaseDiff, percent};
use crate::model::Verdict;

/// Field names are those of the JSON.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Sensitivity {
    pub design: Design,
    /// The runs that the variance between runs comes from.
    pub earlier_runs: usize,
    /// The replicates of a typical compared case.
    pub old_replicates: usize,
    pub new_replicates: usize,
    /// The slowdown that would be confirmed four times in five, on four adjacent sizes alone.
    pub sizes_percent: Option<f64>,
    /// The same for a whole series, and for the whole run.
    pub series_percent: Option<f64>,
    pub run_percent: Option<f64>,
    /// Outside the findings, no four adjacent sizes that start below 2 MiB are slower by more
    /// than this.
    pub ruled_out_small_percent: Option<f64>,
    /// The same from 2 MiB on.
    pub ruled_out_large_percent: Option<f64>,
    /// The replicates a side that would show twice the threshold, if these do not and more will.
    pub replicates_needed: Option<u32>,
    /// The cases with one old replicate, which were only screened.
    pub screened_cases: usize,
}

/// What a diff was made from.
pub struct Basis<'a> {
    pub curves: &'a [Curve],
    pub design: Design,
    pub earlier_runs: usize,
}

impl Sensitivity {
    pub(super) fn new(
        Basis { curves, design, earlier_runs }: Basis,
        power: Option<Power>,
        open: &[Bound],
        cases: &[CaseDiff],
        threshold: Threshold,
    ) -> Self {
        let points = curves.iter().flat_map(|curve| &curve.points);
        let compared = points.map(|point| &cases[point.case].figures);
        let typical = |count: fn(&CaseChange) -> usize| {
            let mut counts = Vec::from_iter(compared.clone().map(count));
            counts.sort_unstable();
            counts.get(counts.len() / 2).copied().unwrap_or(0)
        };
        let shown = |change: f64| percent(change).max(threshold.percent);
        let ruled_out = |is_large: bool| {
            let bounds = open.iter().filter(|it| (it.total_bytes >= LARGE_FROM_BYTES) == is_large);
            bounds.map(|bound| bound.ends[1]).reduce(f64::max).map(shown)
        };
        Self {
            design,
            earlier_runs,
            old_replicates: typical(|figures| figures.old_replicates),
            new_replicates: typical(|figures| figures.new_replicates),
            sizes_percent: power.and_then(|power| power.sizes).map(shown),
            series_percent: power.map(|power| shown(power.series)),
            run_percent: power.map(|power| shown(power.run.unwrap_or(power.series))),
            ruled_out_small_percent: ruled_out(false),
            ruled_out_large_percent: ruled_out(true),
            replicates_needed: power.and_then(|power| power.replicates_needed),
            screened_cases: compared.clone().filter(|figures| figures.old_replicates == 1).count(),
        }
    }
}

/// The bounds of the windows that have no case in a finding.
pub fn open_bounds(mut bounds: Vec<Bound>, cases: &[CaseDiff]) -> Vec<Bound> {
    bounds.retain(|bound| !bound.cases.iter().any(|&case| cases[case].verdict.is_change()));
    bounds
}

/// For each case, whether more replicates are needed to call it changed or within twice the
/// threshold.
pub fn undecided(open: &[Bound], cases: &[CaseDiff], threshold: Threshold) -> Vec<bool> {
    let each = cases.iter().map(|CaseDiff { verdict, figures, .. }| match verdict {
        Verdict::Inconclusive => figures.old_replicates.min(figures.new_replicates) == 1,
        verdict => *verdict == Verdict::Suspect,
    });
    let mut undecided = Vec::from_iter(each);
    let is_wide = |bound: &&Bound| !bound.ends.iter().all(|&end| threshold.doubled().contains(end));
    open.iter().filter(is_wide).flat_map(|it| &it.cases).for_each(|&case| undecided[case] = true);
    undecided
}
