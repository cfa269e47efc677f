//! The hardware, driver, libraries and variables that a run used on one node.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{short_hash, text};

pub type Facts = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stack {
    /// `None` in a run that has only the default one.
    pub variant: Option<String>,
    pub host: String,
    pub backend: String,
    /// Libraries as loaded, driver and firmware. Hashed.
    pub versions: Facts,
    /// The model and count of the devices. Hashed.
    pub hardware: Facts,
    /// Variables that change how collectives perform. Hashed.
    pub tuning: Facts,
    /// Address, port, visibility and logging variables.
    pub environment: Facts,
    /// Where each library was loaded from.
    pub libraries: Facts,
    /// The operating system, CPU affinity and the like.
    pub system: Facts,
    pub devices: Vec<DeviceInfo>,
}

/// One device in use. What its driver does not tell is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceInfo {
    /// Its number among the visible devices.
    pub index: u32,
    /// Its number on the node, whatever visibility variables hide.
    pub physical_id: Option<u32>,
    pub model: String,
    pub pci_bus_id: Option<String>,
    pub memory_bytes: Option<u64>,
    pub firmware: Option<String>,
    pub sm_clock_mhz: Option<u32>,
    pub max_sm_clock_mhz: Option<u32>,
    pub memory_clock_mhz: Option<u32>,
    pub max_memory_clock_mhz: Option<u32>,
    pub power_limit_w: Option<f64>,
    pub persistence_mode: Option<bool>,
}

impl Stack {
    /// Records the accelerators in use, and among the hashed facts their models and firmware.
    pub fn set_devices(&mut self, devices: Vec<DeviceInfo>) {
        let models: BTreeSet<_> = devices.iter().map(|device| &device.model).collect();
        self.hardware.insert("device_model".into(), text::join(models, ", "));
        self.hardware.insert("device_count".into(), devices.len().to_string());
        let firmware: BTreeSet<_> = devices.iter().flat_map(|device| &device.firmware).collect();
        if !firmware.is_empty() {
            self.versions.insert("firmware".into(), text::join(firmware, ", "));
        }
        self.devices = devices;
    }

    /// The facts that the stack hash covers, the most telling first.
    pub fn identity(&self) -> impl Iterator<Item = (&str, &str)> {
        let facts = self.versions.iter().chain(&self.hardware).chain(&self.tuning);
        std::iter::once(("backend", self.backend.as_str()))
            .chain(facts.map(|(key, value)| (key.as_str(), value.as_str())))
    }

    /// The second half of a run ID. The order of the nodes does not count.
    pub fn hash(nodes: &[Self]) -> String {
        let line = |(key, value)| format!("{key}={}\n", serde_json::Value::from(value));
        let mut nodes: Vec<String> = nodes
            .iter()
            .map(|node| {
                let variant = node.variant.as_deref().map(|name| ("variant", name));
                variant.into_iter().chain(node.identity()).map(line).collect()
            })
            .collect();
        nodes.sort();
        short_hash(&nodes.join("\n"))
    }
}
