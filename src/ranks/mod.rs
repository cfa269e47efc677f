//! The ranks of one launch, on all its nodes.

mod client;
mod router;

pub use client::RankClient;
