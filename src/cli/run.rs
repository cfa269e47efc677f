//! `collplan run`: from a plan to a run directory.

use std::time::{Duration, Instant};

use clap::Args;

use super::baseline::Baseline;
use super::budget::TimeBudget;
use super::diff::Criteria;
use super::junit::{Junit, JunitArgs};
use super::plan_file::PlanFile;
use super::progress::Progress;
use super::rounds::RoundLoop;
use super::{Global, new_run, output, show};
use crate::analysis::expect;
use crate::cluster::{self, Site};
use crate::error::{Error, Exit, Result};
use crate::matrix::{Case, Cause, Skip};
use crate::model::{BackendKind, RunPhase, Status, text};
use crate::plan::{Plan, Replicates, parse_time};
use crate::report;
use crate::report::diff::Diff;
use crate::runner::PreparedRun;
use crate::secrets;
use crate::store::{self, Redactor, Run, Runs, Writer};
use crate::system::{signals, stopwatch};

/// Run a plan and write a run directory
#[derive(Args)]
#[command(after_help = "Examples:\n  collplan run plan.toml --label before-upgrade\n  \
                        collplan run nightly.toml --baseline previous --junit results.xml")]
pub struct RunArgs {
    #[command(flatten)]
    file: PlanFile,
    /// A name to find the run by
    #[arg(long, value_name = "TEXT", value_parser = Runs::check_label)]
    label: Option<String>,
    /// Exit 4 if this machine must skip any case
    #[arg(long)]
    strict: bool,
    /// Continue the newest run of this name, if it is not complete
    #[arg(long)]
    resume: bool,
    /// End within this time, such as `10min`, with as many whole rounds as fit
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    budget: Option<Duration>,
    /// Compare with this run, and exit 1 on a regression. `previous` is the nightly gate: it compares
    /// with the accepted run
    #[arg(long, value_name = "RUN")]
    baseline: Option<String>,
    #[command(flatten)]
    criteria: Criteria,
    #[command(flatten)]
    junit: JunitArgs,
    /// Store no host name, address or local path, so that the run can be shared
    #[arg(long)]
    redact: bool,
}

