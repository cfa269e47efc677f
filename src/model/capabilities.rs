//! What a back end can run on this machine, as the planner needs to know it.

use serde::{Deserialize, Serialize};

use super::{BenchMode, Buffers, CaseKey, Dtype, Op, Redop, Submit};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Capabilities {
    /// The back end's numbers of the devices to use, in rank order. Never empty.
    pub devices: Vec<u32>,
    pub device_kind: DeviceKind,
    pub unsupported: Vec<Unsupported>,
}

/// How ranks relate to devices and to memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum DeviceKind {
    /// A rank has a device and that device's memory, listed here in the order of the devices.
    Accelerators { memory_bytes: Vec<u64> },
    /// Ranks are processes on the CPUs, and share the node's memory.
    Processes { max_ranks: u32, memory_bytes: u64, crosses_nodes: bool },
}

/// Cases that the back end cannot run: those that match every field that is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unsupported {
    pub op: Option<Op>,
    /// Only projections.
    pub products: bool,
    /// Only the cases with a product on a second stream.
    pub overlap: bool,
    /// Only the cases that ask for `HcclAlltoAll`.
    pub hccl_alltoall: bool,
    pub dtype: Option<Dtype>,
    pub redop: Option<Redop>,
    pub in_place: Option<bool>,
    pub bench_mode: Option<BenchMode>,
    pub num_devices: Option<u32>,
    /// `Graph` stands for both kinds of graph.
    pub submit: Option<Submit>,
    pub buffers: Option<Buffers>,
    /// Of the elements in one call.
    pub count_over: Option<u64>,
    pub reason: String,
    /// The back end has the feature, but something on this machine is broken, so the cases fail.
    pub broken: bool,
}

impl Unsupported {
    /// For a back end that has only plain buffers.
    pub fn special_buffers(backend: &str) -> Vec<Self> {
        let lacking = |buffers| Self {
            buffers: Some(buffers),
            reason: format!("the {backend} back end has no {buffers} buffers"),
            ..Self::default()
        };
        [Buffers::Library, Buffers::Registered, Buffers::Symmetric].map(lacking).into()
    }

    /// For every back end but `hccl`.
    pub fn hccl_alltoall() -> Self {
        let reason = "only the hccl back end can be told to call HcclAlltoAll".into();
        Self { hccl_alltoall: true, reason, ..Self::default() }
    }

    pub fn covers(&self, key: &CaseKey) -> bool {
        self.op.is_none_or(|op| key.op == op)
            && (!self.products || key.projection().is_some())
            && (!self.overlap || key.matmul_size.is_some())
            && self.dtype.is_none_or(|dtype| dtype == key.dtype && key.op != Op::Barrier)
            && (!self.hccl_alltoall || key.hccl_alltoall)
            && self.redop.is_none_or(|redop| Some(redop) == key.redop)
            && self.in_place.is_none_or(|in_place| in_place == key.in_place)
            && self.bench_mode.is_none_or(|mode| mode == key.bench_mode)
            && self.num_devices.is_none_or(|ranks| ranks == key.num_devices)
            && self
                .count_over
                .is_none_or(|most| key.collective().is_some_and(|it| it.count() > most))
            && self.submit.is_none_or(|submit| {
                submit == key.submit || submit == Submit::Graph && key.submit.is_graph()
            })
            && self.buffers.is_none_or(|buffers| buffers == key.buffers)
    }
}
