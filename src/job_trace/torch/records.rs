//! Reads the host events that PyTorch records for one call.

use serde_json::Value;

use crate::job_trace::json::JsonValue;
use crate::job_trace::record::{CallKind, CallRecord, RankLayout};
use crate::model::Op;

/// The events of one call nest in this order. Each may be absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Layer {
    /// `_c10d_functional::all_reduce`, which only adds the dtype.
    Functional,
    /// `c10d::allreduce_`
    Dispatch,
    /// `record_param_comms`
    Parameters,
    /// `nccl:all_reduce` and the like. A kernel does the work.
    DeviceLibrary,
    /// `mpi:all_reduce`, which lasts as long as the call.
    Mpi,
    /// `gloo:all_reduce`, which lasts as long as the call, on a thread of gloo's.
    Gloo,
}

impl Layer {
    /// With the rest of the name.
    pub fn of(name: &str) -> Option<(Self, &str)> {
        if name == "record_param_comms" {
            return Some((Self::Parameters, ""));
        }
        let (prefix, rest) = name.split_once(':')?;
        match (prefix, rest.strip_prefix(':')) {
            ("c10d", Some(op)) => kind(op).map(|_| (Self::Dispatch, op)),
            ("_c10d_functional", Some(op)) => kind(op).map(|_| (Self::Functional, op)),
            ("gloo", None) => Some((Self::Gloo, rest)),
            ("mpi", None) => Some((Self::Mpi, rest)),
            ("nccl" | "rccl" | "hccl" | "xccl" | "mccl" | "cncl" | "ucc", None) => {
                Some((Self::DeviceLibrary, rest))
            }
            _ => None,
        }
    }

    pub fn is_library(self) -> bool {
        self >= Self::DeviceLibrary
    }

    pub fn record(self, op: &str, args: JsonValue) -> CallRecord {
        match self {
            Self::Functional => {
                CallRecord { dtype: Arguments::of(args).dtype(0), ..CallRecord::default() }
            }
            Self::Dispatch => dispatch(kind(op), &Arguments::of(args)),
            Self::Parameters => parameters(args),
            Self::DeviceLibrary | Self::Mpi | Self::Gloo => library(kind(op), &Arguments::of(args)),
        }
    }
}

/// Each layer has its own spellings: `_allgather_base`, `all_gather_into_tensor_coalesced`,
/// `send 0->1`. `None` for what is no call, such as `wait` and `coalesced`.
fn kind(name: &str) -> Option<CallKind> {
    const PREFIXES: [(&str, CallKind); 11] = [
        ("allreduce", CallKind::Collective(Op::AllReduce)),
        ("sparseallreduce", CallKind::Collective(Op::AllReduce)),
        ("allgather", CallKind::Collective(Op::AllGather)),
        ("reducescatter", CallKind::Collective(Op::ReduceScatter)),
        ("alltoall", CallKind::Collective(Op::AllToAll)),
        ("broadcast", CallKind::Collective(Op::Broadcast)),
        ("reduce", CallKind::Collective(Op::Reduce)),
        ("gather", CallKind::Collective(Op::Gather)),
        ("scatter", CallKind::Collective(Op::Scatter)),
        ("send", CallKind::Send),
        ("recv", CallKind::Recv),
    ];
    let name = name.replace('_', "");
    if name.contains("barrier") {
        return Some(CallKind::Collective(Op::Barrier));
    }
    PREFIXES.iter().find(|(prefix, _)| name.starts_with(prefix)).map(|&(_, kind)| kind)
}

/// What `record_shapes` adds to an event: a list with an item for each argument.
struct Arguments<'a> {
    dims: Vec<Value>,
    types: Vec<String>,
    values: JsonValue<'a>,
}

impl<'a> Arguments<'a> {
    fn of(args: JsonValue<'a>) -> Self {
        let [dims, types, values] = args.fields(["Input Dims", "Input type", "Concrete Inputs"]);
        let (dims, types) = (dims.parse().unwrap_or_default(), types.parse().unwrap_or_default());
        Self { dims, types, values }
    }

    /// `None` unless the argument is one tensor.
    fn dtype(&self, argument: usize) -> Option<Box<str>> {
        let name = self.types.get(argument)?;
        (!name.is_empty() && !name.ends_with("List") && name != "Scalar").then(|| name[..].into())
    }

