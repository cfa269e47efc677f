//! Puts a row together. It is printed in three pieces, and other output lands between them.

use std::collections::BTreeSet;

use super::test::{Check, Half, Row};
use crate::import::limits;
use crate::import::lines::pattern;
use crate::import::log::{Parsed, quoted};

/// What the header says of the rows below it.
#[derive(Default)]
pub struct Columns {
    has_redop: bool,
    has_root: bool,
    /// For each half: whether it is in place, and the place of its time among the figures.
    halves: Vec<(bool, usize)>,
    /// Up to the last half's check. Later columns are of no use here.
    figures: usize,
    /// Before 2022 the check was the largest error, not a count.
    prints_error: bool,
}

impl Columns {
    pub fn new<'a>(names: impl Iterator<Item = &'a str>, only_in_place: bool) -> Parsed<Self> {
        let names: Vec<_> = names.collect();
        if names.contains(&"cputime") {
            return Err(super::test::CPU_TIME.into());
        }
        let figures = names.iter().skip_while(|&&name| name != "time");
        let times = figures.enumerate().filter(|(_, name)| **name == "time").map(|(at, _)| at);
        let halves: Vec<_> = [only_in_place, true].into_iter().zip(times).collect();
        // A terminal that wrapped the header has hidden the second half, so no row is whole.
        let is_cut =
            halves.len() == 1 && !names.iter().any(|name| matches!(*name, "#wrong" | "error"));
        Ok(Self {
            has_redop: names.contains(&"redop"),
            has_root: names.contains(&"root"),
            figures: halves.last().filter(|_| !is_cut).map_or(usize::MAX, |&(_, time)| time + HALF),
            halves,
            prints_error: names.contains(&"error"),
        })
    }
}

/// Time, algbw, busbw and the check.
const HALF: usize = 4;

pub struct Pieces {
    pub line: usize,
    bytes: u64,
    count: u64,
    dtype: String,
    /// What follows the type, with a blank after each cell.
    rest: String,
}

impl Pieces {
    /// A row begins with its size, count and type.
    pub fn start(line: usize, cells: &[&str]) -> Option<Self> {
        let [bytes, count, dtype, rest @ ..] = cells else { return None };
        let (bytes, count) = (bytes.parse().ok()?, count.parse().ok()?);
        pattern!(r"^[a-z][a-z0-9_]{1,15}$").is_match(dtype).then_some(())?;
        let mut row = Self { line, bytes, count, dtype: quoted(dtype), rest: String::new() };
        let redop = rest.first().filter(|cell| pattern!(r"^[a-z]{3,8}$").is_match(cell));
        row.rest.extend(redop.into_iter().flat_map(|redop| [redop, " "]));
        row.push(&rest[usize::from(redop.is_some())..]);
        Some(row)
    }

    /// Takes a later piece, which holds at least one half. Any other line is not of this row.
    pub fn extend(&mut self, cells: &[&str]) {
        if cells.len() >= HALF && cells[..HALF].iter().all(|cell| is_figure(cell)) {
            self.push(cells);
        }
    }

    fn push(&mut self, cells: &[&str]) {
        for cell in cells.iter().take_while(|cell| is_figure(cell)) {
            if self.rest.len() < limits::QUOTE_BYTES {
                self.rest.extend([cell, " "]);
            }
        }
    }

    pub fn whole(&self, columns: &Columns) -> Option<Row> {
        let (row, figures) = self.split(columns);
        (figures.len() >= columns.figures).then_some(())?;
        let halves = columns.halves.iter().map(|&half| read_half(half, &figures, columns));
        Some(Row { halves: halves.collect::<Option<_>>()?, ..row })
    }

    /// The row, if it holds the first half and nothing of the second.
    pub fn first_half(&self, columns: &Columns) -> Option<Row> {
        let (row, figures) = self.split(columns);
        let [first, (_, second)] = columns.halves[..] else { return None };
        (figures.len() == second).then_some(())?;
        Some(Row { halves: vec![read_half(first, &figures, columns)?], ..row })
    }

