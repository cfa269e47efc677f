//! The part of `dcmi_interface_api.h` that collplan uses.

use std::ffi::{c_int, c_uint, c_ulong, c_void};

pub type Status = c_int;

/// The driver lists at most 32, and is not told how many fit.
pub const MOST_PROCESSES: usize = 256;

#[repr(C)]
#[derive(Default)]
pub struct EccInfo {
    pub is_enabled: c_int,
    pub single_bit_errors: c_uint,
    pub double_bit_errors: c_uint,
    /// Releases have four to six further fields.
    rest: [c_uint; 29],
}

#[repr(C)]
#[derive(Default)]
pub struct PcieErrors {
    flags_and_lane_errors: [c_uint; 10],
    pub link_crc: c_uint,
    pub packet_crc: c_uint,
}

/// The driver refuses any other size.
#[repr(C)]
#[derive(Default)]
pub struct HccsStatistics {
    packets: [[c_uint; DCMI_HCCS_MAX_PCS_NUM]; 2],
    pub crc_errors: [c_uint; DCMI_HCCS_MAX_PCS_NUM],
    pub retries: [c_uint; DCMI_HCCS_MAX_PCS_NUM],
    reserved: [[c_uint; 32]; 2],
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ProcessMemory {
    pub pid: c_int,
    bytes: c_ulong,
}

crate::backend::vendor::table! {
    const DCMI_OK: Status = 0;
    const DCMI_FREQ_HBM: c_int = 6;
    const DCMI_FREQ_AICORE_CURRENT_: c_int = 7;
    const DCMI_DEVICE_TYPE_HBM: c_int = 2;
    const DCMI_MAIN_CMD_LP: c_int = 8;
    const DCMI_LP_SUB_CMD_AICORE_FREQREDUC_CAUSE: c_uint = 9;
    const DCMI_MAIN_CMD_HCCS: c_int = 16;
    const DCMI_HCCS_CMD_GET_STATISTIC_INFO: c_uint = 3;
    const DCMI_HCCS_MAX_PCS_NUM: usize = 16;
    required {
        fn dcmi_init() -> Status;
        fn dcmi_get_card_id_device_id_from_logicid(*mut c_int, *mut c_int, c_uint) -> Status;
    }
    optional {
        fn dcmi_get_device_frequency(c_int, c_int, c_int, *mut c_uint) -> Status;
        fn dcmi_get_device_power_info(c_int, c_int, *mut c_int) -> Status;
        fn dcmi_get_device_temperature(c_int, c_int, *mut c_int) -> Status;
        fn dcmi_get_device_info(c_int, c_int, c_int, c_uint, *mut c_void, *mut c_uint) -> Status;
        fn dcmi_get_device_ecc_info(c_int, c_int, c_int, *mut EccInfo) -> Status;
        fn dcmi_get_device_pcie_error_cnt(c_int, c_int, *mut PcieErrors) -> Status;
        fn dcmi_get_device_resource_info(c_int, c_int, *mut ProcessMemory, *mut c_int) -> Status;
    }
}

#[cfg(test)]
crate::backend::vendor::abi::struct_shape!(EccInfo, PcieErrors, ProcessMemory);

/// The header comes with Ascend's driver and its sources, and is in no wheel.
#[test]
#[ignore = "needs the header of Ascend's driver"]
fn the_table_matches_the_drivers_header() {
    use std::mem::offset_of;

    use crate::backend::vendor::abi::{self, Claim};

    let (ecc, pcie, hccs) =
        ("dcmi_ecc_info", "dcmi_chip_pcie_err_rate", "dcmi_hccs_statistic_info");
    let size = |name: &str, ours| Claim::number(&format!("sizeof({name})"), ours);
    let at = |name: &str, field, ours| Claim::number(&format!("offsetof({name}, {field})"), ours);
    let mut claims = claims();
    claims.extend([
        Claim::number(&format!("sizeof({ecc}) <= {}", size_of::<EccInfo>()), 1),
        at(ecc, "enable_flag", offset_of!(EccInfo, is_enabled)),
        at(ecc, "single_bit_error_cnt", offset_of!(EccInfo, single_bit_errors)),
        at(ecc, "double_bit_error_cnt", offset_of!(EccInfo, double_bit_errors)),
        size(pcie, size_of::<PcieErrors>()),
        at(pcie, "dl_lcrc_err_num", offset_of!(PcieErrors, link_crc)),
        at(pcie, "dl_dcrc_err_num", offset_of!(PcieErrors, packet_crc)),
        size(hccs, size_of::<HccsStatistics>()),
        at(hccs, "crc_err_cnt", offset_of!(HccsStatistics, crc_errors)),
        at(hccs, "retry_cnt", offset_of!(HccsStatistics, retries)),
        size("dcmi_proc_mem_info", size_of::<ProcessMemory>()),
        at("dcmi_proc_mem_info", "proc_id", offset_of!(ProcessMemory, pid)),
    ]);
    abi::check_against(&["dcmi_interface_api.h"], &claims);
}
