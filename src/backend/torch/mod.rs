//! Collectives through torch.distributed, as a job calls them. Each worker drives a Python process.

mod device;
mod probe;
mod python;
mod rendezvous;
mod unsupported;

use super::{Backend, Device, Peers, RankInfo, Result, Setup, Unavailable};
use crate::model::{Capabilities, Stack, text};

const DEFAULT_PYTHON: &str = "python3";
/// Facts of [`Device::used`], whose values are ops.
const EMULATED: &str = "torch_emulated";
const IN_PLACE_ONLY: &str = "torch_in_place_only";

pub struct Torch;

fn interpreter(setup: &Setup) -> &str {
    setup.python.as_deref().unwrap_or(DEFAULT_PYTHON)
}

impl Backend for Torch {
    fn probe(&self, setup: &Setup, stack: &mut Stack) -> Result<Capabilities, Unavailable> {
        probe::probe(setup, stack)
    }

    fn open(
        &self,
        setup: &Setup,
        info: RankInfo,
        peers: &mut dyn Peers,
    ) -> Result<Box<dyn Device>> {
        Ok(Box::new(device::TorchRank::open(setup, info, peers)?))
    }

    fn cautions(&self, nodes: &[Stack]) -> Vec<String> {
        let used = |fact| nodes.iter().find_map(|node| node.used.get(fact));
        let emulated = used(EMULATED).map(|ops| {
            format!(
                "gloo emulates {} by an all_reduce of the whole input, so its time is not that of \
                 the real op",
                text::join(ops, ", ")
            )
        });
        let in_place = used(IN_PLACE_ONLY).map(|_| {
            "torch.distributed has all_reduce, reduce and broadcast only in place, so their cases \
             time that call also where in_place is false"
                .into()
        });
        emulated.into_iter().chain(in_place).collect()
    }

    /// torch's NCCL needs the same to let ranks share a GPU.
    fn rank_variables(&self, rank_info: RankInfo) -> Vec<(String, String)> {
        super::nccl::Nccl.rank_variables(rank_info)
    }
}
