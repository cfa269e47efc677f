//! Finds changes of the high percentiles. They vary much more than medians, so they must go further.

use std::f64::consts::LN_2;

use super::curves::Curves;
use super::measured::{PERCENTILES, Times};
use super::method::{self, Change, Design, Settings, Statistic, Threshold};
use super::{CaseDiff, log_ratio};
use crate::analysis::stats::Sorted;

/// The least change of a percentile relative to the median.
const LEAST_RELATIVE: Threshold = Threshold { percent: 50.0 };
/// The percentile itself must double or halve.
const LEAST_CHANGE: f64 = LN_2;
/// With fewer cases than this, a finding must show in every launch.
const MANY_CASES: usize = 4;

/// Each with its place in [`PERCENTILES`]. A case's change is that of its percentile.
pub fn changes(
    curves: &Curves,
    cases: &[CaseDiff],
    design: Design,
    threshold: Threshold,
) -> Vec<(Change, Option<usize>)> {
    let relative = Threshold { percent: threshold.percent.max(LEAST_RELATIVE.percent) };
    let settings = Settings { threshold: relative, design, statistic: Statistic::Tail };
    let (pairs, mut all) = (curves.pairs(), Vec::new());
    for (tail, percentile) in PERCENTILES.iter().enumerate() {
        for change in method::judge(&curves.tails(tail), settings).changes {
            let moved = change.cases.iter().filter_map(|&(case, relative)| {
                let own = log_ratio(cases[case].figures.tail_us(percentile.percent))?;
                (own * relative.signum() > LEAST_CHANGE).then_some((case, own))
            });
            let mut moved = Vec::from_iter(moved);
            if moved.len() < MANY_CASES {
                moved.retain(|(case, own)| {
                    let [old, new] = pairs[case].map(|side| &side.tails_us[tail]);
                    if *own > 0.0 { is_twice(new, old) } else { is_twice(old, new) }
                });
            }
            all.push((Change { cases: moved, ..change }, Some(tail)));
        }
    }
    all
}

/// Whether each of `longer` is twice each of `shorter`, apart from a tenth of either.
fn is_twice(longer: &Times, shorter: &Times) -> bool {
    let [longer, shorter] =
        [longer, shorter].map(|times| Sorted::new(times.iter().map(|&(_, us)| us).collect()));
    let lowest = longer.values().get(longer.len() / 10).copied();
    let highest = shorter.values().iter().rev().nth(shorter.len() / 10).copied();
    log_ratio([highest, lowest]) > Some(LEAST_CHANGE)
}
