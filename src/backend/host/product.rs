//! Matrix products through `matrixmultiply`, which works in `f32`.

#![allow(unsafe_code)]

use std::slice;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use crate::backend::{Result, lacks};
use crate::model::{Dtype, Formulation};
use crate::workload::{Matmul, Region};

/// Weights and inputs are widened this many elements at a time, so they stay in the cache.
const PANEL: usize = 128 << 10;

/// Products of one shape and dtype. Widening is part of each, as the weights may change between two.
pub struct Products {
    /// Each with the addresses of its input, weights and output.
    all: Vec<(Matmul, [*mut u8; 3])>,
    /// The rows of the input, and of the weights, that are multiplied at a time.
    rows: usize,
    wide: [Vec<f32>; 3],
    multiply: unsafe fn(&Matmul, [*mut u8; 3], usize, &mut [Vec<f32>; 3]),
}

impl Products {
    /// `at` checks a region and gives its address.
    pub fn new(products: &[Matmul], at: impl Fn(Region) -> Result<*mut u8>) -> Result<Self> {
        let place = |&product: &Matmul| {
            Ok((product, [at(product.input)?, at(product.weights)?, at(product.output)?]))
        };
        let multiply = match products[0].dtype {
            Dtype::Bf16 => multiply::<bf16>,
            Dtype::F16 => multiply::<f16>,
            Dtype::F32 => multiply::<f32>,
            other => return Err(lacks(&format!("{other} products"))),
        };
        let depth = products[0].in_features as usize;
        let rows = (PANEL / depth).clamp(8, 256);
        let wide = [rows * depth, rows * depth, rows * rows].map(|count| vec![0.0; count]);
        Ok(Self { all: products.iter().map(place).collect::<Result<_>>()?, rows, wide, multiply })
    }

    /// # Safety
    /// The arena that they were made for is still mapped, and nothing else uses their regions.
    pub unsafe fn run(&mut self) {
        for (product, addresses) in &self.all {
            // SAFETY: as the caller promises. The regions were checked, and the layout aligns them
            // and keeps them apart.
            unsafe { (self.multiply)(product, *addresses, self.rows, &mut self.wide) }
        }
    }
}

/// # Safety
/// The addresses are those of the product's regions, hold `T`s, and are used by nobody else.
unsafe fn multiply<T: Float>(
    product: &Matmul,
    [input, weights, output]: [*mut u8; 3],
    rows: usize,
    [inputs, panel, results]: &mut [Vec<f32>; 3],
) {
    let [tokens, depth, features, stride] =
        [product.tokens, product.in_features, product.out_features, product.input_stride]
            .map(|count| count as usize);
    // SAFETY: as the caller promises.
    let (input, weights, output) = unsafe {
        (
            slice::from_raw_parts(input.cast::<T>(), tokens * stride),
            slice::from_raw_parts(weights.cast::<T>(), features * depth),
            slice::from_raw_parts_mut(output.cast::<T>(), tokens * features),
        )
    };
    for (input, output) in input.chunks(rows * stride).zip(output.chunks_mut(rows * features)) {
        let inputs = &mut inputs[..input.len() / stride * depth];
        for (row, wide) in input.chunks(stride).zip(inputs.chunks_mut(depth)) {
            T::widen(&row[..depth], wide);
        }
        for (weights, first) in weights.chunks(rows * depth).zip((0..).step_by(rows)) {
            let (panel, count) = (&mut panel[..weights.len()], weights.len() / depth);
            T::widen(weights, panel);
            match product.formulation {
                Formulation::Linear => by_transpose(inputs, panel, depth, results, [count, 1]),
                // The crate has no batched call. Its one group is the product the other way round.
                Formulation::Batched => by_transpose(panel, inputs, depth, results, [1, count]),
            }
            for (row, wide) in output.chunks_mut(features).zip(results.chunks(count)) {
                T::narrow(wide, &mut row[first..first + count]);
            }
        }
    }
}

/// `a x transpose(b)` for rows of `depth` elements, stored with the given row and column strides.
fn by_transpose(a: &[f32], b: &[f32], depth: usize, result: &mut [f32], strides: [usize; 2]) {
    let (m, n, k) = (a.len() / depth, b.len() / depth, depth as isize);
    assert!((m - 1) * strides[0] + (n - 1) * strides[1] < result.len());
    let [down, across] = strides.map(|stride| stride as isize);
    let (a, b, result) = (a.as_ptr(), b.as_ptr(), result.as_mut_ptr());
    // SAFETY: the dimensions come from the slices, and the result's last element is in bounds.
    unsafe { matrixmultiply::sgemm(m, depth, n, 1.0, a, k, 1, b, 1, k, 0.0, result, down, across) }
}

trait Float: Sized {
    fn widen(values: &[Self], wide: &mut [f32]);
    fn narrow(wide: &[f32], values: &mut [Self]);
}

impl Float for f32 {
    fn widen(values: &[Self], wide: &mut [f32]) {
        wide.copy_from_slice(values);
    }

    fn narrow(wide: &[f32], values: &mut [Self]) {
        values.copy_from_slice(wide);
    }
}

macro_rules! halves {
    ($($type:ty),+) => {$(
        impl Float for $type {
            fn widen(values: &[Self], wide: &mut [f32]) {
                values.convert_to_f32_slice(wide);
            }

            fn narrow(wide: &[f32], values: &mut [Self]) {
                values.convert_from_f32_slice(wide);
            }
        }
    )+};
}

halves!(bf16, f16);
