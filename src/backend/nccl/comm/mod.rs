//! NCCL itself: a raw table, checked calls, then the owning communicator.

#![allow(unsafe_code)]

mod calls;
mod communicator;
mod registered;
mod sys;

pub use calls::NcclLibrary;
pub use communicator::{NcclCommunicator, NcclSubmission};
