//! Opens the sensors that a rank is to read, whichever back end it runs.

use super::telemetry::{Accelerator, SensorRecord, Watched, ports};

impl Watched {
    /// Reads the counters for the first time. `device` is the number of the rank's accelerator,
    /// which holds at most `own_processes` ranks.
    pub fn open(&self, device: u32, own_processes: u32) -> Vec<SensorRecord> {
        let accelerator = self.accelerator.as_ref().map(|accelerator| match accelerator {
            Accelerator::Gpu { pci_bus_id } => super::nccl::sensor(pci_bus_id),
            Accelerator::Npu => super::hccl::sensor(device),
        });
        let accelerator = accelerator.and_then(|opened| {
            let log = |fault: &_| eprintln!("the state of device {device} is not read: {fault}");
            Some((device.to_string(), opened.inspect_err(log).ok()?))
        });
        let all = accelerator.into_iter().chain(self.ports.then(ports::all).into_iter().flatten());
        all.map(|(name, sensor)| SensorRecord::new(name, sensor, own_processes)).collect()
    }
}
