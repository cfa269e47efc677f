//! Where a projection's matrices lie, what they hold, and when their products are right.
//!
//! Every value is a sign and seven hashed bits, exact in all three dtypes, and depends only on
//! its index. So both formulations and the reference see the same numbers.

use half::{bf16, f16};

use super::pattern::POISON;
use super::region::{Region, spaced};
use super::values::{decode, mix};
use crate::model::{Dtype, Formulation, Projection};

/// About this many elements of each layer are compared with the reference.
const SAMPLED: u64 = 16;
const VALUES_PER_HASH: u64 = 8;

/// `output = input x transpose(weights)`, accumulated in `f32`. All three are row-major.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Matmul {
    /// `Bf16`, `F16` or `F32`.
    pub dtype: Dtype,
    /// `Linear` is the library's plain product; `Batched` its strided batched one, on a batch of 1.
    pub formulation: Formulation,
    pub tokens: u32,
    pub in_features: u32,
    pub out_features: u32,
    /// The elements from one row of the input to the next.
    pub input_stride: u32,
    /// `[tokens, input_stride]`, of which the first `in_features` columns count.
    pub input: Region,
    /// `[out_features, in_features]`.
    pub weights: Region,
    /// `[tokens, out_features]`.
    pub output: Region,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Seeded,
    Negated,
}

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Input,
    /// Of a layer, counted from 0.
    Weights(u32, Sign),
}

impl Projection {
    pub const DTYPES: [Dtype; 3] = [Dtype::Bf16, Dtype::F16, Dtype::F32];

    pub fn products(&self) -> Vec<Matmul> {
        (0..self.layers).map(|layer| self.product(layer, self.formulation, layer)).collect()
    }

    /// The same products in the other formulation, with outputs of their own.
    pub fn other_products(&self) -> Vec<Matmul> {
        let other = |layer| self.product(layer, self.other(), self.layers + layer);
        (0..self.layers).map(other).collect()
    }

    pub fn arena_bytes(&self) -> u64 {
        self.product(0, self.formulation, 2 * self.layers - 1).output.end()
    }

    fn other(&self) -> Formulation {
        match self.formulation {
            Formulation::Batched => Formulation::Linear,
            Formulation::Linear => Formulation::Batched,
        }
    }

    fn input_stride(&self) -> u32 {
        self.in_features * self.input_stride_factor
    }

    fn product(&self, layer: u32, formulation: Formulation, output: u32) -> Matmul {
        let Self { dtype, tokens, in_features, out_features, layers, .. } = *self;
        let nth = |start: u64, index: u32, rows: u32, columns: u32| {
            let bytes = u64::from(rows) * u64::from(columns) * dtype.bytes();
            Region { offset: start + spaced(bytes) * u64::from(index), bytes }
        };
        let input = nth(0, 0, tokens, self.input_stride());
        let weights = |layer| nth(spaced(input.bytes), layer, out_features, in_features);
        Matmul {
            dtype,
            formulation,
            tokens,
            in_features,
            out_features,
            input_stride: self.input_stride(),
            input,
            weights: weights(layer),
            output: nth(weights(layers).offset, output, tokens, out_features),
        }
    }

    /// The value for each hashed byte of an operand. The weights' scale gives outputs a deviation
    /// near 0.5 at any shape, so that one absolute tolerance fits them all.
    fn values(&self, operand: Operand) -> [f32; 256] {
        let small =
            0.25 / (1u32 << self.in_features.next_power_of_two().ilog2().div_ceil(2)) as f32;
        let scale = match operand {
            Operand::Input => 1.0,
            Operand::Weights(_, Sign::Seeded) => small,
            Operand::Weights(_, Sign::Negated) => -small,
        };
        std::array::from_fn(|code| {
            let magnitude = scale * (128 + code % 128) as f32 / 128.0;
            if code < 128 { magnitude } else { -magnitude }
        })
    }

    /// Fills `bytes`, the part of the operand that starts `at` bytes into it.
    pub fn fill(&self, operand: Operand, at: u64, bytes: &mut [u8]) {
        fn write_elements<const N: usize>(table: [[u8; N]; 256], codes: Codes, bytes: &mut [u8]) {
            for (element, code) in bytes.as_chunks_mut().0.iter_mut().zip(codes) {
                *element = table[usize::from(code)];
            }
        }
        let (values, codes) = (self.values(operand), Codes::new(operand, at / self.dtype.bytes()));
        match self.dtype {
            Dtype::Bf16 => {
                write_elements(values.map(|v| bf16::from_f32(v).to_ne_bytes()), codes, bytes)
            }
            Dtype::F16 => {
                write_elements(values.map(|v| f16::from_f32(v).to_ne_bytes()), codes, bytes)
            }
            Dtype::F32 => write_elements(values.map(f32::to_ne_bytes), codes, bytes),
            other => unreachable!("the planner skips a projection of {other}"),
        }
    }

