//! Finds cuBLAS, and checks the status of its calls.

use super::sys::{self, Status};
use crate::backend::nccl::call;
use crate::backend::nccl::cuda::Cuda;
use crate::backend::nccl::toolkit::ToolkitLibrary;
use crate::backend::{Fault, Result, vendor};

const LIBRARY: ToolkitLibrary = ToolkitLibrary {
    name: "cuBLAS",
    variable: "COLLPLAN_CUBLAS",
    releases: [(13, "libcublas.so.13"), (12, "libcublas.so.12"), (11, "libcublas.so.11")],
    wheel: "cublas",
};

pub struct Cublas {
    pub(super) table: sys::Table,
    pub path: String,
}

impl Cublas {
    pub fn load(cuda: &Cuda, nccl_path: &str) -> Result<Self> {
        let library = LIBRARY.open(cuda, nccl_path)?;
        Ok(Self { table: sys::Table::load(&library)?, path: library.path() })
    }

    pub(super) fn check(&self, call: &str, status: Status) -> Result<()> {
        if status == sys::CUBLAS_STATUS_SUCCESS {
            return Ok(());
        }
        // SAFETY: it returns a static string for any status.
        let name = unsafe { vendor::c_text((self.table.cublasGetStatusName)(status)) };
        Err(Fault::Call(format!("{call} returned {status} ({name})")))
    }

    /// Such as "13.1.0".
    pub fn version(&self) -> Result<String> {
        let parts = [sys::MAJOR_VERSION, sys::MINOR_VERSION, sys::PATCH_LEVEL].map(|part| {
            let mut number = 0;
            // SAFETY: the pointer is to a local.
            unsafe { call!(self, cublasGetProperty(part, &mut number)) }?;
            Ok(number.to_string())
        });
        Ok(parts.into_iter().collect::<Result<Vec<_>>>()?.join("."))
    }
}
