//! Checks the simulator's rule of interpolation against measured sizes that are off its grid.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::table_file::TableRow;
use crate::analysis::stats::Sorted;
use crate::model::hcom::RowKey;
use crate::model::text;
use crate::model::units::{exact_size, percent_change, stored};

/// A size whose error is larger needs a row of its own.
const TOLERANCE_PERCENT: f64 = 10.0;
/// An all_to_all rounds a power of two down, by less than this for each rank.
const ROUNDING_BYTES_PER_RANK: u64 = 16;

/// What the simulator would answer for a measured size, if its table had only the grid.
#[derive(Serialize)]
pub struct Prediction {
    pub table: &'static str,
    pub num_devices: u32,
    pub topology_tier: Option<u32>,
    pub message_bytes: u64,
    /// `None` outside the grid, where the simulator has no answer.
    pub predicted_us: Option<f64>,
    pub measured_us: f64,
    pub error_percent: Option<f64>,
    /// Whether the grid needs this size.
    pub add: bool,
}

/// For the `added` rows that are off the grid. The grid of a device count and tier is the sizes
/// that the table had before, if it keeps any of them, and else the powers of two.
pub fn predict(
    kept: &[TableRow],
    added: &[TableRow],
    replaced: &BTreeSet<RowKey>,
) -> Vec<Prediction> {
    let mut predictions = Vec::new();
    for added in added.chunk_by(|a, b| a.key.is_same_curve(&b.key)) {
        let first = RowKey { message_bytes: 0, ..added[0].key };
        let kept = &kept[kept.partition_point(|row| row.key < first)..];
        let kept = &kept[..kept.partition_point(|row| row.key.is_same_curve(&first))];
        let (grid, off_grid): (Vec<_>, Vec<_>) = added.iter().partition(|row| match kept {
            [] => is_power_of_two(&row.key),
            _ => replaced.contains(&row.key),
        });
        let points =
            kept.iter().chain(grid).filter_map(|row| Some((row.key.message_bytes as f64, row.us?)));
        let mut points = Vec::from_iter(points);
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        if points.len() > 1 {
            let curve = FittedLine::new(points);
            predictions.extend(
                off_grid.iter().filter_map(|row| Some(Prediction::new(row.key, row.us?, &curve))),
            );
        }
    }
    predictions
}

fn is_power_of_two(key: &RowKey) -> bool {
    let ranks = u64::from(key.num_devices);
    let is_rounded = key.table.contains("alltoall") && !ranks.is_power_of_two();
    let most = if is_rounded { ROUNDING_BYTES_PER_RANK * ranks } else { 1 };
    key.message_bytes.checked_next_power_of_two().is_some_and(|it| it - key.message_bytes < most)
}

impl Prediction {
    fn new(key: RowKey, measured_us: f64, line: &FittedLine) -> Self {
        let RowKey { table, num_devices, topology_tier, message_bytes } = key;
        let predicted_us = line.us(message_bytes as f64).map(stored);
        let error_percent = predicted_us.map(|us| stored((us / measured_us - 1.0) * 100.0));
        let add = error_percent.is_none_or(|error| error.abs() > TOLERANCE_PERCENT);
        Self {
            table,
            num_devices,
            topology_tier,
            message_bytes,
            predicted_us,
            measured_us,
            error_percent,
            add,
        }
    }
}

/// The errors of each device count and tier, and the sizes to add, in lines.
pub fn describe(predictions: &[Prediction]) -> String {
    if predictions.is_empty() {
        return "the simulator's interpolation is not checked, as no size is off its grid; \
                plans/atlas-a3-validate.toml measures such sizes, 272 B and 528 B among them"
            .into();
    }
    let key = |one: &Prediction| (one.table, one.num_devices, one.topology_tier);
    let curves = predictions.chunk_by(|a, b| key(a) == key(b)).map(describe_curve);
    let mut to_add = BTreeMap::<_, BTreeSet<_>>::new();
    for one in predictions.iter().filter(|one| one.add) {
        to_add.entry(one.table).or_default().insert(one.message_bytes);
    }
    let advice = match to_add.is_empty() {
        true => format!("every error is within {TOLERANCE_PERCENT}%, so there is no size to add"),
        false => format!(
            "add these sizes to your `bytes_grid`. The tables have them now, but without them the \
             simulator is over {TOLERANCE_PERCENT}% off:"
        ),
    };
    let to_add =
        to_add.iter().map(|(table, sizes)| format!("  {table}: [{}]", text::join(sizes, ", ")));
    let heading = "the error of the simulator's interpolation at sizes off its grid:".to_owned();
    text::join([heading].into_iter().chain(curves).chain([advice]).chain(to_add), "\n")
}

fn describe_curve(all: &[Prediction]) -> String {
    const WORST: usize = 3;
    let Prediction { table, num_devices, topology_tier, .. } = &all[0];
    let mut errors =
        Vec::from_iter(all.iter().filter_map(|it| Some((it.error_percent?, it.message_bytes))));
    errors.sort_by(|a, b| b.0.abs().total_cmp(&a.0.abs()));
    let median = Sorted::new(errors.iter().map(|(error, _)| error.abs()).collect()).median();
    let inside = median.map(|median| {
        let worst = errors.iter().take(WORST);
        let worst = worst
            .map(|&(error, bytes)| format!("{} at {}", percent_change(error), exact_size(bytes)));
        format!(
            "median {median:.1}% of {}, worst {}",
            text::count(errors.len(), "size"),
            text::join(worst, ", ")
        )
    });
    let outside = all.iter().filter(|one| one.predicted_us.is_none());
    let outside = Some(text::some_of(outside.map(|one| exact_size(one.message_bytes))));
    let outside =
        outside.filter(|sizes| !sizes.is_empty()).map(|sizes| format!("no answer at {sizes}"));
    let tier = topology_tier.map(|tier| format!(", tier {tier}")).unwrap_or_default();
    let found = text::join(inside.into_iter().chain(outside), "; ");
    format!("  {table}, {}{tier}: {found}", text::count(num_devices, "device"))
}

/// The simulator's `alpha_beta` rule: a least-squares line through all points, clamped between the
/// times of the two neighbours.
struct FittedLine {
    /// Bytes and microseconds, by size.
    points: Vec<(f64, f64)>,
    intercept: f64,
    slope: f64,
}

impl FittedLine {
    fn new(points: Vec<(f64, f64)>) -> Self {
        let mean = |of: &dyn Fn(&(f64, f64)) -> f64| {
            points.iter().map(of).sum::<f64>() / points.len() as f64
        };
        let (bytes, us) = (mean(&|it| it.0), mean(&|it| it.1));
        let slope = mean(&|it| (it.0 - bytes) * (it.1 - us)) / mean(&|it| (it.0 - bytes).powi(2));
        Self { intercept: us - slope * bytes, slope, points }
    }

    /// `None` outside the range of the points.
    fn us(&self, bytes: f64) -> Option<f64> {
        let above = self.points.partition_point(|point| point.0 < bytes);
        let (a, b) = (self.points[..above].last()?.1, self.points.get(above)?.1);
        Some((self.intercept + self.slope * bytes).clamp(a.min(b), a.max(b)))
    }
}

#[test]
fn the_line_is_clamped_between_the_neighbours() {
    // The line is 1.5 + bytes.
    let curve = FittedLine::new(vec![(0.0, 4.0), (10.0, 9.0), (20.0, 19.0), (30.0, 34.0)]);
    let predicted = [1.0, 15.0, 19.0, 31.0].map(|bytes| curve.us(bytes));
    assert_eq!(predicted, [Some(4.0), Some(16.5), Some(19.0), None]);
}
