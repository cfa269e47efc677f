//! The driver's calls with their status checked.

use std::ptr;

use super::sys::{self, Status};
use crate::backend::nccl::call;
use crate::backend::vendor::{self, Library};
use crate::backend::{Fault, Result};
use crate::model::DeviceInfo;

pub struct Cuda {
    pub(super) table: sys::Table,
    pub path: String,
}

impl Cuda {
    pub fn load() -> Result<Self> {
        let library = Library::open("the CUDA driver", &["libcuda.so.1".into()])?;
        Ok(Self { table: sys::Table::load(&library)?, path: library.path() })
    }

    pub(super) fn check(&self, call: &str, status: Status) -> Result<()> {
        if status == sys::CUDA_SUCCESS {
            return Ok(());
        }
        let [name, text] =
            [self.table.cuGetErrorName, self.table.cuGetErrorString].map(|describe| {
                let mut text = ptr::null();
                // SAFETY: it leaves a static string, or null for a status that it does not know.
                unsafe {
                    describe(status, &mut text);
                    vendor::c_text(text)
                }
            });
        let message = format!("{call} returned {status} ({name}): {text}");
        Err(if status == sys::CUDA_ERROR_OUT_OF_MEMORY {
            Fault::OutOfMemory(message)
        } else {
            Fault::Call(message)
        })
    }

    /// Starts the driver and counts the visible GPUs.
    pub fn init(&self) -> Result<u32> {
        // SAFETY: it takes only flags.
        let status = unsafe { (self.table.cuInit)(0) };
        if matches!(status, sys::CUDA_ERROR_NO_DEVICE | sys::CUDA_ERROR_STUB_LIBRARY) {
            return Ok(0);
        }
        self.check("cuInit", status)?;
        let mut count = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(self, cuDeviceGetCount(&mut count)) }?;
        Ok(count.unsigned_abs())
    }

    /// The newest CUDA release that the driver supports, as its major and minor number.
    pub fn version(&self) -> Result<(u32, u32)> {
        let mut code = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(self, cuDriverGetVersion(&mut code)) }?;
        Ok((code as u32 / 1000, code as u32 % 1000 / 10))
    }

    pub fn has_graphs(&self) -> bool {
        self.table.cuGraphInstantiate.is_some()
    }

    pub(super) fn device(&self, index: u32) -> Result<i32> {
        let mut device = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(self, cuDeviceGet(&mut device, index as i32)) }?;
        Ok(device)
    }

    /// The major number of the compute capability: 9 for Hopper.
    pub fn generation(&self, index: u32) -> Result<i32> {
        let (attribute, mut major) = (sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
        // SAFETY: the pointer is to a local.
        unsafe { call!(self, cuDeviceGetAttribute(&mut major, attribute, self.device(index)?)) }?;
        Ok(major)
    }

    pub fn describe(&self, index: u32) -> Result<DeviceInfo> {
        let device = self.device(index)?;
        let mut memory_bytes = 0;
        // SAFETY: each call gets a local, or a buffer with its length.
        let (model, pci_bus_id) = unsafe {
            call!(self, cuDeviceTotalMem(&mut memory_bytes, device))?;
            (
                vendor::filled_text(|text, length| {
                    call!(self, cuDeviceGetName(text, length.into(), device))
                })?,
                vendor::filled_text(|text, length| {
                    call!(self, cuDeviceGetPCIBusId(text, length.into(), device))
                })?,
            )
        };
        let (pci_bus_id, memory_bytes) = (Some(pci_bus_id), Some(memory_bytes as u64));
        Ok(DeviceInfo { index, model, pci_bus_id, memory_bytes, ..DeviceInfo::default() })
    }
}
