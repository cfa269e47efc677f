//! How communication per step changed between two runs, and which calls cause that.

use serde::Serialize;

use super::lookup::{self, PriceList};
use super::price::{Price, ReplicateTimes, noise_factor};
use super::step::{CallName, replicate_sums};
use crate::analysis::stats;
use crate::model::units::stored;
use crate::model::{Column, text};
use crate::plan::JobCall;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pairing {
    SeparateRuns,
    /// Variants of one run, whose replicates of one number ran side by side.
    ByReplicate,
}

/// Field names are those of the JSON and of the templates.
#[derive(Serialize)]
pub struct StepChange {
    /// That of the new run.
    pub variant: String,
    /// The conditions that leave out some of the job's calls, in words.
    pub selection: Option<String>,
    /// Of the calls that have a time on both sides.
    pub old_us: f64,
    pub new_us: f64,
    pub change_percent: Option<f64>,
    /// The 95% interval from the replicates, widened by the error of interpolation.
    pub ci_low_percent: Option<f64>,
    pub ci_high_percent: Option<f64>,
    /// Whether a call is left out.
    pub at_least: bool,
    /// Those left out first, then the largest changes.
    pub calls: Vec<CallChange>,
}

#[derive(Serialize)]
pub struct CallChange {
    #[serde(flatten)]
    pub call: CallName,
    /// Of one call.
    pub old_us: Option<f64>,
    pub new_us: Option<f64>,
    pub change_percent: Option<f64>,
    /// What it adds to a step.
    pub step_change_us: Option<f64>,
    /// That over the old step. These add up to the step's `change_percent`.
    pub step_change_percent: Option<f64>,
    pub notes: Vec<String>,
}

/// Both prices, or why the call cannot be compared.
fn prices(
    call: &JobCall,
    lists: [&PriceList; 2],
    ignored: &[Column],
) -> Result<[Price; 2], String> {
    let old = lists[0].price(call).map_err(|cause| format!("old run: {cause}"))?;
    let new = lists[1].price(call).map_err(|cause| format!("new run: {cause}"))?;
    let tiers = old.key.topology_tier.zip(new.key.topology_tier).filter(|(old, new)| old != new);
    let tiers = tiers.map(|(old, new)| ("topology_tier", old.to_string(), new.to_string()));
    let unlike = (lookup::compared(&old.key, &new.key).chain(tiers))
        .filter(|(column, ..)| ignored.iter().all(|it| it.name() != *column))
        .map(|(column, old, new)| format!("{column} ({old} and {new})"));
    match text::join(unlike, ", ") {
        none if none.is_empty() => Ok([old, new]),
        unlike => Err(format!("the runs measured it with a different {unlike}")),
    }
}

/// The error of the logarithm of new over old. On one grid of sizes both curves bend alike, and
/// only the difference between their errors counts.
fn interpolation_error([old, new]: &[Price; 2]) -> f64 {
    let apart = old.interpolation_error().hypot(new.interpolation_error());
    let (Some(a), Some(b)) = (old.interpolation, new.interpolation) else { return apart };
    if old.measured_bytes != new.measured_bytes || a.cliff.is_some() || b.cliff.is_some() {
        return apart;
    }
    let differences =
        a.residuals.into_iter().zip(b.residuals).filter_map(|(a, b)| Some((a? - b?).abs()));
    differences.reduce(f64::max).unwrap_or(apart)
}

