//! The coordinator: runs a matrix round by round, and continues when workers fail.

mod choices;
mod closing;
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

use closing::Closer;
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

/// Measures a run's rounds. Failed cases are results, not errors.
pub struct RoundRunner<'a> {
    prepared: &'a PreparedRun,
    /// For each variant, the groups that were given up in earlier rounds.
    unstartable: BTreeMap<&'a str, BTreeMap<GroupPlacement, String>>,
    closer: Closer,
    /// Whether the library's choices are collected, which lasts through the planned rounds.
    collects_choices: bool,
}

impl<'a> RoundRunner<'a> {
    pub fn new(prepared: &'a PreparedRun) -> Self {
        Self {
            prepared,
            unstartable: BTreeMap::new(),
            closer: Closer::new(),
            collects_choices: false,
        }
    }

    /// Does what comes before the first round.
    pub fn prepare(
        &mut self,
        plan: &Plan,
        writer: &mut Writer,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        skip_what_no_longer_fits(writer.run().manifest.replicates, self.prepared, writer)?;
        self.collects_choices = !plan.trace;
        if plan.trace && !writer.run().is_traced() {
            let sink = &mut Recorder::new(writer, observer, &mut self.closer);
            let trace = stopwatch::during(RunPhase::Tracing, || trace::run(self.prepared, sink))?;
            sink.save_trace(&trace)?;
        }
        Ok(())
    }

    /// Measures the cases that the writer wants in this round.
    pub fn measure(
        &mut self,
        replicate: u32,
        writer: &mut Writer,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        let (prepared, sink) =
            (self.prepared, &mut Recorder::new(writer, observer, &mut self.closer));
        if self.collects_choices {
            sink.collect_choices()?;
        }
        let launch = |variant: &'a PreparedVariant| match &variant.runner {
            Runner::Backend(target) => {
                let unstartable = self.unstartable.entry(&variant.variant.name).or_default();
                let mut runner = GroupRunner { target, replicate, unstartable, sink };
                target.matrix.round(replicate).into_iter().try_for_each(|it| runner.run(it))
            }
            Runner::Command(plan, command, matrix) => {
                external::round((plan, command, matrix), replicate, sink)
            }
        };
        stopwatch::for_round(replicate, || prepared.round(replicate).try_for_each(launch))
            .and(sink.save_choices())
    }

    /// After the planned rounds, finds the library's choices that their launches did not show.
    pub fn complete_choices(
        &mut self,
        writer: &mut Writer,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        if !std::mem::take(&mut self.collects_choices) {
            return Ok(());
        }
        let sink = &mut Recorder::new(writer, observer, &mut self.closer);
        sink.collect_choices()?;
        stopwatch::during(RunPhase::Tracing, || choices::of_the_rest(self.prepared, sink))
            .and(sink.save_choices())
    }

    /// Waits until the processes of the last launch have ended.
    pub fn finish(mut self, writer: &mut Writer, observer: &mut dyn Observer) {
        drop(self.closer.take_last());
        Recorder::new(writer, observer, &mut self.closer).report_closing();
    }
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
