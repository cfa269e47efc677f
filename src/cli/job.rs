//! What the commands that take or show a job share.

use std::path::Path;

use serde::Serialize;

use super::{output, plan_file};
use crate::error::{Error, Result};
use crate::model::{Dtype, Op, text};
use crate::plan::{JobCall, Overrides, Plan, Source};
use crate::report::job::StepView;

/// The calls that `show` and `diff` list.
pub const MOST_CALLS: usize = 8;

/// The calls of the plan that `--job` names.
pub fn read(path: &Path) -> Result<Vec<JobCall>> {
    let text = plan_file::read(path)?;
    let calls = Plan::parse(Source { path, text: &text }, &Overrides::default())?.job();
    if calls.is_empty() {
        return Err(Error::Input(format!(
            "{} has no [[collective]] tables; `collplan init PLAN --from-trace FILE` writes them",
            path.display()
        )));
    }
    Ok(calls)
}

/// The step for a terminal.
pub fn page(step: StepView, most_calls: usize) -> String {
    format!("{}\n{}", step.claim.clone(), details(step, most_calls))
}

/// All but its first line.
pub fn details(step: StepView, most_calls: usize) -> String {
    let table = step.table.at_most(most_calls);
    let more =
        (table.left_out > 0).then(|| format!("  and {} more, which --json lists", table.left_out));
    text::join([output::aligned(&table)].into_iter().chain(more).chain(step.remarks), "\n")
}

/// A `[[collective]]` table in `plan --json`.
#[derive(Serialize)]
pub struct CollectiveJson {
    name: Option<String>,
    op: Op,
    /// `None` for a barrier.
    dtype: Option<Dtype>,
    num_devices: u32,
    input_bytes: u64,
    message_bytes: u64,
    per_step: f64,
    traced_us: Option<f64>,
}

impl CollectiveJson {
    pub fn new(JobCall { name, op, key, input_bytes, per_step, traced_us, .. }: JobCall) -> Self {
        let dtype = (op != Op::Barrier).then_some(key.dtype);
        let (num_devices, message_bytes) = (key.num_devices, key.message_bytes);
        Self { name, op, dtype, num_devices, input_bytes, message_bytes, per_step, traced_us }
    }
}
