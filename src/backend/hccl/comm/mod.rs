//! HCCL itself: a raw table, checked calls, then the owning communicator.

#![allow(unsafe_code)]

mod calls;
mod communicator;
mod sys;

pub use calls::HcclLibrary;
pub use communicator::{HcclCommunicator, HcclSubmission};
