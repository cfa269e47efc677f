//! NCCL on NVIDIA GPUs, through the CUDA driver alone.

mod comm;
mod conf;
mod cublas;
mod cuda;
mod cupti;
mod device;
mod nvml;
mod probe;
mod toolkit;
mod trace;
mod unsupported;

use super::{Backend, Device, Peers, RankInfo, Result, Setup, Unavailable};
use crate::model::{Capabilities, CaseKey, Stack, Traceable};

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

    fn traceable(&self, key: &CaseKey) -> Option<Traceable> {
        trace::traceable(key)
    }

    /// NCCL refuses two ranks on one GPU unless it takes them to be on different hosts.
    fn rank_variables(&self, rank_info: RankInfo) -> Vec<(String, String)> {
        Vec::from_iter(
            (rank_info.crowding > 1)
                .then(|| ("NCCL_HOSTID".into(), format!("collplan-rank-{}", rank_info.rank))),
        )
    }
}
