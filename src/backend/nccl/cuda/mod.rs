//! The CUDA driver: a raw table, checked calls, then owning handles.

#![allow(unsafe_code)]

mod calls;
mod gate;
mod graph;
mod handles;
mod memory;
mod sys;

pub use calls::Cuda;
pub use gate::StreamGate;
pub use graph::Graph;
pub use handles::{CudaContext, Event, Stream};
pub use memory::{Memory, Pinned};
