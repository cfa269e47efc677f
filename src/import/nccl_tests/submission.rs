//! How nccl-tests' `-m`, `-G` and `-R` become the columns of a case.

use super::test::NcclTest;
use crate::import::log::LogFile;
use crate::import::setup::FactKind;
use crate::model::{Buffers, CaseKey, Submit};

/// The default of `-n`.
const ITERATIONS: u32 = 20;

/// The key with the columns that say how the test submitted its calls.
pub fn add_to(key: CaseKey, test: &mut NcclTest, log: &mut LogFile) -> CaseKey {
    let width = test.width.unwrap_or(1).max(1);
    let replays = test.replays.filter(|&replays| replays > 0);
    let iterations = test.table.calls.unwrap_or(ITERATIONS).max(1);
    // `-G` captures all iterations in one graph.
    let (submit, width) = match (replays, width) {
        (None, 1) => (Submit::Sequential, 1),
        (None, _) => (Submit::Grouped, width),
        (Some(_), 1) => (Submit::SequentialGraph, iterations),
        (Some(_), _) => (Submit::Graph, width),
    };
    if submit == Submit::Graph && iterations > 1 {
        test.table.setup.add(FactKind::Tuning, "groups_in_graph", &iterations.to_string());
        let message = "with `-m` and `-G` the graph holds a group for each iteration, where \
                           collplan's holds one; run the test with `-n 1` to compare them";
        log.note(test.table.line, message);
    }
    let command = test.command.as_ref();
    let buffers = match command.and_then(|it| it.option(&["-R", "--local_register"])) {
        Some("1") => Buffers::Registered,
        Some("2") => Buffers::Symmetric,
        // Who allocated the buffers matters only in a graph, whose capture registers them.
        _ if submit.is_graph() && uses_nccl_mem_alloc(test) => Buffers::Library,
        _ => Buffers::Plain,
    };
    CaseKey { submit, width, replays, buffers, ..key }
}

/// nccl-tests allocates with it from NCCL 2.19, which added it.
fn uses_nccl_mem_alloc(test: &NcclTest) -> bool {
    let stack = test.table.setup.stack();
    let minor = |version: &String| version.strip_prefix("2.")?.split('.').next()?.parse().ok();
    let minor: Option<u32> = stack.versions.get("nccl").and_then(minor);
    stack.backend == "nccl" && minor.is_none_or(|minor| minor >= 19)
}
