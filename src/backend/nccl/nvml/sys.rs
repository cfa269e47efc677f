//! The part of `nvml.h` that collplan uses.

use std::ffi::{c_char, c_int, c_uint, c_void};

pub type Status = c_int;
pub type Gpu = *mut c_void;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ProcessInfo {
    pub pid: c_uint,
    memory: u64,
    instances: [c_uint; 2],
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct FieldValue {
    pub field: c_uint,
    pub scope: c_uint,
    times: [i64; 2],
    pub value_type: c_int,
    pub status: Status,
    /// A union, whose members all start at its first byte.
    pub value: [u8; 8],
}

impl FieldValue {
    /// It reads as unsupported until NVML fills it.
    pub fn asking(field: c_uint, scope: c_uint) -> Self {
        Self { field, scope, status: NVML_ERROR_NOT_SUPPORTED, ..Self::default() }
    }
}

crate::backend::vendor::table! {
    const NVML_SUCCESS: Status = 0;
    const NVML_CLOCK_SM: c_int = 1;
    const NVML_CLOCK_MEM: c_int = 2;
    const NVML_FEATURE_ENABLED: c_uint = 1;
    const NVML_ERROR_NOT_SUPPORTED: Status = 3;
    const NVML_TEMPERATURE_GPU: c_int = 0;
    const NVML_MEMORY_ERROR_TYPE_CORRECTED: c_int = 0;
    const NVML_MEMORY_ERROR_TYPE_UNCORRECTED: c_int = 1;
    const NVML_VOLATILE_ECC: c_int = 0;
    const NVML_VALUE_TYPE_UNSIGNED_INT: c_int = 1;
    const NVML_VALUE_TYPE_UNSIGNED_LONG: c_int = 2;
    const NVML_VALUE_TYPE_UNSIGNED_LONG_LONG: c_int = 3;
    const NVML_NVLINK_MAX_LINKS: c_uint = 36;
    const NVML_FI_DEV_NVLINK_LINK_COUNT: c_uint = 91;
    const NVML_FI_DEV_PCIE_REPLAY_COUNTER: c_uint = 94;
    const NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY: c_uint = 161;
    const NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY: c_uint = 162;
    const NVML_FI_DEV_NVLINK_ERROR_DL_CRC: c_uint = 163;
    const NVML_FI_DEV_POWER_INSTANT: c_uint = 186;
    const NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS: c_uint = 208;
    const NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS: c_uint = 215;
    const nvmlClocksEventReasonGpuIdle: u64 = 0x1;
    const nvmlClocksEventReasonApplicationsClocksSetting: u64 = 0x2;
    const nvmlClocksEventReasonSwPowerCap: u64 = 0x4;
    const nvmlClocksThrottleReasonHwSlowdown: u64 = 0x8;
    const nvmlClocksEventReasonSwThermalSlowdown: u64 = 0x20;
    const nvmlClocksThrottleReasonHwThermalSlowdown: u64 = 0x40;
    const nvmlClocksThrottleReasonHwPowerBrakeSlowdown: u64 = 0x80;
    required {
        fn nvmlInit_v2() -> Status;
        fn nvmlErrorString(Status) -> *const c_char;
        fn nvmlSystemGetDriverVersion(*mut c_char, c_uint) -> Status;
        fn nvmlDeviceGetHandleByPciBusId_v2(*const c_char, *mut Gpu) -> Status;
        fn nvmlDeviceGetIndex(Gpu, *mut c_uint) -> Status;
        fn nvmlDeviceGetVbiosVersion(Gpu, *mut c_char, c_uint) -> Status;
        fn nvmlDeviceGetClockInfo(Gpu, c_int, *mut c_uint) -> Status;
        fn nvmlDeviceGetMaxClockInfo(Gpu, c_int, *mut c_uint) -> Status;
        fn nvmlDeviceGetEnforcedPowerLimit(Gpu, *mut c_uint) -> Status;
        fn nvmlDeviceGetPersistenceMode(Gpu, *mut c_uint) -> Status;
    }
    optional {
        fn nvmlDeviceGetCurrentClocksEventReasons(Gpu, *mut u64) -> Status = "nvmlDeviceGetCurrentClocksEventReasons" | "nvmlDeviceGetCurrentClocksThrottleReasons";
        fn nvmlDeviceGetPowerUsage(Gpu, *mut c_uint) -> Status;
        fn nvmlDeviceGetTemperature(Gpu, c_int, *mut c_uint) -> Status;
        fn nvmlDeviceGetTotalEccErrors(Gpu, c_int, c_int, *mut u64) -> Status;
        fn nvmlDeviceGetFieldValues(Gpu, c_int, *mut FieldValue) -> Status;
        fn nvmlDeviceGetComputeRunningProcesses_v3(Gpu, *mut c_uint, *mut ProcessInfo) -> Status;
    }
}

#[cfg(test)]
crate::backend::vendor::abi::struct_shape!(ProcessInfo, FieldValue);

#[test]
#[ignore = "needs the vendor's headers"]
fn the_table_matches_nvml_h() {
    use std::mem::offset_of;

    use crate::backend::vendor::abi::{self, Claim};

    let layout = [
        ("sizeof(nvmlProcessInfo_t)", size_of::<ProcessInfo>()),
        ("offsetof(nvmlProcessInfo_t, pid)", offset_of!(ProcessInfo, pid)),
        ("sizeof(nvmlFieldValue_t)", size_of::<FieldValue>()),
        ("offsetof(nvmlFieldValue_t, fieldId)", offset_of!(FieldValue, field)),
        ("offsetof(nvmlFieldValue_t, scopeId)", offset_of!(FieldValue, scope)),
        ("offsetof(nvmlFieldValue_t, valueType)", offset_of!(FieldValue, value_type)),
        ("offsetof(nvmlFieldValue_t, nvmlReturn)", offset_of!(FieldValue, status)),
        ("offsetof(nvmlFieldValue_t, value)", offset_of!(FieldValue, value)),
    ];
    let mut claims = claims();
    claims.extend(layout.map(|(expression, ours)| Claim::number(expression, ours)));
    abi::check_against(&["nvml.h"], &claims);
}
