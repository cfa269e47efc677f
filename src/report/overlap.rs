//! The table of how much a collective and a matrix product slow each other.

use super::table::{TextTable, cell};
use super::view::View;
use crate::model::units::{exact_size, factor, rough_time};

pub fn table(view: &View) -> TextTable {
    let rows = view.cases.iter().filter(|case| case.figures.matmul_us.is_some()).map(|case| {
        [
            view.label(&case.key),
            cell(case.key.if_sized(case.key.message_bytes), exact_size),
            cell(case.figures.median_us, rough_time),
            cell(case.figures.collective_slowdown, factor),
            cell(case.figures.matmul_us, rough_time),
            cell(case.figures.matmul_slowdown, factor),
        ]
    });
    TextTable::new(
        ["Series", ">Message", ">Collective", ">Its slowdown", ">Matmul", ">Its slowdown"],
        rows,
    )
}
