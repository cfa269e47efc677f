//! A sweep: a cross product of axes, with the effort to spend on each point.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;

use super::context::ReadContext;
use super::key::{KeyTable, keys};
use super::kinds::{ValueKind, duration, flag, or_auto, size, tier, whole, word};
use super::limits;
use super::lists::{rank_axis, rank_list, splits, splits_axis};
use super::range::ranges;
use super::tree::TomlNode;
use crate::model::{
    BenchMode, Buffers, CaseKey, Dtype, Effort, Formulation, Op, Operation, Overlap, Placement,
    Projection, RankList, Redop, SizeBasis, Splits, Submit,
};

/// Declares each sweep key for both [`Sweep`], which holds its values, and [`Point`], which holds
/// one: `field: Type = [defaults], axis(kind) or single(kind), ops, options;`. For an op that
/// `ops` rejects, a point has the first default. The options apply to the point's hash.
macro_rules! sweep_keys {
    ($(
        $(#[doc = $doc:literal])+
        $field:ident: $type:ty = [$first:expr $(, $more:expr)*], $shape:ident($kind:expr),
        $ops:path $(, $option:ident($($argument:expr),*))*;
    )+) => {
        keys! {
            /// Every axis is sorted and has no repeats.
            struct Sweep {
                /// The collectives to time, or `projection`
                ops: Vec<Operation> = DEFAULT_OPS.map(Into::into).into(), axis(word());
                /// The ranks in the group; collectives need it
                num_devices: Vec<u32> = Vec::new(), ranges(|| whole(1, limits::RANKS));
                /// The sizes; K, M and G are powers of 1024
                bytes_grid: Vec<u64> = (10..=29).map(|power| 1 << power).collect(), ranges(size);
                $(
                    $(#[doc = $doc])+
                    $field: Vec<$type> = vec![$first $(, $more)*], $shape($kind),
                        applies_if(|sweep| sweep.ops.iter().copied().any($ops));
                )+
            }
        }

        keys! {
            /// One value of every axis but the size.
            struct Point {
                op: Operation = Op::AllReduce.into(), word(), required();
                num_devices: u32 = 1, whole(1, limits::RANKS), required();
                $($field: $type = $first, $kind $(, $option($($argument),*))*;)+
            }
        }

        impl Sweep {
            /// The points of one op at one `num_devices`.
            fn count(&self, op: Operation) -> usize {
                1usize $(.saturating_mul(if $ops(op) { self.$field.len() } else { 1 }))+
            }

            fn point(&self, op: Operation, num_devices: u32, mut index: usize) -> Point {
                Point {
                    op,
                    num_devices,
                    $($field: if $ops(op) { digit(&self.$field, &mut index) } else { $first },)+
                }
            }
        }
    };
}

const DEFAULT_OPS: [Op; 4] = [Op::AllReduce, Op::AllGather, Op::ReduceScatter, Op::AllToAll];

// The order of the keys is their order in the hash: add keys anywhere, but move none.
sweep_keys! {
    /// The outermost axis of the grid that the group spans, by number or name
    topology_tier: Option<u32> = [None], axis(tier().optional()), is_collective;
    /// The distance from one rank of the group to the next
    rank_stride: u32 = [1], axis(whole(1, limits::RANKS - 1)), is_collective;
    /// The ranks of the group, in place of `num_devices`; a list of lists gives a case for each
    ranks: Option<RankList> = [None], rank_axis(rank_list().optional()), is_collective;
    /// Which groups of that size are measured
    placement: Placement = [Placement::First], single(word()), is_collective;
    /// The most rounds of `pairs`
    pair_rounds: Option<u32> = [None], single(whole(1, limits::RANKS).optional()), is_collective;
    /// The type of the elements
    dtype: Dtype = [Dtype::Bf16], axis(word()), has_dtype;
    /// The reduction, for the ops that reduce
    redop: Redop = [Redop::Sum], axis(word()), Operation::has_size;
    /// The rank of the group on which broadcast and scatter start, and reduce and gather end
    root: u32 = [0], axis(whole(0, limits::RANKS - 1)), Operation::has_root;
    /// How all_to_all divides what a rank sends: weights, a matrix of them, or { skew, seed }
    splits: Splits = [Splits::Even], splits_axis(splits()), is_all_to_all;
    /// On HCCL, whether an even all_to_all calls HcclAlltoAll instead of HcclAlltoAllV
    hccl_alltoall: bool = [false], axis(flag()), is_all_to_all;
    /// Whether input and output share a buffer
    in_place: bool = [false], axis(flag()), Operation::has_size;
    /// `event` times single calls, `batch` calls back to back, and `kernel` asks the profiler
    bench_mode: BenchMode = [BenchMode::Event], axis(word()), is_any;
    /// How the calls of one submission reach the device
    submit: Submit = [Submit::Sequential], axis(word()), is_any;
    /// The collectives in one submission
    width: u32 = [1], axis(whole(1, limits::WIDTH)), is_collective;
    /// How often a graph is replayed in one submission
    replays: u32 = [1], axis(whole(1, limits::REPLAYS)), is_any;
    /// How the buffers are known to NCCL
    buffers: Buffers = [Buffers::Plain], axis(word()), Operation::has_size;
    /// `matmul` times the collective while a matrix product runs on a second stream
    overlap: Overlap = [Overlap::None], axis(word()), is_collective;
    /// The side of that product's square matrices; by default 4096, and 256 on CPUs
    matmul_size: Option<u32> = [None], axis(whole(1, limits::MATMUL_SIZE).optional()), is_collective;
    // The six keys of a projection are hashed as one value.
    /// Projection: a strided batched product, or a plain one
    formulation: Formulation = [Formulation::Batched, Formulation::Linear], axis(word()),
        is_projection, hashed_as("projection", |point| json!(point.projection()));
    /// Projection: the rows of the input
    tokens: u32 = [1, 8], axis(whole(1, limits::TOKENS)), is_projection, unhashed();
    /// Projection: the products in the stack
    layers: u32 = [43], axis(whole(1, limits::WIDTH)), is_projection, unhashed();
    /// Projection: the columns of the input
    in_features: u32 = [4096], axis(whole(1, limits::FEATURES)), is_projection, unhashed();
    /// Projection: the columns of the output
    out_features: u32 = [1024], axis(whole(1, limits::FEATURES)), is_projection, unhashed();
    /// Projection: input rows lie this many times in_features apart
    input_stride_factor: u32 = [8], axis(whole(1, limits::STRIDE_FACTOR)), is_projection, unhashed();
    /// `total` reads the sizes as nccl-tests does
    size_basis: SizeBasis = [SizeBasis::Message], single(word()), is_any;
    /// Larger cases are skipped
    max_total_bytes: Option<u64> = [None], single(size().optional()), is_any,
        hashed_as("max_total_bytes", |point| json!(point.max_total_bytes));
    // Released hashes do not tell the automatic effort from a plan that states its upper bounds.
    /// Untimed calls before a case; `auto` makes up to 20, and none before a long call
    warmup: Option<u32> = [None], single(or_auto(whole(0, limits::CALLS))), is_any,
        hashed_as("warmup", |point| json!(point.effort().warmup.most));
    /// Timings in each replicate; `auto` takes as many as the noise asks for
    samples: Option<u32> = [None], single(or_auto(whole(1, limits::SAMPLES))), is_any,
        hashed_as("samples", |point| json!(point.effort().samples.to_string()));
    /// The time that a case's warm-up, a batch, and its sampling may each take
    max_time: Option<Duration> = [None], single(duration().optional()), is_any,
        hashed_as("max_time_ns", |point| json!(point.effort().time_limit().as_nanos()));
    /// The calls in one `batch` sample; `auto` makes up to 20
    calls: Option<u32> = [None], single(or_auto(whole(1, limits::CALLS))), is_any,
        hashed_as("calls", |point| json!(point.effort().calls.most));
}

fn is_any(_: Operation) -> bool {
    true
}

fn is_collective(op: Operation) -> bool {
    op.collective().is_some()
}

fn has_dtype(op: Operation) -> bool {
    op != Op::Barrier
}

fn is_all_to_all(op: Operation) -> bool {
    op == Op::AllToAll
}

fn is_projection(op: Operation) -> bool {
    op == Operation::Projection
}

impl Sweep {
    /// Whether a matrix library does any of its work.
    pub fn multiplies_matrices(&self) -> bool {
        self.ops.contains(&Operation::Projection) || self.overlap.contains(&Overlap::Matmul)
    }

    fn lists_ranks(&self) -> bool {
        self.ranks != [None]
    }

    /// Where `ranks` is given, each point takes its count from there.
    fn device_counts(&self, op: Operation) -> &[u32] {
        if is_collective(op) && !self.lists_ranks() { &self.num_devices } else { &[1] }
    }

    /// A projection or a barrier has one case, which sends nothing.
    pub fn sizes(&self, op: Operation) -> &[u64] {
        if op.has_size() { &self.bytes_grid } else { &[0] }
    }

    /// The cases before duplicates are removed, or the length of its longest list if that is more.
    pub(super) fn size(&self) -> u64 {
        let of_op = |&op| {
            let lengths = [self.device_counts(op).len(), self.sizes(op).len()];
            lengths.into_iter().fold(self.count(op), usize::saturating_mul)
        };
        let cases = self.ops.iter().map(of_op).fold(0, usize::saturating_add);
        cases.max(self.bytes_grid.len()).max(self.num_devices.len()) as u64
    }

    pub fn points(&self) -> impl Iterator<Item = Point> {
        self.ops.iter().flat_map(move |&op| {
            self.device_counts(op).iter().flat_map(move |&devices| {
                (0..self.count(op)).map(move |index| self.point(op, devices, index).normalized())
            })
        })
    }
}

impl Point {
    /// Gives points that ask for the same measurement the same values.
    fn normalized(self) -> Self {
        let num_devices = self.ranks.map_or(self.num_devices, |list| list.ranks().len() as u32);
        let stride = self.ranks.map_or(Some(self.rank_stride), RankList::stride);
        Self {
            num_devices,
            matmul_size: self.matmul_size.filter(|_| self.overlap == Overlap::Matmul),
            rank_stride: stride.filter(|_| num_devices > 1).unwrap_or(1),
            ranks: self.ranks.filter(|_| stride.is_none()),
            pair_rounds: self.pair_rounds.filter(|_| self.placement == Placement::Pairs),
            hccl_alltoall: self.hccl_alltoall && self.splits == Splits::Even,
            replays: if self.submit.is_graph() { self.replays } else { 1 },
            ..self
        }
    }

    pub fn effort(&self) -> Effort {
        Effort::new([self.warmup, self.samples, self.calls], self.max_time)
    }

    /// The key of its cases on a group that spans `tier`, without a size.
    pub fn series(&self, tier: u32) -> CaseKey {
        let op = self.op.collective();
        let key = CaseKey {
            op: self.op,
            dtype: self.dtype,
            redop: op.is_some_and(Op::reduces).then_some(self.redop),
            root: self.root,
            splits: self.splits,
            hccl_alltoall: self.hccl_alltoall,
            in_place: self.in_place,
            buffers: self.buffers,
            num_devices: self.num_devices,
            rank_stride: self.rank_stride,
            rank_list: self.ranks,
            topology_tier: op.map(|_| tier),
            placement: self.placement,
            bench_mode: self.bench_mode,
            submit: self.submit,
            width: self.width,
            overlap: self.overlap,
            matmul_size: self.matmul_size,
            replays: self.submit.is_graph().then_some(self.replays),
            ..CaseKey::default()
        };
        self.projection().into_iter().fold(key, CaseKey::with_projection)
    }

    fn projection(&self) -> Option<Projection> {
        is_projection(self.op).then_some(Projection {
            dtype: self.dtype,
            formulation: self.formulation,
            tokens: self.tokens,
            layers: self.layers,
            in_features: self.in_features,
            out_features: self.out_features,
            input_stride_factor: self.input_stride_factor,
        })
    }
}

/// Takes one value of the axis out of a point's index.
fn digit<T: Clone>(axis: &[T], index: &mut usize) -> T {
    let value = axis[*index % axis.len()].clone();
    *index /= axis.len();
    value
}

fn axis<T: Ord + 'static>(kind: ValueKind<T>) -> ValueKind<Vec<T>> {
    kind.axis()
}

/// An axis that takes only one value.
fn single<T: 'static>(kind: ValueKind<T>) -> ValueKind<Vec<T>> {
    kind.map(|value| vec![value], |values| values.first())
}

