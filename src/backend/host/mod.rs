//! Collectives between processes over shared memory. A device is a CPU.

mod barrier;
mod device;
mod element;
mod float16;
mod kernel;
mod product;
mod product_thread;
mod profiler;
mod program;
mod rewrite;
mod route;
mod shared;
mod stores;

pub(super) use self::product_thread::ProductThread;
pub(super) use self::rewrite::Rewrite;
use super::{Backend, Device, Fault, Peers, RankInfo, Result, Setup, Unavailable};
use crate::model::{Capabilities, DeviceKind, Stack, Unsupported, text};
use crate::system::{cpu, memory};

const MAX_RANKS: u32 = 256;

pub struct Host;

impl Backend for Host {
    fn probe(&self, setup: &Setup, stack: &mut Stack) -> Result<Capabilities, Unavailable> {
        // The collectives are collplan's own, so its version is that of the library.
        stack.versions.insert("collplan".into(), env!("CARGO_PKG_VERSION").into());
        cpu_capabilities(setup, stack, false, Unsupported::special_buffers("host"))
    }

    fn open(
        &self,
        _setup: &Setup,
        rank_info: RankInfo,
        peers: &mut dyn Peers,
    ) -> Result<Box<dyn Device>> {
        let thread = ProductThread::new(rank_info);
        cpu::pin(rank_info.device).map_err(|error| {
            Fault::Call(format!("pinning to CPU {}: {error}", rank_info.device))
        })?;
        let shared = shared::Shared::join(rank_info, peers)?;
        Ok(Box::new(device::HostDevice::new(rank_info, shared, thread)))
    }
}

/// For any back end whose ranks run on this node's CPUs.
pub(super) fn cpu_capabilities(
    setup: &Setup,
    stack: &mut Stack,
    crosses_nodes: bool,
    unsupported: Vec<Unsupported>,
) -> Result<Capabilities, Unavailable> {
    let cpus = super::choose_devices(setup, cpu::cores_first(), "CPU")?;
    if cpus.is_empty() {
        return Err(Unavailable::Unusable(
            "the kernel does not report which CPUs this process may use".into(),
        ));
    }
    stack.hardware.insert("cpu_model".into(), cpu::model());
    stack.hardware.insert("device_count".into(), cpus.len().to_string());
    stack.system.insert("rank_cpus".into(), text::number_list(cpus.iter().copied()));
    let device_kind = DeviceKind::Processes {
        max_ranks: MAX_RANKS,
        memory_bytes: usable_bytes()?,
        crosses_nodes,
    };
    Ok(Capabilities { devices: cpus, device_kind, unsupported })
}

/// A tenth of the free memory is left for page tables, the workers and the rest of the node.
pub(super) fn usable_bytes() -> Result<u64> {
    let available = memory::available_bytes();
    available
        .map(|bytes| bytes / 10 * 9)
        .ok_or_else(|| Fault::Call("/proc/meminfo gives no MemAvailable".into()))
}

#[cfg(test)]
mod tests;
