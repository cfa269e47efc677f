//! HCCL on Ascend NPUs, through CANN's C libraries.

mod acl;
mod aclnn;
mod chip;
mod comm;
mod device;
mod install;
mod probe;
mod profiler;

pub use chip::Chip;

use super::{Backend, Call, Device, Lack, Peers, Seat, Setup};
use crate::model::{CaseKey, Offer, Op, Stack, Submit, Traceable};

pub struct Hccl;

impl Backend for Hccl {
    fn probe(&self, setup: &Setup, stack: &mut Stack) -> Result<Offer, Lack> {
        probe::probe(setup, stack)
    }

    /// How many records a group, a graph or a single rank gives is not documented.
    fn traceable(&self, key: &CaseKey) -> Option<Traceable> {
        let is_product = key.op == Op::Projection;
        let kernels = (!is_product && key.submit == Submit::Sequential).then_some(key.width);
        (is_product || key.num_devices > 1).then_some(Traceable { has_items: false, kernels })
    }

    fn open(&self, setup: &Setup, seat: Seat, peers: &mut dyn Peers) -> Call<Box<dyn Device>> {
        Ok(Box::new(device::Npu::open(setup, seat, peers)?))
    }
}
