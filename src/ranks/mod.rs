//! The ranks of one launch, on all its nodes.

mod calls;
mod client;
mod phase;
mod replies;
mod router;

pub use calls::Joined;
pub use client::{RankClient, Timeouts};
