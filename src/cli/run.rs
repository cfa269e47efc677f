//! `collplan run`: from a plan to a run directory.

use clap::Args;

use super::judge::Judge;
use super::plan_file::PlanFile;
use super::progress::Progress;
use super::{Global, new_run, output, show};
use crate::cluster::{self, Site};
use crate::error::{Error, Exit, Result};
use crate::matrix::{Case, Cause, Skip};
use crate::model::{BackendKind, Status, text};
use crate::plan::Plan;
use crate::report;
use crate::runner::{self, PreparedRun};
use crate::secrets;
use crate::store::{self, Redactor, Run, Runs, Writer};
use crate::system::signals;

/// Run a plan and write a run directory
#[derive(Args)]
#[command(after_help = "Example:\n  collplan run plan.toml --label before-upgrade")]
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
    /// Diff against this run at the end, such as `previous`, and exit 1 on a regression
    #[arg(long, value_name = "RUN")]
    baseline: Option<String>,
    /// Store no host name, address or local path, so that the run can be shared
    #[arg(long)]
    redact: bool,
}

impl RunArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let (plan, text) = self.file.load()?;
        secrets::require_all()?;
        signals::catch_interrupts().map_err(super::signal_error)?;
        cluster::take_part(&plan, output::say, |site| self.coordinate(&plan, &text, site, global))
    }

    fn coordinate(
        &self,
        plan: &Plan,
        text: &str,
        site: &mut Site,
        global: &Global,
    ) -> Result<Exit> {
        let judge = Judge::new(plan, self.baseline.as_deref(), self.resume, global)?;
        let prepared = PreparedRun::fit(plan, site)?;
        prepared.choice().iter().for_each(|choice| output::say(choice));
        self.refuse_skips(&prepared)?;
        judge.foresee(&prepared)?;
        let mut setups = prepared.target().map(|target| &target.setup);
        if setups.any(|setup| setup.library.is_some() && setup.backend == BackendKind::Host) {
            output::warn("the host back end loads no library, so `library` has no effect");
        }
        prepared.cautions().iter().for_each(|caution| output::warn(caution));
        let mut writer = self.writer(plan, text, &prepared, global)?;
        let directory = writer.run().directory.clone();
        store::unreported::mark(&directory)?;

        let mut progress = Progress::new(plan, &prepared, &writer);
        let measured = runner::run(plan, &prepared, &mut writer, &mut progress);
        drop(progress);
        let reported = writer.finish().and_then(|run| {
            let summary = run.summary()?;
            report::rebuild(&run, &summary)?;
            super::export::mention_tables(&run, &summary);
            let judged = judge.judge(&run, &summary)?;
            show::print_briefly(&run, &summary, judged.diff.as_ref(), global)?;
            store::unreported::clear(&directory);
            Ok((run, judged.has_finding))
        });
        let resume_hint = || {
            output::say(&format!(
                "what was measured is in {}; --resume continues it",
                directory.display()
            ))
        };
        match (measured, reported) {
            (Ok(()), Ok((run, has_finding))) => self.exit(&run, has_finding),
            (Err(error), _) | (_, Err(error)) => {
                resume_hint();
                Err(error)
            }
        }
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
        let manifest = new_run::manifest(plan, &self.file.path, self.label.as_deref(), prepared);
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
