//! NVIDIA's libraries, in folders for `LD_LIBRARY_PATH`. `api.h` lists their own variables.

use std::path::PathBuf;

use super::BUILT;

/// A CUDA 13.0 driver with NVML, NCCL 2.28.9, CUPTI and cuBLAS.
pub fn current() -> PathBuf {
    built("current")
}

/// A CUDA 11.2 driver, which cannot hold a stream or make a graph, with NVML and NCCL 2.18.1.
pub fn oldest() -> PathBuf {
    built("oldest")
}

/// The file of an NCCL with that version code.
pub fn nccl(code: u32) -> PathBuf {
    built(&format!("nccl-{code}/libnccl.so.2"))
}

/// Likewise, built with `TRACE=1`.
pub fn trace_build(code: u32) -> PathBuf {
    built(&format!("nccl-{code}-trace/libnccl.so.2"))
}

fn built(name: &str) -> PathBuf {
    let path = BUILT.join("nvidia").join(name);
    assert!(path.exists(), "tests/standin/build.sh does not build {name}");
    path
}
