//! `collplan run`: from a plan to a run directory.

use clap::Args;

use super::judge::Judge;
use super::plan_file::PlanFile;
use super::progress::Progress;
use super::{Global, output, show};
use crate::error::{Error, Exit, Result};
use crate::execute::{self, Fitted};
use crate::matrix::{Case, Cause, Matrix, Skip};
use crate::model::{BackendKind, CaseRow, RunStatus, Status, text};
use crate::plan::Plan;
use crate::report;
use crate::store::{self, Manifest, PlanOrigin, Run, Runs, Schedule, Writer};
use crate::system::{git, signals, variables};

/// Run a plan and write a run directory
#[derive(Args)]
#[command(after_help = "Example:\n  collplan run plan.toml --label before-upgrade")]
pub struct RunPlan {
    #[command(flatten)]
    file: PlanFile,
    /// A name to find the run by
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// Exit 4 if this machine must skip any case
    #[arg(long)]
    strict: bool,
    /// Measure what the newest run of this name lacks, if it is not complete
    #[arg(long)]
    resume: bool,
    /// Diff against this run at the end, such as `previous`, and exit 1 on a regression
    #[arg(long, value_name = "RUN")]
    baseline: Option<String>,
}

impl RunPlan {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let (plan, text) = self.file.load()?;
        let judge = Judge::new(&plan, self.baseline.as_deref(), self.resume, global)?;
        signals::catch_interrupts().map_err(super::signal_error)?;
        let fitted = execute::fit(&plan)?;
        fitted.choice.iter().for_each(|choice| output::say(choice));
        self.refuse_skips(&fitted.matrix)?;
        judge.foresee(&fitted.matrix)?;
        if plan.library.is_some() && fitted.setup.backend == BackendKind::Host {
            output::warn("the host back end loads no library, so `library` has no effect");
        }
        let mut writer = self.writer(&plan, &text, &fitted, global)?;
        let directory = writer.run().directory.clone();

        let mut progress = Progress::new(&plan, &fitted, &writer);
        let measured = execute::run(&plan, &fitted, &mut writer, &mut progress);
        drop(progress);
        let reported = writer.finish().and_then(|run| {
            let summary = run.summary()?;
            report::rebuild(&run, &summary)?;
            super::export::mention_tables(&run, &summary);
            let judged = judge.judge(&run, &summary)?;
            show::print_briefly(&run, &summary, judged.diff.as_ref(), global)?;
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

    fn refuse_skips(&self, matrix: &Matrix) -> Result<()> {
        let listed = |skips: &[(&Case, &Skip)]| {
            let alike = skips.chunk_by(|(_, a), (_, b)| a == b).take(10);
            text::join(
                alike.map(|alike| format!("\n  {}: {}", alike[0].0.key, alike[0].1.reason)),
                "",
            )
        };
        let mut skips: Vec<_> = matrix.skipped().collect();
        if skips.len() == matrix.cases.len() {
            return Err(Error::Machine(format!(
                "no case can run here, for reasons such as:{}",
                listed(&skips)
            )));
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

    fn writer(&self, plan: &Plan, text: &str, fitted: &Fitted, global: &Global) -> Result<Writer> {
        let manifest = self.manifest(plan, fitted);
        if self.resume {
            match Runs::list(&global.runs_dir)?.newest_of(&plan.name)? {
                Some(run) if run.manifest.status != RunStatus::Complete => {
                    return Writer::resume(&run.directory, &manifest);
                }
                _ => output::say(&format!(
                    "no run of {} is left to resume, so a new one starts",
                    plan.name
                )),
            }
        }
        let plans = [(store::PLAN, text), (store::RESOLVED, &resolved_without_secrets(plan, text))];
        Writer::create(&global.runs_dir, manifest, &plans, scheduled(&fitted.matrix))
    }

    fn manifest(&self, plan: &Plan, fitted: &Fitted) -> Manifest {
        let (git_commit, git_dirty) = git::commit_and_dirty(&self.file.path).unzip();
        let mut manifest = Manifest {
            description: plan.description.clone(),
            label: self.label.as_deref().map(text::one_line).filter(|label| !label.is_empty()),
            backend_choice: fitted.choice.clone(),
            grid_shape: fitted.matrix.grid_shape.clone(),
            grid_stated: plan.grid_shape.is_some(),
            tier_names: plan.tier_names.clone(),
            plan: Some(PlanOrigin {
                path: self.file.path.display().to_string(),
                git_commit,
                git_dirty,
            }),
            ..Manifest::new(&plan.name, plan.hash(), fitted.stacks.clone(), plan.replicates)
        };
        if plan.share_device {
            manifest.mark_shared_device();
        }
        manifest
    }

    fn exit(&self, run: &Run, has_finding: bool) -> Result<Exit> {
        // Free memory is only known for sure once the communicator has taken its share.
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

/// A secret that came through `--set` is in no file yet, and must not get into one.
fn resolved_without_secrets(plan: &Plan, text: &str) -> String {
    let mut plan = plan.clone();
    let secrets = plan
        .env
        .extract_if(.., |name, value| variables::is_secret(name) && !text.contains(value.as_str()));
    let remarks: String = secrets
        .map(|(name, _)| format!("# env.{name} was set too, and is left out as a secret.\n"))
        .collect();
    remarks + &plan.resolved()
}

/// The rows of `cases.csv`.
fn scheduled(matrix: &Matrix) -> Vec<(CaseRow, Schedule)> {
    let mut rows: Vec<_> =
        matrix.cases.iter().map(|case| (case.row(), Schedule::default())).collect();
    for group in &matrix.groups {
        for session in &group.sessions {
            for &place in &session.cases {
                let case = &matrix.cases[place];
                let sampled = session.profiled.is_none();
                rows[place].1 = Schedule {
                    ranks: Some(group.ranks.to_string()),
                    session: Some(session.number),
                    warmup: Some(case.effort.warmup),
                    samples: Some(if sampled {
                        case.effort.samples.to_string()
                    } else {
                        session.most_samples(case).to_string()
                    }),
                    max_time_ms: Some(case.effort.max_time.as_nanos() as f64 / 1e6),
                    calls: (case.key.bench_mode == crate::model::BenchMode::Batch)
                        .then_some(case.effort.calls),
                };
            }
        }
    }
    rows
}
