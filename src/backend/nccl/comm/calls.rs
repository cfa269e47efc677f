//! Finds NCCL, and checks the status of its calls.

use std::ptr;

use super::sys::{self, Status, UniqueId};
use crate::backend::nccl::call;
use crate::backend::nccl::log::NcclLog;
use crate::backend::vendor::{self, Library};
use crate::backend::{Fault, Result};

const OLDEST_VERSION: i32 = 21800;

pub struct NcclLibrary {
    pub(super) table: sys::Table,
    /// From 2.24 on. It is deprecated, so `nccl.h` does not always declare it.
    reset_debug: Option<unsafe extern "C" fn()>,
    pub path: String,
    /// Such as 22809.
    pub code: i32,
}

impl NcclLibrary {
    /// Loads `library` and no other, or without it searches the default paths.
    pub fn load(library: Option<&str>) -> Result<Self> {
        let library =
            Library::open("NCCL", &library.map_or_else(search_paths, |given| vec![given.into()]))?;
        let table = sys::Table::load(&library)?;
        // SAFETY: it takes and returns nothing.
        let reset_debug = unsafe { library.function(&["ncclResetDebugInit"]) }.ok();
        let mut nccl = Self { table, reset_debug, path: library.path(), code: 0 };
        let mut code = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(nccl, ncclGetVersion(&mut code)) }?;
        nccl.code = code;
        if code < OLDEST_VERSION {
            return Err(Fault::Call(format!(
                "{} is NCCL {}; collplan needs 2.18 or later",
                nccl.path,
                nccl.version()
            )));
        }
        Ok(nccl)
    }

    /// Makes NCCL log each call's algorithm from here on. False if this release cannot.
    pub fn log_work_items(&self, log: &NcclLog) -> bool {
        let Some(reset_debug) = self.reset_debug else { return false };
        log.start_work_items();
        // SAFETY: it opens the log again, and no call of NCCL is in progress to write to it.
        unsafe { reset_debug() };
        true
    }

    /// Such as "2.28.9".
    pub fn version(&self) -> String {
        format!("{}.{}.{}", self.code / 10000, self.code / 100 % 100, self.code % 100)
    }

    pub(super) fn check(&self, call: &str, status: Status) -> Result<()> {
        if status == sys::ncclSuccess {
            return Ok(());
        }
        NcclLog::flush();
        // SAFETY: both return strings that NCCL keeps, and the second accepts no communicator.
        let (meaning, last) = unsafe {
            let meaning = vendor::c_text((self.table.ncclGetErrorString)(status));
            (meaning, vendor::c_text((self.table.ncclGetLastError)(ptr::null_mut())))
        };
        let detail = if last.is_empty() { last } else { format!(": {last}") };
        Err(Fault::Call(format!("{call} returned {status} ({meaning}){detail}")))
    }

    /// The id names a listener in this process, which must live until all ranks have joined.
    pub fn unique_id(&self) -> Result<Vec<u8>> {
        let mut id = UniqueId([0; _]);
        // SAFETY: the pointer is to a local.
        unsafe { call!(self, ncclGetUniqueId(&mut id)) }?;
        Ok(id.0.to_vec())
    }
}

fn search_paths() -> Vec<String> {
    const NAME: &str = "libnccl.so.2";
    let under = |variable, folder| {
        std::env::var(variable).ok().map(|home| format!("{home}/{folder}/{NAME}"))
    };
    let places = [
        Some(NAME.into()),
        under("NCCL_HOME", "lib"),
        under("CUDA_HOME", "lib64"),
        Some(format!("/usr/local/cuda/lib64/{NAME}")),
    ];
    places.into_iter().flatten().collect()
}