    /// The row that a test was at when it failed, if enough of it was printed to tell its case.
    pub fn without_figures(&self, columns: &Columns) -> Option<Row> {
        let (row, _) = self.split(columns);
        let halves = columns.halves.iter().map(|&(in_place, _)| Half { in_place, figures: None });
        (row.redop.is_some() || !columns.has_redop).then(|| Row { halves: halves.collect(), ..row })
    }

    fn split(&self, columns: &Columns) -> (Row, Vec<&str>) {
        let mut cells = self.rest.split_ascii_whitespace().peekable();
        let redop = cells.next_if(|cell| !is_figure(cell)).map(str::to_owned);
        // Old builds leave the root's cell blank; a time under 10 ms has decimals, a root never.
        let is_root =
            |cell: &&str| columns.has_root && cell.parse::<i16>().is_ok_and(|n| n < 10_000);
        let root = cells.next_if(is_root).and_then(|root| root.parse().ok());
        let row = Row {
            line: self.line,
            bytes: self.bytes,
            count: self.count,
            dtype: self.dtype.clone(),
            blank_redop: columns.has_redop && redop.is_none(),
            redop,
            root,
            halves: Vec::new(),
        };
        (row, cells.collect())
    }
}

fn read_half((in_place, at): (bool, usize), figures: &[&str], columns: &Columns) -> Option<Half> {
    let &[time, algbw, busbw, check] = figures.get(at..at + HALF)? else { return None };
    let check = match check {
        "N/A" => Check::None,
        // What is left of `2e-07` must not read as an error of 2.
        error if columns.prints_error && !pattern!(r"e[+-]\d\d|nan|inf").is_match(error) => {
            return None;
        }
        error if columns.prints_error => Check::LargestError(error.parse().ok()?),
        count => Check::WrongElements(count.parse().ok()?),
    };
    let figures = super::test::Figures {
        us: time.parse().ok()?,
        rough: time.contains('e'),
        algbw: algbw.parse().ok()?,
        busbw: busbw.parse().ok()?,
        check,
    };
    Some(Half { in_place, figures: Some(figures) })
}

fn is_figure(cell: &str) -> bool {
    cell == "N/A" || (cell.len() < 32 && cell.parse::<f64>().is_ok())
}

/// Whether these cells are the remains of a row whose start is lost or unreadable.
pub fn is_stray(cells: &[&str]) -> bool {
    let figures = cells.iter().filter(|cell| is_figure(cell)).count();
    cells.first().is_some_and(|cell| is_figure(cell)) && (figures >= HALF || cells.len() <= 3)
}

/// What stands before one of the library's debug messages, if the line holds one.
///
/// The message starts with `host:pid:tid`, and nothing parts the host from the cell before it.
pub fn before_debug_message<'a>(line: &'a str, hosts: &BTreeSet<String>) -> Option<&'a str> {
    let kind = pattern!(r"NCCL (?:INFO|WARN|TRACE|CALL)").find(line)?;
    let ids = pattern!(r":\d+:\d+\s").find(&line[..kind.start()]);
    let before = &line[..ids.map_or(0, |ids| ids.start())];
    let glued = before.rsplit(char::is_whitespace).next().unwrap_or_default();
    let start = before.len() - glued.len();
    if before[..start].trim().is_empty() {
        return Some("");
    }
    let known = glued.char_indices().take(16).find(|&(at, _)| hosts.contains(&glued[at..]));
    let last_cell = pattern!(
        r"^(?:N/A|\d(?:\.\d+)?e[+-]\d\d|-1|\d+\.\d\d?|0|\d+|sum|prod|min|max|avg|none|u?int(?:8|32|64)|half|float|double|bfloat16)"
    );
    let length = known.map(|(at, _)| at).or_else(|| Some(last_cell.find(glued)?.end()));
    Some(&before[..start + length.unwrap_or(0)])
}
