//! From rows to figures. Pure.

pub mod best;
pub mod cause;
pub mod curve;
pub mod diff;
pub mod dispatch;
pub mod duration;
pub mod expect;
pub mod gains;
mod imported;
pub mod job;
pub mod limits;
pub mod node_ranking;
pub mod precision;
pub mod remarks;
pub mod rounds;
pub mod scaling;
mod series;
pub mod soak;
mod speedup;
pub mod stalls;
pub mod startup;
pub mod stats;
mod summary;
pub mod trace;
pub mod uneven;

pub use series::{Series, SeriesFigures};
pub use speedup::Baselines;
pub use summary::{CaseSummary, Figures, Pooled, case_status, summarise};

use std::collections::HashMap;

use crate::model::{CaseId, ReplicateRow};

/// Each case's replicates, in the order in which they were saved.
pub fn by_case(rows: &[ReplicateRow]) -> HashMap<CaseId, Vec<&ReplicateRow>> {
    let mut by_case = HashMap::<_, Vec<_>>::new();
    rows.iter().for_each(|row| by_case.entry(row.case_id).or_default().push(row));
    by_case
}
