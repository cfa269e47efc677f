//! Derives expectations from the run of a good machine, for `check --write-expect`.

use std::collections::BTreeMap;

use super::diff::Measured;
use super::stats::{self, Sorted};
use crate::error::{Error, Result};
use crate::model::{CaseKey, Column, Condition, Status, text};
use crate::plan::{Expectation, limits};

/// The margin in standard deviations of one launch, since another machine differs at least as
/// much as another launch.
const DEVIATIONS: f64 = 4.0;
const MIN_MARGIN_PERCENT: f64 = 10.0;
/// Fewer replicates than this say too little about the noise, and it is assumed as well.
const MIN_REPLICATES: usize = 3;
/// Launches on accelerators differ by up to this much for messages up to `SMALL_BYTES`. For larger
/// ones the least margin covers them.
const ASSUMED_SMALL_DEVIATION: f64 = 0.07;
const SMALL_BYTES: u64 = 1 << 20;
/// Written even where all cases agree, so that a run of another kind of case cannot meet a limit.
const ALWAYS_WRITTEN: [&str; 4] = ["op", "dtype", "num_devices", "bench_mode"];

/// The longest time that one size of a series may take.
#[derive(Clone, Copy)]
struct Ceiling<'a> {
    key: &'a CaseKey,
    max_us: f64,
}

type CeilingsBySize<'a> = BTreeMap<u64, Ceiling<'a>>;

/// One expectation for each `ok` case. If that would be too many for a file, groups share their
/// limits, and then adjacent sizes do.
pub fn derive(cases: &[Measured]) -> Result<Vec<Expectation>> {
    let ceilings = ceilings(cases);
    let mut columns = distinguishing_columns(cases);
    if ceilings.len() > limits::EXPECTATIONS {
        columns.retain(|column| column.name() != "group");
    }
    let mut series = BTreeMap::<Vec<(Column, String)>, CeilingsBySize>::new();
    for ceiling in ceilings {
        let cells = ceiling.key.cells();
        let cells = columns.iter().map(|&column| (column, cells[column.index()].clone()));
        let sizes = series.entry(cells.filter(|(_, cell)| !cell.is_empty()).collect()).or_default();
        let shared = sizes.entry(ceiling.key.message_bytes).or_insert(ceiling);
        shared.max_us = shared.max_us.max(ceiling.max_us);
    }
    if series.len() > limits::EXPECTATIONS {
        return Err(Error::Input(format!(
            "the run has {}, and a file holds at most {} expectations",
            text::count(series.len(), "series"),
            limits::EXPECTATIONS
        )));
    }
    let count = |width| series.values().map(|sizes| sizes.len().div_ceil(width)).sum::<usize>();
    let mut width = 1;
    while count(width) > limits::EXPECTATIONS {
        width *= 2;
    }
    let mut expectations = Vec::new();
    for (cells, sizes) in series {
        let sizes = Vec::from_iter(sizes.into_values());
        expectations.extend(sizes.chunks(width).map(|range| expectation(&cells, range)));
    }
    Ok(expectations)
}

fn ceilings(cases: &[Measured]) -> Vec<Ceiling<'_>> {
    let mut series = BTreeMap::<CaseKey, Vec<&Measured>>::new();
    for case in cases.iter().filter(|case| case.status == Status::Ok) {
        series.entry(case.key.series()).or_default().push(case);
    }
    let logs = |case: &Measured| {
        Vec::from_iter(case.times_us.iter().map(|(_, us)| us.ln()).filter(|log| log.is_finite()))
    };
    let mut ceilings = Vec::new();
    for cases in series.into_values() {
        // A few replicates of one case often agree by chance; those of a whole series seldom do.
        let deviations = cases.iter().filter_map(|case| stats::stddev(&logs(case)));
        let typical = Sorted::new(deviations.collect()).median().unwrap_or_default();
        ceilings.extend(cases.into_iter().filter_map(|case| {
            let is_assumed =
                case.times_us.len() < MIN_REPLICATES && case.key.message_bytes <= SMALL_BYTES;
            let assumed = if is_assumed { ASSUMED_SMALL_DEVIATION } else { 0.0 };
            let deviation = robust_deviation(logs(case)).max(typical).max(assumed);
            let factor = (DEVIATIONS * deviation).exp().max(1.0 + MIN_MARGIN_PERCENT / 100.0);
            Some(Ceiling { key: &case.key, max_us: case.median_us? * factor })
        }));
    }
    ceilings
}

/// A standard deviation from the median absolute deviation, which one bad launch does not widen.
fn robust_deviation(values: Vec<f64>) -> f64 {
    const NORMAL_SCALE: f64 = 1.4826;
    let median = Sorted::new(values.clone()).median().unwrap_or_default();
    let distances = values.into_iter().map(|value| (value - median).abs());
    NORMAL_SCALE * Sorted::new(distances.collect()).median().unwrap_or_default()
}

/// Without the size. Skipped cases count, since a limit must not select them.
fn distinguishing_columns(cases: &[Measured]) -> Vec<Column> {
    let cells = Vec::from_iter(cases.iter().map(|case| case.key.cells()));
    let varies = |at: usize| cells.iter().any(|own| own[at] != cells[0][at]);
    let columns = Column::all().filter(|&column| column != Column::MESSAGE_BYTES);
    columns
        .filter(|column| ALWAYS_WRITTEN.contains(&column.name()) || varies(column.index()))
        .collect()
}

/// In a range of sizes the time limits the largest message, and the bandwidth the smallest.
fn expectation(cells: &[(Column, String)], range: &[Ceiling]) -> Expectation {
    let [first, last] = [range[0].key, range[range.len() - 1].key];
    let sizes = match range {
        [_] => Vec::from_iter(
            first.if_sized(Condition::Is(Column::MESSAGE_BYTES, first.message_bytes.to_string())),
        ),
        _ => {
            vec![Condition::FromBytes(first.message_bytes), Condition::ToBytes(last.message_bytes)]
        }
    };
    let columns = cells.iter().map(|(column, cell)| Condition::Is(*column, cell.clone()));
    let busbw = |ceiling: &Ceiling| ceiling.key.busbw_gb_per_s(ceiling.max_us);
    let floors = range.iter().map(busbw).collect::<Option<Vec<_>>>().filter(|_| range.len() > 1);
    let floor = floors.into_iter().flatten().reduce(f64::min).filter(|&floor| floor > 0.0);
    Expectation {
        selector: columns.chain(sizes).collect(),
        min_busbw_gb_per_s: floor.map(three_digits),
        max_us: range.iter().map(|ceiling| ceiling.max_us).reduce(f64::max).map(three_digits),
        ..Expectation::default()
    }
}

fn three_digits(value: f64) -> f64 {
    format!("{value:.2e}").parse().expect("a formatted number")
}
