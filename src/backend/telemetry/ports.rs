//! The error counters of InfiniBand and RoCE ports, from sysfs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Counter, Counters, Sensor};
use crate::system::setting;

const ADAPTERS: &str = "/sys/class/infiniband";

/// The last two are how lost packets show on RoCE. Each file costs a call to the firmware.
const COUNTERS: [(&str, &str); 8] = [
    ("counters", "symbol_error"),
    ("counters", "link_error_recovery"),
    ("counters", "link_downed"),
    ("counters", "port_rcv_errors"),
    ("counters", "port_xmit_discards"),
    ("counters", "local_link_integrity_errors"),
    ("hw_counters", "local_ack_timeout_err"),
    ("hw_counters", "packet_seq_err"),
];

struct Port(PathBuf);

impl Sensor for Port {
    fn counters(&self) -> Counters {
        let read = |(folder, name)| {
            Some((Counter::Link(name, 0), setting(self.0.join(folder).join(name))?.parse().ok()?))
        };
        COUNTERS.into_iter().filter_map(read).collect()
    }
}

/// The active ports, with names such as `mlx5_0:1`.
pub fn all() -> Vec<(String, Box<dyn Sensor>)> {
    let mut all = Vec::<(_, Box<dyn Sensor>)>::new();
    for (adapter, folder) in entries(Path::new(ADAPTERS)) {
        for (number, port) in entries(&folder.join("ports")) {
            if setting(port.join("state")).is_none_or(|state| state.contains("ACTIVE")) {
                all.push((format!("{adapter}:{number}"), Box::new(Port(port))));
            }
        }
    }
    all
}

fn entries(folder: &Path) -> BTreeMap<String, PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| (entry.file_name().to_string_lossy().into(), entry.path())).collect()
}
