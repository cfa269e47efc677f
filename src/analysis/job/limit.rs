//! `max_step_us`, the ceiling on communication per step.

use super::lookup::PriceList;
use super::selection::{selected_calls, selected_series};
use super::step::Step;
use crate::analysis::CaseSummary;
use crate::analysis::expect::Checked;
use crate::model::units::rough_time;
use crate::model::{DEFAULT_VARIANT, ReplicateRow};
use crate::plan::{Expectation, JobCall};

/// The limit holds for each selected variant. A step that lacks a call has not shown that it is met.
pub fn check_steps(
    expectations: &[Expectation],
    job: &[JobCall],
    cases: &[CaseSummary],
    replicates: &[ReplicateRow],
    grid_shape: &[u32],
) -> Vec<Checked> {
    let check = |expectation: &Expectation| {
        let (selector, limit_us) = (&expectation.selector, expectation.max_step_us?);
        let calls = selected_calls(job, selector);
        let lists = PriceList::all(selected_series(cases, selector), replicates, grid_shape);
        let steps = lists.iter().filter(|_| !calls.is_empty()).map(|list| Step::new(&calls, list));
        let worst = steps.max_by(|a, b| a.at_least.cmp(&b.at_least).then(a.us.total_cmp(&b.us)));
        Some(Checked {
            met: worst.as_ref().is_some_and(|step| !step.at_least && step.us <= limit_us),
            selector: if selector.is_empty() { "the job".into() } else { selector.to_string() },
            limit: format!("max_step_us = {limit_us}"),
            outcome: match &worst {
                Some(step) => outcome(step),
                None if job.is_empty() => "the plan has no [[collective]]".into(),
                None => "it selects no measured call of the job".into(),
            },
            worst: worst.map(|step| step.us),
            cases: calls.len(),
            missed_case_ids: Vec::new(),
        })
    };
    expectations.iter().filter_map(check).collect()
}

fn outcome(step: &Step) -> String {
    let variant = if step.variant == DEFAULT_VARIANT {
        String::new()
    } else {
        format!(" with {}", step.variant)
    };
    let (us, first) = (rough_time(step.us), &step.calls[0]);
    match step.at_least {
        true => format!(
            "the step{variant} is at least {us}; {} has no time ({})",
            first.call.title,
            first.notes.join("; ")
        ),
        false => format!("the step{variant} is {us}"),
    }
}
