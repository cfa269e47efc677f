//! Cliffs and noisy cases as tables.

use super::table::{TextTable, cell};
use super::view::View;
use crate::analysis::{CaseSummary, remarks};
use crate::model::units::{exact_size, factor, rough_time};

const MOST_REMARKS: usize = 10;

pub fn cliffs(view: &View) -> TextTable {
    let point = |case: &CaseSummary| {
        let time = cell(case.figures.median_us, rough_time);
        format!("{} in {time}", exact_size(case.key.message_bytes))
    };
    let rows = remarks::cliffs(&view.series).into_iter().map(|cliff| {
        let [time, size] = [cliff.time_ratio, cliff.size_ratio].map(factor);
        [
            view.label(&cliff.larger.key),
            point(cliff.smaller),
            point(cliff.larger),
            format!("{time} the time for {size} the size"),
        ]
    });
    TextTable::new(["Series", ">From", ">To", "Step"], rows).at_most(MOST_REMARKS)
}

pub fn noisy(view: &View) -> TextTable {
    let rows = remarks::noisy(view.cases).into_iter().map(|case| {
        [
            view.label(&case.key),
            cell(case.key.if_collective(case.key.message_bytes), exact_size),
            cell(case.figures.median_us, rough_time),
            cell(case.figures.cv_percent, |cv| format!("{cv:.0}%")),
        ]
    });
    TextTable::new(["Series", ">Message", ">Median", ">CV"], rows).at_most(MOST_REMARKS)
}
