//! What a run reached within its `--budget`, in words.

use crate::model::text;
use crate::model::units::{rough_duration, three_digits};
use crate::store::{Manifest, Run};

/// "4 whole rounds within the budget of 10 min. With 95% confidence ...". `None` without a budget.
pub fn precision(run: &Run) -> Option<String> {
    let budget = run.manifest.budget.as_ref()?;
    let reached = match &budget.precision {
        None => "The precision is unknown, since it takes two replicates of each case.".into(),
        Some(precision) => {
            let worst = run.cases.iter().find(|case| case.id == precision.worst_case_id);
            format!(
                "With 95% confidence a typical median is within {}%, and the least precise within {}%{}.",
                three_digits(precision.typical_percent),
                three_digits(precision.worst_percent),
                worst.map(|case| format!(" ({})", case.key)).unwrap_or_default(),
            )
        }
    };
    let (time, rounds) = (rough_duration(budget.seconds), budget.whole_rounds);
    Some(format!("{} within the budget of {time}. {reached}", text::count(rounds, "whole round")))
}

/// What the budget kept from the run, to follow "the budget ended it".
pub fn shortfall(manifest: &Manifest) -> Option<String> {
    let budget = manifest.budget.as_ref().filter(|budget| budget.cut_short)?;
    let planned = text::count(manifest.replicates, "planned replicate");
    let mut words = match (manifest.rounds_within_budget(), budget.stopped_round) {
        (Some(rounds), _) => vec![format!("after {rounds} of {planned}")],
        (None, None) => vec!["before the further rounds that the baseline needs".into()],
        (None, Some(_)) => Vec::new(),
    };
    words.extend(budget.stopped_round.map(|round| match round {
        1 => "in the middle of round 1".into(),
        _ => format!("in the middle of round {round}, which took longer than expected"),
    }));
    Some(words.join(", "))
}

/// `name` begins the sentence.
pub fn caution(name: &str, manifest: &Manifest) -> Option<String> {
    Some(format!("{name} was ended by its budget {}.", shortfall(manifest)?))
}
