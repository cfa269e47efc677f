//! HCCL on Ascend NPUs, through CANN's C libraries.

mod acl;
mod chip;
mod comm;
mod device;
mod install;
mod probe;
mod profiler;

pub use chip::Chip;

use super::{Backend, Call, Device, Lack, Peers, Seat, Setup};
use crate::model::{Offer, Stack};

pub struct Hccl;

impl Backend for Hccl {
    fn probe(&self, setup: &Setup, stack: &mut Stack) -> Result<Offer, Lack> {
        probe::probe(setup, stack)
    }

    fn open(&self, setup: &Setup, seat: Seat, peers: &mut dyn Peers) -> Call<Box<dyn Device>> {
        Ok(Box::new(device::Npu::open(setup, seat, peers)?))
    }
}
