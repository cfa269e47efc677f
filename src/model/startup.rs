//! What it costs to start a communicator. Field names are the columns of `startup.csv`.

use serde::{Deserialize, Serialize};

/// What one rank has measured so far.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct RankStartup {
    pub init_us: f64,
    pub first_call_us: Option<f64>,
    pub device_memory_bytes: Option<u64>,
    pub host_memory_bytes: Option<u64>,
}

/// One communicator of one launch. Each figure is the largest of any rank.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StartupRow {
    pub launch: u32,
    pub replicate: u32,
    pub variant: String,
    pub num_devices: u32,
    pub ranks: String,
    /// The time to make the communicator.
    pub init_us: f64,
    pub first_call_us: Option<f64>,
    /// The op and size of the first call.
    pub first_case: String,
    /// What the library took in making the communicator and in the first call of each case.
    pub device_memory_bytes: Option<u64>,
    /// How much the rank's process grew until the communicator's first collective had run.
    pub host_memory_bytes: Option<u64>,
}

/// A figure of a [`StartupRow`], under the name of its column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StartupFigure {
    InitUs,
    FirstCallUs,
    DeviceMemoryBytes,
    HostMemoryBytes,
}

impl StartupFigure {
    pub const ALL: [Self; 4] =
        [Self::InitUs, Self::FirstCallUs, Self::DeviceMemoryBytes, Self::HostMemoryBytes];

    pub fn of(self, row: &StartupRow) -> Option<f64> {
        match self {
            Self::InitUs => Some(row.init_us),
            Self::FirstCallUs => row.first_call_us,
            Self::DeviceMemoryBytes => row.device_memory_bytes.map(|bytes| bytes as f64),
            Self::HostMemoryBytes => row.host_memory_bytes.map(|bytes| bytes as f64),
        }
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::InitUs | Self::FirstCallUs)
    }
}
