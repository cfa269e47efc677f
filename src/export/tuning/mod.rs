//! From a run that compares settings to what deploys the winners.

mod check_plan;
mod deployment;
pub mod env;
pub mod nccl_tuner;
mod objective;
mod rule;
mod rules;
mod study;
mod winner;

pub use deployment::Deployment;
