//! What torch.distributed and each of its back ends lack, and torch's names for the rest.

use crate::model::{BenchMode, Dtype, Op, Redop, Submit, TorchBackend, Unsupported, Word};

/// `None` for a type that no back end of torch.distributed takes.
pub fn dtype_name(dtype: Dtype) -> Option<&'static str> {
    Some(match dtype {
        Dtype::Bf16 => "bfloat16",
        Dtype::F16 => "float16",
        Dtype::F32 => "float32",
        Dtype::F64 => "float64",
        Dtype::I8 => "int8",
        Dtype::U8 => "uint8",
        Dtype::I32 => "int32",
        Dtype::I64 => "int64",
        Dtype::F8e4m3 => "float8_e4m3fn",
        Dtype::F8e5m2 => "float8_e5m2",
        Dtype::U32 | Dtype::U64 => return None,
    })
}

pub fn redop_name(redop: Redop) -> &'static str {
    match redop {
        Redop::Sum => "SUM",
        Redop::Min => "MIN",
        Redop::Max => "MAX",
        Redop::Prod => "PRODUCT",
        Redop::Avg => "AVG",
    }
}

pub fn all(backend: TorchBackend) -> Vec<Unsupported> {
    let because = |reason: String| Unsupported { reason, ..Unsupported::default() };
    let lacks = |what: &str| because(format!("the torch back end has no {what}"));
    let library_lacks = |what: &str| because(format!("torch's {backend} has no {what}"));
    let mut all = Unsupported::special_buffers("torch");
    all.push(Unsupported { products: true, ..lacks("matrix products") });
    all.push(Unsupported { overlap: true, ..lacks("second stream for `overlap`") });
    for &submit in Submit::ALL.iter().filter(|&&submit| submit != Submit::Sequential) {
        all.push(Unsupported { submit: Some(submit), ..lacks(&format!("{submit} submission")) });
    }
    let is_nccl = backend == TorchBackend::Nccl;
    for &dtype in Dtype::ALL {
        if dtype_name(dtype).is_none() || !is_nccl && matches!(dtype, Dtype::F8e4m3 | Dtype::F8e5m2)
        {
            all.push(Unsupported { dtype: Some(dtype), ..library_lacks(dtype.name()) });
        }
    }
    for dtype in [Dtype::I8, Dtype::U8, Dtype::I32, Dtype::I64].into_iter().filter(|_| !is_nccl) {
        let (dtype, redop) = (Some(dtype), Some(Redop::Avg));
        all.push(Unsupported { dtype, redop, ..library_lacks("avg of integers") });
    }
    let (kernel, alone) = (Some(BenchMode::Kernel), Some(1));
    match backend {
        TorchBackend::Gloo => all.push(Unsupported {
            op: Some(Op::SendRecv),
            num_devices: alone,
            ..library_lacks("send to the same rank")
        }),
        TorchBackend::Nccl => all.push(Unsupported {
            bench_mode: kernel,
            num_devices: alone,
            ..because("NCCL launches no kernel for a single rank".into())
        }),
        TorchBackend::Hccl | TorchBackend::Xccl => all.push(Unsupported {
            bench_mode: kernel,
            ..because(format!("torch.profiler gives no record for each call of {backend}"))
        }),
    }
    all
}
