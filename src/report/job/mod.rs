//! A job's communication per step, in words, for the terminal and the pages alike.

mod change;
mod step;

pub use change::step_change;
pub use step::require_measured;

use serde::Serialize;

use super::table::TextTable;
use crate::analysis::CaseSummary;
use crate::analysis::job::{PriceList, Step, selected_calls, selected_series};
use crate::model::Selector;
use crate::model::units::three_digits;
use crate::plan::JobCall;
use crate::store::Run;

const MEANING: &str = "This is a sum of isolated calls, not a prediction of step time: a job \
                       overlaps its calls with compute, and waits for its slowest rank.";

#[derive(Serialize)]
pub struct StepView {
    /// "Communication per step: 41.2 ms (40.1 ms to 42.3 ms)".
    pub claim: String,
    /// Sentences.
    pub remarks: Vec<String>,
    pub table: TextTable,
}

/// One step for each variant. None for an empty job.
pub fn steps(job: &[JobCall], run: &Run, cases: &[CaseSummary]) -> Vec<Step> {
    if job.is_empty() {
        return Vec::new();
    }
    let lists = PriceList::all(cases, &run.replicates, &run.manifest.grid_shape);
    lists.iter().map(|list| Step::new(job, list)).collect()
}

/// The step of the selected calls in the first selected variant, if any of them has a time.
pub fn selected_step(job: &[JobCall], run: &Run, selector: &Selector) -> Option<Step> {
    let job = Some(selected_calls(job, selector)).filter(|job| !job.is_empty())?;
    let cases = run.medians();
    let lists = PriceList::all(
        selected_series(&cases, selector),
        &run.replicates,
        &run.manifest.grid_shape,
    );
    Some(Step::new(&job, lists.first()?)).filter(Step::has_time)
}

/// "2", "0.333".
fn per_step(calls: f64) -> String {
    if calls.fract() == 0.0 { calls.to_string() } else { three_digits(calls) }
}

/// " with tree", or nothing in a run without variants.
fn with_variant(variant: &str) -> String {
    if variant == crate::model::DEFAULT_VARIANT {
        String::new()
    } else {
        format!(" with {variant}")
    }
}
