//! The files of a run directory before anything is measured.

use std::path::Path;

use crate::matrix::{Cause, Matrix};
use crate::model::{BenchMode, CaseRow, SpeedupOver, VariantRecord, text};
use crate::plan::Plan;
use crate::runner::PreparedRun;
use crate::store::{Manifest, PlanOrigin, Schedule, SkippedBy};
use crate::system::git;

pub fn manifest(plan: &Plan, path: &Path, label: Option<&str>, prepared: &PreparedRun) -> Manifest {
    let (git_commit, git_dirty) = git::commit_and_dirty(path).unzip();
    let mut stacks = prepared.stacks();
    let modes = || plan.sweeps.iter().flat_map(|sweep| &sweep.bench_mode).copied();
    stacks.iter_mut().for_each(|stack| stack.set_methods(modes()));
    let mut manifest = Manifest {
        description: plan.description.clone(),
        label: label.map(text::one_line).filter(|label| !label.is_empty()),
        backend_choice: prepared.choice(),
        grid_shape: prepared.grid_shape(),
        grid_stated: plan.grid_shape.is_some(),
        tier_names: plan.tier_names.clone(),
        warnings: prepared.cautions(),
        plan: Some(PlanOrigin { path: path.display().to_string(), git_commit, git_dirty }),
        speedup_over: Some(plan.speedup_over).filter(|&over| over != SpeedupOver::Variant),
        ..Manifest::new(&plan.name, plan.hash(), stacks, plan.planned_rounds())
    };
    if !plan.variants.is_empty() || !plan.env_sweep.is_empty() {
        manifest.variants = variants(prepared);
    }
    let too_few_cpus = prepared.too_few_cpus();
    if plan.share_device || too_few_cpus.is_some() {
        manifest.mark_not_performance();
        manifest.cautions.extend(too_few_cpus);
    }
    manifest
}

fn variants(prepared: &PreparedRun) -> Vec<VariantRecord> {
    let first = &prepared.variants[0].variant.name;
    let records = prepared.variants.iter().map(|entry| {
        let variant = &entry.variant;
        VariantRecord {
            name: variant.name.clone(),
            backend: entry.backend(),
            baseline: variant.baseline.as_ref().unwrap_or(first).clone(),
            command: variant.external.as_ref().map(|external| external.command.clone()),
            env: variant.env.clone(),
        }
    });
    records.collect()
}

/// The rows of `cases.csv`.
pub fn scheduled(matrix: &Matrix) -> Vec<(CaseRow, Schedule)> {
    let rows = matrix.cases.iter().map(|case| {
        let skipped_by = match case.placement.as_ref().err().map(|skip| skip.cause) {
            Some(Cause::Plan) => Some(SkippedBy::Plan),
            Some(Cause::Machine) => Some(SkippedBy::Machine),
            Some(Cause::Broken) | None => None,
        };
        (case.row(), Schedule { skipped_by, ..Schedule::default() })
    });
    let mut rows = Vec::from_iter(rows);
    for group in &matrix.groups {
        for session in &group.sessions {
            for &place in &session.cases {
                let case = &matrix.cases[place];
                let sampled = session.profiled.is_none();
                rows[place].1 = Schedule {
                    ranks: Some(text::join(group.placement.groups(), " | ")),
                    session: Some(session.number),
                    warmup: Some(case.effort.warmup.most),
                    samples: Some(if sampled {
                        case.effort.samples.to_string()
                    } else {
                        session.most_samples(case).to_string()
                    }),
                    max_time_ms: Some(case.effort.time_limit().as_nanos() as f64 / 1e6),
                    calls: (case.key.bench_mode == BenchMode::Batch)
                        .then_some(case.effort.calls.most),
                    skipped_by: None,
                };
            }
        }
    }
    rows
}
