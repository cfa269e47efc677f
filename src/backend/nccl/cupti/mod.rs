//! CUPTI, which times kernels: a raw table, checked calls, then the profiler.

#![allow(unsafe_code)]

mod calls;
mod profiler;
mod records;
mod sys;

pub use calls::Cupti;
pub use profiler::KernelTimer;
