//! What a diff rules out, what it leaves open, and what it could have found.

use super::method::{Bound, Curve, Design, LARGE_FROM_BYTES, Power, Threshold};
use super::{CaseChange, CaseDiff, Sensitivity, percent};
use crate::model::Verdict;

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
