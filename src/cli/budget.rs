//! `run --budget`: which rounds still fit, and a deadline for one that takes longer than expected.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::model::BackendKind;
use crate::model::units::rough_duration;
use crate::plan::Plan;
use crate::store::{BudgetCut, BudgetRecord, Run, Writer};
use crate::system::{signals, stopwatch};

/// A round starts only if it would still fit at this many times the duration of the last ones.
const ROUND_MARGIN: f64 = 1.2;
/// The report may cover twice the results of its rehearsal, and is also written and printed.
const REPORT_MARGIN: u32 = 3;
/// What is allowed for the report until it has been rehearsed.
const REPORT_TIME_PER_CASE: Duration = Duration::from_millis(1);

/// A launcher may pause after ranks have ended without `MPI_Finalize`.
const MPI_ABORT_TIME: Duration = Duration::from_millis(1200);

pub struct TimeBudget {
    pub total: Duration,
    stopping: Duration,
    /// For writing the last files.
    writing: Duration,
    reporting: Duration,
    /// The replicates that the run had when the report was last rehearsed.
    rehearsed: usize,
    /// Oldest first, each with its number of cases.
    rounds: Vec<(usize, Duration)>,
}

/// What is set aside for ending workers that are in the middle of a call, and the launcher.
fn stopping_time(total: Duration, plan: &Plan) -> Duration {
    let mut variants = plan.all_variants().into_iter().map(|variant| plan.only(&variant));
    let has_mpi = variants.any(|plan| plan.backend == BackendKind::Mpi);
    let workers = (total / 5).min(Duration::from_secs(1) + total / 100);
    if has_mpi { workers + MPI_ABORT_TIME } else { workers }
}

impl TimeBudget {
    /// The time counts from the start of the command.
    pub fn start(total: Duration, plan: &Plan) -> Self {
        let stopping = stopping_time(total, plan);
        let (writing, reporting, rounds) = Default::default();
        let budget = Self { total, stopping, writing, reporting, rehearsed: 0, rounds };
        budget.set_deadline();
        budget
    }

    /// A soak that is stopped starts again from its beginning, so it could never end.
    pub fn check_soak(total: Duration, plan: &Plan) -> Result<()> {
        let Some(soak) = plan.soak.filter(|&soak| soak + stopping_time(total, plan) >= total)
        else {
            return Ok(());
        };
        let [soak, total] = [soak, total].map(|time| rough_duration(time.as_secs_f64()));
        Err(Error::Input(format!(
            "a soak of {soak} does not fit into --budget {total}; shorten it with `--set soak=TIME`"
        )))
    }

    /// Takes what the run directory shows: its size, and the rounds that a resumed run has behind it.
    /// `opening` is how long it took to write its first files.
    pub fn open(&mut self, run: &Run, opening: Duration) -> Result<()> {
        self.writing = (2 * opening).min(self.total / 5);
        self.reporting = (REPORT_TIME_PER_CASE * run.cases.len() as u32).min(self.total / 5);
        self.set_deadline();
        let mut earlier = BTreeMap::<u32, (usize, Duration)>::new();
        run.replicates.iter().for_each(|row| earlier.entry(row.replicate).or_default().0 += 1);
        for row in run.time_spent()? {
            if let Some((_, time)) = row.replicate.and_then(|round| earlier.get_mut(&round)) {
                *time += Duration::try_from_secs_f64(row.total_ms() / 1e3).unwrap_or_default();
            }
        }
        self.rounds = earlier.into_values().filter(|(_, time)| !time.is_zero()).collect();
        Ok(())
    }

    /// What is left for measuring.
    fn time_left(&self) -> Duration {
        let reserved = self.stopping + self.writing + self.reporting;
        self.total.saturating_sub(stopwatch::elapsed() + reserved)
    }

    fn set_deadline(&self) {
        signals::set_deadline(Some(Instant::now() + self.time_left()));
    }

    /// The longer of the last two rounds that had at least as many cases. Even and odd rounds
    /// differ in their order.
    fn expected(&self, cases: usize) -> Option<Duration> {
        let alike = self.rounds.iter().rev().filter(|&&(count, _)| count >= cases);
        alike.take(2).map(|&(_, time)| time).max()
    }

    /// Whether a round of so many cases may start. `rehearse` computes the run's report.
    pub fn admits(
        &mut self,
        (round, cases): (u32, usize),
        run: &Run,
        rehearse: impl FnOnce() -> Result<()>,
    ) -> Result<bool> {
        // More of a round that was begun earlier can only make it more nearly whole.
        let is_begun = run.replicates.iter().any(|it| it.replicate == round && it.launch.is_some());
        let expected = self.expected(cases).filter(|_| !is_begun).unwrap_or_default();
        let needed = expected.mul_f64(ROUND_MARGIN);
        let is_late = stopwatch::elapsed() + needed > self.total / 2;
        if needed < self.time_left() && is_late && run.replicates.len() > 2 * self.rehearsed {
            let began = Instant::now();
            rehearse()?;
            (self.reporting, self.rehearsed) =
                (REPORT_MARGIN * began.elapsed(), run.replicates.len());
            self.set_deadline();
        }
        Ok(needed < self.time_left())
    }

    /// Why the round was not admitted.
    pub fn refusal(&self, round: u32, cases: usize) -> String {
        let time = |time: Duration| rough_duration(time.as_secs_f64());
        let expected = self
            .expected(cases)
            .map(|it| format!(", and it may take {}", time(it.mul_f64(ROUND_MARGIN))));
        let left = time(self.time_left());
        format!(
            "round {round} does not start: the budget leaves {left} for it{}",
            expected.unwrap_or_default()
        )
    }

    pub fn add_round(&mut self, cases: usize, took: Duration) {
        self.rounds.push((cases, took));
    }

    /// Records what the rounds reached. Without one whole round the run has failed.
    pub fn end(self, measured: Result<Option<BudgetCut>>, writer: &mut Writer) -> Result<()> {
        signals::set_deadline(None);
        let record = BudgetRecord::new(writer.run(), self.total, measured?);
        let has_no_round = record.cut_short && record.whole_rounds == 0;
        writer.set_budget(record);
        if has_no_round { Err(self.too_short("the first round was whole")) } else { Ok(()) }
    }

    /// Whether this error is the deadline's doing.
    pub fn caused(error: &Error) -> bool {
        matches!(error, Error::Interrupted) && !signals::was_signalled()
    }

    pub fn too_short(&self, before: &str) -> Error {
        let total = rough_duration(self.total.as_secs_f64());
        Error::Machine(format!("the budget of {total} ran out before {before}"))
    }
}
