//! Reads the kinds of value that keys take.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::diagnostics::{Diagnostic, Diagnostics};
use super::limits;
use super::reader::Reader;
use super::tree::{Node, Value};
use crate::model::{Word, units};

type Read<T> = Result<T, Diagnostic>;

pub fn text(node: &Node) -> Read<String> {
    match &node.value {
        Value::Scalar(text) if text.contains('\0') => {
            Err(node.origin.diagnostic("a NUL character cannot be used"))
        }
        Value::Scalar(text) | Value::Number { written: text, .. } => Ok(text.clone()),
        Value::List(_) => Err(node.origin.diagnostic("expected one value, found a list")),
        Value::Table(_) => Err(node.origin.diagnostic("expected one value, found a table")),
    }
}

/// Reads a scalar with `parse`, whose error is the message.
pub fn parsed<T>(node: &Node, parse: impl Fn(&str) -> Result<T, String>) -> Read<T> {
    parse(text(node)?.trim()).map_err(|message| node.origin.diagnostic(message))
}

pub fn word<W: Word>(node: &Node) -> Read<W> {
    parsed(node, W::parse)
}

pub fn flag(node: &Node) -> Read<bool> {
    parsed(node, |text| {
        text.to_lowercase().parse().map_err(|_| format!("`{text}` is neither true nor false"))
    })
}

/// `1e6`, `0x1000` and `4096.0` are whole numbers.
fn plain<'a>(node: &'a Node, text: &'a str) -> &'a str {
    match &node.value {
        Value::Number { plain, .. } => plain,
        _ => text,
    }
}

pub fn whole(node: &Node, bounds: RangeInclusive<u32>) -> Read<u32> {
    parsed(node, |text| {
        let number = plain(node, text).parse().ok().filter(|number| bounds.contains(number));
        number.ok_or_else(|| {
            format!(
                "`{text}` is not a whole number from {} to the limit of {}",
                bounds.start(),
                bounds.end()
            )
        })
    })
}

pub fn size(node: &Node) -> Read<u64> {
    parsed(node, |text| match units::parse_size(plain(node, text))? {
        0 => Err(format!("`{text}` is no bytes at all; a size is at least 1")),
        bytes @ ..=limits::SIZE_BYTES => Ok(bytes),
        _ => {
            Err(format!("`{text}` is over the limit of {}", units::exact_size(limits::SIZE_BYTES)))
        }
    })
}

pub fn duration(node: &Node) -> Read<Duration> {
    parsed(node, |text| match humantime::parse_duration(&text.to_lowercase()) {
        Ok(Duration::ZERO) => Err("a time must be above zero".into()),
        Ok(time) if time <= limits::TIME => Ok(time),
        Ok(_) => Err(format!(
            "`{text}` is over the limit of {}",
            humantime::format_duration(limits::TIME)
        )),
        Err(_) if text.parse::<f64>().is_ok_and(|number| number > 0.0) => {
            Err(format!("`{text}` needs a unit, such as \"{text}s\" or \"{text}ms\""))
        }
        Err(_) => {
            Err(format!("`{text}` is not a time; write one like \"50ms\", \"60s\" or \"5min\""))
        }
    })
}

/// One value, or the values of `{ from, to, factor }` or `{ from, to, step }`. They are taken
/// out of `room`, so that no plan can fill the memory with ranges.
pub fn value_or_range(
    node: &Node,
    diagnostics: &mut Diagnostics,
    room: &mut u64,
    read: impl Fn(&Node) -> Read<u64>,
) -> Read<Vec<u64>> {
    if !matches!(node.value, Value::Table(_)) {
        return Ok(vec![read(node)?]);
    }
    let mut range = Reader::new(node, diagnostics);
    let [from, to, step, factor] = ["from", "to", "step", "factor"].map(|key| range.node(key));
    range.finish(&[]);
    let (Some(from), Some(to)) = (from, to) else {
        return Err(node.origin.diagnostic("a range needs `from` and `to`"));
    };
    let ends = [from, to].map(|end| diagnostics.keep(read(end)));
    let stride = match (step, factor) {
        (Some(step), None) => Stride::Step(read(step).map_err(|diagnostic| Diagnostic {
            message: format!("`step` must be above 0: {}", diagnostic.message),
            ..diagnostic
        })?),
        (None, Some(factor)) => Stride::Factor(parsed(factor, |text| {
            let factor =
                text.parse().ok().filter(|&factor: &f64| factor > 1.0 && factor.is_finite());
            factor.ok_or_else(|| format!("`factor` must be a number above 1, not `{text}`"))
        })?),
        _ => {
            return Err(node
                .origin
                .diagnostic("a range needs either `factor` or `step`, such as `factor = 2`"));
        }
    };
    let [Some(from), Some(to)] = ends else { return Ok(Vec::new()) };
    if from > to {
        return Err(node.origin.diagnostic("the range runs backwards: `from` is above `to`"));
    }
    let steps = stride.steps(from, to);
    if steps >= *room {
        let message =
            format!("this range takes the plan over the limit of {} cases", limits::CASES);
        return Err(node.origin.diagnostic(message));
    }
    *room -= steps + 1;
    // One step more than counted, in case a logarithm fell just short of a whole number.
    Ok((0..=steps + 1).map(|index| stride.nth(from, index)).filter(|&value| value <= to).collect())
}

#[derive(Clone, Copy)]
enum Stride {
    Step(u64),
    Factor(f64),
}

impl Stride {
    fn steps(self, from: u64, to: u64) -> u64 {
        match self {
            Self::Step(step) => (to - from) / step,
            Self::Factor(factor) => (to as f64 / from as f64).log(factor) as u64,
        }
    }

    fn nth(self, from: u64, index: u64) -> u64 {
        match self {
            Self::Step(step) => from + index * step,
            Self::Factor(factor) => (from as f64 * factor.powf(index as f64)).round() as u64,
        }
    }
}
