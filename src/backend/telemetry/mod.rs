//! Reads the state of a rank's accelerator and of its node's network ports.

pub(super) mod ports;
mod processes;
mod record;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use self::record::SensorRecord;
use crate::model::Throttle;

/// What one rank is to read. Each device and each node has one such rank.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Watched {
    pub accelerator: Option<Accelerator>,
    pub ports: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Accelerator {
    Gpu { pci_bus_id: String },
    Npu,
}

/// What changes with the load.
#[derive(Clone, Debug, Default)]
pub struct Gauges {
    pub clock_mhz: Option<u32>,
    pub memory_clock_mhz: Option<u32>,
    pub throttle: Option<BTreeSet<Throttle>>,
    /// Whether the device has lowered its clocks for lack of work.
    pub is_idle: bool,
    pub power_w: Option<f64>,
    pub power_limit_w: Option<f64>,
    pub temperature_c: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Counter {
    EccCorrected,
    EccUncorrected,
    /// The kind of error, and the number of the link.
    Link(&'static str, u32),
}

/// Only those that could be read.
pub(super) type Counters = BTreeMap<Counter, u64>;

/// One accelerator or port. No method fails.
pub(super) trait Sensor {
    fn gauges(&self) -> Gauges {
        Gauges::default()
    }

    fn counters(&self) -> Counters;

    /// The IDs of the processes that use it, which in a container may be the host's.
    fn processes(&self) -> Option<Vec<u32>> {
        None
    }
}

impl Gauges {
    /// From a vendor's bit mask, with the bit for an idle device and those of the known reasons.
    pub(super) fn of_reasons(mask: Option<u64>, idle: u64, known: &[(u64, Throttle)]) -> Self {
        let reason = |bit| known.iter().find(|it| it.0 == bit).map_or(Throttle::Other, |it| it.1);
        let reasons = |mask: u64| {
            let bits = (0..u64::BITS).map(|place| 1 << place);
            bits.filter(|bit| mask & !idle & bit != 0).map(reason).collect()
        };
        let is_idle = mask.is_some_and(|mask| mask & idle != 0);
        Self { throttle: mask.map(reasons), is_idle, ..Self::default() }
    }
}
