//! NVIDIA's libraries, in folders for `LD_LIBRARY_PATH`. `api.h` lists their own variables.

use std::path::{Path, PathBuf};

use super::{built, compile};

/// A CUDA 13.0 driver with NVML, NCCL 2.28.9, CUPTI and cuBLAS.
pub fn current() -> PathBuf {
    built("nvidia-current", |folder| {
        driver(folder, &[]);
        nccl_in(folder, 22809, &[]);
        compile(&folder.join("libcublas.so.13"), &["nvidia/cublas.c"], &["-shared", "-ldl"]);
        compile(
            &folder.join("libcupti.so.13"),
            &["nvidia/cupti.c"],
            &["-shared", "-pthread", "-ldl"],
        );
    })
}

/// A CUDA 11.2 driver, which cannot hold a stream or make a graph, with NVML and NCCL 2.18.1.
pub fn oldest() -> PathBuf {
    built("nvidia-oldest", |folder| {
        driver(folder, &["-DOLD_DRIVER"]);
        nccl_in(folder, 21801, &[]);
    })
}

/// The file of an NCCL with that version code.
pub fn nccl(code: u32) -> PathBuf {
    built(&format!("nvidia-nccl-{code}"), |folder| nccl_in(folder, code, &[])).join("libnccl.so.2")
}

/// Likewise, built with `TRACE=1`.
pub fn trace_build(code: u32) -> PathBuf {
    let build = |folder: &Path| nccl_in(folder, code, &["-DTRACE_BUILD"]);
    built(&format!("nvidia-nccl-{code}-trace"), build).join("libnccl.so.2")
}

fn driver(folder: &Path, flags: &[&str]) {
    let flags = [&["-shared", "-Wl,-soname,libcuda.so.1"], flags].concat();
    compile(&folder.join("libcuda.so.1"), &["nvidia/cuda.c"], &flags);
    compile(&folder.join("libnvidia-ml.so.1"), &["nvidia/nvml.c"], &["-shared"]);
}

fn nccl_in(folder: &Path, code: u32, flags: &[&str]) {
    let release = format!("-DRELEASE={code}");
    let flags = [&["-shared", "-pthread", &release, "-ldl"], flags].concat();
    compile(&folder.join("libnccl.so.2"), &["nvidia/nccl.c"], &flags);
}
