//! The matrix product that runs on a second stream while a collective is timed.

use super::projection::Matmul;
use super::region::{Region, spaced};
use crate::model::{Dtype, Formulation, Projection, Workload};

/// A projection of one square layer, which lies in the arena after the collectives.
#[derive(Clone, Copy)]
pub struct OverlappedProduct {
    pub projection: Projection,
    pub product: Matmul,
    /// The same in the other formulation, for the check. Its output is the last region.
    pub other: Matmul,
}

impl Workload {
    pub fn overlapped(&self) -> Option<OverlappedProduct> {
        let size = self.matmul_size?;
        let projection = Projection {
            // Every accelerator has it, and multiplies it as fast as bf16.
            dtype: Dtype::F16,
            formulation: Formulation::Linear,
            tokens: size,
            layers: 1,
            in_features: size,
            out_features: size,
            input_stride_factor: 1,
        };
        // Buffers beyond this bound fit no device, so their case is skipped.
        let start = spaced(self.task_bytes().min(1 << 62));
        let [product, other] =
            [projection.products()[0], projection.other_products()[0]].map(|it| {
                let [input, weights, output] = [it.input, it.weights, it.output]
                    .map(|region| Region { offset: start + region.offset, ..region });
                Matmul { input, weights, output, ..it }
            });
        Some(OverlappedProduct { projection, product, other })
    }
}
