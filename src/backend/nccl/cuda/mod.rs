//! The CUDA driver: a raw table, checked calls, then owning handles.

#![allow(unsafe_code)]

mod calls;
mod handles;
mod sys;

pub use calls::Cuda;
pub use handles::{Context, Event, Gate, Memory, Pinned, Stream};
