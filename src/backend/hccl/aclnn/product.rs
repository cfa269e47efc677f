//! One matrix product, as the three strided views that aclnn takes.

use std::ffi::c_int;

use super::sys::tensors;
use crate::backend::hccl::acl::{NpuMemory, Span};
use crate::backend::{Result, lacks};
use crate::model::{Dtype, Formulation};
use crate::workload::{Matmul, Region};

pub struct AclnnProduct {
    pub(super) formulation: Formulation,
    pub(super) dtype: c_int,
    /// The input, the transposed weights and the output.
    pub(super) views: [View; 3],
}

/// All in elements.
pub(super) struct View {
    pub memory: Span,
    pub shape: Vec<i64>,
    pub strides: Vec<i64>,
    pub stored: i64,
}

impl AclnnProduct {
    pub fn new(matmul: &Matmul, arena: &NpuMemory) -> Result<Self> {
        let Matmul { dtype, formulation, .. } = *matmul;
        let [m, k, n, row] =
            [matmul.tokens, matmul.in_features, matmul.out_features, matmul.input_stride]
                .map(i64::from);
        // The plain product has no batch axis.
        let first_axis = usize::from(formulation == Formulation::Linear);
        let view = |region: Region, shape: [i64; 3], strides: [i64; 3]| {
            arena.span(region).map(|memory| View {
                memory,
                shape: shape[first_axis..].into(),
                strides: strides[first_axis..].into(),
                stored: (region.bytes / dtype.bytes()) as i64,
            })
        };
        let views = [
            view(matmul.input, [1, m, k], [k, row, 1])?,
            // With any other stride for the batch, even of one, aclnn would not see a transposed
            // matrix here, and would copy the weights at every call.
            view(matmul.weights, [1, k, n], [k * n, 1, k])?,
            view(matmul.output, [1, m, n], [m * n, n, 1])?,
        ];
        let dtype = match dtype {
            Dtype::Bf16 => tensors::ACL_BF16,
            Dtype::F16 => tensors::ACL_FLOAT16,
            Dtype::F32 => tensors::ACL_FLOAT,
            other => return Err(lacks(&format!("{other} products"))),
        };
        Ok(Self { formulation, dtype, views })
    }
}
