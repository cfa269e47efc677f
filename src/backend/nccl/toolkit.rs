//! Finds the libraries of the CUDA toolkit that only some plans need.

use std::env;
use std::path::Path;

use super::cuda::Cuda;
use crate::backend::Result;
use crate::backend::vendor::Library;

pub struct ToolkitLibrary {
    pub name: &'static str,
    /// Names the one library to load instead of searching.
    pub variable: &'static str,
    /// Its file in each major release of CUDA, newest first.
    pub releases: [(u32, &'static str); 3],
    /// Its folder among pip's `nvidia` packages, up to CUDA 12.
    pub wheel: &'static str,
}

impl ToolkitLibrary {
    pub fn open(&self, cuda: &Cuda, nccl_path: &str) -> Result<Library> {
        let candidates = match env::var(self.variable) {
            Ok(given) if !given.is_empty() => vec![given],
            _ => self.search_paths(cuda.version()?.0, nccl_path),
        };
        Library::open(&format!("{}, which {} can name", self.name, self.variable), &candidates)
    }

    fn search_paths(&self, driver_major: u32, nccl_path: &str) -> Vec<String> {
        let mut folders = vec![String::new()];
        for home in env::var("CUDA_HOME").into_iter().chain(["/usr/local/cuda".into()]) {
            folders.extend([format!("{home}/lib64/"), format!("{home}/extras/CUPTI/lib64/")]);
        }
        // Where pip puts it for PyTorch.
        let nccl_folder = Path::new(nccl_path).parent().and_then(Path::to_str);
        if let Some(wheels) = nccl_folder.and_then(|folder| folder.strip_suffix("/nccl/lib")) {
            folders
                .extend([format!("{wheels}/cu13/lib/"), format!("{wheels}/{}/lib/", self.wheel)]);
        }
        // One that is newer than the driver loads, but does not work.
        let usable = self.releases.iter().filter(|(major, _)| *major <= driver_major);
        usable
            .flat_map(|(_, name)| folders.iter().map(move |folder| format!("{folder}{name}")))
            .collect()
    }
}
