//! Sorts a run's series into panels: those that belong in one plot and one table.

use std::collections::BTreeMap;

use super::naming::{self, Naming};
use super::plot::MOST_LINES;
use crate::analysis::{Baselines, CaseSummary, Series};
use crate::model::{CaseKey, Column};

const MOST_BARS: usize = 32;

/// The columns in which the lines of one plot may differ, in order of preference.
const LINE_COLUMNS: [&[&str]; 10] = [
    &["variant"],
    &["formulation"],
    &["buffers"],
    &["submit", "width", "replays"],
    &["group"],
    &["num_devices", "topology_tier", "placement"],
    &["in_place"],
    &["dtype"],
    &["bench_mode"],
    &["op", "redop", "in_place"],
];

pub struct Panel<'a> {
    /// What its series share.
    pub title: String,
    /// Each series with a label of what differs. A lone series has no label.
    pub series: Vec<(String, &'a Series<'a>)>,
}

impl<'a> Panel<'a> {
    pub fn all(all: &[&'a Series<'a>], baselines: Baselines, naming: Naming) -> Vec<Self> {
        let (lone, curves): (Vec<&Series>, Vec<_>) =
            all.iter().partition(|one| one.cases.len() == 1);
        // Each bar is drawn below that of its baseline.
        let by_baseline = grouped(&lone, |series| {
            let key = &series.cases[0].key;
            baselines.baseline(key).unwrap_or_else(|| key.cells())
        });
        let lone = by_baseline.concat();
        let by_op = grouped(&lone, |series| (series.key.op, series.key.bench_mode));
        let bars = if lone.len() <= MOST_BARS { vec![lone] } else { by_op };
        let lines = line_groups(&curves, baselines.column());
        let groups = lines.iter().map(|group| (group, MOST_LINES));
        let groups = groups.chain(bars.iter().map(|group| (group, MOST_BARS)));
        let panels = groups.flat_map(|(group, most)| {
            let parts = group.len().div_ceil(most);
            group.chunks(most).zip(1..).map(move |(series, part)| {
                let mut panel = Self::new(series, naming);
                panel.title.extend((parts > 1).then(|| format!(" ({part} of {parts})")));
                panel
            })
        });
        panels.collect()
    }

    fn new(series: &[&'a Series<'a>], naming: Naming) -> Self {
        let key = |series: &'a Series| -> &'a CaseKey {
            if let [only] = series.cases[..] { &only.key } else { &series.key }
        };
        let varying = naming::varying(series.iter().copied().map(key));
        Self {
            title: naming.rest(key(series[0]), &varying),
            series: series.iter().map(|&one| (naming.label(key(one), &varying), one)).collect(),
        }
    }

    pub fn has_curves(&self) -> bool {
        self.series[0].1.cases.len() > 1
    }

    pub fn has_figures(&self) -> bool {
        self.cases().any(|(_, case)| case.figures.median_us.is_some_and(|us| us > 0.0))
    }

    /// Each with its series' label.
    pub fn cases(&self) -> impl Iterator<Item = (&str, &'a CaseSummary)> + Clone {
        let series = self.series.iter();
        series.flat_map(|(label, one)| one.cases.iter().map(move |&case| (label.as_str(), case)))
    }
}

/// Groups by the first of [`LINE_COLUMNS`] that joins any two series. `speedup_over` is tried first.
fn line_groups<'a>(all: &[&'a Series<'a>], speedup_over: Column) -> Vec<Vec<&'a Series<'a>>> {
    let by = |columns: &[&str]| {
        grouped(all, |series| {
            let cells = Column::all().zip(series.key.cells());
            Vec::from_iter(cells.filter(|(column, _)| !columns.contains(&column.name())))
        })
    };
    let mut choices = LINE_COLUMNS;
    choices.sort_by_key(|columns| columns[0] != speedup_over.name());
    let found = choices.into_iter().map(by).find(|groups| groups.len() < all.len());
    found.unwrap_or_else(|| by(&[]))
}

/// In the order of their first members.
pub fn grouped<T: Copy, K: Ord>(items: &[T], key: impl Fn(T) -> K) -> Vec<Vec<T>> {
    let (mut places, mut groups) = (BTreeMap::new(), Vec::<Vec<T>>::new());
    for &item in items {
        let place = *places.entry(key(item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(item);
    }
    groups
}
