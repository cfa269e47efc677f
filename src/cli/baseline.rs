//! `run --baseline`: the runs that a new run is compared with.
//!
//! `previous` is the nightly gate. It compares with the accepted run, which a slower run never
//! replaces by itself, and with the newest run since then that was clearly faster.

use std::collections::HashSet;

use chrono::Utc;

use super::diff::Named;
use super::{Global, output};
use crate::analysis::diff::{self, Measured, Options};
use crate::analysis::rounds;
use crate::error::{Error, Result};
use crate::model::{RunStatus, Verdict};
use crate::plan::Plan;
use crate::report::diff::{Diff, Side};
use crate::runner::PreparedRun;
use crate::store::{Before, GateState, Run, Runs};

pub enum Baseline {
    None,
    Named(Box<Named>),
    /// `None` on the first night.
    Nightly(Option<Box<Gate>>),
}

pub struct Gate {
    state: GateState,
    accepted: Run,
    faster: Option<Run>,
}

impl Baseline {
    pub fn open(name: Option<&str>, plan: &Plan, resume: bool, global: &Global) -> Result<Self> {
        name.map_or(Ok(Self::None), |name| {
            Self::find(name, plan, resume, global).map_err(about_baseline)
        })
    }

    fn find(name: &str, plan: &Plan, resume: bool, global: &Global) -> Result<Self> {
        let runs = Runs::list(&global.runs_dir)?;
        let resumed = if resume { runs.newest_of(&plan.name)? } else { None };
        let resumed = resumed.filter(|run| run.manifest.is_resumable(&run.directory));
        let resumed = resumed.map(|run| run.manifest.started);
        let started = resumed.unwrap_or_else(Utc::now);
        let before = Before { name: &plan.name, plan_hash: &plan.hash(), started };
        if name == Runs::PREVIOUS {
            // A run that its budget cut short may be accepted already, and is no baseline of itself.
            let is_other = |run: &Run| resumed != Some(run.manifest.started);
            let gate = Gate::open(&runs, before, global)?.filter(|gate| is_other(&gate.accepted));
            let gate = gate.map(|gate| Gate { faster: gate.faster.filter(is_other), ..gate });
            return Ok(Self::Nightly(gate.map(Box::new)));
        }
        let named = Named::open(name, Some(before), global)?;
        if resumed == Some(named.run.manifest.started) {
            let advice = "it is the run that --resume continues; `previous` is the one before it";
            return Err(Error::Input(advice.into()));
        }
        Ok(Self::Named(Box::new(named)))
    }

    /// Checks that the baseline shares cases with the plan, before hours are spent on measuring.
    pub fn match_cases(&mut self, plan: &Plan, prepared: &PreparedRun) -> Result<()> {
        let planned = Vec::from_iter(prepared.runnable().map(|case| Measured::pending(case.row())));
        let matches = |side: Side| diff::compare([&side.cases()?, &planned], &Options::default());
        let matched = self.sides().into_iter().try_for_each(|side| matches(side).map(drop));
        let Self::Nightly(gate) = self else { return matched.map_err(about_baseline) };
        match gate.as_ref().map(|gate| &gate.accepted) {
            Some(accepted) if accepted.manifest.plan_hash == plan.hash() => {
                matched.map_err(about_baseline)?;
                output::say(&format!(
                    "the baseline is the accepted run {}",
                    accepted.directory.display()
                ));
            }
            Some(accepted) if matched.is_ok() && has_same_backends(accepted, prepared) => {
                output::say(&format!(
                    "the baseline is {}, the accepted run of another version of the plan",
                    accepted.directory.display()
                ));
            }
            _ => {
                *gate = None;
                output::say(
                    "this plan has no baseline yet; if this run completes, it becomes the baseline",
                );
            }
        }
        Ok(())
    }

    pub fn has_runs(&self) -> bool {
        !self.sides().is_empty()
    }

