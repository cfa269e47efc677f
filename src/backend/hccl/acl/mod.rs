//! CANN's runtime: a raw table, checked calls, then owning handles.

#![allow(unsafe_code)]

mod calls;
mod handles;
mod sys;

pub use calls::Acl;
pub use handles::{Context, Event, Memory, Runtime, Span, Staging, Stream};
