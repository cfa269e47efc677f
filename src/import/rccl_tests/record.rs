//! One record of rccl-tests, which is the same in JSON and CSV.

use std::collections::HashSet;

use serde::Deserialize;

use crate::import::flags::CaseFlags;
use crate::import::json::JsonNumber;
use crate::import::lines::Parsed;
use crate::import::log::LogFile;
use crate::import::nccl_tests::ResultCheck;
use crate::import::table::{LogTable, LoggedTiming};
use crate::model::{BenchMode, CaseKey, Op, SizeBasis, Splits, Word};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RcclRecord {
    pub name: String,
    pub nodes: Option<u32>,
    /// Processes, in a build with MPI.
    pub ranks: Option<u32>,
    pub gpus_per_rank: Option<u32>,
    /// In a build without MPI.
    pub gpus: Option<u32>,
    pub size: u64,
    #[serde(rename = "type")]
    pub dtype: String,
    pub redop: Option<String>,
    pub in_place: u8,
    pub time: JsonNumber,
    #[serde(default)]
    pub alg_bw: JsonNumber,
    #[serde(default, alias = "#wrong")]
    pub wrong: JsonNumber,
}

/// Groups records into tables. A table ends where a case repeats or the node count changes.
#[derive(Default)]
pub struct RcclTables {
    /// The node count of the current table.
    nodes: Option<u32>,
    /// Its cases, each with its size. Empty before the first record.
    cases: HashSet<(CaseKey, u64)>,
}

impl RcclTables {
    pub fn add(
        &mut self,
        record: RcclRecord,
        line: usize,
        flags: CaseFlags,
        log: &mut LogFile,
    ) -> Parsed<()> {
        let op = Op::read(&record.name);
        if op.is_none() {
            log.note_other_benchmark(line, &record.name);
            return Ok(());
        }
        let dtype @ Some(_) = log.known(line, &record.dtype) else { return Ok(()) };
        let with_mpi =
            record.ranks.map(|ranks| ranks.saturating_mul(record.gpus_per_rank.unwrap_or(1)));
        let stated = CaseFlags { op, dtype, num_devices: with_mpi.or(record.gpus) };
        let mut collective = flags.complete(stated, line)?;
        collective.in_place = record.in_place != 0;
        if record.name.eq_ignore_ascii_case("alltoallv") {
            collective.splits = Splits::Unknown;
        }
        if let Some(redop) = record.redop.filter(|_| collective.op.reduces()) {
            let Some(redop) = log.known(line, &redop) else { return Ok(()) };
            collective.redop = Some(redop);
        }
        let us = record.time.0.unwrap_or(0.0);
        // The record does not say which buffer `size` is of, but its bandwidth is of the larger one.
        let moved = record.alg_bw.0.unwrap_or(0.0) * us * 1e3;
        let is_part = moved > record.size as f64 * f64::from(collective.ranks).sqrt();
        let basis = if is_part { SizeBasis::Message } else { SizeBasis::Total };
        let check = record.wrong.0.map_or(ResultCheck::None, ResultCheck::WrongElements);
        let reading = check.reading(us, &collective);
        let key = CaseKey::new(collective, record.gpus.map(|_| 1), BenchMode::Batch);

        let case = (key.clone(), record.size);
        if self.cases.is_empty() || self.nodes != record.nodes || self.cases.contains(&case) {
            *self = Self { nodes: record.nodes, cases: HashSet::new() };
            log.begin_table(LogTable { nodes: record.nodes, ..LogTable::new(line, "rccl") });
        }
        self.cases.insert(case);
        log.add(LoggedTiming::new(key, reading, line), record.size, basis)
    }
}
