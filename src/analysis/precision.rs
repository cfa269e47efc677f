//! How precisely a run knows its medians.

use serde::{Deserialize, Serialize};

use super::{CaseSummary, stats};
use crate::model::CaseId;
use crate::model::units::stored;

/// How far the 95% interval of a median reaches from it, on its longer side. Field names are those
/// of the manifest and the JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Precision {
    /// The median over the cases.
    pub typical_percent: f64,
    pub worst_percent: f64,
    pub worst_case_id: CaseId,
}

impl Precision {
    /// `None` if a case with a median has no interval, as after one replicate.
    pub fn of(cases: &[CaseSummary]) -> Option<Self> {
        let mut reaches = Vec::new();
        for CaseSummary { case_id, figures, .. } in cases {
            let Some(median) = figures.median_us.filter(|&us| us > 0.0) else { continue };
            match figures.ci_low_us.zip(figures.ci_high_us) {
                Some((low, high)) => {
                    reaches.push((100.0 * (high - median).max(median - low) / median, *case_id));
                }
                None if figures.status.is_failure() => {}
                None => return None,
            }
        }
        let &(worst, worst_case_id) = reaches.iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
        let typical = stats::median(reaches.iter().map(|&(percent, _)| percent))?;
        Some(Self { typical_percent: stored(typical), worst_percent: stored(worst), worst_case_id })
    }
}
