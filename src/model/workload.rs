//! The work that one rank does for a case.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::enums::{Buffers, Dtype, Formulation, Op, Redop, Submit};
use super::splits::Splits;
use super::text;

/// One collective call, as a back end needs to know it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Collective {
    pub op: Op,
    pub dtype: Dtype,
    /// `None` where the op reduces nothing.
    pub redop: Option<Redop>,
    pub in_place: bool,
    pub ranks: u32,
    /// Counted within the group. 0 where the op has none.
    pub root: u32,
    /// `Even` for every op but all_to_all.
    pub splits: Splits,
    /// Whether an even all_to_all calls `HcclAlltoAll`, and not `HcclAlltoAllV`.
    pub hccl_alltoall: bool,
    pub message_bytes: u64,
}

impl Collective {
    /// Out of place and without a size. If the op reduces, it sums.
    pub fn new(op: Op, dtype: Dtype, ranks: u32) -> Self {
        let redop = op.reduces().then_some(Redop::Sum);
        Self {
            op,
            dtype,
            redop,
            in_place: false,
            ranks,
            root: 0,
            splits: Splits::Even,
            hccl_alltoall: false,
            message_bytes: 0,
        }
    }
}

/// A stack of matrix products that share an input, each with its own weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Projection {
    pub dtype: Dtype,
    pub formulation: Formulation,
    pub tokens: u32,
    pub layers: u32,
    pub in_features: u32,
    pub out_features: u32,
    pub input_stride_factor: u32,
}

/// "linear, 8 tokens, 43 layers of 4096 to 1024, stride factor 8".
impl Display for Projection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { formulation, in_features, out_features, input_stride_factor, .. } = self;
        let (tokens, layers) =
            (text::count(self.tokens, "token"), text::count(self.layers, "layer"));
        write!(
            f,
            "{formulation}, {tokens}, {layers} of {in_features} to {out_features}, \
             stride factor {input_stride_factor}"
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Task {
    /// That many copies of the collective, each with its own buffers.
    Collectives(Collective, u32),
    Projection(Projection),
}

/// A task, and how it reaches the device. One submission is `replays` passes over the task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Workload {
    pub task: Task,
    pub submit: Submit,
    /// 1 outside graphs.
    pub replays: u32,
    pub buffers: Buffers,
    /// The side of the square matrices that a second stream multiplies meanwhile.
    pub matmul_size: Option<u32>,
}
