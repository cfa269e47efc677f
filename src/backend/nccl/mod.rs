//! NCCL on NVIDIA GPUs, through the CUDA driver alone.

mod comm;
mod conf;
mod cublas;
mod cuda;
mod cupti;
mod device;
mod gaps;
mod nvml;
mod probe;
mod toolkit;
mod trace;

use super::{Backend, Call, Device, Lack, Peers, Seat, Setup};
use crate::model::{CaseKey, Offer, Stack, Traceable};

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
    fn probe(&self, setup: &Setup, stack: &mut Stack) -> Result<Offer, Lack> {
        probe::probe(setup, stack)
    }

    fn open(&self, setup: &Setup, seat: Seat, peers: &mut dyn Peers) -> Call<Box<dyn Device>> {
        Ok(Box::new(device::Gpu::open(setup, seat, peers)?))
    }

    fn traceable(&self, key: &CaseKey) -> Option<Traceable> {
        trace::traceable(key)
    }

    /// NCCL refuses two ranks on one GPU unless it takes them to be on different hosts.
    fn rank_variables(&self, seat: Seat) -> Vec<(String, String)> {
        Vec::from_iter(
            (seat.crowding > 1)
                .then(|| ("NCCL_HOSTID".into(), format!("collplan-rank-{}", seat.rank))),
        )
    }
}
