//! What a case asks of one rank.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::{Buffers, Collective, Dtype, Formulation, Submit, text};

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
    /// So many of the collective, each with its own buffers.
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
}
