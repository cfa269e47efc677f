//! What a trace says of one call, and of one rank. Every reader produces these.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::limits;
use crate::model::{Op, Redop};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CallKind {
    Collective(Op),
    Send,
    Recv,
}

/// Where the ranks of a group lie among all ranks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RankLayout {
    Stride(u32),
    Listed(Vec<u32>),
}

impl RankLayout {
    pub const ADJACENT: Self = Self::Stride(1);

    pub fn of(mut ranks: Vec<u32>) -> Self {
        ranks.sort_unstable();
        ranks.dedup();
        let mut strides = ranks.windows(2).map(|pair| pair[1] - pair[0]);
        let first = strides.next().unwrap_or(1);
        if strides.all(|stride| stride == first) {
            Self::Stride(first)
        } else {
            Self::Listed(ranks)
        }
    }
}

/// `None` and empty lists stand for what the trace does not tell.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallRecord {
    pub kind: Option<CallKind>,
    /// As the trace spells it.
    pub dtype: Option<Box<str>>,
    pub redop: Option<Redop>,
    pub in_place: Option<bool>,
    /// The elements of this rank's input.
    pub input: Option<u64>,
    /// The elements of this rank's output.
    pub output: Option<u64>,
    /// The elements for one peer, where the trace has these in place of the input.
    pub part: Option<u64>,
    pub group_size: Option<u32>,
    pub layout: Option<RankLayout>,
    /// The global rank at the other end of a send or receive.
    pub peer: Option<u32>,
    /// What an all_to_all sends to each rank, in any unit.
    pub sent: Box<[u64]>,
    /// What it receives from each rank, in any unit.
    pub received: Box<[u64]>,
}

impl CallRecord {
    /// Fills the gaps from another event of the same call. An event of another kind is a part of
    /// an emulation, such as gloo's all_reduce for a reduce_scatter, and gives only the dtype.
    pub fn completed_by(&self, other: &Self) -> Self {
        let (own, other) = (self.clone(), other.clone());
        let dtype = own.dtype.or(other.dtype);
        if own.kind.is_some_and(|kind| other.kind != Some(kind)) {
            return Self { dtype, ..own };
        }
        let either = |own: Box<[u64]>, other| if own.is_empty() { other } else { own };
        Self {
            kind: other.kind,
            dtype,
            redop: own.redop.or(other.redop),
            in_place: own.in_place.or(other.in_place),
            input: own.input.or(other.input),
            output: own.output.or(other.output),
            part: own.part.or(other.part),
            group_size: own.group_size.or(other.group_size),
            layout: own.layout.or(other.layout),
            peer: own.peer.or(other.peer),
            sent: either(own.sent, other.sent),
            received: either(own.received, other.received),
        }
    }
}

/// How often a call was made, and the durations that the trace has for it.
#[derive(Clone, Debug, Default)]
pub struct Occurrences {
    pub count: u64,
    pub times_us: Vec<f32>,
}

impl Occurrences {
    pub fn add(&mut self, time_us: Option<f32>) {
        self.count += 1;
        self.times_us.extend(time_us);
    }

    pub fn absorb(&mut self, other: Self) {
        self.count += other.count;
        self.times_us.extend(other.times_us);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TraceFormat {
    Torch,
    Ascend,
    NcclLog,
}

/// The calls of one file.
pub struct RankTrace {
    pub format: TraceFormat,
    pub rank: Option<u32>,
    pub world_size: Option<u32>,
    /// The size and layout of each group that this rank is in, where the trace lists them.
    pub groups: BTreeSet<(u32, RankLayout)>,
    pub steps: Option<u32>,
    pub calls: BTreeMap<CallRecord, Occurrences>,
    /// What was assumed or left out, in sentences.
    pub notes: BTreeSet<String>,
}

impl RankTrace {
    pub fn new(format: TraceFormat) -> Self {
        let (groups, calls, notes) = Default::default();
        Self { format, rank: None, world_size: None, groups, steps: None, calls, notes }
    }
}

pub fn check_limits(events: usize, distinct_calls: usize) -> io::Result<()> {
    let (limit, what) = if events > limits::EVENTS {
        (limits::EVENTS, "communication events and kernel launches")
    } else if distinct_calls > limits::DISTINCT_CALLS {
        (limits::DISTINCT_CALLS, "distinct calls")
    } else {
        return Ok(());
    };
    Err(io::Error::other(format!("it is over the limit of {limit} {what}; record fewer steps")))
}
