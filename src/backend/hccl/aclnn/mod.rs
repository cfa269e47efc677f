//! Matrix products through CANN's single-operator interface: raw tables, then checked calls.

#![allow(unsafe_code)]

mod operators;
mod product;
mod sys;

pub use operators::Operators;
pub use product::AclnnProduct;
