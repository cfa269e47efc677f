//! Assembles a row. It is printed in three pieces, and other output can come between them.

use std::collections::BTreeSet;

use super::row::{CPU_TIME, HalfFigures, NcclRow, ResultCheck, RowHalf};
use crate::import::limits;
use crate::import::lines::{Parsed, pattern, quoted};
use crate::import::table::LoggedDetails;

/// The columns that the header names.
#[derive(Default)]
pub struct RowLayout {
    has_redop: bool,
    has_root: bool,
    /// For each half: whether it is in place, and the place of its time among the figures.
    halves: Vec<(bool, usize)>,
    /// The figures of a whole row, up to the end of its last half.
    figures: usize,
    /// Whether each half ends with the statistics of `-I`.
    has_iterations: bool,
    /// Whether the row ends with rccl-tests' algorithm, protocol and channels.
    has_algorithm: bool,
    /// Before 2022 the check was the largest error, not a count.
    prints_error: bool,
}

impl RowLayout {
    pub fn new<'a>(names: impl Iterator<Item = &'a str>, only_in_place: bool) -> Parsed<Self> {
        let names: Vec<_> = names.collect();
        if names.contains(&"cputime") {
            return Err(CPU_TIME.into());
        }
        let figures = names.iter().skip_while(|&&name| name != "time");
        let times = figures.enumerate().filter(|(_, name)| **name == "time").map(|(at, _)| at);
        let halves: Vec<_> = [only_in_place, true].into_iter().zip(times).collect();
        // If a terminal wrapped the header, its second half is missing and no row is whole.
        let is_cut = halves.len() == 1
            && !names.iter().any(|name| matches!(*name, "#wrong" | "wrong" | "error"));
        let has_iterations = names.contains(&"i_min");
        let half = if has_iterations { HALF + ITERATION_FIGURES } else { HALF };
        Ok(Self {
            has_redop: names.contains(&"redop"),
            has_root: names.contains(&"root"),
            figures: halves.last().filter(|_| !is_cut).map_or(usize::MAX, |&(_, time)| time + half),
            halves,
            has_iterations,
            has_algorithm: names.ends_with(&["algo", "proto", "nchannels"]),
            prints_error: names.contains(&"error"),
        })
    }
}

/// Time, algbw, busbw and the check.
const HALF: usize = 4;
/// The minimum, the maximum, the 99th percentile and the coefficient of variation.
const ITERATION_FIGURES: usize = 4;

pub struct PartialRow {
    pub line: usize,
    bytes: u64,
    count: u64,
    dtype: String,
    /// What follows the type, with a blank after each cell.
    rest: String,
    /// The two words before the last cell, which may be the algorithm and the protocol.
    last_words: Option<[String; 2]>,
}

impl PartialRow {
    /// A row begins with its size, count and type.
    pub fn start(line: usize, cells: &[&str]) -> Option<Self> {
        let [bytes, count, dtype, rest @ ..] = cells else { return None };
        let (bytes, count) = (bytes.parse().ok()?, count.parse().ok()?);
        pattern!(r"^[a-z][a-z0-9_]{1,15}$").is_match(dtype).then_some(())?;
        let dtype = quoted(dtype);
        let mut row = Self { line, bytes, count, dtype, rest: String::new(), last_words: None };
        let redop = rest.first().filter(|cell| pattern!(r"^[a-z]{3,8}$").is_match(cell));
        row.rest.extend(redop.into_iter().flat_map(|redop| [redop, " "]));
        row.push(&rest[usize::from(redop.is_some())..]);
        Some(row)
    }

    /// Whether this row starts the sweep of sizes again that `last` is part of.
    pub fn restarts_after(&self, last: &NcclRow) -> bool {
        let (own, _) =
            self.split(&RowLayout { has_root: last.root.is_some(), ..Default::default() });
        let is_same_sweep =
            own.dtype == last.dtype && own.redop == last.redop && own.root == last.root;
        is_same_sweep && last.bytes > 0 && self.bytes <= last.bytes
    }

    /// Takes a later piece, which holds at least one half, and returns whether the line is one.
    pub fn extend(&mut self, cells: &[&str]) -> bool {
        let is_piece = cells.len() >= HALF && cells[..HALF].iter().all(|cell| is_figure(cell));
        if is_piece {
            self.push(cells);
        }
        is_piece
    }

    fn push(&mut self, cells: &[&str]) {
        if let [.., algorithm, protocol, channels] = cells
            && is_figure(channels)
            && [algorithm, protocol].iter().all(|cell| pattern!(r"^[A-Za-z]\w*$").is_match(cell))
        {
            self.last_words = Some([algorithm, protocol].map(|cell| quoted(cell)));
        }
        for cell in cells.iter().take_while(|cell| is_figure(cell)) {
            if self.rest.len() < limits::QUOTE_BYTES {
                self.rest.extend([cell, " "]);
            }
        }
    }

    pub fn whole(&self, layout: &RowLayout) -> Option<NcclRow> {
        let (row, figures) = self.split(layout);
        (figures.len() >= layout.figures).then_some(())?;
        let halves = layout.halves.iter().map(|&half| self.read_half(half, &figures, layout));
        Some(NcclRow { halves: halves.collect::<Option<_>>()?, ..row })
    }

