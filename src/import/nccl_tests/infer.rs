//! Infers the op and the rank count of a test, since old builds name no op and pasted logs often
//! lack `Rank` lines.

use std::ops::RangeInclusive;

use super::row::{NcclRow, ResultCheck};
use super::test::{NcclTest, op_of_program};
use crate::import::command::StartedBy;
use crate::import::format::ReaderInput;
use crate::import::lines::Parsed;
use crate::import::log::LogFile;
use crate::model::{Collective, Dtype, Op, Word, text};
use crate::plan::limits::RANKS;

/// The rank count, or `None` if nothing in the test states it.
pub fn ranks(
    test: &NcclTest,
    op: Op,
    input: ReaderInput,
    log: &mut LogFile,
) -> Parsed<Option<u32>> {
    let (line, listed, flags) = (test.table.line, test.listed_ranks(), input.flags);
    // With uneven splits the size is not a multiple of the count.
    let is_even = op != Op::AllToAll || !test.is_uneven(input.file_name);
    if let Some(parts) = parts(test).filter(|&parts| parts > 1 && is_even) {
        return Ok(Some(parts));
    }
    let range = ranks_by_ratio(test, op);
    let is_possible = |ranks: &u32| range.as_ref().is_none_or(|range| range.contains(ranks));
    let started = started_ranks(test).filter(|&ranks| is_possible(&ranks) && Some(ranks) >= listed);
    let given = flags.num_devices.filter(is_possible);
    match listed.filter(|_| !test.list_is_cut) {
        Some(listed) if test.repeats_rank_0 => return Ok(Some(listed)),
        Some(listed) if is_possible(&listed) => {
            return match started.filter(|&started| started > listed) {
                None => Ok(Some(listed)),
                Some(_) if given >= Some(listed) => Ok(given),
                Some(started) => Err(format!(
                    "line {line}: the test lists {}, but was started with {started}; \
                     add --num-devices N",
                    text::count(listed, "rank")
                )),
            };
        }
        Some(listed)
            if test.list_has_no_gap() && range.as_ref().is_some_and(|it| *it.end() < listed) =>
        {
            log.note(line, "the busbw is that of fewer ranks than the test lists");
            return Ok(Some(listed));
        }
        _ => {}
    }
    let step = test.ranks_per_process.filter(|_| !test.is_split()).unwrap_or(1).max(1);
    let only_possible = range.as_ref().and_then(|range| {
        let first = range.start().checked_next_multiple_of(step)?;
        (first <= *range.end() && range.end() - first < step).then_some(first)
    });
    let found = started.or(only_possible).or(given);
    if let Some(ranks) = found.filter(|&ranks| Some(ranks) < listed) {
        let message =
            format!("the busbw is that of {ranks} ranks, so the `Rank` line is of another test");
        log.note(line, message);
    }
    match (found, flags.num_devices, listed) {
        (Some(_), ..) | (None, None, None) => Ok(found),
        (None, Some(given), _) => Err(format!(
            "line {line}: the ratio of busbw to algbw is not that of {}, which --num-devices says",
            text::count(given, "rank")
        )),
        (None, None, Some(_)) => Err(format!(
            "line {line}: `Rank` lines are missing, or are those of another test; \
             add --num-devices N"
        )),
    }
}

/// The rank count of the library's debug messages, or else of the command line.
fn started_ranks(test: &NcclTest) -> Option<u32> {
    if test.communicator_sizes.len() == 1 {
        return test.communicator_sizes.first().copied();
    }
    let may_split =
        test.table.setup.facts().any(|(_, name, _)| name.starts_with("NCCL_TESTS_SPLIT"));
    let command = test.command.as_ref().filter(|_| !may_split && !test.is_split())?;
    let count = |names: [&str; 2]| match command.option(&names) {
        Some(value) => value.parse::<u32>().ok(),
        None => command.is_complete().then_some(1),
    };
    let of_options = || count(["-g", "--ngpus"])?.checked_mul(count(["-t", "--nthreads"])?);
    let per_process = test.ranks_per_process.or_else(of_options)?;
    match command.start {
        StartedBy::Launcher => command.processes?.checked_mul(per_process),
        // A command for one GPU is usually run under a launcher that was not pasted.
        StartedBy::Shell => Some(per_process).filter(|&ranks| ranks > 1),
        StartedBy::Unknown => None,
    }
}

/// The rank counts whose bus factor fits the bandwidths. `None` if they show nothing.
fn ranks_by_ratio(test: &NcclTest, op: Op) -> Option<RangeInclusive<u32>> {
    let (low, high) = ratio(test)?;
    // For n ranks the factor is `limit * (n - 1) / n`, unless it is constant.
    let limit = 2.0 * bus_factor(op, 2);
    (bus_factor(op, 1) == 0.0 && low < limit).then_some(())?;
    let ranks = |ratio: f64| (limit / (limit - ratio).max(0.0)).min(RANKS.into());
    let range = ranks(low).ceil() as u32..=ranks(high).floor() as u32;
    (!range.is_empty()).then_some(range)
}

