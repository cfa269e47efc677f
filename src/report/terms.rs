//! The latency and bandwidth terms of each series, as a table and as `terms.csv`.

use super::naming::size_range;
use super::table::{TextTable, cell};
use super::view::View;
use crate::analysis::curve::{AlphaBeta, SizeCurve};
use crate::model::CaseKey;
use crate::model::units::{rough_time, three_digits};

/// Each range with the key of its series.
pub fn all<'a>(view: &'a View) -> impl Iterator<Item = (&'a CaseKey, AlphaBeta)> {
    view.measured_series().into_iter().flat_map(|series| {
        SizeCurve::new(&series.cases).terms().into_iter().map(|terms| (&series.key, terms))
    })
}

pub fn table(view: &View) -> TextTable {
    let rows = all(view).map(|(key, terms)| {
        [
            view.label(key),
            size_range(terms.from_bytes, terms.to_bytes),
            rough_time(terms.alpha_us),
            three_digits(terms.beta_ns_per_byte),
            cell(terms.bandwidth_gb_per_s, three_digits),
            format!("{:.0}%", terms.worst_error_percent),
        ]
    });
    TextTable::new(
        ["Series", "Message sizes", ">Alpha", ">Beta, ns/B", ">1 / beta, GB/s", ">Worst error"],
        rows,
    )
}
