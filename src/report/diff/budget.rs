//! A run that `--budget` has cut short must not pass for lack of evidence.

use super::Side;
use crate::analysis::diff::{Comparison, FailOn, Options, Reason, ReasonKind};
use crate::model::text;
use crate::report::budget::shortfall;

/// Set unless the rounds that were measured decide every series.
pub fn reason([old, new]: [Side; 2], comparison: &Comparison, options: &Options) -> Option<Reason> {
    let [old, new] = [old, new].map(|side| &side.run.manifest);
    let (name, manifest) = match new.is_cut_short() && old.rounds_within_budget() != Some(1) {
        true => ("new", new),
        false => old.rounds_within_budget().map(|_| ("old", old))?,
    };
    let case_ids = Vec::from_iter(comparison.undecided().flatten().map(|case| case.case_id));
    let doubt = if !case_ids.is_empty() {
        let (percent, cases) =
            (2.0 * options.threshold.percent, text::count(case_ids.len(), "case"));
        format!("a slowdown of {percent}% is not ruled out in the series of {cases}")
    } else if manifest.rounds_within_budget() == Some(1) {
        "one replicate does not show how launches differ".into()
    } else {
        // The cause may be a case that hung, whose timeout would have failed the run.
        new.budget.as_ref()?.stopped_round.map(|_| "a case may have hung".into())?
    };
    Some(Reason {
        kind: ReasonKind::Unmeasured,
        message: format!("the budget ended the {name} run {}, and {doubt}", shortfall(manifest)?),
        case_ids,
        fails: options.fail_on != FailOn::from_iter([]),
    })
}
