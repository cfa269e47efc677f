//! The launchers that collplan calls.

pub mod binary;
pub mod process;
pub mod style;
pub mod variables;
