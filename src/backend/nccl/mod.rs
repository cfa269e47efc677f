//! NCCL on NVIDIA GPUs, through the CUDA driver alone.

mod algorithm;
mod cautions;
mod comm;
mod conf;
mod cublas;
mod cuda;
mod cupti;
mod device;
mod forced;
mod log;
mod network;
mod nvml;
mod plugins;
mod probe;
mod product_stream;
mod toolkit;
mod unsupported;

pub(super) use self::nvml::sensor;
pub use algorithm::has_lists_by_op;
pub use forced::{TUNED_OPS, allows, limits_channels};

use super::{Backend, Device, Peers, RankInfo, Result, Setup, Unavailable};
use crate::model::{Capabilities, CaseKey, Choice, Op, Operation, Stack, Traceable};

/// Calls a function of a library's table and turns its status into a fault that names it.
/// A `?` after the name is for a function that older releases lack.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr),*)) => {
        $library.check(stringify!($name), ($library.table.$name)($($argument),*))
    };
    ($library:expr, $name:ident?($($argument:expr),*)) => {
        match $library.table.$name {
            Some(function) => $library.check(stringify!($name), function($($argument),*)),
            None => Err($crate::backend::lacks(stringify!($name))),
        }
    };
}

use call;

pub struct Nccl;

impl Backend for Nccl {
    fn probe(&self, setup: &Setup, stack: &mut Stack) -> Result<Capabilities, Unavailable> {
        probe::probe(setup, stack)
    }

    fn open(
        &self,
        setup: &Setup,
        rank_info: RankInfo,
        peers: &mut dyn Peers,
    ) -> Result<Box<dyn Device>> {
        Ok(Box::new(device::Gpu::open(setup, rank_info, peers)?))
    }

    /// A collective of one rank is a copy, and sends and receives have no algorithm.
    fn traceable(&self, key: &CaseKey) -> Option<Traceable> {
        match key.op {
            Operation::Projection => Some(Traceable { has_items: false, kernels: None }),
            _ if key.num_devices == 1 => None,
            Operation::Collective(op) => Some(Traceable {
                has_items: !matches!(op, Op::AllToAll | Op::SendRecv | Op::Gather | Op::Scatter),
                kernels: Some(key.workload().launches()),
            }),
        }
    }

    fn unused_settings(&self, node: &Stack, choice: Choice) -> Vec<&'static str> {
        forced::unused(node, choice)
    }

    fn cautions(&self, nodes: &[Stack]) -> Vec<String> {
        nodes.iter().flat_map(cautions::of_node).collect()
    }

    /// NCCL refuses two ranks on one GPU unless their host IDs differ.
    fn rank_variables(&self, rank_info: RankInfo) -> Vec<(String, String)> {
        Vec::from_iter(
            (rank_info.crowding > 1)
                .then(|| ("NCCL_HOSTID".into(), format!("collplan-rank-{}", rank_info.rank))),
        )
    }
}
