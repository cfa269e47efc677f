//! The lines and cells of a log.

use std::borrow::Cow;

use super::limits;
pub(super) use crate::model::pattern;
use crate::model::text;

/// The error is why a file is refused. The caller adds the file's name.
pub type Parsed<T> = Result<T, String>;

/// The text with one kind of line end and of blank, and without colour codes.
///
/// The tags of `mpirun --tag-output` are removed too, because they also occur inside JSON.
pub fn normalised(text: &str) -> Cow<'_, str> {
    let noise = pattern!(
        r"(?x) \r+\n? | \u{a0} | \[[A-Za-z0-9_.@,:-]+\]<std(?:out|err)>:
        | \x1b\[[0-9;?]*[A-Za-z] | \x1b\(B | \x1b\][^\x07\x1b\n]*\x07 | \u{feff} | \x00"
    );
    noise.replace_all(text, |found: &regex::Captures| match found[0].chars().next() {
        Some('\r') => "\n",
        Some('\u{a0}' | '[') => " ",
        _ => "",
    })
}

pub struct LogLine<'a> {
    pub number: usize,
    pub text: &'a str,
    /// False for a last line without its line end, which may have lost characters.
    pub ended: bool,
}

/// The consecutive lines of a file that one tool wrote.
#[derive(Clone, Copy)]
pub struct LogSection<'a> {
    pub text: &'a str,
    pub first_line: usize,
}

impl<'a> LogSection<'a> {
    pub fn lines(self) -> impl Iterator<Item = LogLine<'a>> {
        let raw = self.text.split_inclusive('\n');
        raw.zip(self.first_line..).map(|(raw, number)| LogLine {
            number,
            // A spreadsheet pads the lines of a log with separators, and quotes some.
            text: raw.trim_end_matches(|c: char| c.is_whitespace() || matches!(c, ',' | ';' | '"')),
            ended: raw.ends_with('\n'),
        })
    }

    /// Splits above each line for which `starts` gives a value. The first part also gets the lines
    /// above its own.
    pub fn split<T>(self, mut starts: impl FnMut(&str) -> Option<T>) -> Vec<(T, Self)> {
        let mut parts = Vec::<(T, Self)>::new();
        let mut offset = 0;
        for (raw, number) in self.text.split_inclusive('\n').zip(self.first_line..) {
            if let Some(value) = starts(raw) {
                let mut part = self;
                if let Some((_, last)) = parts.last_mut() {
                    part = Self { text: &self.text[offset..], first_line: number };
                    last.text = &last.text[..last.text.len() - part.text.len()];
                }
                parts.push((value, part));
            }
            offset += raw.len();
        }
        parts
    }
}

/// The cells of a row, separated by blanks or by the bars of a table.
pub fn cells(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(|c: char| c.is_whitespace() || c == '|' || c == '`');
    parts.filter(|cell| !cell.is_empty()).take(limits::CELLS)
}

/// Whether a line begins with a time, as the second part of a row does that other output has split.
pub fn starts_with_time(text: &str) -> bool {
    cells(text).next().is_some_and(|cell| pattern!(r"^[0-9]+\.[0-9]+$").is_match(cell))
}

/// Whether a line ends like a row of some benchmark: a size, and then a time and other figures.
pub fn looks_like_row(text: &str) -> bool {
    let row = pattern!(
        r"(?x-u) (?: ^ | [\s|:\])>] ) \d+ [\s|]+ (?:
            \d+ [\s|]+ [a-z]\w+ (?: [\s|]+ [\w-]+ ){0,2} (?: [\s|]+ \d[\d.,e+]* ){3}
            | \d+ [.,] \d+ (?: [\s|]+ [\d.,]+ )*
              (?: [\s|]+ (?: Pass | Fail | success | failed | NULL | N/A ) (?: [\s|]+ [\d.,]+ )* )? [\s|]* $
            | (?: \d+ [\s|]+ )? \d+ [.,] \d+ (?: [\s|]+ \d+ [.,] \d+ ){2}
        )"
    );
    row.is_match(text) && !text.contains("NCCL INFO")
}

/// The number that follows `label`.
pub fn number_after(text: &str, label: &str) -> Option<u32> {
    let rest = text.split_once(label)?.1.trim_start();
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Text from a file, shortened and without control characters, so that it can be stored and shown.
pub fn quoted(outside: &str) -> String {
    text::one_line(&outside[..outside.floor_char_boundary(limits::QUOTE_BYTES)])
}