pub fn kind() -> ValueKind<Vec<Sweep>> {
    let read = |node: &TomlNode, context: &mut ReadContext| {
        (!node.items().is_empty()).then(|| read_all(node.items(), context))
    };
    ValueKind { read: Box::new(read), ..Sweep::kind().any_number(usize::MAX) }
}

/// `ranks` replaces `num_devices` and `rank_stride`. The table's own keys win over inherited ones,
/// and must agree with each other.
pub(super) fn choose_ranks(sweep: &mut Sweep, table: &TomlNode, context: &mut ReadContext) {
    let has = |key| table.get(key).is_some();
    if has("num_devices") && !has("ranks") {
        sweep.ranks = vec![None];
    }
    if !sweep.lists_ranks() {
        return;
    }
    let counts = sweep.ranks.iter().flatten().map(|list| list.ranks().len() as u32);
    let is_read = !sweep.ranks.is_empty();
    if is_read && has("num_devices") && !BTreeSet::from_iter(counts).iter().eq(&sweep.num_devices) {
        context.conflict(
            table,
            "num_devices",
            "`ranks` lists another number; leave one of them out",
        );
    }
    if has("rank_stride") && sweep.rank_stride != [1] {
        context.conflict(
            table,
            "rank_stride",
            "it has no effect on `ranks`; leave one of them out",
        );
    }
    (sweep.num_devices, sweep.rank_stride) = (Vec::new(), vec![1]);
}

