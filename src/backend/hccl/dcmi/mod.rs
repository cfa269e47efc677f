//! The state of one NPU, from the driver's DCMI library.

#![allow(unsafe_code)]

mod sys;

use std::ffi::{c_int, c_uint};
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::backend::telemetry::{Counter, Counters, Gauges, Sensor};
use crate::backend::vendor::Library;
use crate::backend::{Fault, Result};
use crate::model::Throttle;

const FILES: [&str; 3] = [
    "libdcmi.so",
    "/usr/local/dcmi/libdcmi.so",
    "/usr/local/Ascend/driver/lib64/driver/libdcmi.so",
];

/// The header has no names for these bits. They are in the manual of `dcmi_get_device_info`.
const IDLE: u64 = 1;
const REASONS: [(u64, Throttle); 6] = [
    (1 << 2, Throttle::Thermal),
    (1 << 3, Throttle::Current),
    (1 << 4, Throttle::Current),
    (1 << 5, Throttle::PowerBrake),
    (1 << 8, Throttle::Voltage),
    (1 << 10, Throttle::PowerCap),
];

/// The ranks of one process take turns, since DCMI is not known to be safe for threads.
static DCMI: OnceLock<Result<Mutex<sys::Table>>> = OnceLock::new();

struct NpuSensor {
    dcmi: &'static Mutex<sys::Table>,
    card: c_int,
    chip: c_int,
}

/// Calls a function that the driver may lack, with the card and the chip before these arguments.
macro_rules! ask {
    ($npu:expr, $name:ident($($argument:expr),*)) => {{
        let table = $npu.dcmi.lock().unwrap_or_else(PoisonError::into_inner);
        table.$name.is_some_and(|it| it($npu.card, $npu.chip, $($argument),*) == sys::DCMI_OK)
    }};
}

fn check(call: &str, status: sys::Status) -> Result<()> {
    if status == sys::DCMI_OK {
        Ok(())
    } else {
        Err(Fault::Call(format!("{call} returned {status}")))
    }
}

fn load() -> Result<Mutex<sys::Table>> {
    let table = sys::Table::load(&Library::open("DCMI", &FILES.map(String::from))?)?;
    // SAFETY: it takes nothing.
    check("dcmi_init", unsafe { (table.dcmi_init)() })?;
    Ok(Mutex::new(table))
}

/// DCMI numbers all the devices that the driver shows, and CANN only those of this variable.
fn logical_id(device: u32) -> Result<u32> {
    let Ok(visible) = std::env::var(super::probe::VISIBLE_DEVICES) else { return Ok(device) };
    let id = visible.split(',').nth(device as usize).and_then(|id| id.trim().parse().ok());
    id.ok_or_else(|| Fault::Call(format!("it is not among the visible devices, {visible}")))
}

pub fn open(device: u32) -> Result<Box<dyn Sensor>> {
    let dcmi = DCMI.get_or_init(load).as_ref().map_err(Fault::clone)?;
    let (id, mut card, mut chip) = (logical_id(device)?, 0, 0);
    let table = dcmi.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: the pointers are to locals.
    let found =
        unsafe { (table.dcmi_get_card_id_device_id_from_logicid)(&mut card, &mut chip, id) };
    check("dcmi_get_card_id_device_id_from_logicid", found)?;
    Ok(Box::new(NpuSensor { dcmi, card, chip }))
}

/// What the query writes, if it succeeds.
fn value<T: Default>(query: impl FnOnce(&mut T) -> bool) -> Option<T> {
    let mut value = T::default();
    query(&mut value).then_some(value)
}

impl NpuSensor {
    /// # Safety
    /// `T` is what that command writes.
    unsafe fn info<T: Default>(&self, command: c_int, subcommand: c_uint) -> Option<T> {
        let mut bytes = size_of::<T>() as c_uint;
        // SAFETY: it gets a local with its size.
        value(|it: &mut T| unsafe {
            ask!(self, dcmi_get_device_info(command, subcommand, (&raw mut *it).cast(), &mut bytes))
        })
    }
}

impl Sensor for NpuSensor {
    fn gauges(&self) -> Gauges {
        // SAFETY: each call gets a local of the type that it writes.
        unsafe {
            let mask =
                self.info(sys::DCMI_MAIN_CMD_LP, sys::DCMI_LP_SUB_CMD_AICORE_FREQREDUC_CAUSE);
            let clock = |kind| value(|mhz| ask!(self, dcmi_get_device_frequency(kind, mhz)));
            let tenths_of_watts = value(|it| ask!(self, dcmi_get_device_power_info(it)));
            Gauges {
                // Without the reasons, the low clock of idle cores would pass for a fault.
                clock_mhz: mask.and_then(|_| clock(sys::DCMI_FREQ_AICORE_CURRENT_)),
                memory_clock_mhz: clock(sys::DCMI_FREQ_HBM),
                power_w: tenths_of_watts.map(|tenths| f64::from(tenths) / 10.0),
                temperature_c: value(|it| ask!(self, dcmi_get_device_temperature(it))),
                ..Gauges::of_reasons(mask, IDLE, &REASONS)
            }
        }
    }

    fn counters(&self) -> Counters {
        // SAFETY: each call gets a local of the type that it writes.
        let (ecc, pcie, hccs) = unsafe {
            let (command, memory) = (sys::DCMI_MAIN_CMD_HCCS, sys::DCMI_DEVICE_TYPE_HBM);
            (
                value(|it: &mut sys::EccInfo| ask!(self, dcmi_get_device_ecc_info(memory, it))),
                value(|it: &mut sys::PcieErrors| ask!(self, dcmi_get_device_pcie_error_cnt(it))),
                self.info::<sys::HccsStatistics>(command, sys::DCMI_HCCS_CMD_GET_STATISTIC_INFO),
            )
        };
        let mut all = Vec::new();
        if let Some(ecc) = ecc.filter(|ecc| ecc.is_enabled != 0) {
            all.push((Counter::EccCorrected, ecc.single_bit_errors));
            all.push((Counter::EccUncorrected, ecc.double_bit_errors));
        }
        let mut add_links = |name, counts: &[c_uint]| {
            all.extend((0..).map(|link| Counter::Link(name, link)).zip(counts.iter().copied()));
        };
        if let Some(pcie) = pcie {
            add_links("pcie_crc", &[pcie.link_crc, pcie.packet_crc]);
        }
        if let Some(hccs) = hccs {
            add_links("hccs_crc", &hccs.crc_errors);
            add_links("hccs_retry", &hccs.retries);
        }
        all.into_iter().map(|(counter, count)| (counter, count.into())).collect()
    }

    fn processes(&self) -> Option<Vec<u32>> {
        let mut all = [sys::ProcessMemory::default(); sys::MOST_PROCESSES];
        let start = all.as_mut_ptr();
        // SAFETY: the array has room for all that the driver lists.
        let count = value(|it| unsafe { ask!(self, dcmi_get_device_resource_info(start, it)) })?;
        Some(all.iter().take(count.try_into().ok()?).map(|it| it.pid.unsigned_abs()).collect())
    }
}
