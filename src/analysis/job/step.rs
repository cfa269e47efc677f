//! Communication per step: the sum of a job's calls, each as it was measured alone.

use serde::Serialize;

use super::lookup::{PriceList, Unpriced};
use super::price::{self, Price, ReplicateTimes};
use crate::model::units::stored;
use crate::model::{Dtype, Op};
use crate::plan::JobCall;

/// A call that takes this many times as long in the job as alone spent most of that time waiting.
const WAITING_FACTOR: f64 = 2.0;

/// Field names are those of the JSON and of the templates.
#[derive(Serialize)]
pub struct Step {
    pub variant: String,
    /// Of the calls that have a time.
    pub us: f64,
    /// The 95% interval from the replicates, widened by the error of interpolation.
    pub ci_low_us: Option<f64>,
    pub ci_high_us: Option<f64>,
    /// `None` if every size was measured.
    pub interpolation_error_percent: Option<f64>,
    /// Whether a call has no time.
    pub at_least: bool,
    /// Those without a time first, then the most costly.
    pub calls: Vec<CallCost>,
}

/// The fields that name a call in JSON.
#[derive(Serialize)]
pub struct CallName {
    pub title: String,
    pub op: Op,
    pub dtype: Dtype,
    pub num_devices: u32,
    pub input_bytes: u64,
    pub per_step: f64,
}

#[derive(Serialize)]
pub struct CallCost {
    #[serde(flatten)]
    pub call: CallName,
    /// Of one call.
    pub us: Option<f64>,
    pub error_percent: Option<f64>,
    pub interpolated: bool,
    /// Of all its calls in a step.
    pub step_us: Option<f64>,
    pub share_percent: Option<f64>,
    pub traced_us: Option<f64>,
    /// Whether it took far longer in the job.
    pub waited: bool,
    /// Why it has no time, or what must be known of the time.
    pub notes: Vec<String>,
}

impl CallName {
    pub(super) fn of(call: &JobCall) -> Self {
        Self {
            title: call.title(),
            op: call.op,
            dtype: call.key.dtype,
            num_devices: call.key.num_devices,
            input_bytes: call.input_bytes,
            per_step: call.per_step,
        }
    }
}

/// The step's time in each replicate.
pub(super) fn replicate_sums<'a>(
    prices: impl Iterator<Item = (&'a JobCall, &'a Price)> + Clone,
) -> ReplicateTimes {
    price::weighted_sum(prices.map(|(call, price)| (call.per_step, &price.replicates)))
}

impl Step {
    pub fn new<'a>(job: impl IntoIterator<Item = &'a JobCall>, list: &PriceList) -> Self {
        let prices = Vec::from_iter(job.into_iter().map(|call| (call, list.price(call))));
        let priced = prices.iter().filter_map(|(call, price)| Some((*call, price.as_ref().ok()?)));
        let sum = |factor: fn(&Price) -> f64| {
            priced
                .clone()
                .fold(0.0, |sum, (call, price)| sum + call.per_step * price.us * factor(price))
        };
        let us = sum(|_| 1.0);
        // Neighbouring sizes err alike, so their errors are added and not averaged out.
        let interpolation = (sum(|price| price.interpolation_error().exp_m1()) / us).max(0.0);
        let noise = price::noise_factor(replicate_sums(priced.clone()).into_values());
        let factor = noise.map(|noise| noise.ln().hypot(interpolation.ln_1p()).exp());

        let mut calls =
            Vec::from_iter(prices.iter().map(|(call, price)| CallCost::new(call, price, us)));
        let order = |call: &CallCost| call.step_us.unwrap_or(f64::INFINITY);
        calls.sort_by(|a, b| order(b).total_cmp(&order(a)));
        Self {
            variant: list.variant.into(),
            us: stored(us),
            ci_low_us: factor.map(|factor| stored(us / factor)),
            ci_high_us: factor.map(|factor| stored(us * factor)),
            interpolation_error_percent: (interpolation > 0.0)
                .then(|| stored(100.0 * interpolation)),
            at_least: calls.iter().any(|call| call.us.is_none()),
            calls,
        }
    }

    pub fn has_time(&self) -> bool {
        self.calls.iter().any(|call| call.us.is_some())
    }
}

impl CallCost {
    fn new(call: &JobCall, price: &Result<Price, Unpriced>, whole_us: f64) -> Self {
        let notes = price.as_ref().map_or_else(|cause| vec![cause.to_string()], Price::notes);
        let price = price.as_ref().ok();
        let step_us = price.map(|price| price.us * call.per_step);
        Self {
            call: CallName::of(call),
            us: price.map(|price| stored(price.us)),
            error_percent: price.and_then(Price::error_factor).map(|it| stored(100.0 * (it - 1.0))),
            interpolated: price.is_some_and(Price::is_interpolated),
            step_us: step_us.map(stored),
            share_percent: step_us
                .filter(|_| whole_us > 0.0)
                .map(|us| stored(100.0 * us / whole_us)),
            traced_us: call.traced_us,
            waited: price.zip(call.traced_us).is_some_and(|(it, us)| us > WAITING_FACTOR * it.us),
            notes,
        }
    }
}
