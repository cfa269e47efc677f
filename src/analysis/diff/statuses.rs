//! What the statuses of a case say, before its times are looked at.

use super::matching::Pair;
use super::{CaseChange, CaseDiff, log_ratio, percent};
use crate::analysis::stats;
use crate::model::{Status, Verdict};

/// The verdict is `Inconclusive` where it is for the times to decide.
pub fn case_diff(pair @ [old, new]: Pair) -> CaseDiff {
    let verdict = match (old, new) {
        (None, _) => Verdict::Added,
        (_, None) => Verdict::Removed,
        (Some(old), Some(new)) => match new.status {
            Status::Pending => Verdict::Inconclusive,
            Status::Ok if old.status == Status::Skipped => Verdict::Added,
            Status::Ok if old.status.is_failure() && old.median_us.is_none() => {
                Verdict::Improvement
            }
            Status::Ok => Verdict::Inconclusive,
            // It passed in every replicate that the old run measured.
            _ if old.median_us.is_some() && !old.status.is_failure() => Verdict::Regression,
            // It had some good replicates, and now has none.
            _ if old.median_us.is_some() && new.median_us.is_none() => Verdict::Regression,
            _ => Verdict::Inconclusive,
        },
    };
    let times @ [old_us, new_us] = pair.map(|case| case?.median_us);
    let [old_replicates, new_replicates] = pair.map(|case| case.map_or(0, |c| c.times_us.len()));
    let [[old_p95_us, new_p95_us], [old_p99_us, new_p99_us]] = [0, 1].map(|tail| {
        pair.map(|case| {
            let times = case?.tails_us[tail].iter().map(|&(_, us)| us);
            stats::median(times).map(crate::model::units::stored)
        })
    });
    let reason = [new, old].into_iter().flatten().find(|case| case.status != Status::Ok);
    let figures = CaseChange {
        old_status: old.map(|case| case.status),
        new_status: new.map(|case| case.status),
        old_replicates,
        new_replicates,
        old_us,
        new_us,
        change_percent: log_ratio(times).map(percent),
        ci_low_percent: None,
        ci_high_percent: None,
        reason: reason.map(|case| case.reason.clone()).unwrap_or_default(),
        old_p95_us,
        new_p95_us,
        old_p99_us,
        new_p99_us,
    };
    let case = new.or(old).expect("a pair has a case");
    let old_case_id = old.map(|old| old.id);
    CaseDiff { case_id: case.id, old_case_id, key: case.key.clone(), figures, verdict }
}
