//! Turns what a trace says of its calls into calls that a plan can state.

use std::collections::{BTreeMap, BTreeSet};

use super::dtypes::ElementType;
use super::record::{CallKind, CallRecord, Occurrences, RankLayout, RankTrace};
use crate::model::{Dtype, Op, Redop, text};

/// All of a call but its size and splits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallShape {
    pub op: Op,
    pub group: CallGroup,
    /// `None` for a barrier.
    pub dtype: Option<Dtype>,
    /// `None` for a sum, and where the op reduces nothing.
    pub redop: Option<Redop>,
    pub in_place: bool,
    pub is_uneven: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallGroup {
    pub size: u32,
    pub layout: RankLayout,
    /// What was taken because the trace does not tell.
    pub assumed: Option<&'static str>,
}

impl CallGroup {
    /// One more than its highest rank.
    pub fn span(&self) -> u32 {
        match &self.layout {
            RankLayout::Stride(stride) => stride.saturating_mul(self.size - 1).saturating_add(1),
            RankLayout::Listed(ranks) => ranks.last().map_or(0, |last| last.saturating_add(1)),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallSize {
    /// Of one rank's input.
    pub bytes: u64,
    /// As in [`CallRecord`]. Both are empty where the call is even.
    pub sent: Box<[u64]>,
    pub received: Box<[u64]>,
}

pub type Calls = BTreeMap<CallShape, BTreeMap<CallSize, Occurrences>>;

#[derive(Default)]
pub struct Resolved {
    pub calls: Calls,
    pub notes: BTreeSet<String>,
    /// How many calls are left out for each cause.
    pub left_out: BTreeMap<Omission, u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Omission {
    NoSize(Op),
    NoGroup,
    NoData,
    UnknownDtype(String),
}

impl Omission {
    pub fn note(&self, count: u64) -> String {
        let calls = text::count(count, "call");
        match self {
            Self::NoSize(op) => format!("Left out: {calls} of {op} with no size in the trace."),
            Self::NoGroup => format!("Left out: {calls} with no group in the trace."),
            Self::NoData => format!("Left out: {calls} with an empty input on this rank."),
            Self::UnknownDtype(name) => format!("Left out: {calls} of the unknown dtype {name}."),
        }
    }
}

pub fn resolve(trace: &RankTrace) -> Resolved {
    let (mut resolved, mut received) = (Resolved::default(), Calls::new());
    for (record, occurrences) in &trace.calls {
        let Some(kind) = record.kind else { continue };
        let calls = if kind == CallKind::Recv { &mut received } else { &mut resolved.calls };
        match call(kind, record, trace, &mut resolved.notes) {
            Ok((shape, size)) => {
                calls.entry(shape).or_default().entry(size).or_default().absorb(occurrences.clone())
            }
            Err(omission) => *resolved.left_out.entry(omission).or_default() += occurrences.count,
        }
    }
    // A send_recv is one send and one receive, so a rank that does both is not charged twice.
    for (shape, sizes) in received {
        for (size, receives) in sizes {
            let sends = resolved.calls.entry(shape.clone()).or_default().entry(size).or_default();
            sends.count = sends.count.max(receives.count);
            sends.times_us.extend(receives.times_us);
        }
    }
    resolved
}

fn call(
    kind: CallKind,
    record: &CallRecord,
    trace: &RankTrace,
    notes: &mut BTreeSet<String>,
) -> Result<(CallShape, CallSize), Omission> {
    let op = match kind {
        CallKind::Collective(op) => op,
        CallKind::Send | CallKind::Recv => Op::SendRecv,
    };
    if op != Op::Barrier && record.input.or(record.output).or(record.part).is_none() {
        return Err(Omission::NoSize(op));
    }
    let group = if op == Op::SendRecv { pair(record, trace) } else { group(op, record, trace)? };
    let ranks = u64::from(group.size);
    let mut shape =
        CallShape { op, group, dtype: None, redop: None, in_place: false, is_uneven: false };
    if op == Op::Barrier {
        return Ok((shape, CallSize::default()));
    }

    let from_part =
        record.part.or(record.output.filter(|_| matches!(op, Op::ReduceScatter | Op::Scatter)));
    let elements = record
        .input
        .filter(|&input| input > 0)
        .or(from_part.map(|part| part.saturating_mul(ranks)));
    let elements = elements.or(record.input).ok_or(Omission::NoSize(op))?;
    let elements = match elements {
        0 if op == Op::AllToAll => {
            notes.insert(
                "Assumed: one element for each rank where this rank's all_to_all only receives."
                    .into(),
            );
            ranks
        }
        0 => return Err(Omission::NoData),
        elements => elements,
    };
    let element = element_type(op, record, notes)?;
    shape.dtype = Some(element.dtype);
    shape.redop = record.redop.filter(|&redop| op.reduces() && redop != Redop::Sum);
    // PyTorch and its ports have no other all_reduce.
    shape.in_place = op == Op::AllReduce && record.in_place.unwrap_or(true);
    if op.reduces() && record.redop.is_none() {
        notes.insert("Assumed: every reduction is a sum.".into());
    }

    let mut size =
        CallSize { bytes: elements.saturating_mul(element.bytes), ..CallSize::default() };
    if op == Op::AllToAll {
        let is_uneven = |splits: &[u64]| {
            splits.len() as u64 == ranks && splits.iter().any(|&it| it != splits[0])
        };
        let uneven =
            |splits: &[u64]| if is_uneven(splits) { splits.into() } else { Box::default() };
        (size.sent, size.received) = (uneven(&record.sent), uneven(&record.received));
        shape.is_uneven = !size.sent.is_empty() || !size.received.is_empty();
        if !shape.is_uneven
            && (record.output.is_some_and(|it| it != elements) || elements % ranks != 0)
        {
            notes.insert(
                "Assumed: an uneven all_to_all whose splits the trace lacks is even.".into(),
            );
        }
    }
    Ok((shape, size))
}

fn element_type(
    op: Op,
    record: &CallRecord,
    notes: &mut BTreeSet<String>,
) -> Result<ElementType, Omission> {
    let Some(name) = &record.dtype else {
        notes.insert(format!("Assumed: f32 for the calls of {op} whose dtype the trace lacks."));
        return Ok(ElementType { dtype: Dtype::F32, bytes: 4, is_substitute: false });
    };
    let element =
        ElementType::read(name).ok_or_else(|| Omission::UnknownDtype(text::mend_name(name)))?;
    if element.is_substitute {
        let (name, dtype) = (text::mend_name(name), element.dtype);
        notes.insert(format!(
            "Assumed: {name}, which plans lack, costs as the same bytes of {dtype}."
        ));
    }
    Ok(element)
}

/// The two ranks of a send or receive.
fn pair(record: &CallRecord, trace: &RankTrace) -> CallGroup {
    let distance = record.peer.zip(trace.rank).map(|(peer, rank)| peer.abs_diff(rank));
    let layout = (distance.filter(|&distance| distance > 0).map(RankLayout::Stride))
        .or(record.layout.clone().filter(|_| record.group_size == Some(2)))
        .or((trace.world_size == Some(2)).then_some(RankLayout::ADJACENT));
    let assumed = layout.is_none().then_some("the ranks are adjacent");
    CallGroup { size: 2, layout: layout.unwrap_or(RankLayout::ADJACENT), assumed }
}

fn group(op: Op, record: &CallRecord, trace: &RankTrace) -> Result<CallGroup, Omission> {
    let ratio = |whole: Option<u64>, part: Option<u64>| {
        let (whole, part) =
            whole.zip(part).filter(|&(whole, part)| part > 0 && whole % part == 0)?;
        u32::try_from(whole / part).ok()
    };
    let implied = match op {
        Op::AllGather => ratio(record.output, record.input),
        Op::ReduceScatter => ratio(record.input, record.output),
        Op::AllToAll => u32::try_from(record.sent.len().max(record.received.len())).ok(),
        _ => None,
    };
    let Some(size) = record.group_size.or(implied).filter(|&size| size > 0) else {
        let size = trace.world_size.ok_or(Omission::NoGroup)?;
        let is_only_size = !trace.groups.is_empty() && trace.groups.iter().all(|it| it.0 == size);
        let assumed = (size > 1 && !is_only_size).then_some("the world is the group");
        return Ok(CallGroup { size, layout: RankLayout::ADJACENT, assumed });
    };
    let of_that_size = Vec::from_iter(trace.groups.iter().filter(|group| group.0 == size));
    let layout = match (&record.layout, &of_that_size[..]) {
        _ if size == 1 || Some(size) == trace.world_size => Some(RankLayout::ADJACENT),
        (Some(layout), _) | (None, [(_, layout)]) => Some(layout.clone()),
        (None, _) => None,
    };
    let assumed = layout.is_none().then_some("the ranks are adjacent");
    Ok(CallGroup { size, layout: layout.unwrap_or(RankLayout::ADJACENT), assumed })
}
