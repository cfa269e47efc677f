//! A panel's cases as a table.

use super::panel::Panel;
use super::table::{Table, cell};
use crate::analysis::{CaseSummary, Figures};
use crate::model::Status;
use crate::model::units::{exact_size, rough_time, three_digits};

/// How many columns there is room for.
#[derive(Clone, Copy, PartialEq)]
pub enum Room {
    Terminal,
    Page,
}

type Columns = &'static [(&'static str, fn(&Figures) -> String)];

const TIME: Columns =
    &[(">Median", |figures| cell(figures.median_us, rough_time)), (">95% interval", interval)];
const TAIL: Columns = &[
    (">p99", |figures| cell(figures.p99_us, rough_time)),
    (">Algorithm GB/s", |figures| cell(figures.algbw_gb_per_s, three_digits)),
];
const BUS: Columns = &[(">Bus GB/s", |figures| cell(figures.busbw_gb_per_s, three_digits))];

/// `planned` is the run's number of replicates.
pub fn table(panel: &Panel, planned: u32, room: Room) -> Table {
    let on_page = room == Room::Page;
    let wanted = [(TIME, true), (TAIL, on_page), (BUS, true)];
    let columns = wanted.into_iter().filter(|&(_, wanted)| wanted).flat_map(|(columns, _)| columns);
    let any = |test: fn(&CaseSummary) -> bool| panel.cases().any(|(_, case)| test(case));
    let totals_differ = any(|case| case.figures.total_bytes != Some(case.key.message_bytes));
    let all_is_well = !any(|case| case.figures.status != Status::Ok || !case.figures.verified);

    let rows = panel.cases().map(|(label, CaseSummary { key, figures, .. })| {
        let size = |bytes: Option<u64>, shown: bool| cell(bytes.filter(|_| shown), exact_size);
        let mut row = vec![
            label.to_owned(),
            size(Some(key.message_bytes), panel.has_curves()),
            size(figures.total_bytes, totals_differ),
        ];
        row.extend(columns.clone().map(|(_, write)| write(figures)));
        row.push(if all_is_well { String::new() } else { status(figures, planned) });
        row
    });
    let figures = columns.clone().map(|&(heading, _)| heading);
    Table::new(["Series", ">Message", ">Total"].into_iter().chain(figures).chain(["Status"]), rows)
}

pub fn interval(figures: &Figures) -> String {
    cell(figures.ci_low_us.zip(figures.ci_high_us), |(low, high)| {
        format!("{} to {}", rough_time(low), rough_time(high))
    })
}

fn status(figures: &Figures, planned: u32) -> String {
    match (figures.status, figures.replicates) {
        (Status::Ok, _) if !figures.verified => "ok, not verified".into(),
        (status, good) if good == 0 || status == Status::Ok => status.to_string(),
        (status, good) => format!("{status} ({good} of {planned} good)"),
    }
}
