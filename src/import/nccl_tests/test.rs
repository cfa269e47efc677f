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
    /// The group and the host of each rank that is listed.
    pub ranks: BTreeMap<u32, (u32, String)>,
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
        self.repeats_rank_0 |=
            self.ranks.insert(rank.min(RANKS), (group, quoted(host))).is_some() && rank == 0;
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
        self.ranks.values().any(|(group, _)| *group != 0)
    }

    /// Whether the list has every rank from 0 to its last. Later ranks may still be missing.
    pub fn list_has_no_gap(&self) -> bool {
        let last = self.ranks.last_key_value();
        last.is_some_and(|(&last, _)| last as usize + 1 == self.ranks.len())
    }

    /// The listed ranks that are in the group of the first, each with its host.
    pub fn first_group(&self) -> impl Iterator<Item = (u32, &str)> {
        let first = self.ranks.values().next().map(|(group, _)| group);
        let members = self.ranks.iter().filter(move |(_, (group, _))| Some(group) == first);
        members.map(|(&rank, (_, host))| (rank, host.as_str()))
    }

    /// The size of the communicator, going by the list of ranks.
    pub fn listed_ranks(&self) -> Option<u32> {
        let (last, _) = self.ranks.last_key_value()?;
        if !self.is_split() {
            return Some(last + 1);
        }
        (self.list_has_no_gap() && !self.list_is_cut).then(|| self.first_group().count() as u32)
    }

    /// Whether the list is complete, given that the communicator has so many `ranks`.
    pub fn lists_all(&self, ranks: Option<u32>) -> bool {
        self.list_has_no_gap() && self.listed_ranks() == ranks
    }

    /// Whether it is `alltoallv_perf`, whose ranks send different amounts to different peers.
    pub fn is_uneven(&self, file_name: &str) -> bool {
        let command = self.command.as_ref().map(|command| &command.program);
        match self.program.as_ref().or(command) {
            Some(program) => program.starts_with("alltoallv"),
            // Since there is a root column, `alltoall_perf` prints `none` as its reduction.
            None => {
                self.rows.iter().any(|row| row.blank_redop && row.root.is_some())
                    || file_name.to_lowercase().contains("alltoallv")
            }
        }
    }

    pub fn has_figures(&self) -> bool {
        self.rows.iter().any(|row| row.figures().next().is_some())
    }
}

/// The op of `all_reduce_perf_mpi`.
pub fn op_of_program(program: &str) -> Option<Op> {
    Op::read(program.split("_perf").next()?)
}

/// "2.28.3" for 22803. Before 2.9 the code had one digit less.
pub fn library_version(code: u32) -> String {
    let major = if code < 10_000 { 1_000 } else { 10_000 };
    format!("{}.{}.{}", code / major, code % major / 100, code % 100)
}
