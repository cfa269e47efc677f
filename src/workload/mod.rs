//! All that is true of an op on every back end: sizes, buffer layout and expected values. Pure.

mod layout;
mod pattern;
mod sizes;

pub use layout::{Region, Work};
pub use pattern::{Mismatch, Patterns};

/// The rank that `broadcast` starts from and `reduce` ends on.
pub const ROOT: u32 = 0;

#[cfg(test)]
pub mod reference;
#[cfg(test)]
mod tests;
