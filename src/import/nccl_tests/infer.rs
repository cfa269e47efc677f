//! Works out the op and the rank count of a test from its rows, since old builds name no op and
//! pasted logs lose `Rank` lines.

use super::test::{Check, Figures, NcclTest, Row, op_of_program};
use crate::import::given::Given;
use crate::import::log::{Log, Parsed, unsized_collective};
use crate::model::{Dtype, Op, Word, text};

/// The rank count that the test shows, if it shows one.
pub fn ranks(test: &NcclTest, given: Given) -> Parsed<Option<u32>> {
    let listed = match test.groups.first_key_value() {
        Some((_, first)) if test.is_split() => {
            Some(test.groups.values().filter(|&group| group == first).count() as u32)
        }
        _ => test.groups.last_key_value().map(|(last, _)| last + 1),
    };
    if let Some(parts) = parts(test).filter(|&parts| parts > 1) {
        return Ok(Some(parts));
    }
    let is_trimmed =
        |more: &u32| Some(*more) > listed && ratio_exceeds(test, Op::AllReduce, listed);
    Ok(given.num_devices.filter(is_trimmed).or(listed))
}

/// Refuses an all_reduce whose bus bandwidth is that of more ranks than are listed.
pub fn check_ranks(test: &NcclTest, op: Op, ranks: Option<u32>, given: Given) -> Parsed<()> {
    if op == Op::AllReduce && given.num_devices.is_none() && ratio_exceeds(test, op, ranks) {
        return Err(format!(
            "line {}: the test lists {}, but its busbw is that of more, so `Rank` lines are \
             missing; add --num-devices N",
            test.test.line,
            text::count(ranks.unwrap_or(0), "rank")
        ));
    }
    Ok(())
}

pub fn op(test: &NcclTest, ranks: Option<u32>, given: Given, log: &mut Log) -> Parsed<Op> {
    let line = test.test.line;
    let ranks = ranks.or(given.num_devices);
    let fitting: Vec<_> = Op::collectives().filter(|&op| fits(test, op, ranks)).collect();
    let command = test.command.as_deref().map(|command| (command, op_of_program(command)));
    match (given.op, command, &fitting[..]) {
        (Some(op), _, _) if fitting.is_empty() || fitting.contains(&op) => Ok(op),
        (Some(op), _, _) => Err(format!(
            "line {line}: the rows are those of {}, but --op says {op}",
            text::join(&fitting, " or ")
        )),
        (None, Some((_, Some(op))), _) if fitting.contains(&op) => Ok(op),
        (None, Some((command, None)), _) => Err(format!(
            "line {line}: `{command}` is not a collective benchmark that collplan reads; \
             if the test is another, add --op OP"
        )),
        (None, _, &[op]) => {
            log.note(line, format!("the test names no op; its rows can only be those of {op}"));
            Ok(op)
        }
        (None, _, []) => Err(format!(
            "line {line}: the test names no op, and its rows fit none that collplan reads \
             (gather or scatter?); if it is one, add --op OP"
        )),
        (None, _, _) => Err(format!(
            "line {line}: the file does not state the op, which could be {}; add --op OP",
            text::join(&fitting, " or ")
        )),
    }
}

fn fits(test: &NcclTest, op: Op, ranks: Option<u32>) -> bool {
    let Some(row) = test.rows.iter().find(|row| figures(row).next().is_some()) else {
        return false;
    };
    let splits = matches!(op, Op::AllGather | Op::ReduceScatter | Op::AllToAll);
    let rooted = matches!(op, Op::Broadcast | Op::Reduce);
    let has_redop = row.redop.as_deref().is_some_and(|redop| redop != "none");
    let redop_fits = match op {
        // It prints `sum` or nothing, by its age.
        Op::SendRecv => true,
        Op::AllToAll => !has_redop && (row.redop.is_some() || row.blank_redop),
        Op::AllGather => !has_redop && !row.blank_redop,
        _ => has_redop == op.reduces(),
    };
    // These two cannot work in place, so that half is never checked.
    let checks: Vec<_> = figures(row).map(|figures| figures.check != Check::None).collect();
    let checks_fit = match checks[..] {
        [true, in_place] => in_place != matches!(op, Op::AllToAll | Op::SendRecv),
        _ => true,
    };
    let parts_fit = ranks == Some(1) || parts(test).is_none_or(|parts| (parts > 1) == splits);
    let ratio_fits = match (op, ratio(test)) {
        (Op::SendRecv, Some((low, high))) => (low..=high).contains(&1.0),
        (Op::AllReduce, Some((_, high))) => ranks.is_none_or(|ranks| bus_factor(op, ranks) <= high),
        _ => true,
    };
    redop_fits && checks_fit && parts_fit && ratio_fits && rooted == (row.root >= Some(0))
}

fn figures(row: &Row) -> impl Iterator<Item = Figures> {
    row.halves.iter().filter_map(|half| half.figures)
}

/// The size over the count: the ranks for an op that splits its buffer, and 1 for the others.
fn parts(test: &NcclTest) -> Option<u32> {
    test.rows.iter().rev().find_map(|row| {
        let part = row.count.checked_mul(Dtype::read(&row.dtype)?.bytes())?;
        (row.bytes.checked_rem(part)? == 0).then(|| u32::try_from(row.bytes / part).ok())?
    })
}

/// The bounds of busbw / algbw, from the row where rounding matters least.
fn ratio(test: &NcclTest) -> Option<(f64, f64)> {
    let best = test.rows.iter().flat_map(figures).max_by(|a, b| a.algbw.total_cmp(&b.algbw))?;
    // Large bandwidths lose their decimals, and the largest all but one digit.
    let slack = 0.006 + best.algbw * 1e-4;
    (0.1..1e6).contains(&best.algbw).then(|| {
        ((best.busbw - slack) / (best.algbw + slack), (best.busbw + slack) / (best.algbw - slack))
    })
}

fn ratio_exceeds(test: &NcclTest, op: Op, ranks: Option<u32>) -> bool {
    ratio(test).zip(ranks).is_some_and(|((low, _), ranks)| low > bus_factor(op, ranks) && low < 2.0)
}

fn bus_factor(op: Op, ranks: u32) -> f64 {
    unsized_collective(op, Dtype::I8, ranks).bus_factor()
}
