//! A sweep: a cross product of axes, with the effort to spend on each point.

use super::reader::Reader;
use super::shapes::Shapes;
use super::tree::Node;
use super::{limits, values};
use crate::model::{
    BenchMode, Buffers, Dtype, Effort, Op, Placement, Projection, Redop, Samples, SizeBasis,
    Submit, text,
};

/// Every axis is sorted and free of repeats.
#[derive(Clone, Debug, PartialEq)]
pub struct Sweep {
    pub ops: Vec<Op>,
    pub num_devices: Vec<u32>,
    /// `None` takes the first ranks, whatever tier they span.
    pub topology_tier: Vec<Option<u32>>,
    pub placement: Placement,
    /// `None` lets every pair meet.
    pub pair_rounds: Option<u32>,
    pub bytes_grid: Vec<u64>,
    pub size_basis: SizeBasis,
    pub max_total_bytes: Option<u64>,
    pub dtype: Vec<Dtype>,
    pub redop: Vec<Redop>,
    pub in_place: Vec<bool>,
    pub bench_mode: Vec<BenchMode>,
    pub submit: Vec<Submit>,
    pub width: Vec<u32>,
    pub replays: Vec<u32>,
    pub buffers: Vec<Buffers>,
    pub shapes: Shapes,
    pub effort: Effort,
}

/// One value of every axis but the size.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub op: Op,
    pub num_devices: u32,
    pub topology_tier: Option<u32>,
    pub placement: Placement,
    /// `None` outside pairs.
    pub pair_rounds: Option<u32>,
    pub dtype: Dtype,
    pub redop: Redop,
    pub in_place: bool,
    pub bench_mode: BenchMode,
    pub submit: Submit,
    pub width: u32,
    /// 1 outside graphs.
    pub replays: u32,
    pub buffers: Buffers,
    pub projection: Option<Projection>,
}

/// What the sweeps of one plan are read against.
pub(super) struct Context<'a> {
    pub tier_names: &'a [String],
    /// `None` where `grid_shape` is itself a mistake.
    pub tiers: Option<u32>,
    /// How many more values ranges may produce.
    pub room: u64,
}

impl Sweep {
    /// The defaults of schema 1. `num_devices` has none.
    pub(super) fn defaults() -> Self {
        Self {
            ops: vec![Op::AllReduce, Op::AllGather, Op::ReduceScatter, Op::AllToAll],
            num_devices: Vec::new(),
            topology_tier: vec![None],
            placement: Placement::First,
            pair_rounds: None,
            bytes_grid: (10..=29).map(|power| 1 << power).collect(),
            size_basis: SizeBasis::Message,
            max_total_bytes: None,
            dtype: vec![Dtype::Bf16],
            redop: vec![Redop::Sum],
            in_place: vec![false],
            bench_mode: vec![BenchMode::Event],
            submit: vec![Submit::Sequential],
            width: vec![1],
            replays: vec![1],
            buffers: vec![Buffers::Plain],
            shapes: Shapes::defaults(),
            effort: Effort::DEFAULT,
        }
    }

    /// Replaces what the table gives, and says whether that includes `num_devices`.
    pub(super) fn update(&mut self, table: &mut Reader, context: &mut Context) -> bool {
        set_axis(&mut self.ops, table.list("ops", |node, _| values::word(node)));
        set_axis(&mut self.dtype, table.list("dtype", |node, _| values::word(node)));
        set_axis(&mut self.redop, table.list("redop", |node, _| values::word(node)));
        set_axis(&mut self.in_place, table.list("in_place", |node, _| values::flag(node)));
        set_axis(&mut self.bench_mode, table.list("bench_mode", |node, _| values::word(node)));
        set_axis(&mut self.submit, table.list("submit", |node, _| values::word(node)));
        set_axis(&mut self.buffers, table.list("buffers", |node, _| values::word(node)));
        let mut counts = |key, most| table.list(key, |node, _| values::whole(node, 1..=most));
        set_axis(&mut self.width, counts("width", limits::WIDTH));
        set_axis(&mut self.replays, counts("replays", limits::REPLAYS));
        self.shapes.update(table);
        set_axis(
            &mut self.topology_tier,
            table.list("topology_tier", |node, _| context.tier(node).map(Some)),
        );

        let mut ranges = |key, read: fn(&Node) -> _| {
            let read = |node: &Node, diagnostics: &mut _| {
                values::value_or_range(node, diagnostics, &mut context.room, read)
            };
            table.list(key, read).map(|lists| lists.concat())
        };
        set_axis(&mut self.bytes_grid, ranges("bytes_grid", values::size));
        let ranks =
            ranges("num_devices", |node| values::whole(node, 1..=limits::RANKS).map(u64::from));
        let has_ranks = ranks.is_some();
        set_axis(
            &mut self.num_devices,
            ranks.map(|all| all.into_iter().map(|n| n as u32).collect()),
        );

        self.placement = table.value("placement", values::word).unwrap_or(self.placement);
        let pair_rounds = table.value("pair_rounds", |node| values::whole(node, 1..=limits::RANKS));
        self.pair_rounds = pair_rounds.or(self.pair_rounds);
        self.size_basis = table.value("size_basis", values::word).unwrap_or(self.size_basis);
        self.max_total_bytes =
            table.value("max_total_bytes", values::size).or(self.max_total_bytes);
        let effort = self.effort;
        self.effort = Effort {
            warmup: table
                .value("warmup", |node| values::whole(node, 0..=limits::CALLS))
                .unwrap_or(effort.warmup),
            samples: table.value("samples", samples).unwrap_or(effort.samples),
            max_time: table.value("max_time", values::duration).unwrap_or(effort.max_time),
            calls: table
                .value("calls", |node| values::whole(node, 1..=limits::CALLS))
                .unwrap_or(effort.calls),
        };
        has_ranks
    }

