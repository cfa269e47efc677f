//! The rounds that `run` measures: the planned ones, then more of the series that are undecided.

use std::collections::{BTreeSet, HashSet};
use std::time::{Duration, Instant};

use super::baseline::Baseline;
use super::budget::TimeBudget;
use super::progress::Progress;
use crate::analysis::diff::{Measured, Options};
use crate::analysis::rounds::{self, Undecided};
use crate::error::Result;
use crate::model::text;
use crate::model::units::rough_duration;
use crate::plan::{Plan, Replicates};
use crate::report;
use crate::runner::{Observer, PreparedRun, RoundRunner};
use crate::store::{BudgetCut, Run, Writer};

/// Without `max_duration` or a budget, a run may take this long, or twice as long as its planned
/// rounds.
const DEFAULT_MAX_DURATION: Duration = Duration::from_secs(5 * 60);

pub struct RoundLoop<'a> {
    pub plan: &'a Plan,
    pub prepared: &'a PreparedRun,
    pub baseline: &'a Baseline,
    pub options: &'a Options,
    pub budget: Option<&'a mut TimeBudget>,
    pub writer: &'a mut Writer,
    pub progress: Progress,
}

impl RoundLoop<'_> {
    /// Returns how the budget has cut the run short, if it has.
    pub fn measure(mut self) -> Result<Option<BudgetCut>> {
        let mut runner = RoundRunner::new(self.prepared);
        let cut = self.planned_and_further(&mut runner);
        runner.finish(self.writer, &mut self.progress);
        if cut.is_ok() {
            self.writer.want_rounds(Default::default());
        }
        cut
    }

    fn planned_and_further(&mut self, runner: &mut RoundRunner) -> Result<Option<BudgetCut>> {
        let started = Instant::now();
        match runner.prepare(self.plan, self.writer, &mut self.progress) {
            Err(error) if TimeBudget::caused(&error) => return Ok(Some(BudgetCut::BetweenRounds)),
            prepared => prepared?,
        }
        for round in 1..=self.writer.run().manifest.replicates {
            if let Some(cut) = self.round(round, runner)? {
                return Ok(Some(cut));
            }
        }
        match runner.complete_choices(self.writer, &mut self.progress) {
            Err(error) if TimeBudget::caused(&error) => {
                let warning = "the budget ran out before the algorithms of all cases were recorded";
                self.progress.warning(warning);
                self.writer.warn(warning.into());
            }
            completed => completed?,
        }
        self.further(started, runner)
    }

    /// Measures the cases that the writer wants in it, unless the budget prevents that.
    fn round(&mut self, round: u32, runner: &mut RoundRunner) -> Result<Option<BudgetCut>> {
        let cases = self.prepared.runnable().filter(|it| self.writer.wants(it.id, round)).count();
        if cases == 0 {
            return Ok(None);
        }
        let run = self.writer.run();
        let rehearse = || {
            report::rehearse(run)?;
            self.baseline.diffs(run, self.options).map(drop)
        };
        if let Some(budget) = &mut self.budget
            && !budget.admits((round, cases), run, rehearse)?
        {
            self.progress.warning(&budget.refusal(round, cases));
            return Ok(Some(BudgetCut::BetweenRounds));
        }
        let began = Instant::now();
        match runner.measure(round, self.writer, &mut self.progress) {
            Err(error) if TimeBudget::caused(&error) => return Ok(Some(BudgetCut::InRound(round))),
            measured => measured?,
        }
        self.budget.iter_mut().for_each(|budget| budget.add_round(cases, began.elapsed()));
        Ok(None)
    }

    /// `started` is when the planned rounds began.
    fn further(&mut self, started: Instant, runner: &mut RoundRunner) -> Result<Option<BudgetCut>> {
        let is_auto = self.plan.replicates == Replicates::Auto;
        if !is_auto && matches!(self.baseline, Baseline::None) {
            return Ok(None);
        }
        let planned_time = started.elapsed();
        let default = self.budget.is_none().then(|| DEFAULT_MAX_DURATION.max(2 * planned_time));
        let limit = self.plan.max_duration.or(default);
        // A resumed run may have cases that no longer fit this machine.
        let runnable: HashSet<_> = self.prepared.runnable().map(|case| case.id).collect();
        // The time of a round, for each case in it.
        let mut pace = planned_time / (self.writer.run().replicates.len() as u32).max(1);
        loop {
            let run = self.writer.run();
            let cases = Measured::all(run.medians(), &run.replicates);
            let undecided = self.undecided(run, &cases, is_auto)?;
            let mut targets = rounds::targets(&cases, &undecided, is_auto);
            targets.retain(|case, _| runnable.contains(case));
            let wanted = self.writer.want_rounds(targets);
            let Some(&(last, _)) = wanted.last() else { return Ok(None) };
            self.progress.extend(self.prepared, self.writer, last);
            for (round, count) in wanted {
                if let Some(limit) = limit.filter(|&it| started.elapsed() + pace * count > it) {
                    let limit = Duration::from_millis(limit.as_millis() as u64);
                    let limit = humantime::format_duration(limit);
                    return self.warn_of_time(&format!("max_duration ({limit})")).map(|()| None);
                }
                let began = Instant::now();
                if let Some(cut) = self.round(round, runner)? {
                    return self.end_by_budget(cut);
                }
                pace = began.elapsed() / count;
            }
        }
    }

    /// Further rounds that only add precision are not missed. Those that a verdict needs are.
    fn end_by_budget(&mut self, cut: BudgetCut) -> Result<Option<BudgetCut>> {
        if matches!(cut, BudgetCut::InRound(_)) || self.baseline.has_runs() {
            return Ok(Some(cut));
        }
        let total = self.budget.as_ref().map_or(0.0, |budget| budget.total.as_secs_f64());
        self.warn_of_time(&format!("--budget ({})", rough_duration(total))).map(|()| None)
    }

    fn undecided(&self, run: &Run, cases: &[Measured], is_auto: bool) -> Result<Vec<Undecided>> {
        let (threshold, diffs) = (self.options.threshold, self.baseline.diffs(run, self.options)?);
        let of_variants =
            is_auto.then(|| rounds::of_variants(cases, run.manifest.baselines(), threshold));
        let mut undecided = match of_variants {
            Some(Some(undecided)) => undecided,
            Some(None) if diffs.is_empty() => rounds::imprecise(cases, threshold),
            _ => Vec::new(),
        };
        for diff in diffs {
            undecided.extend(rounds::against_baseline(&diff.comparison, cases, threshold, is_auto));
        }
        Ok(undecided)
    }

    fn warn_of_time(&mut self, limit: &str) -> Result<()> {
        let (run, is_auto) = (self.writer.run(), self.plan.replicates == Replicates::Auto);
        let undecided =
            self.undecided(run, &Measured::all(run.medians(), &run.replicates), is_auto)?;
        let titles = BTreeSet::from_iter(undecided.into_iter().map(|it| it.title));
        if !titles.is_empty() {
            let warning = format!(
                "{limit} ended the run with {} undecided: {}",
                text::count(titles.len(), "series"),
                text::some_of(titles.iter().map(|title| format!("`{title}`")))
            );
            self.progress.warning(&warning);
            self.writer.warn(warning);
        }
        Ok(())
    }
}