/// Half the width of the 95% interval of the logarithm of new over old, from the replicates.
fn margin([old, new]: &[ReplicateTimes; 2], pairing: Pairing) -> Option<f64> {
    if pairing == Pairing::ByReplicate {
        let ratios = old.iter().filter_map(|(number, old)| Some(new.get(number)? / old));
        return noise_factor(ratios).map(f64::ln);
    }
    let [old_weight, new_weight] = [old, new].map(|times| stats::variance_of_median(times.len()));
    let [(n, old), (m, new)] = [old, new].map(|times| {
        let logs = Vec::from_iter(times.values().map(|us| us.ln()));
        (logs.len() as f64, stats::variance(&logs))
    });
    let (variance, freedom) = match (old, new) {
        (Some(old), Some(new)) => {
            let (a, b) = (old * old_weight, new * new_weight);
            (a + b, (a + b).powi(2) / (a * a / (n - 1.0) + b * b / (m - 1.0)))
        }
        // A single replicate is taken to vary as those of the other run do.
        _ => (old.or(new)? * (old_weight + new_weight), n + m - 2.0),
    };
    if variance == 0.0 {
        return Some(0.0);
    }
    variance.is_finite().then(|| Some(stats::student_95(freedom)? * variance.sqrt()))?
}

fn percent(log_ratio: f64) -> Option<f64> {
    log_ratio.is_finite().then(|| stored(100.0 * log_ratio.exp_m1()))
}

impl StepChange {
    /// `lists` are the old and the new.
    pub fn new(
        job: &[JobCall],
        lists: [&PriceList; 2],
        pairing: Pairing,
        ignored: &[Column],
    ) -> Self {
        let all = Vec::from_iter(job.iter().map(|call| (call, prices(call, lists, ignored))));
        let priced = all.iter().filter_map(|(call, prices)| Some((*call, prices.as_ref().ok()?)));
        let sum = |term: &dyn Fn(&[Price; 2]) -> f64| {
            priced.clone().fold(0.0, |sum, (call, prices)| sum + call.per_step * term(prices))
        };
        let [old_us, new_us] = [0, 1].map(|side| sum(&|prices| prices[side].us));
        let change = (new_us / old_us).ln();
        let interpolation = sum(&|prices| prices[1].us * interpolation_error(prices)) / new_us;
        let sums = [0, 1]
            .map(|side| replicate_sums(priced.clone().map(move |(call, it)| (call, &it[side]))));
        let margin = margin(&sums, pairing).map(|margin| margin.hypot(interpolation));

        let mut calls =
            Vec::from_iter(all.iter().map(|(call, it)| CallChange::new(call, it, old_us)));
        let order = |call: &CallChange| call.step_change_us.map_or(f64::INFINITY, f64::abs);
        calls.sort_by(|a, b| order(b).total_cmp(&order(a)));
        Self {
            variant: lists[1].variant.into(),
            selection: None,
            old_us: stored(old_us),
            new_us: stored(new_us),
            change_percent: percent(change),
            ci_low_percent: margin.and_then(|margin| percent(change - margin)),
            ci_high_percent: margin.and_then(|margin| percent(change + margin)),
            at_least: calls.iter().any(|call| call.new_us.is_none()),
            calls,
        }
    }
}

impl CallChange {
    fn new(call: &JobCall, prices: &Result<[Price; 2], String>, old_step_us: f64) -> Self {
        let notes = prices.as_ref().map_or_else(
            |cause| vec![cause.clone()],
            |prices| {
                let [old, new] = prices.each_ref().map(Price::notes);
                let shared = new.iter().filter(|note| old.contains(note)).cloned();
                let only_old = old.iter().filter(|note| !new.contains(note));
                let only_new = new.iter().filter(|note| !old.contains(note));
                (shared.chain(only_old.map(|note| format!("old run: {note}"))))
                    .chain(only_new.map(|note| format!("new run: {note}")))
                    .collect()
            },
        );
        let times = prices.as_ref().ok().map(|[old, new]| (old.us, new.us));
        let added_us = times.map(|(old, new)| (new - old) * call.per_step);
        Self {
            call: CallName::of(call),
            old_us: times.map(|(old, _)| stored(old)),
            new_us: times.map(|(_, new)| stored(new)),
            change_percent: times.and_then(|(old, new)| percent((new / old).ln())),
            step_change_us: added_us.map(stored),
            step_change_percent: added_us
                .filter(|_| old_step_us > 0.0)
                .map(|us| stored(100.0 * us / old_step_us)),
            notes,
        }
    }
}
