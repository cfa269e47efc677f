//! All that is true of an op on every back end: sizes, buffer layout and expected values. Pure.

mod layout;
mod pattern;
mod projection;
mod rotation;
mod sizes;
mod submission;

pub use layout::{Region, Work};
pub use pattern::{Mismatch, POISON, Patterns};
pub use projection::{Matmul, Operand, Sign};
pub use submission::Pass;

/// The rank that `broadcast` starts from and `reduce` ends on.
pub const ROOT: u32 = 0;

#[cfg(test)]
pub mod reference;
#[cfg(test)]
mod tests;
