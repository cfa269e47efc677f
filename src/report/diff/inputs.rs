//! Reads what a diff needs besides the medians: the tails, and the earlier runs of the plan.

use std::collections::HashMap;

use super::Side;
use crate::analysis::diff::Measured;
use crate::error::Result;
use crate::model::{CaseId, RunStatus};
use crate::store::{Run, Runs};

/// Older runs say less about the machine of today.
const MOST_EARLIER_RUNS: usize = 12;

/// Gives the cases the tails of their samples. A log has no samples, only its own percentiles.
pub fn read_tails(run: &Run, cases: &mut [Measured]) -> Result<()> {
    let has_enough = run.replicates.iter().any(|row| Measured::can_have_tail(row.samples));
    if run.manifest.import.is_some() || !has_enough {
        return Ok(());
    }
    let mut samples = HashMap::<(CaseId, u32), Vec<f64>>::new();
    run.each_sample(|row| {
        samples.entry((row.case_id, row.replicate)).or_default().push(row.duration_us);
    })?;
    for case in cases {
        let id = case.id;
        case.set_tails(|replicate| samples.remove(&(id, replicate)).unwrap_or_default());
    }
    Ok(())
}

/// The last complete, undamaged runs of the old run's plan that lie beside it and started before
/// the later of the two runs, oldest first. They only add to the noise that is allowed for, so one
/// that cannot be read is left out.
pub fn earlier_runs([old, new]: [Side; 2]) -> Vec<Vec<Measured>> {
    let [plan, other] = [old, new].map(|side| &side.run.manifest);
    let directory = old.run.directory.canonicalize().ok();
    let listed = directory.and_then(|directory| Runs::list(directory.parent()?).ok());
    let listed = listed.map(|runs| runs.readable).unwrap_or_default();
    let newest_first = listed.iter().rev().filter(|listed| {
        let run = &listed.manifest;
        (&run.name, &run.plan_hash) == (&plan.name, &plan.plan_hash)
            && run.status == RunStatus::Complete
            && (run.started <= plan.started || run.started < other.started)
            && run.started != other.started
    });
    let runs = newest_first.filter_map(|listed| {
        let run = Run::open(&listed.directory).ok().filter(|run| run.damage().is_empty())?;
        Side { run: &run, variant: old.variant }.cases().ok()
    });
    let mut runs = Vec::from_iter(runs.take(MOST_EARLIER_RUNS));
    runs.reverse();
    runs
}