    /// The row, if it holds the first half and nothing of the second.
    pub fn first_half(&self, layout: &RowLayout) -> Option<NcclRow> {
        let (row, figures) = self.split(layout);
        let [first, (_, second)] = layout.halves[..] else { return None };
        (figures.len() == second).then_some(())?;
        Some(NcclRow { halves: vec![self.read_half(first, &figures, layout)?], ..row })
    }

    /// The row in which a test failed, if enough of it was printed to identify its case.
    pub fn without_figures(&self, layout: &RowLayout) -> Option<NcclRow> {
        let (row, _) = self.split(layout);
        let halves = layout.halves.iter().map(|&(in_place, _)| RowHalf { in_place, figures: None });
        (row.redop.is_some() || !layout.has_redop)
            .then(|| NcclRow { halves: halves.collect(), ..row })
    }

    fn split(&self, layout: &RowLayout) -> (NcclRow, Vec<&str>) {
        let mut cells = self.rest.split_ascii_whitespace().peekable();
        let redop = cells.next_if(|cell| !is_figure(cell)).map(str::to_owned);
        // Old builds leave the root blank. A time under 10 ms has decimals, and a root has none.
        let is_root =
            |cell: &&str| layout.has_root && cell.parse::<i16>().is_ok_and(|n| n < 10_000);
        let root = cells.next_if(is_root).and_then(|root| root.parse().ok());
        let row = NcclRow {
            line: self.line,
            bytes: self.bytes,
            count: self.count,
            dtype: self.dtype.clone(),
            blank_redop: layout.has_redop && redop.is_none(),
            redop,
            root,
            halves: Vec::new(),
        };
        (row, cells.collect())
    }

    fn read_half(
        &self,
        (in_place, at): (bool, usize),
        figures: &[&str],
        layout: &RowLayout,
    ) -> Option<RowHalf> {
        let &[time, algbw, busbw, check] = figures.get(at..at + HALF)? else { return None };
        let check = match check {
            "N/A" => ResultCheck::None,
            // `2e-07` that is cut short must not be read as an error of 2.
            error if layout.prints_error && !pattern!(r"e[+-]\d\d|nan|inf").is_match(error) => {
                return None;
            }
            error if layout.prints_error => ResultCheck::LargestError(error.parse().ok()?),
            count => ResultCheck::WrongElements(count.parse().ok()?),
        };
        let iteration = |index: usize| {
            figures.get(at + HALF + index).filter(|_| layout.has_iterations)?.parse().ok()
        };
        let words = self.last_words.clone().filter(|_| layout.has_algorithm);
        let (algorithm, protocol) = words.map(<(String, String)>::from).unzip();
        let details = LoggedDetails {
            min_us: iteration(0),
            max_us: iteration(1),
            p99_us: iteration(2),
            algorithm,
            protocol,
            ..LoggedDetails::default()
        };
        let figures = HalfFigures {
            us: time.parse().ok()?,
            is_rounded: time.contains('e'),
            algbw: algbw.parse().ok()?,
            busbw: busbw.parse().ok()?,
            check,
            details,
        };
        Some(RowHalf { in_place, figures: Some(figures) })
    }
}

fn is_figure(cell: &str) -> bool {
    cell == "N/A" || (cell.len() < 32 && cell.parse::<f64>().is_ok())
}

/// Whether these cells are the end of a row whose start is lost or unreadable.
pub fn is_row_without_start(cells: &[&str]) -> bool {
    let figures = cells.iter().filter(|cell| is_figure(cell)).count();
    cells.first().is_some_and(|cell| is_figure(cell)) && (figures >= HALF || cells.len() <= 3)
}

/// The text before one of the library's debug messages, if the line holds one.
///
/// The message starts with `host:pid:tid`, and no blank separates the host from the cell before it.
pub fn before_debug_message<'a>(line: &'a str, hosts: &BTreeSet<String>) -> Option<&'a str> {
    let kind = pattern!(r"NCCL (?:INFO|WARN|TRACE|CALL)").find(line)?;
    let ids = pattern!(r":\d+:\d+\s").find(&line[..kind.start()]);
    let before = &line[..ids.map_or(0, |ids| ids.start())];
    let joined = before.rsplit(char::is_whitespace).next().unwrap_or_default();
    let start = before.len() - joined.len();
    if before[..start].trim().is_empty() {
        return Some("");
    }
    // The message has the host's name without its domain.
    let is_host = |name: &str| {
        let with_domain = format!("{name}.");
        let next = hosts.range(with_domain.clone()..).next();
        hosts.contains(name) || next.is_some_and(|host| host.starts_with(&with_domain))
    };
    let known = joined.char_indices().take(16).find(|&(at, _)| is_host(&joined[at..]));
    let last_cell = pattern!(
        r"^(?:N/A|\d(?:\.\d+)?e[+-]\d\d|-1|\d+\.\d\d?|0|\d+|sum|prod|min|max|avg|none|u?int(?:8|32|64)|half|float|double|bfloat16)"
    );
    let length = known.map(|(at, _)| at).or_else(|| Some(last_cell.find(joined)?.end()));
    Some(&before[..start + length.unwrap_or(0)])
}
