//! NVML, for what the CUDA driver does not report: its release, firmware, clocks and state.

#![allow(unsafe_code)]

mod sensor;
mod sys;

use std::ffi::CString;
use std::ptr;

pub(in crate::backend) use self::sensor::open as sensor;
use super::call;
use crate::backend::vendor::{self, Library};
use crate::backend::{Fault, Result};
use crate::model::DeviceInfo;

/// Never shut down: NCCL uses it too, until the process ends.
pub struct Nvml {
    table: sys::Table,
    pub path: String,
}

impl Nvml {
    pub fn load() -> Result<Self> {
        let library = Library::open("NVML", &["libnvidia-ml.so.1".into()])?;
        let nvml = Self { table: sys::Table::load(&library)?, path: library.path() };
        // SAFETY: it takes nothing.
        unsafe { call!(nvml, nvmlInit_v2()) }?;
        Ok(nvml)
    }

    fn check(&self, call: &str, status: sys::Status) -> Result<()> {
        if status == sys::NVML_SUCCESS {
            return Ok(());
        }
        // SAFETY: it returns a static string for any status.
        let meaning = unsafe { vendor::c_text((self.table.nvmlErrorString)(status)) };
        Err(Fault::Call(format!("{call} returned {status} ({meaning})")))
    }

    pub fn driver_version(&self) -> Result<String> {
        // SAFETY: it gets a buffer with its length.
        vendor::filled_text(|text, length| unsafe {
            call!(self, nvmlSystemGetDriverVersion(text, length.into()))
        })
    }

    /// By its bus address, because NVML numbers all GPUs of the node and CUDA only the visible ones.
    fn find(&self, pci_bus_id: &str) -> Result<sys::Gpu> {
        let (address, mut gpu) = (CString::new(pci_bus_id).unwrap_or_default(), ptr::null_mut());
        // SAFETY: the pointers are to locals.
        unsafe { call!(self, nvmlDeviceGetHandleByPciBusId_v2(address.as_ptr(), &mut gpu)) }?;
        Ok(gpu)
    }

    /// Adds the facts that this GPU reports.
    pub fn complete(&self, info: &mut DeviceInfo) -> Result<()> {
        let gpu = self.find(info.pci_bus_id.as_deref().unwrap_or_default())?;
        // SAFETY: each call gets that handle, and a local or a buffer with its length.
        unsafe {
            let clock = |kind| number(|mhz| call!(self, nvmlDeviceGetClockInfo(gpu, kind, mhz)));
            let max_clock =
                |kind| number(|mhz| call!(self, nvmlDeviceGetMaxClockInfo(gpu, kind, mhz)));
            info.physical_id = number(|index| call!(self, nvmlDeviceGetIndex(gpu, index)));
            info.firmware = vendor::filled_text(|text, length| {
                call!(self, nvmlDeviceGetVbiosVersion(gpu, text, length.into()))
            })
            .ok();
            info.sm_clock_mhz = clock(sys::NVML_CLOCK_SM);
            info.memory_clock_mhz = clock(sys::NVML_CLOCK_MEM);
            info.max_sm_clock_mhz = max_clock(sys::NVML_CLOCK_SM);
            info.max_memory_clock_mhz = max_clock(sys::NVML_CLOCK_MEM);
            let milliwatts =
                number(|limit| call!(self, nvmlDeviceGetEnforcedPowerLimit(gpu, limit)));
            info.power_limit_w = milliwatts.map(|milliwatts| f64::from(milliwatts) / 1e3);
            let mode = number(|mode| call!(self, nvmlDeviceGetPersistenceMode(gpu, mode)));
            info.persistence_mode = mode.map(|mode| mode == sys::NVML_FEATURE_ENABLED);
        }
        Ok(())
    }
}

/// What the query writes, unless it fails.
fn number<T: Default>(query: impl FnOnce(&mut T) -> Result<()>) -> Option<T> {
    let mut value = T::default();
    query(&mut value).ok().map(|()| value)
}
