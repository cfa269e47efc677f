//! Standard output and standard error. No text from outside reaches them with its escape codes,
//! and a reader that has gone away is no failure.

use std::io::{self, BufWriter, Write};

use comfy_table::{CellAlignment, presets};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::model::text;
use crate::report::Table;

fn harmless(text: &str) -> String {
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

/// Prints the text and ends the line.
pub fn print(text: &str) -> Result<()> {
    to_stdout(|stdout| stdout.write_all(harmless(text).as_bytes()))
}

pub fn json(value: &impl Serialize) -> Result<()> {
    to_stdout(|stdout| {
        // The serialiser writes a few bytes at a time, which are too few to scan one by one.
        let mut buffered = io::BufWriter::new(EscapedControls(stdout));
        serde_json::to_writer_pretty(&mut buffered, value)?;
        buffered.flush()
    })
}

/// JSON escapes only the control characters below the space; a terminal obeys the others too.
struct EscapedControls<'a>(&'a mut dyn Write);

impl Write for EscapedControls<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().copied().max() < Some(0x7f) {
            return self.0.write_all(bytes).map(|()| bytes.len());
        }
        let is_unescaped = |c: char| c.is_control() && c > ' ';
        // Every write of the serialiser is whole characters, and the buffer splits none.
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

/// Progress and remarks, on standard error.
pub fn say(text: &str) {
    // There is nowhere left to report that this failed.
    let _ = writeln!(io::stderr(), "{}", harmless(text));
}

pub fn warn(text: &str) {
    say(&format!("warning: {text}"));
}

pub fn error(error: &Error) {
    match error {
        Error::Diagnostics(laid_out) => say(laid_out),
        _ => say(&format!("error: {error}")),
    }
}

/// Aligned columns. One whose heading starts with `>` is set to the right.
pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    aligned(&Table::whole(headings, rows))
}

pub fn aligned(words: &Table) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(presets::NOTHING).set_header(words.columns.iter().map(|column| &column.text));
    table.add_rows(words.rows.iter().map(|row| row.iter().map(|cell| text::one_line(cell))));
    for (column, heading) in table.column_iter_mut().zip(&words.columns) {
        column.set_padding((2, 0));
        if heading.is_number {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}
