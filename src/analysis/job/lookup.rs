//! Finds the series of a run that tells the time of a call.

use std::collections::{BTreeMap, HashMap};

use super::price::{self, Price, ReplicateTimes};
use crate::analysis::curve::{CurvePoint, SizeCurve};
use crate::analysis::{self, CaseSummary};
use crate::model::units::exact_size;
use crate::model::{CaseId, CaseKey, Op, ReplicateRow, Status, text};
use crate::plan::JobCall;

/// The columns in which a series may differ from a call, where the run has no better one. A
/// difference further down the list is preferred to any above it.
const SUBSTITUTES: [&str; 10] = [
    "placement",
    "submit",
    "width",
    "replays",
    "buffers",
    "bench_mode",
    "dtype",
    "redop",
    "in_place",
    "root",
];
/// Compared in other ways than cell by cell.
const APART: [&str; 4] = ["variant", "topology_tier", "group", "message_bytes"];

/// The series of one variant of a run.
pub struct PriceList<'a> {
    pub variant: &'a str,
    /// By op and number of devices.
    series: BTreeMap<(Op, u32), Vec<ListedSeries<'a>>>,
    replicates: &'a [ReplicateRow],
    by_case: std::cell::OnceCell<HashMap<CaseId, Vec<&'a ReplicateRow>>>,
    grid_shape: &'a [u32],
}

struct ListedSeries<'a> {
    /// By rising size.
    cases: Vec<&'a CaseSummary>,
    curve: SizeCurve,
}

#[derive(Debug)]
pub enum Unpriced {
    /// The run has the case, but no time for it.
    NotOk { status: Status, reason: String },
    /// Why no series has the call's size.
    NotMeasured(String),
    /// Why the user must choose between series.
    Ambiguous(String),
}

impl std::fmt::Display for Unpriced {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::NotOk { status, reason } => write!(f, "{status}: {reason}"),
            Self::NotMeasured(cause) | Self::Ambiguous(cause) => f.write_str(cause),
        }
    }
}

impl ListedSeries<'_> {
    fn key(&self) -> &CaseKey {
        &self.cases[0].key
    }

    fn case(&self, bytes: u64) -> Option<&CaseSummary> {
        let at = self.cases.binary_search_by_key(&bytes, |case| case.key.message_bytes).ok()?;
        Some(self.cases[at])
    }

    fn range(&self) -> Option<[u64; 2]> {
        Some([self.curve.points.first()?.bytes, self.curve.points.last()?.bytes])
    }

    fn covers(&self, bytes: u64) -> bool {
        self.case(bytes).is_some()
            || self.range().is_some_and(|[from, to]| (from..=to).contains(&bytes))
    }
}

/// How a series differs from a call. The least is the best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Distance {
    /// The call's splits, overlap or ranks that the series lacks.
    lacking: usize,
    substitutes: [bool; SUBSTITUTES.len()],
    has_other_element_size: bool,
    /// A call that states no tier runs on the first ranks, which span the innermost tier.
    tier: std::cmp::Reverse<Option<u32>>,
}

impl<'a> PriceList<'a> {
    /// One for each variant among the cases, in their order.
    pub fn all(
        cases: impl IntoIterator<Item = &'a CaseSummary>,
        replicates: &'a [ReplicateRow],
        grid_shape: &'a [u32],
    ) -> Vec<Self> {
        let (mut lists, mut places) = (Vec::new(), HashMap::new());
        let mut series = BTreeMap::<CaseKey, Vec<_>>::new();
        for case in cases {
            places.entry(&case.key.variant).or_insert_with(|| {
                let (series, by_case) = Default::default();
                lists.push(Self {
                    variant: &case.key.variant,
                    series,
                    replicates,
                    by_case,
                    grid_shape,
                });
                lists.len() - 1
            });
            series.entry(case.key.series()).or_default().push(case);
        }
        for (key, mut cases) in series {
            let Some(collective) = key.collective() else { continue };
            cases.sort_by_key(|case| case.key.message_bytes);
            let alike = lists[places[&key.variant]].series.entry((collective.op, key.num_devices));
            alike.or_default().push(ListedSeries { curve: SizeCurve::new(&cases), cases });
        }
        lists
    }

