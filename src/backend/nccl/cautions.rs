//! The cases in which NCCL runs well enough to give figures, but not as the user expects.

use super::algorithm::ForcedAlgorithm;
use super::log::TRANSPORTS;
use super::network::RDMA_DEVICES;
use super::plugins::{self, PLUGINS};
use crate::model::Stack;

pub fn of_node(node: &Stack) -> impl Iterator<Item = String> {
    let forced = ForcedAlgorithm::of(node).and_then(|forced| forced.caution());
    sockets(node).into_iter().chain(missing_plugins(node)).chain(forced).chain(mig(node))
}

fn sockets(node: &Stack) -> Option<String> {
    if !node.used.get(TRANSPORTS)?.contains("NET/Socket") || !node.system.contains_key(RDMA_DEVICES)
    {
        return None;
    }
    let asks = |name, is_sockets: fn(&str) -> bool| {
        let value = node.variable(name).filter(|value| is_sockets(value))?;
        Some(format!("{name}={value} asks for that."))
    };
    let cause = asks("NCCL_NET", |value| value.eq_ignore_ascii_case("socket"))
        .or_else(|| asks("NCCL_IB_DISABLE", |value| value != "0"));
    let cause = cause.as_deref().unwrap_or(
        "Check that the driver is loaded, the ports are active, the job has /dev/infiniband and \
         libibverbs, and NCCL_IB_HCA matches; NCCL_DEBUG=INFO puts NCCL's reason in logs/.",
    );
    Some(format!(
        "NCCL sent data over TCP sockets on a machine with InfiniBand or RoCE, so the times \
         between nodes are not those of that network. {cause}"
    ))
}

fn missing_plugins(node: &Stack) -> impl Iterator<Item = String> {
    plugins::KINDS.iter().filter_map(|&(kind, name)| {
        let value = node.variable(name)?;
        plugins::is_missing(kind, value, node.used.get(PLUGINS)?).then(|| {
            format!(
                "NCCL did not load the {kind} plugin that {name}={value} asks for, and ran \
                 without it. NCCL_DEBUG=INFO puts its reason in logs/."
            )
        })
    })
}

fn mig(node: &Stack) -> Option<String> {
    let is_partitioned = node.devices.iter().any(|device| device.model.contains(" MIG "));
    is_partitioned.then(|| {
        "A device is a MIG instance, which has only a part of its GPU and on which NVIDIA does \
         not support NCCL."
            .into()
    })
}