    /// The ops that need `num_devices`. Sorting puts the projection after them.
    pub(super) fn collectives(&self) -> &[Op] {
        self.ops.strip_suffix(&[Op::Projection]).unwrap_or(&self.ops)
    }

    /// How many points are collectives, and how many projections.
    fn counts(&self) -> [usize; 2] {
        let shared =
            [self.dtype.len(), self.bench_mode.len(), self.submit.len(), self.replays.len()];
        let count = |ops: usize, own: &[usize]| {
            shared.iter().chain(own).fold(ops, |product, &length| product.saturating_mul(length))
        };
        let of_collectives = [
            self.num_devices.len(),
            self.topology_tier.len(),
            self.redop.len(),
            self.in_place.len(),
            self.width.len(),
            self.buffers.len(),
        ];
        let ops = self.collectives().len();
        [count(ops, &of_collectives), count(self.ops.len() - ops, &self.shapes.lengths())]
    }

    /// The cases before deduplication.
    pub fn size(&self) -> u64 {
        let [collectives, projections] = self.counts();
        collectives.saturating_mul(self.bytes_grid.len()).saturating_add(projections) as u64
    }

    /// A projection has one case, which sends nothing.
    pub fn sizes(&self, point: &Point) -> &[u64] {
        if point.projection.is_some() { &[0] } else { &self.bytes_grid }
    }

    pub fn points(&self) -> impl Iterator<Item = Point> {
        let [collectives, projections] = self.counts();
        let collectives = (0..collectives).map(|mut rest| Point {
            op: digit(self.collectives(), &mut rest),
            num_devices: digit(&self.num_devices, &mut rest),
            topology_tier: digit(&self.topology_tier, &mut rest),
            placement: self.placement,
            pair_rounds: self.pair_rounds.filter(|_| self.placement == Placement::Pairs),
            redop: digit(&self.redop, &mut rest),
            in_place: digit(&self.in_place, &mut rest),
            width: digit(&self.width, &mut rest),
            buffers: digit(&self.buffers, &mut rest),
            ..self.shared_axes(&mut rest)
        });
        collectives.chain((0..projections).map(|mut rest| {
            let point = self.shared_axes(&mut rest);
            Point { projection: Some(self.shapes.pick(point.dtype, &mut rest)), ..point }
        }))
    }

    /// Takes the axes that all ops have out of a point's number. The rest is as for a projection.
    fn shared_axes(&self, rest: &mut usize) -> Point {
        let (submit, replays) = (digit(&self.submit, rest), digit(&self.replays, rest));
        Point {
            dtype: digit(&self.dtype, rest),
            bench_mode: digit(&self.bench_mode, rest),
            submit,
            replays: if submit == Submit::Graph { replays } else { 1 },
            op: Op::Projection,
            num_devices: 1,
            topology_tier: None,
            placement: Placement::First,
            pair_rounds: None,
            redop: Redop::Sum,
            in_place: false,
            width: 1,
            buffers: Buffers::Plain,
            projection: None,
        }
    }
}

/// Takes one value of the axis out of a point's number.
pub(super) fn digit<T: Copy>(axis: &[T], rest: &mut usize) -> T {
    let value = axis[*rest % axis.len()];
    *rest /= axis.len();
    value
}

pub(super) fn set_axis<T: Ord>(axis: &mut Vec<T>, given: Option<Vec<T>>) {
    if let Some(given) = given {
        *axis = given;
        axis.sort_unstable();
        axis.dedup();
    }
}

fn samples(node: &Node) -> Result<Samples, super::diagnostics::Diagnostic> {
    if values::text(node)?.trim().eq_ignore_ascii_case("auto") {
        return Ok(Samples::AUTO);
    }
    let count = values::whole(node, 1..=limits::SAMPLES);
    count
        .map(Samples::exactly)
        .map_err(|diagnostic| node.origin.diagnostic(diagnostic.message + ", nor \"auto\""))
}

impl Context<'_> {
    /// A tier by its number or by one of `tier_names`.
    pub fn tier(&self, node: &Node) -> Result<u32, super::diagnostics::Diagnostic> {
        values::parsed(node, |text| {
            let named = self.tier_names.iter().position(|name| name.eq_ignore_ascii_case(text));
            match (text.parse::<u32>().ok().or(named.map(|tier| tier as u32)), self.tiers) {
                (Some(tier), Some(tiers)) if tier >= tiers => Err(format!(
                    "there is no tier {tier}: the grid has tiers 0 to {}, one for each axis of `grid_shape`",
                    tiers - 1
                )),
                (Some(tier), _) => Ok(tier),
                (None, _) => {
                    Err(match text::nearest(text, self.tier_names.iter().map(String::as_str)) {
                        Some(name) => format!("unknown tier `{text}`; did you mean `{name}`?"),
                        None => {
                            format!("`{text}` is neither a tier's number nor one of `tier_names`")
                        }
                    })
                }
            }
        })
    }
}