    /// An element of a layer's output, in `f64`.
    fn reference(&self, layer: u32, sign: Sign, index: u64) -> f64 {
        let (token, feature) = self.place(index);
        let row = |operand, first: u64| {
            let values = self.values(operand);
            Codes::new(operand, first).map(move |code| f64::from(values[usize::from(code)]))
        };
        let input = row(Operand::Input, token * u64::from(self.input_stride()));
        let weights = row(Operand::Weights(layer, sign), feature * u64::from(self.in_features));
        input.zip(weights).take(self.in_features as usize).map(|(a, b)| a * b).sum()
    }

    fn place(&self, index: u64) -> (u64, u64) {
        (index / u64::from(self.out_features), index % u64::from(self.out_features))
    }

    /// With one number for both the relative and the absolute tolerance.
    fn is_close(&self, seen: f64, expected: f64) -> bool {
        let tolerance = match self.dtype {
            Dtype::Bf16 => 0.016,
            Dtype::F16 => 0.004,
            Dtype::F32 => 0.0001,
            other => unreachable!("the planner skips a projection of {other}"),
        };
        expected.is_finite() && (seen - expected).abs() <= tolerance * (1.0 + expected.abs())
    }

    /// Describes the first wrong element of `own`, the part of a layer's output that starts `at`
    /// bytes into it. `other` is the same part from the other formulation and the seeded weights.
    /// Where the two differ the reference decides, so only the wrong one is reported.
    pub fn check(
        &self,
        layer: u32,
        sign: Sign,
        at: u64,
        own: &[u8],
        other: &[u8],
    ) -> Option<String> {
        let size = self.dtype.bytes() as usize;
        let count = u64::from(self.tokens) * u64::from(self.out_features);
        let flip = if sign == Sign::Negated { -1.0 } else { 1.0 };
        let mut elements = own.chunks(size).zip(other.chunks(size)).zip(at / size as u64..);
        elements.find_map(|((bytes, other), index)| {
            let (seen, other) = (decode(self.dtype, bytes), flip * decode(self.dtype, other));
            let agree = self.is_close(seen, other);
            let is_sampled = [0, count - 1].contains(&index)
                || mix(index, layer.into()).is_multiple_of(count.div_ceil(SAMPLED));
            if agree && !is_sampled {
                return None;
            }
            let expected = self.reference(layer, sign, index);
            let remark = if self.is_close(seen, expected) {
                if agree || !self.is_close(other, expected) {
                    return None;
                }
                format!(", too far from the {other:.4} of `{}`", self.other())
            } else if bytes.iter().all(|&byte| byte == POISON) {
                " (never written)".into()
            } else if sign == Sign::Negated && self.is_close(-seen, expected) {
                " (the weights were negated, and the old ones were used)".into()
            } else {
                String::new()
            };
            let (token, feature) = self.place(index);
            Some(format!(
                "layer {layer}, token {token}, feature {feature}: \
                 expected {expected:.4}, seen {seen:.4}{remark}"
            ))
        })
    }
}

/// The hashed byte of each element of an operand, from some element on.
struct Codes {
    seed: u64,
    next: u64,
    hash: u64,
}

impl Codes {
    fn new(operand: Operand, first: u64) -> Self {
        let seed = match operand {
            Operand::Input => 0,
            Operand::Weights(layer, _) => 1 + u64::from(layer),
        };
        Self { seed, next: first, hash: mix(first / VALUES_PER_HASH, seed) }
    }
}

impl Iterator for Codes {
    type Item = u8;

    fn next(&mut self) -> Option<u8> {
        let code = (self.hash >> (self.next % VALUES_PER_HASH * 8)) as u8;
        self.next += 1;
        if self.next.is_multiple_of(VALUES_PER_HASH) {
            self.hash = mix(self.next / VALUES_PER_HASH, self.seed);
        }
        Some(code)
    }
}

#[cfg(test)]
mod tests;
