//! Standard output and standard error. Control characters are removed from all text, and a
//! closed pipe is not an error.

use std::io::{self, BufWriter, Write};

use comfy_table::{CellAlignment, presets};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::model::text;
use crate::report::TextTable;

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

/// Aligned columns. A column whose heading starts with `>` is right-aligned.
pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    aligned(&TextTable::whole(headings, rows))
}

pub fn aligned(cells: &TextTable) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(presets::NOTHING).set_header(cells.columns.iter().map(|column| &column.text));
    table.add_rows(cells.rows.iter().map(|row| row.iter().map(|cell| text::one_line(cell))));
    for (column, heading) in table.column_iter_mut().zip(&cells.columns) {
        column.set_padding((2, 0));
        if heading.is_number {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}