/// The top level's sweep keys are the defaults of the tables, and without tables the only sweep.
pub fn read_all(tables: &[TomlNode], context: &mut ReadContext) -> Vec<Sweep> {
    let (root, mut defaults) = (context.root, Sweep::default());
    defaults.update(root, context);
    choose_ranks(&mut defaults, root, context);
    let complete = |sweep: Sweep, table: &TomlNode, context: &mut ReadContext| {
        let gives = |key| [root, table].iter().any(|table| table.get(key).is_some());
        if !gives("num_devices") && !gives("ranks") && sweep.ops.iter().copied().any(is_collective)
        {
            let advice = "say how many ranks take part, such as `num_devices = 2`";
            context.missing(table, format!("`num_devices` is missing: {advice}"));
        }
        sweep
    };
    if tables.is_empty() {
        return vec![complete(defaults, root, context)];
    }
    let mut cases = 0u64;
    let sweeps = tables.iter().map(|table| {
        // Past the limit the tables are still checked, but from defaults that are cheap to copy.
        let start = if cases > limits::CASES { Sweep::default() } else { defaults.clone() };
        let mut sweep = start.read(table, context);
        choose_ranks(&mut sweep, table, context);
        cases = cases.saturating_add(sweep.size());
        complete(sweep, table, context)
    });
    sweeps.collect()
}
