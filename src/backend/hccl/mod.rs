//! HCCL on Ascend NPUs, through CANN's C libraries.

mod acl;
mod aclnn;
mod bus_ids;
mod chip;
mod comm;
mod dcmi;
mod device;
mod expansion;
mod forced;
mod install;
mod probe;
mod product_stream;
mod profiler;
mod super_pod;

use std::time::Duration;

pub use chip::Chip;
pub(super) use dcmi::open as sensor;
pub use profiler::RawProfile;

use super::{Backend, Device, Peers, RankInfo, Result, Setup, Unavailable};
use crate::model::{Capabilities, CaseKey, Choice, Operation, Stack, Submit, Traceable};

pub struct Hccl;

impl Backend for Hccl {
    fn probe(&self, setup: &Setup, stack: &mut Stack) -> Result<Capabilities, Unavailable> {
        probe::probe(setup, stack)
    }

    /// How many records a group, a graph or a single rank gives is not documented.
    fn traceable(&self, key: &CaseKey) -> Option<Traceable> {
        let is_product = key.op == Operation::Projection;
        let kernels = (!is_product && key.submit == Submit::Sequential).then_some(key.width);
        (is_product || key.num_devices > 1).then_some(Traceable { has_items: false, kernels })
    }

    /// By default HCCL stops waiting for its peers after 120 s. It rejects values outside this range.
    fn default_variables(&self, init_timeout: Duration) -> Vec<(String, String)> {
        let seconds = init_timeout.as_secs().clamp(120, 7200);
        vec![("HCCL_CONNECT_TIMEOUT".into(), seconds.to_string())]
    }

    fn unused_settings(&self, node: &Stack, choice: Choice) -> Vec<&'static str> {
        forced::unused(node, choice)
    }

    fn cautions(&self, nodes: &[Stack]) -> Vec<String> {
        super_pod::caution(nodes).into_iter().collect()
    }

    fn open(
        &self,
        setup: &Setup,
        rank_info: RankInfo,
        peers: &mut dyn Peers,
    ) -> Result<Box<dyn Device>> {
        Ok(Box::new(device::Npu::open(setup, rank_info, peers)?))
    }
}
