//! Runs in the formats that other programs read: hcom tables, overhead files, JSON Lines,
//! Prometheus metrics, and the settings that a tuning run found.

pub mod folder;
pub mod hcom;
pub mod interpolation;
pub mod jsonl;
pub mod overhead;
pub mod prometheus;
pub mod provenance;
pub mod run_tables;
mod source;
mod table_file;
pub mod tuning;

use crate::analysis::CaseSummary;
use crate::store::Run;

/// One case of one run.
#[derive(Clone, Copy)]
pub struct Chosen<'a> {
    pub run: &'a Run,
    pub case: &'a CaseSummary,
}

impl<'a> Chosen<'a> {
    /// Each run once. The cases of a run are adjacent.
    pub fn runs(chosen: &[Self]) -> impl Iterator<Item = &'a Run> {
        chosen.chunk_by(|a, b| std::ptr::eq(a.run, b.run)).map(|cases| cases[0].run)
    }
}
