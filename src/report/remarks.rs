//! Cliffs and noisy cases as tables.

use super::table::{TextTable, cell};
use super::view::View;
use crate::analysis::curve::{Cliff, CurvePoint};
use crate::analysis::remarks;
use crate::model::units::{exact_size, factor, rough_time};

const MOST_REMARKS: usize = 10;

pub fn cliffs(view: &View) -> TextTable {
    let point = |it: CurvePoint| format!("{} in {}", exact_size(it.bytes), rough_time(it.us));
    let rows = remarks::cliffs(&view.series).into_iter().map(|(key, cliff)| {
        let Cliff { smaller, larger, .. } = cliff;
        let ratios = [larger.us / smaller.us, larger.bytes as f64 / smaller.bytes as f64];
        let [time, size] = ratios.map(factor);
        [
            view.label(key),
            point(smaller),
            point(larger),
            format!("{time} the time for {size} the size"),
        ]
    });
    TextTable::new(["Series", ">From", ">To", "Step"], rows).at_most(MOST_REMARKS)
}

pub fn noisy(view: &View) -> TextTable {
    let rows = remarks::noisy(view.cases).into_iter().map(|case| {
        [
            view.label(&case.key),
            cell(case.key.if_sized(case.key.message_bytes), exact_size),
            cell(case.figures.median_us, rough_time),
            cell(case.figures.cv_percent, |cv| format!("{cv:.0}%")),
        ]
    });
    TextTable::new(["Series", ">Message", ">Median", ">CV"], rows).at_most(MOST_REMARKS)
}
