//! The duration that `collplan plan` estimates, and the run that it rests on.

use std::path::Path;

use serde::Serialize;

use super::output;
use crate::analysis::duration::{DurationEstimate, EarlierCosts};
use crate::error::Result;
use crate::matrix::Matrix;
use crate::model::units::rough_duration;
use crate::model::{BackendKind, Word, text};
use crate::plan::{Plan, Replicates};
use crate::store::{Manifest, Run, Runs};

/// Field names are those of the JSON.
#[derive(Serialize)]
pub struct PlanDuration {
    #[serde(flatten)]
    estimate: DurationEstimate,
    /// The directory of the earlier run.
    from_run: String,
    backend: String,
    same_plan: bool,
}

impl PlanDuration {
    /// From the newest run of the same plan, or else of its name, that has timed some of its cases.
    pub fn find(plan: &Plan, matrix: &Matrix, runs_dir: &Path) -> Option<Self> {
        let passed_over = |error: &_| output::warn(&format!("not used for the duration: {error}"));
        let (runs, hash) = (Runs::list(runs_dir).inspect_err(passed_over).ok()?, plan.hash());
        // A case has one ID on all back ends, and very different times.
        let is_alike = |manifest: &Manifest| {
            let is_any = plan.backend == BackendKind::Auto || !plan.variants.is_empty();
            manifest.name == plan.name && (is_any || manifest.backend == plan.backend.name())
        };
        let mut earlier =
            Vec::from_iter(runs.readable.iter().rev().filter(|it| is_alike(&it.manifest)));
        earlier.sort_by_key(|run| run.manifest.plan_hash != hash);
        earlier.into_iter().find_map(|run| {
            Self::from_run(plan, matrix, &run.directory).inspect_err(passed_over).ok()?
        })
    }

    fn from_run(plan: &Plan, matrix: &Matrix, directory: &Path) -> Result<Option<Self>> {
        let run = Run::open(directory)?;
        let same_plan = run.manifest.plan_hash == plan.hash();
        let costs = EarlierCosts::new(&run.cases, &run.replicates, &run.time_spent()?);
        Ok(costs.and_then(|costs| costs.estimate(plan, matrix, same_plan)).map(|estimate| Self {
            estimate,
            from_run: directory.display().to_string(),
            backend: run.manifest.backend,
            same_plan,
        }))
    }
}

/// The lines of text.
pub fn line(duration: Option<&PlanDuration>, plan: &Plan) -> String {
    let Some(PlanDuration { estimate, from_run, backend, same_plan }) = duration else {
        return format!(
            "duration{}: unknown until a run of {} has timed some of these cases; \
             `run --budget 10min` sets a limit",
            if plan.soak.is_some() { " of the start-up" } else { "" },
            plan.name
        );
    };
    let [all, round] = [estimate.seconds, estimate.round_seconds].map(rough_duration);
    let further = match plan.replicates {
        Replicates::Auto => ", and further rounds for undecided series",
        Replicates::Fixed(_) => "",
    };
    let of_cases =
        |count, what| (count > 0).then(|| format!("{} {what}", text::count(count, "case")));
    let basis = [
        Some(format!("from {from_run} on {backend}")),
        (!same_plan).then(|| "which had another version of the plan".into()),
        of_cases(estimate.skipped_cases, "that it skipped left out"),
        of_cases(estimate.extrapolated_cases, "extrapolated from the nearest size"),
    ];
    let basis = text::join(basis.into_iter().flatten(), ", ");
    format!("duration: about {all}, at {round} a round{further}\n  {basis}")
}
