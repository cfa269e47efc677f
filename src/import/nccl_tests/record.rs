//! Makes a table of timings from one launch of nccl-tests.

use super::row::{NcclRow, ResultCheck};
use super::test::{NcclTest, op_of_program};
use super::{groups, infer, submission};
use crate::import::flags::CaseFlags;
use crate::import::format::ReaderInput;
use crate::import::lines::Parsed;
use crate::import::log::LogFile;
use crate::import::setup::FactKind;
use crate::import::table::{FailedTest, LoggedDetails, LoggedTiming, Reading};
use crate::model::{BenchMode, CaseKey, Collective, Op, SizeBasis, Splits};

pub fn record(mut test: NcclTest, input: ReaderInput, log: &mut LogFile) -> Parsed<()> {
    let line = test.table.line;
    note_doubts(&mut test, log);
    let named_op = test.program.as_deref().and_then(op_of_program);
    if let Some(other) =
        test.program.as_ref().filter(|it| named_op.is_none() && it.contains("_perf"))
    {
        log.note_other_benchmark(line, other);
        return Ok(());
    }
    let (mut op, mut ranks) = (named_op, test.listed_ranks());
    if test.has_figures() {
        let known = op.map_or_else(|| infer::op(&test, input, log), Ok)?;
        (op, ranks) = (Some(known), infer::ranks(&test, known, input, log)?);
    }
    let placed = groups::placed_key(&test, ranks);
    let placed = submission::add_to(placed, &mut test, log);
    let lists_all_ranks = test.lists_all(ranks);
    if test.is_split() && !lists_all_ranks {
        test.table.setup.add(FactKind::Tuning, "NCCL_TESTS_SPLIT", "set");
        log.note(
            line,
            "several groups ran at once, but `Rank` lines are missing, so their stride is unknown",
        );
    }
    let mut table = std::mem::take(&mut test.table);
    if lists_all_ranks && !test.repeats_rank_0 {
        table.nodes = Some(table.hosts.len() as u32);
    } else if let Some(command) = test.command.as_ref().filter(|_| ranks != Some(1)) {
        table.set_nodes(command);
    }
    let no_rows = (!test.has_figures()).then(|| "the log ends before the first row".to_owned());
    let reason = test.failure.clone().or(no_rows);
    table.failure = reason.zip(ranks).map(|(reason, ranks)| FailedTest { op, ranks, reason });
    log.begin_table(table);
    if !test.has_figures() {
        return Ok(());
    }
    let is_uneven = op == Some(Op::AllToAll) && test.is_uneven(input.file_name);
    let splits = if is_uneven { Splits::Unknown } else { Splits::Even };
    for row in &test.rows {
        let Some(dtype) = log.known(row.line, &row.dtype) else { continue };
        let stated = CaseFlags { op, num_devices: ranks, dtype: Some(dtype) };
        let collective = Collective { splits, ..input.flags.complete(stated, line)? };
        record_row(&test, row, collective, &placed, log)?;
    }
    if test.reports_errors {
        clear_verified(line, log);
    }
    Ok(())
}

/// For a test whose last lines report wrong values.
fn clear_verified(line: usize, log: &mut LogFile) {
    let Some(table) = log.tables.last_mut() else { return };
    if table.timings.iter().any(|timing| matches!(timing.reading, Reading::Wrong(_))) {
        return;
    }
    for timing in &mut table.timings {
        if let Reading::Time { checked, .. } = &mut timing.reading {
            *checked = false;
        }
    }
    log.note(line, "the test reports wrong values without naming a row; none is verified");
}

fn note_doubts(test: &mut NcclTest, log: &mut LogFile) {
    let line = test.table.line;
    if let Some(failure) = &test.failure {
        log.note(line, format!("the test failed: {failure}"));
    } else if !test.concluded {
        log.note(line, "the test has no closing lines: it died, or the log is cut short");
    }
    log.died |= !test.concluded;
    if test.repeats_rank_0 {
        let message = "`Rank 0` is listed more than once: the launcher started separate jobs \
                       (a build without MPI?), and each is a replicate";
        log.note(line, message);
        // Nothing shows which job printed which row.
        for fact in test.table.setup.take_mixed() {
            log.note(line, format!("the jobs differ in {fact}"));
        }
    }
    if test.blocks {
        test.table.setup.add(FactKind::Tuning, "blocking", "set");
        log.note(line, "the test waited for each call (`-z`), which a `batch` run does not");
    }
    let average = test.command.as_ref().and_then(|command| command.option(&["-a", "--average"]));
    if let Some(average) = average.filter(|&average| average != "1") {
        test.table.setup.add(FactKind::Tuning, "average", average);
    }
}

fn record_row(
    test: &NcclTest,
    row: &NcclRow,
    mut collective: Collective,
    placed: &CaseKey,
    log: &mut LogFile,
) -> Parsed<()> {
    if let Some(redop) = row.redop.as_deref().filter(|_| collective.op.reduces()) {
        let Some(redop) = log.known(row.line, redop) else { return Ok(()) };
        collective.redop = Some(redop);
    }
    if let Some(root) = row.root.filter(|_| collective.op.has_root()) {
        collective.root = root.max(0).unsigned_abs();
    }
    for half in &row.halves {
        let (reading, details) = match (&half.figures, &test.failure) {
            (Some(figures), _) => {
                if figures.is_rounded {
                    log.note(row.line, "a time is printed with only two digits");
                }
                let check = if test.unchecked { ResultCheck::None } else { figures.check };
                (check.reading(figures.us, &collective), figures.details.clone())
            }
            (None, Some(failure)) => (Reading::Failed(failure.clone()), LoggedDetails::default()),
            (None, None) => continue,
        };
        let key = key(Collective { in_place: half.in_place, ..collective }, placed);
        let timing = LoggedTiming::new(key, reading, row.line).with_details(details);
        log.add(timing, row.bytes, SizeBasis::Total)?;
    }
    Ok(())
}

fn key(collective: Collective, placed: &CaseKey) -> CaseKey {
    let &CaseKey { submit, width, replays, buffers, .. } = placed;
    let &CaseKey { topology_tier, placement, rank_stride, rank_list, .. } = placed;
    let key = CaseKey::new(collective, topology_tier, BenchMode::Batch);
    CaseKey { submit, width, replays, buffers, placement, rank_stride, rank_list, ..key }
}
