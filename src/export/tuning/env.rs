//! The best single setting, as a file for a shell to source.

use std::collections::{BTreeMap, BTreeSet};

use super::check_plan;
use super::deployment::Deployment;
use super::objective::Objective;
use super::study::{Study, comment};
use crate::analysis::diff::Measured;
use crate::backend::nccl;
use crate::error::{Error, Result};
use crate::export::Chosen;
use crate::model::units::{factor, rough_time};
use crate::model::{Op, Selector, Status, pattern, text};
use crate::secrets;

pub fn deployment(chosen: &[Chosen], selector: &Selector) -> Result<Deployment> {
    let study = Study::new(chosen, |_| true).map_err(Error::Input)?;
    let (objective, baseline) = (Objective::new(&study, selector)?, &study.baseline);
    let mut warnings = study.warnings.clone();
    let own = objective.score(baseline).expect("the objective has only cases that are ok");
    let (mut faster, mut incomplete) = (Vec::new(), Vec::new());
    for variant in &study.contenders {
        match objective.score(variant) {
            Some(score) if objective.beats(&own, &score) => faster.push((variant, score)),
            Some(_) => {}
            None => incomplete.push(&variant.name),
        }
    }
    if !incomplete.is_empty() {
        warnings
            .push(format!("left out, for a case without a time: {}", text::some_of(incomplete)));
    }
    let time = |score: &Measured| score.median_us.unwrap_or(f64::INFINITY);
    // Of equal ones, the one that sets the least.
    faster
        .sort_by(|a, b| time(&a.1).total_cmp(&time(&b.1)).then(a.0.env.len().cmp(&b.0.env.len())));
    let (best, score) =
        faster.first().map_or((baseline, &own), |(variant, score)| (variant, score));

    let over = match objective.has_job {
        true => "for the job's communication per step".into(),
        false => format!("as a geometric mean of {}", text::count(objective.cases.len(), "case")),
    };
    let (name, base) = (&best.name, &baseline.name);
    let mut verdict = match faster.is_empty() {
        true => format!("No single setting is significantly faster than {base} {over}: keep it."),
        false => format!(
            "{name} is the best single setting: {} as fast as {base} {over}.",
            factor(time(&own) / time(score))
        ),
    };
    if objective.has_job && !faster.is_empty() {
        verdict +=
            &format!(" That goes from {} to {}.", rough_time(time(&own)), rough_time(time(score)));
    }
    let failed = study.cases.iter().filter(|case| {
        [name, base].contains(&&case.key.variant)
            && !matches!(case.figures.status, Status::Ok | Status::Skipped)
    });
    let failed = Vec::from_iter(failed.map(|it| format!("{} ({})", it.key, it.figures.status)));
    let failed = (!failed.is_empty())
        .then(|| format!("These cases have no time, and do not count: {}.", text::some_of(failed)));
    warnings.extend(failed.clone());
    let mut summary = Vec::from_iter([verdict].into_iter().chain(failed));
    let mut env = best.env.clone();
    if let Some(algorithms) = study.plan.env.get("NCCL_ALGO") {
        env.entry("NCCL_ALGO".into()).or_insert_with(|| algorithms.clone());
    }
    summary.extend(limit_to_measured_ops(&objective, &mut env, name));
    let mut lines = vec![comment(&format!("From collplan run {}.", study.run.manifest.run_id))];
    lines.extend(
        study.run.manifest.note.iter().map(|note| comment(&format!("The run is a {note}."))),
    );
    lines.extend(summary.iter().map(|sentence| comment(sentence)));
    let plans_env = study.plan.env.clone().into_iter();
    // The winner was measured with the plan's variables too.
    let all: BTreeMap<_, _> = plans_env.chain(env.clone()).collect();
    for name in baseline.env.keys().filter(|name| !all.contains_key(*name)) {
        lines.push(format!("unset {}", shell_name(name)?));
    }
    for (name, value) in &all {
        lines.push(assignment(name, value, &mut warnings)?);
    }
    summary.extend(objective.losses(best));
    let check_plan = (!faster.is_empty()).then(|| check_plan::text(&study.plan, baseline, env));
    Ok(Deployment { file: lines.join("\n"), summary, warnings, check_plan })
}

/// NCCL refuses an op for which `NCCL_ALGO` allows nothing, and only Ring serves them all.
fn limit_to_measured_ops(
    objective: &Objective,
    env: &mut BTreeMap<String, String>,
    variant: &str,
) -> Option<String> {
    let node = objective.study.node(variant).filter(|node| nccl::has_lists_by_op(node))?;
    let value =
        env.get_mut("NCCL_ALGO").filter(|it| !it.contains(':') && node.backend == "nccl")?;
    let ops = objective.cases.iter().filter_map(|(case, _)| case.key.op.collective());
    let ops = BTreeSet::from_iter(ops.map(|op| if op == Op::Barrier { Op::AllReduce } else { op }));
    let measured = Vec::from_iter(nccl::TUNED_OPS.iter().filter(|(op, _)| ops.contains(op)));
    if nccl::allows(value, "", "ring") || measured.is_empty() {
        return None;
    }
    *value = text::join(measured.iter().map(|(_, op)| format!("{op}:{value}")), ";");
    Some(
        "NCCL_ALGO names the measured ops, as NCCL would refuse others that lack the algorithm."
            .into(),
    )
}

fn shell_name(name: &str) -> Result<&str> {
    let unfit = || Error::Input(format!("a shell cannot set the variable `{name}`"));
    pattern!(r"^[A-Za-z_][A-Za-z0-9_]*$").is_match(name).then_some(name).ok_or_else(unfit)
}

fn assignment(name: &str, value: &str, warnings: &mut Vec<String>) -> Result<String> {
    let name = shell_name(name)?;
    if value.contains("${secret:") || secrets::mask_variable(name, value) != value {
        let note = format!("{name} holds a secret and is not written; set it yourself");
        warnings.push(note.clone());
        return Ok(comment(&note));
    }
    let quoted =
        shlex::try_quote(value).map_err(|error| Error::Input(format!("{name}: {error}")))?;
    Ok(format!("export {name}={quoted}"))
}
