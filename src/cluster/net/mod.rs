//! The connections between the coordinator and its agents.

pub mod address;
mod cipher;
pub mod handshake;
pub mod link;
pub mod listener;
