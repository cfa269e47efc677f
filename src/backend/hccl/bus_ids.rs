//! The PCI address of each NPU, by which a rank finds the CPUs near it. CANN has a call for it only
//! from 9.2 on, while the driver's `npu-smi` prints it in every release.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use crate::model::{DeviceInfo, pattern};
use crate::system::program;

const TIMEOUT: Duration = Duration::from_secs(20);

/// Leaves the devices as they are without `npu-smi`, which a container may lack.
pub fn complete(devices: &mut [DeviceInfo]) {
    let shown = program::run_in_this_group(Command::new("npu-smi").arg("info"), TIMEOUT);
    let by_physical_id = shown.map(|finished| parse(&finished.stdout)).unwrap_or_default();
    for device in devices {
        device.pci_bus_id = device.physical_id.and_then(|id| by_physical_id.get(&id).cloned());
    }
}

/// A chip has two lines. The first starts with its card. The second has its number on the card,
/// its physical ID if a card has several chips, and its address.
fn parse(table: &str) -> BTreeMap<u32, String> {
    let chip =
        pattern!(r"(?m)^\| *(\d+) .*\n\| *\d+ +(\d+)? *\| *([[:xdigit:]]{4}:[[:xdigit:]:]{5}\.\d)");
    let chips = chip.captures_iter(table).filter_map(|found| {
        Some((found.get(2).or(found.get(1))?.as_str().parse().ok()?, found[3].to_owned()))
    });
    chips.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cards_of_one_chip_and_of_two_are_read() {
        let table = "\
            | NPU   Name        | Health       | Power(W) |\n\
            | Chip  Phy-ID      | Bus-Id       | AICore(%) |\n\
            +===================+==============+==========+\n\
            | 2     910B3       | OK           | 90.1     |\n\
            | 0                 | 0000:81:00.0 | 0        |\n\
            +===================+==============+==========+\n\
            | 4     Ascend910   | OK           | -        |\n\
            | 1     9           | 0000:8F:00.0 | 0        |\n";
        assert_eq!(parse(table), [(2, "0000:81:00.0".into()), (9, "0000:8F:00.0".into())].into());
    }
}