    pub fn price(&self, call: &JobCall) -> Result<Price, Unpriced> {
        let bytes = call.key.message_bytes;
        let alike = self.series.get(&(call.op, call.key.num_devices)).into_iter().flatten();
        let fitting =
            Vec::from_iter(alike.filter_map(|it| Some((self.distance(call, it.key())?, it))));
        let covering = || fitting.iter().filter(|(_, series)| series.covers(bytes));
        let Some(least) = covering().map(|(distance, _)| distance).min() else {
            let series = Vec::from_iter(fitting.iter().map(|&(_, series)| series));
            return Err(Unpriced::NotMeasured(self.why_not_measured(call, &series)));
        };
        let best = Vec::from_iter(covering().filter(|it| it.0 == *least).map(|it| it.1));
        let without_group =
            |series: &ListedSeries| CaseKey { group: None, ..series.key().series() };
        if let Some(other) =
            best.iter().find(|other| without_group(other) != without_group(best[0]))
        {
            let columns = differences(&without_group(best[0]), &without_group(other));
            let choices = columns.map(|(column, own, other)| {
                format!("--where {column}={own} or --where {column}={other}")
            });
            let choices = text::join(choices.take(1), "");
            return Err(Unpriced::Ambiguous(format!("several series fit; choose with {choices}")));
        }
        // What is left are the groups of a placement, and a step waits for the slowest.
        let prices = best.into_iter().map(|series| self.price_on(series, call));
        let prices = prices.collect::<Result<Vec<_>, _>>()?;
        Ok(prices
            .into_iter()
            .max_by(|a, b| a.us.total_cmp(&b.us))
            .expect("one has the least distance"))
    }

    /// `None` if the series measures something else.
    fn distance(&self, call: &JobCall, series: &CaseKey) -> Option<Distance> {
        let (mut lacking, mut substitutes) = (0, [false; SUBSTITUTES.len()]);
        let plain =
            CaseKey { op: series.op, num_devices: series.num_devices, ..CaseKey::default() };
        let special = Vec::from_iter(compared(&plain, series).map(|(column, ..)| column));
        for (column, ..) in compared(&call.key, series) {
            match SUBSTITUTES.iter().position(|&it| it == column) {
                Some(at) => substitutes[at] = true,
                None if special.contains(&column) => return None,
                None => lacking += 1,
            }
        }
        if call.key.topology_tier.is_some_and(|tier| series.topology_tier != Some(tier)) {
            return None;
        }
        // Other ranks tell the time of spread ones only if they cross the same links.
        if let Some(ends) = call.spread_ranks()
            && (call.key.rank_stride, call.key.rank_list) != (series.rank_stride, series.rank_list)
            && series.topology_tier.is_none_or(|tier| self.tier_of(ends) != Some(tier))
        {
            return None;
        }
        Some(Distance {
            lacking,
            substitutes,
            has_other_element_size: series.dtype.bytes() != call.key.dtype.bytes(),
            tier: std::cmp::Reverse(series.topology_tier),
        })
    }

    /// The outermost axis of the run's grid on which two ranks differ, if the grid has them.
    fn tier_of(&self, [first, last]: [u32; 2]) -> Option<u32> {
        let block =
            |axis: usize| self.grid_shape[axis..].iter().map(|&it| u64::from(it)).product::<u64>();
        let (first, last) = (u64::from(first), u64::from(last));
        let differ = |axis: &usize| first / block(axis + 1) != last / block(axis + 1);
        (0..self.grid_shape.len()).filter(|_| last < block(0)).find(differ).map(|axis| axis as u32)
    }

