//! The tests of the real binary. They are one program, which is compiled and linked once.

mod cli;
mod cluster;
mod diff;
mod hccl;
mod import;
mod job;
mod manual;
mod nccl;
mod report;
mod standin;
mod structure;
mod submit;
mod support;
