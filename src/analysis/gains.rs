//! What each variant, submission or formulation gains over its baseline, across the whole run.

use std::collections::{BTreeMap, HashMap};

use super::diff::{self, Measured, Options};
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
) -> Vec<Gain<'a>> {
    let compared = summary.iter().zip(measured);
    let compared = compared
        .filter(|(case, _)| case.figures.speedup.is_some() && case.figures.status == Status::Ok);
    let by_cells: HashMap<_, _> = compared.clone().map(|(_, it)| (it.key.cells(), it)).collect();
    let (column, mut groups) = (baselines.column().index(), BTreeMap::<_, Vec<_>>::new());
    for (case, own) in compared {
        let Some(cells) = baselines.baseline(&case.key) else { continue };
        if let Some(&baseline) = by_cells.get(&cells).filter(|baseline| baseline.id != own.id) {
            let names = [&cells, &case.key.cells()].map(|cells| cells[column].clone());
            groups.entry(names).or_default().push((case, [baseline, own]));
        }
    }
    let gains = groups.into_iter().map(|([baseline, contender], group)| {
        let (mut cases, pairs): (Vec<_>, Vec<_>) = group.into_iter().unzip();
        let speedup = |case: &CaseSummary| case.figures.speedup.unwrap_or_default();
        cases.sort_by(|a, b| speedup(a).total_cmp(&speedup(b)));
        let mean = stats::geometric_mean(&Vec::from_iter(cases.iter().map(|case| speedup(case))));
        let significant = significant(&pairs);
        Gain { contender, baseline, cases, mean_speedup: mean.unwrap_or_default(), significant }
    });
    let mut gains = Vec::from_iter(gains);
    gains.sort_by(|a, b| {
        a.baseline.cmp(&b.baseline).then(b.mean_speedup.total_cmp(&a.mean_speedup))
    });
    gains
}

fn significant(pairs: &[[&Measured; 2]]) -> Option<[usize; 2]> {
    let repeated = pairs.iter().filter(|pair| pair.iter().all(|case| case.times_us.len() > 1));
    // The baseline takes the contender's key, so that the diff matches the two.
    let renamed = repeated.map(|&[baseline, own]| {
        (Measured { id: own.id, key: own.key.clone(), ..baseline.clone() }, own.clone())
    });
    let (old, new): (Vec<_>, Vec<_>) = renamed.unzip();
    let comparison = diff::compare_paired([&old, &new], &Options::default()).ok()?;
    Some([Verdict::Improvement, Verdict::Regression].map(|verdict| comparison.count(verdict)))
}
