//! cuBLAS, for projections: a raw table, checked calls, then the owning handle.

#![allow(unsafe_code)]

mod calls;
mod multiplier;
mod sys;

pub use calls::Cublas;
pub use multiplier::{Multiplier, Product};
