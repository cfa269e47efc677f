//! The launchers that collplan calls.

pub mod process;
pub mod slurm;
pub mod style;