pub fn op(test: &NcclTest, input: ReaderInput, log: &mut LogFile) -> Parsed<Op> {
    let line = test.table.line;
    // Only one rank has a busbw of zero.
    let is_alone = ratio(test).is_some_and(|(_, high)| high < 0.25);
    let ranks = test.listed_ranks().or(input.flags.num_devices).or(is_alone.then_some(1));
    let fitting: Vec<_> = Op::ALL.iter().copied().filter(|&op| fits(test, op, ranks)).collect();
    let command = test.command.as_ref().map(|command| (command, op_of_program(&command.program)));
    match (input.flags.op, command, &fitting[..]) {
        (Some(op), _, _) if fitting.is_empty() || fitting.contains(&op) => Ok(op),
        (Some(op), _, _) => Err(format!(
            "line {line}: the rows are those of {}, but --op says {op}",
            text::join(&fitting, " or ")
        )),
        (None, Some((_, Some(op))), _) if fitting.contains(&op) => Ok(op),
        (None, Some((command, None)), _) if command.has_options() => Err(format!(
            "line {line}: `{}` is not a collective benchmark that collplan reads; \
             if the test is another, add --op OP",
            command.program
        )),
        (None, _, &[op]) => {
            log.note(line, format!("the test names no op; its rows can only be those of {op}"));
            Ok(op)
        }
        (None, _, []) => Err(format!(
            "line {line}: the test names no op, and its rows fit none that collplan reads; \
             if it is one, add --op OP"
        )),
        (None, _, _) => {
            let ops = text::join(&fitting, " or ");
            let Some(op) = op_of_file(input.file_name).filter(|op| fitting.contains(op)) else {
                return Err(format!(
                    "line {line}: the file does not state the op, which could be {ops}; add --op OP"
                ));
            };
            let message = format!("the rows are those of {ops}; the file's name says {op}");
            log.note(line, message);
            Ok(op)
        }
    }
}

/// The op in a file's name, if it has exactly one.
fn op_of_file(name: &str) -> Option<Op> {
    let fold = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let mut name = fold(name);
    let mut ops = Op::ALL.to_vec();
    // Longer names first, since `all_reduce` contains `reduce`.
    ops.sort_by_key(|op| std::cmp::Reverse(op.name().len()));
    ops.retain(|op| {
        let (own, length) = (fold(op.name()), name.len());
        name = name.replace(&own, "/");
        name.len() < length
    });
    ops.first().copied().filter(|_| ops.len() == 1)
}

/// Whether the op prints rows like the test's.
fn fits(test: &NcclTest, op: Op, ranks: Option<u32>) -> bool {
    let Some(row) = test.rows.iter().find(|row| row.figures().next().is_some()) else {
        return false;
    };
    let splits =
        matches!(op, Op::AllGather | Op::ReduceScatter | Op::AllToAll | Op::Gather | Op::Scatter);
    let rooted = op.has_root();
    let has_redop = row.redop.as_deref().is_some_and(|redop| redop != "none");
    let redop_fits = match op {
        // It prints `sum` or nothing, depending on the release.
        Op::SendRecv => true,
        Op::Barrier => false,
        Op::AllToAll => !has_redop && (row.redop.is_some() || row.blank_redop),
        Op::AllGather => !has_redop && !row.blank_redop,
        _ => has_redop == op.reduces(),
    };
    // These two cannot work in place, so that half is never checked.
    let checks: Vec<_> = row.figures().map(|figures| figures.check != ResultCheck::None).collect();
    let checks_fit = match checks[..] {
        [true, in_place] => in_place != matches!(op, Op::AllToAll | Op::SendRecv),
        _ => true,
    };
    let parts_fit = match parts(test) {
        Some(1) => !splits || ranks == Some(1),
        Some(_) => splits,
        None => true,
    };
    let ratio_fits = match (op, ratio(test)) {
        (Op::SendRecv, Some((low, high))) => (low..=high).contains(&1.0),
        _ => true,
    };
    redop_fits && checks_fit && parts_fit && ratio_fits && rooted == (row.root >= Some(0))
}

/// The size divided by the count's bytes: the ranks for an op that splits its buffer, or else 1.
fn parts(test: &NcclTest) -> Option<u32> {
    test.rows.iter().rev().find_map(|row| {
        let part = row.count.checked_mul(Dtype::read(&row.dtype)?.bytes())?;
        (row.bytes.checked_rem(part)? == 0).then(|| u32::try_from(row.bytes / part).ok())?
    })
}

/// The bounds of busbw / algbw, from the row where rounding matters least.
fn ratio(test: &NcclTest) -> Option<(f64, f64)> {
    let all = test.rows.iter().flat_map(NcclRow::figures);
    let best = all.max_by(|a, b| a.algbw.total_cmp(&b.algbw))?;
    // A bandwidth is printed in six characters, with at most two decimals.
    let error = |bandwidth: f64| match bandwidth {
        ..1e3 => 0.006,
        ..1e4 => 0.06,
        _ => 0.6,
    };
    let (alg, bus) = (error(best.algbw), error(best.busbw));
    (0.1..1e6)
        .contains(&best.algbw)
        .then(|| ((best.busbw - bus) / (best.algbw + alg), (best.busbw + bus) / (best.algbw - alg)))
}

fn bus_factor(op: Op, ranks: u32) -> f64 {
    Collective::new(op, Dtype::I8, ranks).bus_factor()
}