    fn sides(&self) -> Vec<Side<'_>> {
        match self {
            Self::None | Self::Nightly(None) => Vec::new(),
            Self::Named(named) => vec![named.side()],
            Self::Nightly(Some(gate)) => {
                let runs = std::iter::once(&gate.accepted).chain(&gate.faster);
                runs.map(|run| Side { run, variant: None }).collect()
            }
        }
    }

    /// One for each run of the baseline.
    pub fn diffs(&self, run: &Run, options: &Options) -> Result<Vec<Diff>> {
        let new = Side { run, variant: None };
        self.sides().into_iter().map(|old| Diff::new([old, new], options)).collect()
    }

    /// The diff to show for a run that has ended: one that fails, if any does. Under `previous`
    /// this also saves the gate's next state in the run.
    pub fn conclude(&self, run: &Run, options: &Options) -> Result<Option<Diff>> {
        let mut diffs = self.diffs(run, options)?;
        let failing = diffs.iter().position(Diff::fails);
        let is_complete = run.manifest.status == RunStatus::Complete && run.manifest.counts.ok > 0;
        match self {
            Self::Nightly(None) if is_complete => GateState::accepting(run, None).save_in(run)?,
            Self::Nightly(Some(gate)) => {
                gate.next_state(
                    run,
                    diffs.iter().all(|diff| diff.go) && is_complete,
                    &diffs,
                    options,
                )?
                .save_in(run)?;
                if failing.is_some() && is_complete && !run.manifest.is_cut_short() {
                    let name = run.directory_name();
                    output::say(&format!("if this is the new normal: collplan accept {name}"));
                }
            }
            _ => {}
        }
        Ok((!diffs.is_empty()).then(|| diffs.swap_remove(failing.unwrap_or(0))))
    }
}

impl Gate {
    fn open(runs: &Runs, before: Before, global: &Global) -> Result<Option<Self>> {
        let state = match runs.gate_state(before.name, Some(before.plan_hash))? {
            Some(state) => state,
            // The gate's first use accepts the run that `previous` names everywhere else.
            None if runs.has_previous(before) => {
                let previous = Runs::find_beside(&global.runs_dir, Runs::PREVIOUS, Some(before))?;
                GateState::accepting(&Run::open(&previous)?, None)
            }
            // A change to the plan must not let a regression through.
            None => match runs.gate_state(before.name, None)? {
                Some(state) => state,
                None => return Ok(None),
            },
        };
        let open = |name: &str| {
            let directory = global.runs_dir.join(name);
            if !directory.exists() {
                return Err(format!("{name} is no longer in {}", global.runs_dir.display()));
            }
            let run = Run::open(&directory).map_err(|error| error.to_string())?;
            match run.damage().first() {
                Some(damage) => Err(format!("{name} is damaged: {damage}")),
                None => Ok(run),
            }
        };
        let with_advice = |cause| {
            Error::Input(format!(
                "{cause}; restore that run, or choose another with `collplan accept RUN`"
            ))
        };
        let accepted = open(&state.accepted_run).map_err(with_advice)?;
        let faster = state.faster_run.as_deref().map(open).transpose().map_err(with_advice)?;
        Ok(Some(Self { state, accepted, faster }))
    }

    fn next_state(
        &self,
        run: &Run,
        has_passed: bool,
        diffs: &[Diff],
        options: &Options,
    ) -> Result<GateState> {
        let mut state = self.state.clone();
        if has_passed && run.manifest.plan_hash != self.accepted.manifest.plan_hash {
            return Ok(GateState::accepting(run, Some(&state)));
        }
        let fastest = self.faster.as_ref().unwrap_or(&self.accepted);
        if let Some(diff) = diffs.last().filter(|_| has_passed)
            && is_lasting_gain([fastest, run], diff, options)?
        {
            state.faster_run = Some(run.directory_name());
        }
        Ok(state)
    }
}

/// On a noisy machine a run can be faster by luck, and all later runs would fail against it. So
/// an improvement counts if the stack changed, or if the replicates of both runs are steady.
fn is_lasting_gain(runs @ [old, new]: [&Run; 2], diff: &Diff, options: &Options) -> Result<bool> {
    let faster = diff.comparison.cases.iter().filter(|case| case.verdict == Verdict::Improvement);
    let faster: HashSet<_> = faster.map(|case| case.case_id).collect();
    let mut is_steady = true;
    for run in runs {
        let cases = Side { run, variant: None }.cases()?;
        let cases = Vec::from_iter(cases.iter().filter(|case| faster.contains(&case.id)));
        is_steady &= rounds::is_steady(&cases, options.threshold);
    }
    Ok(!faster.is_empty() && (is_steady || old.manifest.stack_hash != new.manifest.stack_hash))
}

/// One plan is often run on several back ends, which are no versions of each other.
fn has_same_backends(accepted: &Run, prepared: &PreparedRun) -> bool {
    let stacks = prepared.stacks();
    let is_used = |backend: &String| stacks.iter().any(|stack| stack.backend == *backend);
    accepted.manifest.import.is_some()
        || accepted.manifest.nodes.iter().any(|it| is_used(&it.backend))
}

fn about_baseline(error: Error) -> Error {
    Error::Input(format!("--baseline: {error}"))
}