    fn why_not_measured(&self, call: &JobCall, fitting: &[&ListedSeries]) -> String {
        let (op, ranks) = (call.op, text::count(call.key.num_devices, "rank"));
        let ranges = fitting.iter().filter_map(|series| series.range());
        if let Some(ends) = ranges.min_by_key(|ends| {
            ends.map(|end| end.abs_diff(call.key.message_bytes)).into_iter().min()
        }) {
            let [from, to] = ends.map(|bytes| exact_size(call.input_bytes_of(bytes)));
            let sizes =
                if from == to { format!("at {from}") } else { format!("from {from} to {to}") };
            return format!("the run has {op} on {ranks} only {sizes}");
        }
        let has_times = |all: &Vec<ListedSeries>| all.iter().any(|series| series.range().is_some());
        let measured = self.series.iter().filter(|((own, _), all)| *own == op && has_times(all));
        match Vec::from_iter(measured.map(|(&(_, count), _)| count)) {
            none if none.is_empty() => format!("the run has no time for {op}"),
            counts if counts.contains(&call.key.num_devices) => {
                format!(
                    "the run has {op} on {ranks} only for another tier, group, splits or overlap"
                )
            }
            counts => format!("the run has {op} only with num_devices {}", text::some_of(counts)),
        }
    }

    fn price_on(&self, series: &ListedSeries, call: &JobCall) -> Result<Price, Unpriced> {
        let (bytes, points) = (call.key.message_bytes, &series.curve.points);
        let substitutes = compared(&call.key, series.key()).map(|(column, _, measured)| {
            if measured.is_empty() {
                format!("no {column}")
            } else {
                format!("{column} {measured}")
            }
        });
        let mut price = Price {
            key: CaseKey { message_bytes: bytes, ..series.key().clone() },
            us: 0.0,
            replicates: ReplicateTimes::new(),
            measured_bytes: [bytes; 2],
            interpolation: None,
            cliff: None,
            substitutes: substitutes.collect(),
            gap: None,
        };
        if let Some(case) = series.case(bytes) {
            let (status, reason) = (case.figures.status, &case.figures.reason);
            // An in-place call on one rank does nothing, and may take no time at all.
            let zero = case.figures.median_us.filter(|_| status == Status::Ok);
            let us = CurvePoint::of(case).map(|point| point.us).or(zero);
            price.us = us.ok_or_else(|| Unpriced::NotOk { status, reason: reason.clone() })?;
            price.replicates = self.times(series, bytes);
            let at = points.binary_search_by_key(&bytes, |point| point.bytes);
            price.cliff = at.ok().and_then(|at| series.curve.cliff_beside(at));
            return Ok(price);
        }
        let found = series.curve.interpolate(bytes).expect("the series covers the size");
        let ends = [found.below, found.below + 1].map(|at| points[at].bytes);
        let [below, above] = ends.map(|bytes| self.times(series, bytes));
        let inside = series.cases.partition_point(|case| case.key.message_bytes <= ends[0]);
        let gap = Some(series.cases[inside]).filter(|case| case.key.message_bytes < ends[1]);
        Ok(Price {
            us: found.us,
            replicates: price::weighted_sum(
                [(1.0 - found.weight, &below), (found.weight, &above)].into_iter(),
            ),
            measured_bytes: ends,
            interpolation: Some(found),
            cliff: found.cliff,
            gap: gap.map(price::describe_gap),
            ..price
        })
    }

    fn times(&self, series: &ListedSeries, bytes: u64) -> ReplicateTimes {
        let by_case = self.by_case.get_or_init(|| analysis::by_case(self.replicates));
        let rows =
            series.case(bytes).and_then(|case| by_case.get(&case.case_id)).into_iter().flatten();
        let good = rows.filter(|row| row.status == Status::Ok);
        good.filter_map(|row| Some((row.replicate, row.median_us?))).collect()
    }
}

/// Each column in which two keys differ, with both cells.
fn differences(
    a: &CaseKey,
    b: &CaseKey,
) -> impl Iterator<Item = (&'static str, String, String)> + use<> {
    let cells = CaseKey::COLUMNS.into_iter().zip(a.cells()).zip(b.cells());
    cells.map(|((column, a), b)| (column, a, b)).filter(|(_, a, b)| a != b)
}

/// Those differences that make two series measure different things.
pub(super) fn compared(
    a: &CaseKey,
    b: &CaseKey,
) -> impl Iterator<Item = (&'static str, String, String)> + use<> {
    // The planner chooses the size of the matmul where a call states none.
    let any_size = a.matmul_size.is_none();
    differences(a, b).filter(move |(column, ..)| {
        !(APART.contains(column) || any_size && *column == "matmul_size")
    })
}
