//! The coordinator: runs a matrix round by round, and continues when workers fail.

mod choices;
mod cpus;
mod events;
mod external;
mod group;
mod kernel;
mod launch;
mod measure;
mod monitor;
mod noise;
mod prepare;
mod recorder;
mod results;
mod retake;
mod retry;
mod rows;
mod soak;
mod target;
mod trace;
mod tracker;
mod used;

use std::collections::BTreeMap;

use group::GroupRunner;
pub use prepare::{PreparedRun, backends, candidates, probe};
use prepare::{PreparedVariant, Runner};
pub use recorder::Observer;
use recorder::Recorder;

use crate::error::Result;
use crate::matrix::{Cause, GroupPlacement};
use crate::model::{Outcome, ReplicateRow, RunPhase, Status};
use crate::plan::Plan;
use crate::store::Writer;
use crate::system::stopwatch;

/// Measures every planned replicate that the writer still wants. Failed cases are results, not errors.
pub fn run(
    plan: &Plan,
    prepared: &PreparedRun,
    writer: &mut Writer,
    observer: &mut dyn Observer,
) -> Result<()> {
    let planned = writer.run().manifest.replicates;
    skip_what_no_longer_fits(planned, prepared, writer)?;
    let needs_trace = plan.trace && !writer.run().is_traced();
    let sink = &mut Recorder::new(writer, observer);
    if needs_trace {
        let trace = stopwatch::during(RunPhase::Tracing, || trace::run(prepared, sink))?;
        sink.save_trace(&trace)?;
    } else if !plan.trace {
        sink.collect_choices()?;
    }
    let mut unstartable = BTreeMap::new();
    for replicate in 1..=planned {
        round(prepared, replicate, &mut unstartable, sink).and(sink.save_choices())?;
    }
    stopwatch::during(RunPhase::Tracing, || choices::of_the_rest(prepared, sink))
        .and(sink.save_choices())
}

/// Measures one round after the planned ones, of the cases that the writer wants in it.
pub fn extra_round(
    prepared: &PreparedRun,
    replicate: u32,
    writer: &mut Writer,
    observer: &mut dyn Observer,
) -> Result<()> {
    round(prepared, replicate, &mut BTreeMap::new(), &mut Recorder::new(writer, observer))
}

/// `unstartable` has, for each variant, the groups that were given up in earlier rounds.
fn round<'a>(
    prepared: &'a PreparedRun,
    replicate: u32,
    unstartable: &mut BTreeMap<&'a str, BTreeMap<GroupPlacement, String>>,
    sink: &mut Recorder,
) -> Result<()> {
    let launch = |variant: &'a PreparedVariant| match &variant.runner {
        Runner::Backend(target) => {
            let unstartable = unstartable.entry(&variant.variant.name).or_default();
            let mut runner = GroupRunner { target, replicate, unstartable, sink };
            target.matrix.round(replicate).into_iter().try_for_each(|it| runner.run(it))
        }
        Runner::Command(command, matrix) => {
            external::round((&variant.plan, command, matrix), replicate, sink)
        }
    };
    stopwatch::for_round(replicate, || prepared.round(replicate).try_for_each(launch))
}

/// A resumed run may have less free memory than when it was planned. The cases that need a broken
/// component get their rows here too.
fn skip_what_no_longer_fits(
    planned: u32,
    prepared: &PreparedRun,
    writer: &mut Writer,
) -> Result<()> {
    let mut outcomes = Vec::new();
    for (case, skip) in prepared.skipped() {
        let status = if skip.cause == Cause::Broken { Status::Failed } else { Status::Skipped };
        for replicate in (1..=planned).filter(|&it| writer.wants(case.id, it)) {
            let row =
                ReplicateRow::without_figures(case.id, replicate, status, skip.reason.clone());
            outcomes.push(Outcome { replicate: row, samples: Vec::new(), ranks: Vec::new() });
        }
    }
    writer.append(&outcomes)
}
