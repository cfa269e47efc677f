//! The state of accelerators and network ports during a launch. Field names are the columns of
//! `devices.csv`.

use serde::{Deserialize, Serialize};

/// Why a device runs below its full clock, in the same words for every vendor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Throttle {
    PowerCap,
    Thermal,
    PowerBrake,
    HardwareSlowdown,
    Current,
    Voltage,
    /// Somebody has chosen the clock.
    ClockSetting,
    /// A reason that is part of normal operation, or one that this release does not know.
    Other,
}

impl Throttle {
    /// The `throttle` of a device that reported no reason.
    pub const NONE: &str = "none";

    /// Those in which the device protects itself or its power supply.
    const LIMITS: [Self; 6] = [
        Self::PowerCap,
        Self::Thermal,
        Self::PowerBrake,
        Self::HardwareSlowdown,
        Self::Current,
        Self::Voltage,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::PowerCap => "power_cap",
            Self::Thermal => "thermal",
            Self::PowerBrake => "power_brake",
            Self::HardwareSlowdown => "hardware_slowdown",
            Self::Current => "current",
            Self::Voltage => "voltage",
            Self::ClockSetting => "clock_setting",
            Self::Other => "other",
        }
    }
}

/// The worst that all readings of one launch show. What could not be read is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeviceState {
    /// An accelerator's number as in `ranks.csv`, or a network port such as `mlx5_0:1`.
    pub device: String,
    /// How often the next six were read under load.
    pub readings: u32,
    pub clock_mhz: Option<u32>,
    pub memory_clock_mhz: Option<u32>,
    /// The names of [`Throttle`]s, with spaces between them.
    pub throttle: Option<String>,
    pub power_w: Option<f64>,
    pub power_limit_w: Option<f64>,
    pub temperature_c: Option<i32>,
    /// This and the next two count from the start of the launch.
    pub ecc_corrected: Option<u64>,
    pub ecc_uncorrected: Option<u64>,
    pub link_errors: Option<u64>,
    /// What `link_errors` is the sum of: "nvlink_replay=3 pcie_replay=1".
    pub link_counters: Option<String>,
    pub other_processes: Option<u32>,
}

impl DeviceState {
    pub fn is_port(&self) -> bool {
        self.device.contains(':')
    }

    /// The throttle reasons that were reported.
    pub fn reasons(&self) -> impl Iterator<Item = &str> {
        self.throttle.iter().flat_map(|all| all.split(' ')).filter(|&it| it != Throttle::NONE)
    }

    /// Whether power or heat held its clock down.
    pub fn is_limited(&self) -> Option<bool> {
        let is_limit = |reason| Throttle::LIMITS.iter().any(|limit| limit.name() == reason);
        self.throttle.as_ref().map(|_| self.reasons().any(is_limit))
    }
}

/// The first columns of `devices.csv`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DevicePlace {
    pub launch: u32,
    pub replicate: u32,
    pub variant: String,
    /// The devices and ports that the launch read. A large launch stores only the worst of them.
    pub launch_devices: u32,
    pub node: u32,
    pub host: String,
    /// The one that read it.
    pub rank: u32,
}

/// A row of `devices.csv`.
pub type DeviceRow = (DevicePlace, DeviceState);
