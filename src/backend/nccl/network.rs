//! The node's InfiniBand and RoCE adapters, whether or not NCCL can use them.

use std::collections::BTreeSet;
use std::fs;

use crate::model::{Stack, text};

/// The name of the fact.
pub const RDMA_DEVICES: &str = "rdma_devices";

const INFINIBAND_PCI_CLASS: &str = "0x0207";

/// A container shows both folders even without the devices' files. An adapter whose driver is not
/// loaded shows only on the PCI bus.
pub fn record(stack: &mut Stack) {
    let mut devices = entries("/sys/class/infiniband");
    if devices.is_empty() {
        devices = entries("/sys/bus/pci/devices");
        devices.retain(|address| {
            let class = fs::read_to_string(format!("/sys/bus/pci/devices/{address}/class"));
            class.is_ok_and(|class| class.starts_with(INFINIBAND_PCI_CLASS))
        });
    }
    if !devices.is_empty() {
        stack.system.insert(RDMA_DEVICES.into(), text::join(devices, ", "));
    }
}

fn entries(folder: &str) -> BTreeSet<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into()).collect()
}
