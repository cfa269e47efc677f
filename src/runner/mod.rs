//! The coordinator: runs a matrix round by round, and carries on whatever its workers do.

mod attempts;
mod external;
mod join;
mod kernel;
mod launch;
mod measure;
mod mpi;
mod prepare;
mod probe;
mod rows;
mod trace;
mod tracker;

use std::collections::BTreeMap;

use attempts::Attempts;
pub use prepare::PreparedRun;
use prepare::Runner;
pub use probe::{Target, backends, candidates, probe};

use crate::error::Result;
use crate::matrix::{Case, Cause};
use crate::model::{Outcome, ReplicateRow, Status};
use crate::plan::Plan;
use crate::store::Writer;

/// Launches in a row that may finish nothing before their group is given up.
const ATTEMPTS: u32 = 2;

/// Is told how the run is going. It is never called while anything is being timed.
pub trait Observer {
    fn tracing(&mut self, ranks: &str);
    fn launching(&mut self, replicate: u32, variant: &str, ranks: &str);
    fn working_on(&mut self, replicate: u32, case: &Case);
    fn finished(&mut self, case: &Case, row: &ReplicateRow);
    fn warning(&mut self, text: &str);
}

/// Measures every replicate that the writer still wants. Failed cases are results, not errors.
pub fn run(
    plan: &Plan,
    prepared: &PreparedRun,
    writer: &mut Writer,
    observer: &mut dyn Observer,
) -> Result<()> {
    skip_what_no_longer_fits(plan, prepared, writer)?;
    if plan.trace && !writer.run().is_traced() {
        trace::run(prepared, writer, observer)?;
    }
    let mut unstartable = BTreeMap::new();
    for replicate in 1..=plan.replicates {
        for entry in prepared.round(replicate) {
            let (plan, variant) = (&entry.plan, &entry.variant.name);
            let target = match &entry.runner {
                Runner::Backend(target) => target,
                Runner::Command(command, matrix) => {
                    external::round((plan, command, matrix), replicate, writer, observer)?;
                    continue;
                }
            };
            let unstartable = unstartable.entry(variant).or_default();
            let mut attempts = Attempts { plan, target, replicate, unstartable, writer, observer };
            target
                .matrix
                .round(replicate)
                .into_iter()
                .try_for_each(|groups| attempts.run(groups))?;
        }
    }
    Ok(())
}

/// When a run is resumed there may be less free memory than when it was planned. The cases that
/// need something broken get their rows here too.
fn skip_what_no_longer_fits(
    plan: &Plan,
    prepared: &PreparedRun,
    writer: &mut Writer,
) -> Result<()> {
    let mut outcomes = Vec::new();
    for (case, skip) in prepared.skipped().filter(|(case, _)| writer.plans(case.id)) {
        let status = if skip.cause == Cause::Broken { Status::Failed } else { Status::Skipped };
        outcomes.extend(
            (1..=plan.replicates).filter(|&replicate| writer.wants(case.id, replicate)).map(
                |replicate| Outcome {
                    replicate: ReplicateRow::without_figures(
                        case.id,
                        replicate,
                        status,
                        skip.reason.clone(),
                    ),
                    samples: Vec::new(),
                    ranks: Vec::new(),
                },
            ),
        );
    }
    writer.append(&outcomes)
}
