//! Why a finding's cases changed: a file for each kind of cause. docs/causes.md has the rules.

pub mod algorithm;
pub mod device;
pub mod rank;
mod subject;
pub mod terms;

pub use subject::Subject;
