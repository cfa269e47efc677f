//! The axes of a sweep that only a projection has.

use serde::Serialize;

use super::reader::Reader;
use super::sweep::{digit, set_axis};
use super::{limits, values};
use crate::model::{Dtype, Formulation, Projection};

/// Field names are plan keys.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Shapes {
    formulation: Vec<Formulation>,
    tokens: Vec<u32>,
    layers: Vec<u32>,
    in_features: Vec<u32>,
    out_features: Vec<u32>,
    input_stride_factor: Vec<u32>,
}

impl Shapes {
    /// The defaults of schema 1.
    pub(super) fn defaults() -> Self {
        Self {
            formulation: vec![Formulation::Batched, Formulation::Linear],
            tokens: vec![1, 8],
            layers: vec![43],
            in_features: vec![4096],
            out_features: vec![1024],
            input_stride_factor: vec![8],
        }
    }

    pub(super) fn update(&mut self, table: &mut Reader) {
        set_axis(&mut self.formulation, table.list("formulation", |node, _| values::word(node)));
        for (key, axis, most) in [
            ("tokens", &mut self.tokens, limits::TOKENS),
            ("layers", &mut self.layers, limits::WIDTH),
            ("in_features", &mut self.in_features, limits::FEATURES),
            ("out_features", &mut self.out_features, limits::FEATURES),
            ("input_stride_factor", &mut self.input_stride_factor, limits::STRIDE_FACTOR),
        ] {
            set_axis(axis, table.list(key, |node, _| values::whole(node, 1..=most)));
        }
    }

    pub(super) fn lengths(&self) -> [usize; 6] {
        [
            self.formulation.len(),
            self.tokens.len(),
            self.layers.len(),
            self.in_features.len(),
            self.out_features.len(),
            self.input_stride_factor.len(),
        ]
    }

    /// Takes one value of each axis out of a point's number.
    pub(super) fn pick(&self, dtype: Dtype, rest: &mut usize) -> Projection {
        Projection {
            dtype,
            formulation: digit(&self.formulation, rest),
            tokens: digit(&self.tokens, rest),
            layers: digit(&self.layers, rest),
            in_features: digit(&self.in_features, rest),
            out_features: digit(&self.out_features, rest),
            input_stride_factor: digit(&self.input_stride_factor, rest),
        }
    }
}
