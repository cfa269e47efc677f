//! Times a collective while a matrix product runs on a second stream, and the product while the
//! collective runs. In both, the other work must last from the start to the end of what is timed.

use std::time::Instant;

use super::counts::fitting;
use super::{Measurer, Sampled, Warmed, slowest};
use crate::analysis::stats::Sorted;
use crate::matrix::Case;
use crate::protocol::wire::Timing;
use crate::protocol::{LaunchError, LaunchErrorKind};

const PRODUCT_SAMPLES: u32 = 5;
/// More would fill a GPU's launch queue, and the host would block before it queues the collective.
const MOST_PRODUCTS: u32 = 256;
/// The other work is made this many times longer after each try in which it ended too early.
const GROWTH: u32 = 4;
/// What the host needs to align the ranks and queue a sample.
const QUEUEING_US: f64 = 200.0;

pub struct OverlapTimes {
    /// For each sample without the product, every rank's timing.
    pub alone: Vec<Vec<Timing>>,
    /// Each rank's median time of the product, with and without the collective.
    pub matmul_us: Vec<f64>,
    pub matmul_alone_us: Vec<f64>,
}

impl Measurer<'_> {
    /// `alone` has the case's samples without the product. Leaves the product switched on.
    pub(super) fn sample_overlapped(
        &mut self,
        case: &Case,
        alone: Sampled,
    ) -> Result<Sampled, LaunchError> {
        let call_us = median(alone.samples.iter().map(|sample| slowest(sample).1.total_us));
        let matmul_alone_us = self.time_product(0)?.unwrap_or_default();
        let product_us = median(matmul_alone_us.iter().copied());

        // A call that does nothing still takes the host about a microsecond.
        let mut calls = fitting(2.0 * product_us, call_us.max(1.0)).saturating_add(1);
        let matmul_us = loop {
            let start = Instant::now();
            match self.time_product(calls)? {
                Some(times) => break times,
                None if start.elapsed() * GROWTH < self.plan.timeout / 2 => {
                    calls = calls.saturating_mul(GROWTH)
                }
                None => {
                    return Err(failure(
                        "the matmul outlasts all calls that fit in `timeout`; lower `matmul_size`",
                    ));
                }
            }
        };

        let sample_us = call_us * f64::from(alone.calls) + QUEUEING_US;
        let mut products =
            fitting(3.0 * sample_us, product_us).saturating_add(1).min(MOST_PRODUCTS);
        loop {
            self.client.overlap(products)?;
            // The wait for the products is part of each sample, so requests must hold fewer.
            let call_us = alone.warmed.call_us
                + f64::from(products) * product_us / f64::from(alone.calls + 1);
            let sampled =
                self.sample_calls(case, Warmed { call_us, ..alone.warmed }, alone.calls)?;
            if self.client.overlap(products)? {
                let times = OverlapTimes { alone: alone.samples, matmul_us, matmul_alone_us };
                return Ok(Sampled { overlap: Some(times), ..sampled });
            }
            if products == MOST_PRODUCTS {
                let advice = "raise `matmul_size`, or lower `calls`";
                return Err(failure(&format!(
                    "{products} matmuls end before one sample does; {advice}"
                )));
            }
            products = (products * GROWTH).min(MOST_PRODUCTS);
        }
    }

    /// Each rank's median, while that many calls run. `None` if they ended before a product.
    fn time_product(&mut self, calls: u32) -> Result<Option<Vec<f64>>, LaunchError> {
        let times = self.client.time_product(calls, PRODUCT_SAMPLES)?;
        Ok(times.map(|ranks| ranks.into_iter().map(|own| median(own.into_iter())).collect()))
    }
}

fn median(times: impl Iterator<Item = f64>) -> f64 {
    Sorted::new(times.collect()).median().unwrap_or(0.0)
}

fn failure(reason: &str) -> LaunchError {
    LaunchErrorKind::Failed.because(reason)
}
