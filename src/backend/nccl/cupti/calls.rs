//! Finds CUPTI, and checks the status of its calls.

use std::ptr;

use super::sys::{self, Status};
use crate::backend::nccl::call;
use crate::backend::nccl::cuda::Cuda;
use crate::backend::nccl::toolkit::ToolkitLibrary;
use crate::backend::{Fault, Result, vendor};

const LIBRARY: ToolkitLibrary = ToolkitLibrary {
    name: "CUPTI",
    variable: "COLLPLAN_CUPTI",
    releases: [(13, "libcupti.so.13"), (12, "libcupti.so.12"), (11, "libcupti.so.11.8")],
    wheel: "cuda_cupti",
};

pub struct Cupti {
    pub(super) table: sys::Table,
    pub path: String,
}

impl Cupti {
    pub fn load(cuda: &Cuda, nccl_path: &str) -> Result<Self> {
        let library = LIBRARY.open(cuda, nccl_path)?;
        Ok(Self { table: sys::Table::load(&library)?, path: library.path() })
    }

    pub(super) fn check(&self, call: &str, status: Status) -> Result<()> {
        if status == sys::CUPTI_SUCCESS {
            return Ok(());
        }
        let mut name = ptr::null();
        // SAFETY: it leaves a static string, or nothing for a status that it does not know.
        let name = unsafe {
            (self.table.cuptiGetResultString)(status, &mut name);
            vendor::c_text(name)
        };
        Err(Fault::Call(format!("{call} returned {status} ({name})")))
    }

    /// The number of its interface, such as 26 in CUDA 12.8 and 130001 in 13.0.
    pub fn version(&self) -> Result<u32> {
        let mut version = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(self, cuptiGetVersion(&mut version)) }?;
        Ok(version)
    }
}
