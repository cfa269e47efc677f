//! The step of one run.

use super::{MEANING, StepView, per_step, with_variant};
use crate::analysis::job::{CallCost, PriceList, Step, Unpriced};
use crate::error::{Error, Result};
use crate::model::text;
use crate::model::units::rough_time;
use crate::plan::JobCall;
use crate::report::table::{TextTable, cell};

const MOST_VARIANTS: usize = 12;
const MOST_UNMEASURED: usize = 5;

impl StepView {
    /// The first variant leads, and each other has a sentence. `None` without a job.
    pub fn of_steps(steps: &[Step]) -> Option<Self> {
        let (first, others) = steps.split_first()?;
        let mut remarks =
            Vec::from_iter(others.iter().take(MOST_VARIANTS).map(|it| claim(it) + "."));
        if others.len() > MOST_VARIANTS {
            let more = text::count(others.len() - MOST_VARIANTS, "more variant");
            remarks.push(format!("`collplan show RUN --json` has {more}."));
        }
        let count = |applies: fn(&CallCost) -> bool| {
            let count = first.calls.iter().filter(|call| applies(call)).count();
            (count > 0).then(|| format!("{count} of {}", text::count(first.calls.len(), "call")))
        };
        remarks
            .extend(count(|call| call.us.is_none()).map(|calls| format!("The sum lacks {calls}.")));
        remarks.extend(first.interpolation_error_percent.map(|percent| {
            format!("Interpolation between measured sizes may put it {percent:.1}% off.")
        }));
        remarks.push(MEANING.into());
        remarks.extend(count(|call| call.waited).map(|calls| {
            format!(
                "{calls} took over twice as long in the job as alone. If the trace is from a machine \
                 like this one, that time was spent waiting for a straggler, and a faster library \
                 will not remove it."
            )
        }));
        Some(Self { claim: claim(first), remarks, table: table(first) })
    }
}

fn claim(step: &Step) -> String {
    let interval = step.ci_low_us.zip(step.ci_high_us);
    let interval =
        cell(interval, |(low, high)| format!(" ({} to {})", rough_time(low), rough_time(high)));
    let figure = match step.at_least {
        _ if !step.has_time() => "not known".into(),
        true => format!("at least {}{interval}", rough_time(step.us)),
        false => format!("{}{interval}", rough_time(step.us)),
    };
    format!("Communication per step{}: {figure}", with_variant(&step.variant))
}

fn table(step: &Step) -> TextTable {
    let rows = step.calls.iter().map(|cost| {
        let waited = cost.waited.then(|| "waited in the job".to_owned());
        [
            cost.call.title.clone(),
            per_step(cost.call.per_step),
            cell(cost.us, rough_time),
            cell(cost.error_percent.filter(|_| cost.interpolated), |error| format!("{error:.0}%")),
            cell(cost.traced_us, rough_time),
            cell(cost.step_us, rough_time),
            cell(cost.share_percent, |share| format!("{share:.0}%")),
            text::join(waited.iter().chain(&cost.notes), "; "),
        ]
    });
    TextTable::new(
        ["Call", ">Per step", ">Alone", ">Error", ">Traced", ">In a step", ">Share", "Note"],
        rows,
    )
}

/// Fails if the run did not try to measure a call, and names the plan lines that would.
pub fn require_measured(job: &[JobCall], list: &PriceList, run_id: &str) -> Result<()> {
    let causes = Vec::from_iter(job.iter().filter_map(|call| match list.price(call).err()? {
        Unpriced::NotOk { .. } => None,
        Unpriced::Ambiguous(cause) => Some(format!("{}: {cause}", call.title())),
        Unpriced::NotMeasured(cause) => Some(format!(
            "{}: {cause}. These plan lines would measure it:\n    {}",
            call.title(),
            call.sweep_lines().join("\n    ")
        )),
    }));
    if causes.is_empty() {
        return Ok(());
    }
    let more = (causes.len() > MOST_UNMEASURED).then(|| {
        format!(
            "and {} more; running the job's plan measures them all",
            causes.len() - MOST_UNMEASURED
        )
    });
    Err(Error::Input(format!(
        "{run_id} cannot tell the time of\n  {}",
        text::join(causes.iter().take(MOST_UNMEASURED).chain(&more), "\n  ")
    )))
}
