//! What each variant, submission or formulation gains over its baseline, across the whole run.

use std::collections::{BTreeMap, HashMap};

use super::diff::{self, Comparison, Measured, Options, Threshold};
use super::{Baselines, CaseSummary, stats};
use crate::model::{Status, Verdict};

pub struct Gain<'a> {
    /// Its value in the column that `speedup` compares along.
    pub contender: String,
    pub baseline: String,
    /// Those that are `ok`, as their baselines are, by rising speedup.
    pub cases: Vec<&'a CaseSummary>,
    /// The geometric mean.
    pub mean_speedup: f64,
    /// How many cases a diff with the baseline finds faster and slower. `None` without two
    /// replicates, because one gives no variance.
    pub significant: Option<[usize; 2]>,
}

/// By baseline, and then the greatest first. `measured` are the `summary`'s cases.
pub fn all<'a>(
    summary: &'a [CaseSummary],
    measured: &[Measured],
    baselines: Baselines,
    threshold: Threshold,
) -> Vec<Gain<'a>> {
    let by_id: HashMap<_, _> = summary.iter().map(|case| (case.case_id, case)).collect();
    let gains = pairs(measured, baselines).into_iter().map(|([baseline, contender], pairs)| {
        let mut cases = Vec::from_iter(pairs.iter().map(|[_, own]| by_id[&own.id]));
        let speedup = |case: &CaseSummary| case.figures.speedup.unwrap_or_default();
        cases.sort_by(|a, b| speedup(a).total_cmp(&speedup(b)));
        let mean = stats::geometric_mean(&Vec::from_iter(cases.iter().map(|case| speedup(case))));
        let significant = compare(&pairs, threshold)
            .map(|it| [Verdict::Improvement, Verdict::Regression].map(|verdict| it.count(verdict)));
        Gain { contender, baseline, cases, mean_speedup: mean.unwrap_or_default(), significant }
    });
    let mut gains = Vec::from_iter(gains);
    gains.sort_by(|a, b| {
        a.baseline.cmp(&b.baseline).then(b.mean_speedup.total_cmp(&a.mean_speedup))
    });
    gains
}

/// Each `ok` case after its `ok` baseline, by the names of the baseline and of the contender.
pub fn pairs<'a>(
    cases: &'a [Measured],
    baselines: Baselines,
) -> BTreeMap<[String; 2], Vec<[&'a Measured; 2]>> {
    let ok = cases.iter().filter(|case| case.status == Status::Ok && case.median_us > Some(0.0));
    let compared =
        Vec::from_iter(ok.filter_map(|case| Some((case, baselines.baseline(&case.key)?))));
    let by_cells: HashMap<_, _> =
        compared.iter().map(|&(case, _)| (case.key.cells(), case)).collect();
    let (column, mut groups) = (baselines.column().index(), BTreeMap::<_, Vec<_>>::new());
    for (own, cells) in compared {
        if let Some(&baseline) = by_cells.get(&cells).filter(|baseline| baseline.id != own.id) {
            let names = [&cells, &own.key.cells()].map(|cells| cells[column].clone());
            groups.entry(names).or_default().push([baseline, own]);
        }
    }
    groups
}

/// A diff of one contender's `pairs`, under the contender's IDs. `None` without two replicates.
pub fn compare(pairs: &[[&Measured; 2]], threshold: Threshold) -> Option<Comparison> {
    let repeated = pairs.iter().filter(|pair| pair.iter().all(|case| case.times_us.len() > 1));
    // The baseline takes the contender's key, so that the diff matches the two.
    let renamed = repeated.map(|&[baseline, own]| {
        (Measured { id: own.id, key: own.key.clone(), ..baseline.clone() }, own.clone())
    });
    let (old, new): (Vec<_>, Vec<_>) = renamed.unzip();
    diff::compare_paired([&old, &new], &Options { threshold, ..Options::default() }).ok()
}
