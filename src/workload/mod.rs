//! What an op does on every back end: sizes, buffer layout and expected values. Pure.

mod exchange;
pub mod float8;
mod layout;
mod overlap;
mod pattern;
mod projection;
mod region;
mod rotation;
mod sizes;
mod submission;
mod values;

pub use layout::{PeerTransfer, Work};
pub use overlap::OverlappedProduct;
pub use pattern::{Mismatch, POISON, Patterns};
pub use projection::{Matmul, Operand, Sign};
pub use region::Region;
pub use submission::Pass;

#[cfg(test)]
pub mod reference;
#[cfg(test)]
mod tests;
