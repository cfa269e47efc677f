//! What a run directory holds before anything is measured.

use std::path::Path;

use crate::execute::Lineup;
use crate::matrix::Matrix;
use crate::model::{BenchMode, CaseRow, SpeedupOver, VariantRecord, text};
use crate::plan::Plan;
use crate::store::{Manifest, PlanOrigin, Schedule};
use crate::system::{git, variables};

pub fn manifest(plan: &Plan, path: &Path, label: Option<&str>, lineup: &Lineup) -> Manifest {
    let (git_commit, git_dirty) = git::commit_and_dirty(path).unzip();
    let mut manifest = Manifest {
        description: plan.description.clone(),
        label: label.map(text::one_line).filter(|label| !label.is_empty()),
        backend_choice: lineup.choice(),
        grid_shape: lineup.grid_shape(),
        grid_stated: plan.grid_shape.is_some(),
        tier_names: plan.tier_names.clone(),
        warnings: lineup.cautions(),
        plan: Some(PlanOrigin { path: path.display().to_string(), git_commit, git_dirty }),
        speedup_over: Some(plan.speedup_over).filter(|&over| over != SpeedupOver::Variant),
        ..Manifest::new(&plan.name, plan.hash(), lineup.stacks(), plan.replicates)
    };
    if !plan.variants.is_empty() || !plan.env_sweep.is_empty() {
        manifest.variants = variants(lineup);
    }
    if plan.share_device {
        manifest.mark_shared_device();
    }
    manifest
}

fn variants(lineup: &Lineup) -> Vec<VariantRecord> {
    let first = &lineup.entrants[0].variant.name;
    let records = lineup.entrants.iter().map(|entrant| {
        let variant = &entrant.variant;
        let masked = |(name, value): (&String, &String)| {
            (name.clone(), variables::masked(name, value).to_owned())
        };
        VariantRecord {
            name: variant.name.clone(),
            backend: entrant.backend(),
            baseline: variant.baseline.as_ref().unwrap_or(first).clone(),
            command: variant.outside.as_ref().map(|outside| outside.command.clone()),
            env: variant.env.iter().map(masked).collect(),
        }
    });
    records.collect()
}

/// A secret that came through `--set` is in no file yet, and must not get into one.
pub fn resolved_without_secrets(plan: &Plan, text: &str) -> String {
    let mut plan = plan.clone();
    let of_variants = plan.variants.iter_mut().map(|variant| &mut variant.env);
    let secrets = of_variants.chain([&mut plan.env]).flat_map(|env| {
        env.extract_if(.., |name, value| {
            variables::holds_secret(name, value) && !text.contains(&**value)
        })
    });
    let remarks: String = secrets
        .map(|(name, _)| format!("# env.{name} was set too, and is left out as a secret.\n"))
        .collect();
    remarks + &plan.resolved()
}

/// The rows of `cases.csv`.
pub fn scheduled(matrix: &Matrix) -> Vec<(CaseRow, Schedule)> {
    let mut rows: Vec<_> =
        matrix.cases.iter().map(|case| (case.row(), Schedule::default())).collect();
    for group in &matrix.groups {
        for session in &group.sessions {
            for &place in &session.cases {
                let case = &matrix.cases[place];
                let sampled = session.profiled.is_none();
                rows[place].1 = Schedule {
                    ranks: Some(text::join(group.spot.groups(), " | ")),
                    session: Some(session.number),
                    warmup: Some(case.effort.warmup),
                    samples: Some(if sampled {
                        case.effort.samples.to_string()
                    } else {
                        session.most_samples(case).to_string()
                    }),
                    max_time_ms: Some(case.effort.max_time.as_nanos() as f64 / 1e6),
                    calls: (case.key.bench_mode == BenchMode::Batch).then_some(case.effort.calls),
                };
            }
        }
    }
    rows
}
