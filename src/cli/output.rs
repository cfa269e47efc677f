//! Standard output and standard error. Control characters are removed from all text, and a
//! closed pipe is not an error.

use std::cmp::Reverse;
use std::io::{self, BufWriter, Write};

use comfy_table::{CellAlignment, presets};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::model::text;
use crate::report::TextTable;

/// The columns of a screen.
pub const WIDTH: usize = 100;
/// The blanks before each column of a table.
const PADDING: usize = 2;

fn without_controls(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', " ")
}

fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    match write(&mut stdout).and_then(|()| writeln!(stdout)).and_then(|()| stdout.flush()) {
        // A terminal that has hung up gives EIO.
        Err(error)
            if error.kind() != io::ErrorKind::BrokenPipe
                && !crate::system::signals::interrupted() =>
        {
            Err(Error::writing("standard output".as_ref(), error))
        }
        _ => Ok(()),
    }
}

/// Prints the text and a newline.
pub fn print(text: &str) -> Result<()> {
    to_stdout(|stdout| stdout.write_all(without_controls(text).as_bytes()))
}

pub fn json(value: &impl Serialize) -> Result<()> {
    to_stdout(|stdout| {
        // The serialiser writes a few bytes at a time; scanning larger blocks is faster.
        let mut buffered = io::BufWriter::new(EscapedControls(stdout));
        serde_json::to_writer_pretty(&mut buffered, value)?;
        buffered.flush()
    })
}

/// Also escapes the control characters from U+007F up, which JSON allows and terminals interpret.
struct EscapedControls<'a>(&'a mut dyn Write);

impl Write for EscapedControls<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().copied().max() < Some(0x7f) {
            return self.0.write_all(bytes).map(|()| bytes.len());
        }
        let is_unescaped = |c: char| c.is_control() && c > ' ';
        // The serialiser writes whole characters, and the buffer never splits a write.
        for piece in String::from_utf8_lossy(bytes).split_inclusive(is_unescaped) {
            self.0.write_all(piece.trim_end_matches(is_unescaped).as_bytes())?;
            if let Some(control) = piece.chars().next_back().filter(|&c| is_unescaped(c)) {
                write!(self.0, "\\u{:04x}", u32::from(control))?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Prints progress or a note on standard error.
pub fn say(text: &str) {
    // A failure to write to standard error cannot be reported.
    let _ = writeln!(io::stderr(), "{}", without_controls(&crate::secrets::mask(text)));
}

pub fn warn(text: &str) {
    say(&format!("warning: {text}"));
}

pub fn error(error: &Error) {
    match error {
        Error::Diagnostics(rendered) => say(rendered),
        _ => say(&format!("error: {error}")),
    }
}

/// Aligned columns that fit a screen.
pub fn aligned(table: &TextTable) -> String {
    let (headings, rows) = headings_and_rows(table);
    text::join([headings].into_iter().chain(rows), "\n")
}

/// Where the table would be too wide, a row takes more lines: long texts go below it, and a long
/// text in the first column above it. No cell is split.
pub fn headings_and_rows(table: &TextTable) -> (String, Vec<String>) {
    let mut cells = cells(table);
    let is_text = |at: usize| table.columns.len() > 1 && !table.columns[at].is_number;
    let mut texts = Vec::from_iter((1..table.columns.len()).filter(|&at| is_text(at)));
    // The last one goes first if that is enough, and otherwise the widest.
    texts.sort_by_cached_key(|&at| {
        let is_enough = at + 1 == table.columns.len() && width_beside(&cells, at) <= WIDTH;
        (!is_enough, Reverse(widest(&cells, at)))
    });
    let mut below = vec![Vec::new(); table.rows.len()];
    for at in texts {
        let heading = &table.columns[at].text;
        let taken = take_overflow(&mut cells, at);
        if taken.iter().any(Option::is_some) && cells[1..].iter().all(|row| row[at].is_empty()) {
            cells[0][at].clear();
        }
        for (lines, cell) in below.iter_mut().zip(taken) {
            lines.extend(cell.map(|cell| format!("      {heading}: {cell}")));
        }
    }
    let above = if is_text(0) { take_overflow(&mut cells, 0) } else { Vec::new() };

    let mut lines = lay_out(table, cells).into_iter();
    let headings = lines.next().unwrap_or_default();
    let rows = lines.zip(below).enumerate().map(|(row, (line, below))| {
        let above = above.get(row).and_then(Option::as_ref).map(|cell| format!("  {cell}"));
        text::join(above.into_iter().chain([line]).chain(below), "\n")
    });
    (headings, rows.collect())
}

/// However wide the lines are, so that `grep` finds whole rows.
pub fn line_for_each_row(table: &TextTable) -> String {
    lay_out(table, cells(table)).join("\n")
}

/// The first row is the headings.
fn cells(table: &TextTable) -> Vec<Vec<String>> {
    let headings = Vec::from_iter(table.columns.iter().map(|column| column.text.clone()));
    let one_line = |row: &Vec<String>| Vec::from_iter(row.iter().map(|cell| text::one_line(cell)));
    [headings].into_iter().chain(table.rows.iter().map(one_line)).collect()
}

fn lay_out(table: &TextTable, cells: Vec<Vec<String>>) -> Vec<String> {
    let mut layout = comfy_table::Table::new();
    layout.load_style(presets::NOTHING).add_rows(cells);
    for (column, heading) in layout.column_iter_mut().zip(&table.columns) {
        column.set_padding((PADDING as u16, 0));
        if heading.is_number {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    layout.lines().map(|line| line.trim_end().to_owned()).collect()
}

fn widest(cells: &[Vec<String>], column: usize) -> usize {
    cells.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
}

/// What all other columns take.
fn width_beside(cells: &[Vec<String>], column: usize) -> usize {
    let others = (0..cells[0].len()).filter(|&at| at != column).map(|at| widest(cells, at));
    others.filter(|&width| width > 0).map(|width| width + PADDING).sum()
}

/// Takes out each cell of a column that makes its row too wide. The first row is the headings.
fn take_overflow(cells: &mut [Vec<String>], column: usize) -> Vec<Option<String>> {
    let room = WIDTH.saturating_sub(width_beside(cells, column) + PADDING);
    let room = room.max(widest(&cells[..1], column));
    let taken = cells[1..].iter_mut().map(|row| &mut row[column]);
    taken.map(|cell| (cell.chars().count() > room).then(|| std::mem::take(cell))).collect()
}

#[test]
fn a_wide_table_moves_long_texts_to_lines_of_their_own() {
    let (name, note) = ("n".repeat(95), "t".repeat(60));
    let rows = [["a", "1", ""], [&name, "22", &note]].map(|row| row.map(String::from));
    assert_eq!(
        aligned(&TextTable::whole(["name", ">us", "note"], rows)),
        format!("  name  us\n  a      1\n  {name}\n        22\n      note: {note}")
    );
    let rows = [["a", &name, "kept"].map(String::from)];
    let text = aligned(&TextTable::whole(["name", "middle", "end"], rows));
    assert!(text.ends_with(&format!("kept\n      middle: {name}")), "{text}");
}
