//! The cases that this node's libraries cannot run, each with the reason.

use super::algorithm::ForcedAlgorithm;
use super::comm::NcclLibrary;
use super::cublas::Cublas;
use super::cuda::Cuda;
use super::cupti::Cupti;
use crate::backend::Setup;
use crate::model::{BenchMode, Buffers, Dtype, Op, Redop, Stack, Submit, Unsupported, Word};

const BUFFERS_SINCE: [(Buffers, i32); 3] =
    [(Buffers::Library, 19), (Buffers::Registered, 19), (Buffers::Symmetric, 27)];

/// Also records the libraries that only some cases need.
pub fn find(setup: &Setup, stack: &mut Stack, cuda: &Cuda, nccl: &NcclLibrary) -> Vec<Unsupported> {
    let because = |reason: String| Unsupported { reason, ..Unsupported::default() };
    let kernel_mode =
        |reason| Unsupported { bench_mode: Some(BenchMode::Kernel), ..because(reason) };
    let alone = kernel_mode("NCCL launches no kernel for a collective of one rank".into());
    let on_root = kernel_mode(
        "kernel mode times the first rank, which in a broadcast only sends and finishes before \
         the data has arrived; use `event` or `batch`"
            .into(),
    );
    let mut unsupported = vec![
        Unsupported { num_devices: Some(1), ..alone },
        Unsupported { op: Some(Op::Broadcast), ..on_root },
    ];
    if let Some(forced) = ForcedAlgorithm::of(stack) {
        unsupported.extend(forced.refusals());
    }

    for (buffers, minor) in BUFFERS_SINCE {
        if nccl.code < 20000 + 100 * minor {
            let found = nccl.version();
            let reason =
                format!("{buffers} buffers need NCCL 2.{minor} or later, and this is {found}");
            unsupported.push(Unsupported { buffers: Some(buffers), ..because(reason) });
        }
    }
    let is_before_hopper =
        stack.devices.iter().any(|gpu| cuda.generation(gpu.index).is_ok_and(|it| it < 9));
    for dtype in [Dtype::F8e4m3, Dtype::F8e5m2] {
        let of_dtype = |reason| Unsupported { dtype: Some(dtype), ..because(reason) };
        if nccl.code < 22400 {
            unsupported.push(of_dtype(format!(
                "{dtype} needs NCCL 2.24 or later, and this is {}",
                nccl.version()
            )));
        } else if is_before_hopper {
            let reason =
                || format!("NCCL reduces {dtype} only on GPUs of compute capability 9.0 or later");
            unsupported.extend(
                Redop::ALL
                    .iter()
                    .map(|&redop| Unsupported { redop: Some(redop), ..of_dtype(reason()) }),
            );
        }
    }
    if !cuda.has_graphs() {
        let reason = "graphs need a driver for CUDA 11.4 or later".into();
        unsupported.push(Unsupported { submit: Some(Submit::Graph), ..because(reason) });
    }

    // CUPTI and cuBLAS are hashed only where they do measured work. Otherwise installing one
    // would change the ID of every plan's runs.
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
            unsupported.push(Unsupported {
                overlap: true,
                ..because(format!("`overlap` needs cuBLAS: {fault}"))
            });
            let reason = format!("a projection needs cuBLAS: {fault}");
            unsupported.push(Unsupported { products: true, ..because(reason) });
        }
    }
    unsupported
}
