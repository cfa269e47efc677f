//! The part of `nvml.h` that collplan uses.

use std::ffi::{c_char, c_int, c_uint, c_void};

pub type Status = c_int;
pub type Gpu = *mut c_void;

crate::backend::vendor::table! {
    const NVML_SUCCESS: Status = 0;
    const NVML_CLOCK_SM: c_int = 1;
    const NVML_CLOCK_MEM: c_int = 2;
    const NVML_FEATURE_ENABLED: c_uint = 1;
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
    optional {}
}

#[test]
#[ignore = "needs the vendor's headers"]
fn the_table_matches_nvml_h() {
    crate::backend::vendor::abi::check_against(&["nvml.h"], &claims());
}