    /// The elements of each tensor of the argument. Empty where they are not recorded.
    fn tensors(&self, argument: usize) -> Vec<u64> {
        let elements = |dims: &Value| {
            dims.as_array()?
                .iter()
                .try_fold(1u64, |product, dim| product.checked_mul(dim.as_u64()?))
        };
        let tensors = self.dims.get(argument).and_then(|dims| match self.dtype(argument) {
            Some(_) => Some(vec![elements(dims)?]),
            None => dims.as_array()?.iter().map(elements).collect(),
        });
        tensors.unwrap_or_default()
    }

    fn list(&self, argument: usize) -> Vec<u64> {
        let values: Vec<String> = self.values.parse().unwrap_or_default();
        values.get(argument).and_then(|text| whole_list(text)).unwrap_or_default()
    }
}

fn total(tensors: &[u64]) -> Option<u64> {
    tensors.iter().copied().reduce(u64::saturating_add)
}

fn list_items(text: &str) -> impl Iterator<Item = &str> {
    text.trim_matches(['[', ']']).split(',').map(str::trim)
}

/// "[1, 2]". `None` for an empty list, and for a long one whose middle Kineto replaced by `...`.
fn whole_list<T: std::str::FromStr>(text: &str) -> Option<Vec<T>> {
    list_items(text).map(|item| item.parse().ok()).collect()
}

fn dispatch(kind: Option<CallKind>, arguments: &Arguments) -> CallRecord {
    let has_output = matches!(
        kind,
        Some(CallKind::Collective(
            Op::AllGather | Op::ReduceScatter | Op::AllToAll | Op::Gather | Op::Scatter
        ))
    );
    // Where there is an output, it is the first argument.
    let input = usize::from(has_output);
    let (outputs, inputs) = (arguments.tensors(0), arguments.tensors(input));
    let dtype = arguments.dtype(input);
    let (sent, received) = match (kind, &dtype) {
        (Some(CallKind::Collective(Op::AllToAll)), Some(_)) => {
            (arguments.list(4), arguments.list(3))
        }
        (Some(CallKind::Collective(Op::AllToAll)), None) => (inputs.clone(), outputs.clone()),
        _ => Default::default(),
    };
    CallRecord {
        kind,
        dtype,
        input: total(&inputs),
        output: total(&outputs),
        sent: sent.into(),
        received: received.into(),
        ..CallRecord::default()
    }
}

/// The arguments of a library's event are the input tensors.
fn library(kind: Option<CallKind>, arguments: &Arguments) -> CallRecord {
    let tensors = Vec::from_iter((0..arguments.dims.len()).flat_map(|at| arguments.tensors(at)));
    let record = CallRecord { kind, dtype: arguments.dtype(0), ..CallRecord::default() };
    match kind {
        // NCCL lists the rank's own part, and gloo all parts.
        Some(CallKind::Collective(Op::Scatter)) => {
            CallRecord { output: tensors.first().copied(), ..record }
        }
        _ => CallRecord { input: total(&tensors), ..record },
    }
}

fn parameters(args: JsonValue) -> CallRecord {
    let [name, dtype, input, output, size, ranks, stride, sent, received, to, from] =
        args.fields([
            "Collective name",
            "dtype",
            "In msg nelems",
            "Out msg nelems",
            "Group size",
            "Process Group Ranks",
            "Global rank stride",
            "In split size",
            "Out split size",
            "Dst Rank",
            "Src Rank",
        ]);
    let Some(kind) = kind(name.text()) else { return CallRecord::default() };
    let group_size = size.number().filter(|&size| size > 0);
    let stride = stride.number().filter(|&stride| stride > 0).map(RankLayout::Stride);
    CallRecord {
        kind: Some(kind),
        dtype: Some(dtype.text()).filter(|name| !name.is_empty()).map(Into::into),
        input: input.number(),
        output: output.number(),
        group_size,
        layout: stride.or_else(|| layout(ranks.text(), group_size?)),
        peer: to.number().or(from.number()),
        sent: whole_list(sent.text()).unwrap_or_default().into(),
        received: whole_list(received.text()).unwrap_or_default().into(),
        ..CallRecord::default()
    }
}

/// A shortened list still shows a stride, if its last rank agrees with it.
fn layout(ranks: &str, size: u32) -> Option<RankLayout> {
    if let Some(all) = whole_list(ranks) {
        return Some(RankLayout::of(all));
    }
    let head = Vec::from_iter(list_items(ranks).map_while(|rank| rank.parse::<u32>().ok()));
    let (first, last) = (*head.first()?, list_items(ranks).last()?.parse::<u32>().ok()?);
    let stride = last.checked_sub(first)?.checked_div(size - 1)?;
    Some(RankLayout::of(head)).filter(|layout| *layout == RankLayout::Stride(stride))
}
