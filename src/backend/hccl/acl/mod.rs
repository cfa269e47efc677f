//! CANN's runtime: a raw table, checked calls, then owning handles.

#![allow(unsafe_code)]

mod calls;
mod graph;
mod handles;
mod sys;

pub use calls::Acl;
pub use graph::Graph;
pub use handles::{AclContext, Event, NpuMemory, Runtime, Span, Staging, Stream, SuperPod};
