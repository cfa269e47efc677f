//! What `run` holds its results against: the plan's expectations and `--baseline`.

use chrono::Utc;

use super::diff::Named;
use super::{Global, output};
use crate::analysis::diff::{self, Measured, Options};
use crate::analysis::{CaseSummary, expect};
use crate::error::{Error, Result};
use crate::model::{RunStatus, Verdict};
use crate::plan::Plan;
use crate::report::diff::{Diff, Side};
use crate::runner::PreparedRun;
use crate::store::{Before, Run, Runs};

pub struct Judge<'a> {
    plan: &'a Plan,
    baseline: Option<Named>,
}

pub struct Judged {
    pub diff: Option<Diff>,
    /// Whether there is a regression or a missed expectation.
    pub has_finding: bool,
}

impl<'a> Judge<'a> {
    pub fn new(
        plan: &'a Plan,
        baseline: Option<&str>,
        resume: bool,
        global: &Global,
    ) -> Result<Self> {
        let before = Before { name: &plan.name, plan_hash: &plan.hash(), started: Utc::now() };
        let baseline = baseline.map(|name| Named::open(name, Some(before), global));
        let baseline = baseline.transpose().map_err(about_baseline)?;
        if let Some(Named { run, .. }) = baseline.as_ref().filter(|_| resume)
            && let Some(resumed) = Runs::list(&global.runs_dir)?.newest_of(&plan.name)?
            && resumed.manifest.status != RunStatus::Complete
            && resumed.manifest.started == run.manifest.started
        {
            let advice = "it is the run that --resume continues; `previous` is the one before it";
            return Err(about_baseline(Error::Input(advice.into())));
        }
        Ok(Self { plan, baseline })
    }

    /// Says before any timing what could otherwise show only hours later.
    pub fn foresee(&self, prepared: &PreparedRun) -> Result<()> {
        for selector in self.plan.expectations.iter().map(|expectation| &expectation.selector) {
            if !prepared.runnable().any(|case| selector.selects(&case.key)) {
                output::warn(&format!(
                    "no case that can run has {selector}, so that expectation will be missed"
                ));
            }
        }
        let Some(baseline) = &self.baseline else { return Ok(()) };
        let planned = Vec::from_iter(prepared.runnable().map(|case| Measured::pending(case.row())));
        let compared = (baseline.side().cases())
            .and_then(|old| diff::compare([&old, &planned], &Options::default()));
        compared.map(drop).map_err(about_baseline)
    }

    pub fn judge(&self, run: &Run, summary: &[CaseSummary]) -> Result<Judged> {
        let expectations = run.expectations()?;
        if expectations != self.plan.expectations {
            output::warn(
                "a resumed run keeps the expectations that it began with; \
                 `collplan check latest --plan PLAN` holds it against the new ones",
            );
        }
        let new = Side { run, variant: None };
        let diff =
            self.baseline.as_ref().map(|old| Diff::new([old.side(), new], &Options::default()));
        let diff = diff.transpose()?;
        let regressed = diff.iter().any(|diff| diff.comparison.verdict == Verdict::Regression);
        let has_finding = regressed || !expect::all_met(&run.checked(summary)?);
        Ok(Judged { diff, has_finding })
    }
}

fn about_baseline(error: Error) -> Error {
    Error::Input(format!("--baseline: {error}"))
}
