//! The cases that this node's libraries cannot run, each with what it would take.

use super::comm::NcclLibrary;
use super::cublas::Cublas;
use super::cuda::Cuda;
use super::cupti::Cupti;
use crate::backend::Setup;
use crate::model::{BenchMode, Buffers, Op, Stack, Submit, Unsupported};

const BUFFERS_SINCE: [(Buffers, i32); 2] = [(Buffers::Registered, 19), (Buffers::Symmetric, 27)];

/// Also records the libraries that only some cases need.
pub fn find(setup: &Setup, stack: &mut Stack, cuda: &Cuda, nccl: &NcclLibrary) -> Vec<Unsupported> {
    let gap = |reason: String| Unsupported { reason, ..Unsupported::default() };
    let kernel_mode = |reason| Unsupported { bench_mode: Some(BenchMode::Kernel), ..gap(reason) };
    let alone = kernel_mode("NCCL launches no kernel for a collective of one rank".into());
    let mut unsupported = vec![Unsupported { num_devices: Some(1), ..alone }];

    for (buffers, minor) in BUFFERS_SINCE {
        if nccl.code < 20000 + 100 * minor {
            let found = nccl.version();
            let reason =
                format!("{buffers} buffers need NCCL 2.{minor} or later, and this is {found}");
            unsupported.push(Unsupported { buffers: Some(buffers), ..gap(reason) });
        }
    }
    if !cuda.has_graphs() {
        let reason = "graphs need a driver for CUDA 11.4 or later".into();
        unsupported.push(Unsupported { submit: Some(Submit::Graph), ..gap(reason) });
    }

    // Neither counts in the stack's hash where it does none of the measured work, or installing
    // it would change the ID of every plan's runs.
    match Cupti::load(cuda, &nccl.path).and_then(|cupti| Ok((cupti.version()?, cupti.path))) {
        Ok((version, path)) => {
            stack.libraries.insert("cupti".into(), path);
            stack.system.insert("cupti_version".into(), version.to_string());
        }
        Err(fault) => unsupported.push(kernel_mode(format!("kernel mode needs CUPTI: {fault}"))),
    }
    match Cublas::load(cuda, &nccl.path).and_then(|cublas| Ok((cublas.version()?, cublas.path))) {
        Ok((version, path)) => {
            stack.libraries.insert("cublas".into(), path);
            if setup.projects {
                stack.versions.insert("cublas".into(), version);
            }
        }
        Err(fault) => {
            let reason = format!("a projection needs cuBLAS: {fault}");
            unsupported.push(Unsupported { op: Some(Op::Projection), ..gap(reason) });
        }
    }
    unsupported
}
