//! The change of the step between two runs.

use super::step::require_measured;
use super::{MEANING, StepView, per_step, with_variant};
use crate::analysis::diff::Options;
use crate::analysis::job::{Pairing, PriceList, StepChange, selected_calls, selected_series};
use crate::error::Result;
use crate::model::text;
use crate::model::units::{percent_change, rough_time};
use crate::plan::JobCall;
use crate::report::table::{TextTable, cell};
use crate::store::Run;

/// A run, and the one variant of it that is compared.
pub type JobSide<'a> = (&'a Run, Option<&'a str>);

/// Prices one job on the old and the new side: the `given` one, of which both must have measured
/// every call, or else that of the new run, or else that of the old. Of several variants the one
/// that got slowest is returned. `None` without a job.
pub fn step_change(
    sides: [JobSide; 2],
    given: Option<&[JobCall]>,
    options: &Options,
    pairing: Pairing,
) -> Result<Option<StepChange>> {
    let Options { selector, ignore, .. } = options;
    let [(old_run, old_variant), (new_run, new_variant)] = sides;
    // A damaged plan shows in the diff as damage, and gives no step.
    let stored = || {
        [new_run, old_run].into_iter().filter_map(|run| run.job().ok()).find(|job| !job.is_empty())
    };
    let Some(job) = given.map(<[_]>::to_vec).or_else(stored) else { return Ok(None) };
    let (whole, job) = (job.len(), selected_calls(&job, selector));

    let summaries = sides.map(|(run, _)| run.medians());
    let [old, new] = [0, 1].map(|side| {
        let (run, variant) = sides[side];
        let cases = selected_series(&summaries[side], selector);
        let cases = cases.filter(|case| variant.is_none_or(|name| name == case.key.variant));
        PriceList::all(cases, &run.replicates, &run.manifest.grid_shape)
    });
    let is_one_pair = old.len() == 1 && new.len() == 1 || old_variant.or(new_variant).is_some();
    let mut changes = Vec::new();
    for new in new.iter().filter(|_| !job.is_empty()) {
        for old in old.iter().filter(|old| is_one_pair || old.variant == new.variant) {
            if given.is_some() {
                require_measured(&job, old, &format!("the old run, {},", old_run.manifest.run_id))?;
                require_measured(&job, new, &format!("the new run, {},", new_run.manifest.run_id))?;
            }
            let selection = (job.len() < whole).then(|| selector.to_string());
            changes.push(StepChange {
                selection,
                ..StepChange::new(&job, [old, new], pairing, ignore)
            });
        }
    }
    let order = |change: &StepChange| change.change_percent.unwrap_or(f64::NEG_INFINITY);
    Ok(changes.into_iter().max_by(|a, b| order(a).total_cmp(&order(b))))
}

impl StepView {
    pub fn of_change(change: &StepChange) -> Self {
        let interval = change.ci_low_percent.zip(change.ci_high_percent);
        let figure = change.change_percent.map_or("not known".into(), |percent| {
            let [old, new] = [change.old_us, change.new_us].map(rough_time);
            let at_least = if change.at_least { "at least " } else { "" };
            let interval = cell(interval, |(low, high)| {
                format!(", {} to {}", percent_change(low), percent_change(high))
            });
            format!("{at_least}{old} to {at_least}{new} ({}{interval})", percent_change(percent))
        });
        let left_out = change.calls.iter().filter(|call| call.new_us.is_none()).count();
        let left_out = change.at_least.then(|| {
            let calls = text::count(change.calls.len(), "call");
            format!("Both sums lack {left_out} of {calls}, so the true change may be any other.")
        });
        let unsure = (interval.is_none() && change.change_percent.is_some())
            .then(|| "With one replicate a side there is no interval.".to_owned());
        let rows = change.calls.iter().map(|call| {
            let signed =
                |us: f64| format!("{}{}", if us < 0.0 { "-" } else { "+" }, rough_time(us.abs()));
            [
                call.call.title.clone(),
                per_step(call.call.per_step),
                cell(call.old_us, rough_time),
                cell(call.new_us, rough_time),
                cell(call.change_percent, percent_change),
                cell(call.step_change_us, signed),
                cell(call.step_change_percent, percent_change),
                call.notes.join("; "),
            ]
        });
        let only = cell(change.selection.as_ref(), |selection| format!(", only {selection}"));
        let headings =
            ["Call", ">Per step", ">Old", ">New", ">Change", ">In a step", ">Of the step", "Note"];
        Self {
            claim: format!(
                "Communication per step{}{only}: {figure}",
                with_variant(&change.variant)
            ),
            remarks: left_out.into_iter().chain(unsure).chain([MEANING.into()]).collect(),
            table: TextTable::new(headings, rows),
        }
    }
}
