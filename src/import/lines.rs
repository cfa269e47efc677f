//! The lines of a log, without what terminals, launchers and Markdown put around them.

use std::borrow::Cow;

use super::limits;
pub(super) use crate::model::pattern;

/// The text with one kind of line end and of blank, and without colour codes and the tags of
/// `mpirun --tag-output`, which also land inside a line.
pub fn plain(text: &str) -> Cow<'_, str> {
    let noise = pattern!(
        r"(?x) \r+\n? | \u{a0} | \[[A-Za-z0-9_.@,:-]+\]<std(?:out|err)>:
        | \x1b\[[0-9;?]*[A-Za-z] | \x1b\(B | \x1b\][^\x07\x1b\n]*\x07 | \u{feff}"
    );
    noise.replace_all(text, |found: &regex::Captures| match found[0].chars().next() {
        Some('\r') => "\n",
        Some('\u{a0}' | '[') => " ",
        _ => "",
    })
}

pub struct Line<'a> {
    pub number: usize,
    pub text: &'a str,
    /// False for a last line without its line end, which may have lost characters.
    pub ended: bool,
}

impl Line<'_> {
    /// The text after the labels of `srun -l`, `mpiexec -l` and `pdsh`, time stamps, the source
    /// positions of patched builds, and Markdown's quote marks.
    pub fn body(&self) -> &str {
        let prefixes = pattern!(
            r"(?x)^(?:[\ \t]*(?:
                > | \[[^\]]{1,80}\]:? | [A-Za-z0-9_.-]+:(?:[\ \t]|$)
                | [0-9]{4}-[0-9]{2}-[0-9]{2}[T\ ][0-9:.,+-]+Z?
                | [0-9]{2}:[0-9]{2}:[0-9.]+
                | [A-Za-z_]+\(\),\ [A-Za-z0-9_./]+:[0-9]+,
            ))*"
        );
        &self.text[prefixes.find(self.text).map_or(0, |found| found.end())..]
    }

    /// Whether it begins with a time, as the rest of a row does that other output has split.
    pub fn lacks_its_size(&self) -> bool {
        cells(self.body()).next().is_some_and(|cell| pattern!(r"^\d+\.\d+$").is_match(cell))
    }
}

/// The cells of a row, whether blanks or the bars of a table part them.
pub fn cells(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(|c: char| c.is_whitespace() || c == '|' || c == '`');
    parts.filter(|cell| !cell.is_empty()).take(limits::CELLS)
}

/// A stretch of a file that one tool wrote.
#[derive(Clone, Copy)]
pub struct Passage<'a> {
    pub text: &'a str,
    pub first_line: usize,
}

impl<'a> Passage<'a> {
    pub fn lines(self) -> impl Iterator<Item = Line<'a>> {
        let raw = self.text.split_inclusive('\n');
        raw.zip(self.first_line..).map(|(raw, number)| Line {
            number,
            text: raw.trim_end(),
            ended: raw.ends_with('\n'),
        })
    }
}

/// The number that follows `label`.
pub fn number_after(text: &str, label: &str) -> Option<u32> {
    let rest = text.split_once(label)?.1.trim_start();
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
