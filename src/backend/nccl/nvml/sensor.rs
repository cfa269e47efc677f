//! The state of one GPU.

use std::ffi::{c_int, c_uint};

use super::sys::{self, FieldValue, ProcessInfo};
use super::{Nvml, number};
use crate::backend::Result;
use crate::backend::nccl::call;
use crate::backend::telemetry::{Counter, Counters, Gauges, Sensor};
use crate::model::Throttle;

const MOST_PROCESSES: usize = 512;

const REASONS: [(u64, Throttle); 6] = [
    (sys::nvmlClocksEventReasonApplicationsClocksSetting, Throttle::ClockSetting),
    (sys::nvmlClocksEventReasonSwPowerCap, Throttle::PowerCap),
    (sys::nvmlClocksThrottleReasonHwSlowdown, Throttle::HardwareSlowdown),
    (sys::nvmlClocksEventReasonSwThermalSlowdown, Throttle::Thermal),
    (sys::nvmlClocksThrottleReasonHwThermalSlowdown, Throttle::Thermal),
    (sys::nvmlClocksThrottleReasonHwPowerBrakeSlowdown, Throttle::PowerBrake),
];

/// Blackwell and later have the last two, and earlier GPUs the others.
const NVLINK_COUNTERS: [(c_uint, &str); 5] = [
    (sys::NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY, "nvlink_replay"),
    (sys::NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY, "nvlink_recovery"),
    (sys::NVML_FI_DEV_NVLINK_ERROR_DL_CRC, "nvlink_crc"),
    (sys::NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS, "nvlink_receive"),
    (sys::NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS, "nvlink_recovery"),
];

struct GpuSensor {
    nvml: Nvml,
    gpu: sys::Gpu,
}

pub fn open(pci_bus_id: &str) -> Result<Box<dyn Sensor>> {
    let nvml = Nvml::load()?;
    Ok(Box::new(GpuSensor { gpu: nvml.find(pci_bus_id)?, nvml }))
}

impl GpuSensor {
    /// The value of each field and scope, in one call.
    fn fields(&self, asked: impl IntoIterator<Item = (c_uint, c_uint)>) -> Vec<Option<u64>> {
        let asked = asked.into_iter().map(|(field, scope)| FieldValue::asking(field, scope));
        let mut values = Vec::from_iter(asked);
        let (count, start) = (values.len() as c_int, values.as_mut_ptr());
        // SAFETY: the handle is NVML's, and the array has that many entries.
        let filled = unsafe { call!(self.nvml, nvmlDeviceGetFieldValues?(self.gpu, count, start)) };
        let value = |field: &FieldValue| match field.value_type {
            _ if filled.is_err() || field.status != sys::NVML_SUCCESS => None,
            sys::NVML_VALUE_TYPE_UNSIGNED_INT => {
                Some(u32::from_ne_bytes(*field.value.first_chunk()?).into())
            }
            sys::NVML_VALUE_TYPE_UNSIGNED_LONG | sys::NVML_VALUE_TYPE_UNSIGNED_LONG_LONG => {
                Some(u64::from_ne_bytes(field.value))
            }
            _ => None,
        };
        values.iter().map(value).collect()
    }

    fn field(&self, field: c_uint) -> Option<u64> {
        self.fields([(field, 0)])[0]
    }
}

impl Sensor for GpuSensor {
    fn gauges(&self) -> Gauges {
        let (nvml, gpu) = (&self.nvml, self.gpu);
        // SAFETY: each call gets NVML's handle and a local.
        unsafe {
            let mask = number(|it| call!(nvml, nvmlDeviceGetCurrentClocksEventReasons?(gpu, it)));
            let clock = |kind| number(|mhz| call!(nvml, nvmlDeviceGetClockInfo(gpu, kind, mhz)));
            // The older call gives the mean of the last second, which is longer than the load.
            let milliwatts = self.field(sys::NVML_FI_DEV_POWER_INSTANT).or_else(|| {
                number(|it| call!(nvml, nvmlDeviceGetPowerUsage?(gpu, it))).map(u64::from)
            });
            let limit = number(|it| call!(nvml, nvmlDeviceGetEnforcedPowerLimit(gpu, it)));
            let die = sys::NVML_TEMPERATURE_GPU;
            let celsius = number(|it| call!(nvml, nvmlDeviceGetTemperature?(gpu, die, it)));
            Gauges {
                clock_mhz: clock(sys::NVML_CLOCK_SM),
                memory_clock_mhz: clock(sys::NVML_CLOCK_MEM),
                power_w: milliwatts.map(|milliwatts| milliwatts as f64 / 1e3),
                power_limit_w: limit.map(|milliwatts| f64::from(milliwatts) / 1e3),
                temperature_c: celsius.and_then(|celsius| celsius.try_into().ok()),
                ..Gauges::of_reasons(mask, sys::nvmlClocksEventReasonGpuIdle, &REASONS)
            }
        }
    }

    fn counters(&self) -> Counters {
        let links = self.field(sys::NVML_FI_DEV_NVLINK_LINK_COUNT).unwrap_or(0);
        let links = 0..links.min(sys::NVML_NVLINK_MAX_LINKS.into()) as c_uint;
        let mut asked = vec![(sys::NVML_FI_DEV_PCIE_REPLAY_COUNTER, "pcie_replay", 0)];
        asked.extend(links.flat_map(|link| NVLINK_COUNTERS.map(|(id, name)| (id, name, link))));
        let counts = self.fields(asked.iter().map(|&(id, _, link)| (id, link)));
        let of_links = asked.iter().map(|&(_, name, link)| Counter::Link(name, link)).zip(counts);

        let (nvml, gpu, since) = (&self.nvml, self.gpu, sys::NVML_VOLATILE_ECC);
        // SAFETY: it gets NVML's handle and a local.
        let ecc = |kind| unsafe {
            number(|count| call!(nvml, nvmlDeviceGetTotalEccErrors?(gpu, kind, since, count)))
        };
        let of_memory = [
            (Counter::EccCorrected, ecc(sys::NVML_MEMORY_ERROR_TYPE_CORRECTED)),
            (Counter::EccUncorrected, ecc(sys::NVML_MEMORY_ERROR_TYPE_UNCORRECTED)),
        ];
        of_links.chain(of_memory).filter_map(|(counter, count)| Some((counter, count?))).collect()
    }

    fn processes(&self) -> Option<Vec<u32>> {
        let mut all = [ProcessInfo::default(); MOST_PROCESSES];
        let (mut count, start) = (all.len() as c_uint, all.as_mut_ptr());
        // SAFETY: the handle is NVML's, and the array has that many entries.
        let listed = unsafe {
            call!(self.nvml, nvmlDeviceGetComputeRunningProcesses_v3?(self.gpu, &mut count, start))
        };
        listed.ok().map(|()| all.iter().take(count as usize).map(|it| it.pid).collect())
    }
}
