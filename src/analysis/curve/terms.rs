//! Fits time = alpha + beta x message_bytes to a range of sizes.

use serde::{Deserialize, Serialize};

use super::CurvePoint;
use crate::model::units::stored;

/// Two points always lie on a line, so they cannot show that it fits.
const FEWEST_SIZES: usize = 3;

/// The columns of `terms.csv` after the identifying ones.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct AlphaBeta {
    pub from_bytes: u64,
    pub to_bytes: u64,
    pub sizes: usize,
    pub alpha_us: f64,
    pub beta_ns_per_byte: f64,
    /// 1 / beta.
    pub bandwidth_gb_per_s: Option<f64>,
    /// Of the line, at the measured size where it fits worst.
    pub worst_error_percent: f64,
}

impl AlphaBeta {
    /// Least squares of the relative errors, so that small sizes count as much as large ones.
    /// Neither term may be negative.
    pub fn fit(points: &[CurvePoint]) -> Option<Self> {
        if points.len() < FEWEST_SIZES {
            return None;
        }
        let sum = |term: &dyn Fn(f64, f64) -> f64| -> f64 {
            points.iter().map(|it| term(it.bytes as f64, it.us) / (it.us * it.us)).sum()
        };
        let weight = sum(&|_, _| 1.0);
        let (mean_bytes, mean_us) = (sum(&|bytes, _| bytes) / weight, sum(&|_, us| us) / weight);
        let slope = sum(&|bytes, us| (bytes - mean_bytes) * (us - mean_us))
            / sum(&|bytes, _| (bytes - mean_bytes).powi(2));
        let (alpha_us, beta) = match mean_us - slope * mean_bytes {
            // A flat range leaves only rounding noise in the slope.
            _ if slope * mean_bytes < 1e-9 * mean_us => (mean_us, 0.0),
            ..0.0 => (0.0, sum(&|bytes, us| bytes * us) / sum(&|bytes, _| bytes * bytes)),
            intercept => (intercept, slope),
        };
        let errors =
            points.iter().map(|it| ((alpha_us + beta * it.bytes as f64) / it.us - 1.0).abs());
        Some(Self {
            from_bytes: points[0].bytes,
            to_bytes: points[points.len() - 1].bytes,
            sizes: points.len(),
            alpha_us: stored(alpha_us),
            beta_ns_per_byte: stored(beta * 1e3),
            bandwidth_gb_per_s: (beta > 0.0).then(|| stored(1e-3 / beta)),
            worst_error_percent: (errors.fold(0.0, f64::max) * 1e4).round() / 1e2,
        })
    }
}
