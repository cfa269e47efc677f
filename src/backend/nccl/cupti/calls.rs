//! Finds CUPTI, and checks the status of its calls.

use std::path::Path;
use std::{env, ptr};

use super::sys::{self, Status};
use crate::backend::nccl::call;
use crate::backend::nccl::cuda::Cuda;
use crate::backend::vendor::{self, Library};
use crate::backend::{Call, Fault};

/// Newest first. One that is newer than the driver loads, but does not work.
const RELEASES: [(u32, &str); 3] =
    [(13, "libcupti.so.13"), (12, "libcupti.so.12"), (11, "libcupti.so.11.8")];

pub struct Cupti {
    pub(super) table: sys::Table,
    pub path: String,
}

impl Cupti {
    /// Loads the library that `COLLPLAN_CUPTI` names and no other, or searches the usual places.
    pub fn load(cuda: &Cuda, nccl_path: &str) -> Call<Self> {
        let candidates = match env::var("COLLPLAN_CUPTI") {
            Ok(given) if !given.is_empty() => vec![given],
            _ => usual_places(cuda.version()?.0, nccl_path),
        };
        let library = Library::open("CUPTI", &candidates)?;
        Ok(Self { table: sys::Table::load(&library)?, path: library.path() })
    }

    pub(super) fn check(&self, call: &str, status: Status) -> Call<()> {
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
    pub fn version(&self) -> Call<u32> {
        let mut version = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(self, cuptiGetVersion(&mut version)) }?;
        Ok(version)
    }
}

fn usual_places(driver_major: u32, nccl_path: &str) -> Vec<String> {
    let mut folders = vec![String::new()];
    for home in env::var("CUDA_HOME").into_iter().chain(["/usr/local/cuda".into()]) {
        folders.extend([format!("{home}/lib64/"), format!("{home}/extras/CUPTI/lib64/")]);
    }
    // Where pip puts it for PyTorch.
    let nccl_folder = Path::new(nccl_path).parent().and_then(Path::to_str);
    if let Some(wheels) = nccl_folder.and_then(|folder| folder.strip_suffix("/nccl/lib")) {
        folders.extend([format!("{wheels}/cu13/lib/"), format!("{wheels}/cuda_cupti/lib/")]);
    }
    let usable = RELEASES.iter().filter(|(major, _)| *major <= driver_major);
    usable
        .flat_map(|(_, name)| folders.iter().map(move |folder| format!("{folder}{name}")))
        .collect()
}
