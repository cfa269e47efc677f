//! What the text or the JSON of one launch of nccl-tests states.

use std::collections::{BTreeMap, BTreeSet};

use super::row::NcclRow;
use crate::import::command::PastedCommand;
use crate::import::lines::quoted;
use crate::import::setup::FactKind;
use crate::import::table::LogTable;
use crate::model::{Op, Word};
use crate::plan::limits::RANKS;

#[derive(Default)]
pub struct NcclTest {
    /// Without its timings, which are made from the rows.
    pub table: LogTable,
    /// The program's name, where the test prints it.
    pub program: Option<String>,
    pub command: Option<PastedCommand>,
    /// Threads times GPUs.
    pub ranks_per_process: Option<u32>,
    /// Collectives in one group call (`-m`).
    pub width: Option<u32>,
    /// Launches of a CUDA graph (`-G`).
    pub replays: Option<u32>,
    pub unchecked: bool,
    /// Whether it waited for each call (`-z`).
    pub blocks: bool,
    /// The group of each rank that is listed.
    pub groups: BTreeMap<u32, u32>,
    /// Whether `...` follows the last rank that is listed.
    pub list_is_cut: bool,
    pub repeats_rank_0: bool,
    /// The sizes of the communicators that the library's debug messages report.
    pub communicator_sizes: BTreeSet<u32>,
    pub rows: Vec<NcclRow>,
    pub failure: Option<String>,
    pub concluded: bool,
    pub reports_errors: bool,
}

impl NcclTest {
    pub fn add_rank(&mut self, rank: u32, group: u32, host: &str, model: &str) {
        self.repeats_rank_0 |= self.groups.insert(rank.min(RANKS), group).is_some() && rank == 0;
        self.list_is_cut = false;
        if self.table.hosts.len() < RANKS as usize {
            self.table.hosts.insert(quoted(host));
        }
        if !model.is_empty() {
            self.table.setup.add(FactKind::Hardware, "device_model", model);
        }
    }

    /// Whether `NCCL_TESTS_SPLIT` made several communicators.
    pub fn is_split(&self) -> bool {
        self.groups.values().any(|&group| group != 0)
    }

    /// Whether the list has every rank from 0 to its last. Later ranks may still be missing.
    pub fn list_has_no_gap(&self) -> bool {
        let last = self.groups.last_key_value();
        last.is_some_and(|(&last, _)| last as usize + 1 == self.groups.len())
    }

    /// The size of the communicator, going by the list of ranks.
    pub fn listed_ranks(&self) -> Option<u32> {
        let (last, group) = self.groups.last_key_value()?;
        if !self.is_split() {
            return Some(last + 1);
        }
        let members = self.groups.values().filter(|&other| other == group).count();
        (self.list_has_no_gap() && !self.list_is_cut).then_some(members as u32)
    }

    pub fn has_figures(&self) -> bool {
        self.rows.iter().any(|row| row.figures().next().is_some())
    }
}

/// The op of `all_reduce_perf_mpi`.
pub fn op_of_program(program: &str) -> Option<Op> {
    let name = program.split("_perf").next()?;
    // Its peers get unequal shares, so its sizes are not those of all_to_all.
    Op::read(name).filter(|_| name != "alltoallv")
}

/// "2.28.3" for 22803. Before 2.9 the code had one digit less.
pub fn library_version(code: u32) -> String {
    let major = if code < 10_000 { 1_000 } else { 10_000 };
    format!("{}.{}.{}", code / major, code % major / 100, code % 100)
}
