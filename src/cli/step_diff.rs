//! `collplan diff --job` of two runs whose cases do not match, so that only the step has a change.

use super::junit::Junit;
use super::{Global, job, output};
use crate::analysis::diff::{FailOn, Options};
use crate::analysis::expect::Checked;
use crate::analysis::job::Pairing;
use crate::error::{Error, Exit, Result};
use crate::model::RunStatus;
use crate::plan::JobCall;
use crate::report::diff::Side;
use crate::report::job::{StepView, step_change};

/// `cause` is why the cases cannot be compared. It is the result if the whole step cannot be either.
pub fn compare(
    sides: [Side; 2],
    calls: &[JobCall],
    options: &Options,
    cause: Error,
    junit: &mut Junit,
    global: &Global,
) -> Result<Exit> {
    let runs = sides.map(|side| (side.run, side.variant));
    let step = step_change(runs, Some(calls), options, Pairing::SeparateRuns)?;
    let step = step.filter(|step| !step.at_least);
    let Some((percent, step)) = step.and_then(|it| Some((it.change_percent?, it))) else {
        return Err(cause);
    };
    output::warn(&format!("only the step is compared, as {cause}"));

    let (new, threshold) = (sides[1].run, options.threshold.percent);
    let is_sound = new.manifest.status == RunStatus::Complete
        && !new.manifest.is_cut_short()
        && new.manifest.all_damage(&new.directory).is_empty();
    let (go, headline) = match is_sound {
        false => (false, "the new run is incomplete or damaged".into()),
        true if percent > threshold => (false, format!("the step rose by more than {threshold}%")),
        true => (true, format!("the step did not rise by more than {threshold}%")),
    };
    let fails = !go && options.fail_on != FailOn::from_iter([]);
    let checked = Checked {
        met: !fails,
        selector: "the job".into(),
        limit: format!("threshold = {threshold}%"),
        outcome: headline.clone(),
        worst: Some(percent),
        cases: step.calls.len(),
        missed_case_ids: Vec::new(),
    };
    junit.add_expectations(&new.manifest.name, &[checked]);
    if global.json {
        output::json(&serde_json::json!({ "go": go, "step": step }))?;
    } else {
        let page = job::page(StepView::of_change(&step), job::MOST_CALLS);
        output::print(&format!("{}  {headline}\n{page}", if go { "GO" } else { "NO GO" }))?;
    }
    Ok(if fails { Exit::Finding } else { Exit::Done })
}
