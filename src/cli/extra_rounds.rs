//! The rounds that `run` measures after the planned ones, for the series that are undecided.

use std::collections::{BTreeSet, HashSet};
use std::time::{Duration, Instant};

use super::baseline::Baseline;
use super::progress::Progress;
use crate::analysis::diff::{Measured, Options};
use crate::analysis::rounds::{self, Undecided};
use crate::error::Result;
use crate::model::text;
use crate::plan::{Plan, Replicates};
use crate::runner::{self, Observer, PreparedRun};
use crate::store::{Run, Writer};

/// Without `max_duration`, a run may take this long, or twice as long as its planned rounds.
const DEFAULT_MAX_DURATION: Duration = Duration::from_secs(5 * 60);

pub struct ExtraRounds<'a> {
    pub plan: &'a Plan,
    pub prepared: &'a PreparedRun,
    pub baseline: &'a Baseline,
    pub options: &'a Options,
    /// When the planned rounds began.
    pub started: Instant,
}

impl ExtraRounds<'_> {
    pub fn measure(&self, writer: &mut Writer, progress: &mut Progress) -> Result<()> {
        let is_auto = self.plan.replicates == Replicates::Auto;
        if !is_auto && matches!(self.baseline, Baseline::None) {
            return Ok(());
        }
        let planned_time = self.started.elapsed();
        let limit = self.plan.max_duration.unwrap_or(DEFAULT_MAX_DURATION.max(2 * planned_time));
        // A resumed run may have cases that no longer fit this machine.
        let runnable: HashSet<_> = self.prepared.runnable().map(|case| case.id).collect();
        // The time of a round, for each case in it.
        let mut pace = planned_time / (writer.run().replicates.len() as u32).max(1);
        loop {
            let cases = Measured::all(writer.run().medians(), &writer.run().replicates);
            let undecided = self.undecided(writer.run(), &cases, is_auto)?;
            let mut targets = rounds::targets(&cases, &undecided, is_auto);
            targets.retain(|case, _| runnable.contains(case));
            let wanted = writer.want_rounds(targets);
            let Some(&(last, _)) = wanted.last() else { return Ok(()) };
            progress.extend(self.prepared, writer, last);
            for (round, count) in wanted {
                if self.started.elapsed() + pace * count > limit {
                    writer.want_rounds(Default::default());
                    return self.warn_of_time(limit, writer, progress);
                }
                let began = Instant::now();
                runner::extra_round(self.prepared, round, writer, progress)?;
                pace = began.elapsed() / count;
            }
        }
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

    fn warn_of_time(
        &self,
        limit: Duration,
        writer: &mut Writer,
        progress: &mut Progress,
    ) -> Result<()> {
        let (run, is_auto) = (writer.run(), self.plan.replicates == Replicates::Auto);
        let undecided =
            self.undecided(run, &Measured::all(run.medians(), &run.replicates), is_auto)?;
        let titles = BTreeSet::from_iter(undecided.into_iter().map(|it| it.title));
        if !titles.is_empty() {
            let warning = format!(
                "max_duration ({}) ended the run with {} undecided: {}",
                humantime::format_duration(Duration::from_millis(limit.as_millis() as u64)),
                text::count(titles.len(), "series"),
                text::some_of(titles.iter().map(|title| format!("`{title}`")))
            );
            progress.warning(&warning);
            writer.warn(warning);
        }
        Ok(())
    }
}