impl RunArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        stopwatch::start();
        // Of the copies that a launcher starts, only the coordinator writes its results.
        let mut is_recorded = false;
        let exit = self.take_part(global, &mut is_recorded);
        if exit.is_err() && !is_recorded { self.junit.record(|_| exit) } else { exit }
    }

    fn take_part(&self, global: &Global, is_recorded: &mut bool) -> Result<Exit> {
        let (plan, text) = self.file.load()?;
        secrets::require_all()?;
        self.budget.map_or(Ok(()), |total| TimeBudget::check_soak(total, &plan))?;
        signals::catch_interrupts().map_err(super::signal_error)?;
        cluster::take_part(&plan, output::say, |site| {
            *is_recorded = true;
            self.junit.record(|junit| self.coordinate(&plan, &text, site, junit, global))
        })
    }

    fn coordinate(
        &self,
        plan: &Plan,
        text: &str,
        site: &mut Site,
        junit: &mut Junit,
        global: &Global,
    ) -> Result<Exit> {
        let mut budget = self.budget.map(|total| TimeBudget::start(total, plan));
        let mut baseline = Baseline::open(self.baseline.as_deref(), plan, self.resume, global)?;
        let prepared = stopwatch::during(RunPhase::Probing, || PreparedRun::fit(plan, site));
        let prepared = prepared.map_err(|error| match &budget {
            Some(budget) if TimeBudget::caused(&error) => budget.too_short("the nodes were probed"),
            _ => error,
        })?;
        prepared.choice().iter().for_each(|choice| output::say(choice));
        self.refuse_skips(&prepared)?;
        warn_of_certain_misses(plan, &prepared);
        baseline.match_cases(plan, &prepared)?;
        let mut targets = prepared.targets();
        if targets.any(|it| it.plan.library.is_some() && it.backend == BackendKind::Host) {
            output::warn("the host back end loads no library, so `library` has no effect");
        }
        prepared.cautions().iter().for_each(|caution| output::warn(caution));
        let opening = Instant::now();
        let mut writer =
            stopwatch::during(RunPhase::Saving, || self.writer(plan, text, &prepared, global))?;
        let directory = writer.run().directory.clone();
        store::unreported::mark(&directory)?;
        if let Some(budget) = &mut budget {
            budget.open(writer.run(), opening.elapsed())?;
        }

        let rounds = RoundLoop {
            plan,
            prepared: &prepared,
            baseline: &baseline,
            options: &self.criteria.options(),
            budget: budget.as_mut(),
            progress: Progress::new(plan, &prepared, &writer),
            writer: &mut writer,
        };
        let measured = rounds.measure();
        let measured = match budget {
            Some(budget) => budget.end(measured, &mut writer),
            None => measured.map(drop),
        };
        let measured = measured.and(writer.run().append_time_spent(&stopwatch::take()));
        let reported = writer.finish().and_then(|run| {
            let has_finding = self.report(&run, plan, &baseline, junit, global)?;
            store::unreported::clear(&directory);
            Ok((run, has_finding))
        });
        let can_resume = match &reported {
            Ok((run, _)) if measured.is_ok() => run.manifest.is_cut_short(),
            Ok((run, _)) => run.manifest.is_resumable(&directory),
            Err(_) => true,
        };
        if can_resume {
            let directory = directory.display();
            output::say(&format!("what was measured is in {directory}; --resume continues it"));
        }
        let (run, has_finding) = measured.and(reported)?;
        self.exit(&run, has_finding)
    }

    /// Writes and prints the results. Returns whether the diff fails or an expectation is missed.
    fn report(
        &self,
        run: &Run,
        plan: &Plan,
        baseline: &Baseline,
        junit: &mut Junit,
        global: &Global,
    ) -> Result<bool> {
        let summary = run.summary()?;
        report::rebuild(run, &summary)?;
        super::export::mention_tables(run, &summary);
        if run.expectations()? != plan.expectations {
            output::warn(
                "a resumed run keeps the expectations that it began with; \
                 `collplan check latest --plan PLAN` checks it against the new ones",
            );
        }
        let checked = run.checked(&summary)?;
        let diff = baseline.conclude(run, &self.criteria.options())?;
        junit.add_cases(&plan.name, &summary);
        junit.add_expectations(&plan.name, &checked);
        diff.iter().for_each(|diff| junit.add_diff(&plan.name, diff));
        show::print_briefly(run, &summary, diff.as_ref(), global)?;
        Ok(diff.iter().any(Diff::fails) || !expect::all_met(&checked))
    }

    fn refuse_skips(&self, prepared: &PreparedRun) -> Result<()> {
        let listed = |skips: &[(&Case, &Skip)]| {
            let alike = skips.chunk_by(|(_, a), (_, b)| a == b).take(10);
            text::join(
                alike.map(|alike| format!("\n  {}: {}", alike[0].0.key, alike[0].1.reason)),
                "",
            )
        };
        let mut skips: Vec<_> = prepared.skipped().collect();
        if prepared.runnable().next().is_none() {
            return Err(Error::Machine(format!(
                "no case can run here, for reasons such as:{}",
                listed(&skips)
            )));
        }
        let broken = skips.iter().filter(|(_, skip)| skip.cause == Cause::Broken);
        if let Some((_, first)) = broken.clone().next() {
            let cases = text::count(broken.count(), "case");
            output::warn(&format!("{cases} will fail: {}", first.reason));
        }
        skips.retain(|(_, skip)| skip.cause == Cause::Machine);
        if self.strict && !skips.is_empty() {
            let cases = text::count(skips.len(), "case");
            return Err(Error::Machine(format!(
                "--strict: this machine must skip {cases}, such as:{}",
                listed(&skips)
            )));
        }
        Ok(())
    }

    fn writer(
        &self,
        plan: &Plan,
        text: &str,
        prepared: &PreparedRun,
        global: &Global,
    ) -> Result<Writer> {
        let mut manifest =
            new_run::manifest(plan, &self.file.path, self.label.as_deref(), prepared);
        manifest.auto_threshold_percent = (plan.replicates == Replicates::Auto)
            .then(|| self.criteria.options().threshold.percent);
        let redactor =
            if self.redact { Redactor::new(plan, &manifest)? } else { Redactor::default() };
        let manifest = redactor.manifest(manifest)?;
        if self.resume {
            match Runs::list(&global.runs_dir)?.newest_of(&plan.name)? {
                Some(run) if run.manifest.is_resumable(&run.directory) => {
                    if let Some((old, new)) =
                        run.manifest.label.as_ref().zip(manifest.label.as_ref())
                        && old != new
                    {
                        output::warn(&format!("the resumed run keeps its label `{old}`"));
                    }
                    let cases = prepared.matrices().flat_map(|matrix| &matrix.cases);
                    let cases = cases.map(|case| case.id).collect();
                    let writer = Writer::resume(&run.directory, &manifest, &cases)?;
                    return Ok(writer.redacting(redactor));
                }
                _ => output::say(&format!(
                    "no run of {} is left to resume, so a new one starts",
                    plan.name
                )),
            }
        }
        let resolved = secrets::hide_in_toml(&plan.resolved());
        let [given, resolved] = [text, &resolved].map(|text| redactor.plan(text));
        let plans = [(store::PLAN, &*given), (store::RESOLVED, &resolved)];
        let mut cases = Vec::from_iter(prepared.matrices().flat_map(new_run::scheduled));
        for reason in cases.iter_mut().filter_map(|(case, _)| case.skip_reason.as_mut()) {
            *reason = redactor.text(reason);
        }
        Ok(Writer::create(&global.runs_dir, manifest, &plans, cases)?.redacting(redactor))
    }

    fn exit(&self, run: &Run, has_finding: bool) -> Result<Exit> {
        // A case can also be skipped at launch, once the communicator has allocated its memory.
        let late_skip = run.replicates.iter().find(|row| row.status == Status::Skipped);
        let nothing_ran = run.replicates.iter().all(|row| row.status == Status::Skipped);
        match late_skip {
            _ if run.manifest.counts.failures() > 0 => Ok(Exit::FailedCases),
            Some(skip) if nothing_ran => {
                Err(Error::Machine(format!("no case could run here: {}", skip.reason)))
            }
            Some(skip) if self.strict => {
                Err(Error::Machine(format!("--strict: a case was skipped: {}", skip.reason)))
            }
            _ if has_finding => Ok(Exit::Finding),
            _ => Ok(Exit::Done),
        }
    }
}

/// Says before any timing what would otherwise show only hours later.
fn warn_of_certain_misses(plan: &Plan, prepared: &PreparedRun) {
    for selector in plan.expectations.iter().map(|expectation| &expectation.selector) {
        let mut skipped = prepared.skipped().filter(|(_, skip)| skip.cause == Cause::Machine);
        let cause = match skipped.find(|(case, _)| selector.selects(&case.key)) {
            Some((case, _)) => format!("this machine must skip {}", case.key),
            None if prepared.runnable().any(|case| selector.selects(&case.key)) => continue,
            None => "it selects no case that can run".into(),
        };
        output::warn(&format!("the expectation for {selector} will be missed: {cause}"));
    }
}
