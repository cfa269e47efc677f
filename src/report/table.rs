//! A table of text, for both Markdown and the terminal.

use serde::Serialize;

pub const NO_FIGURE: &str = "-";

/// A git host stops rendering Markdown at about half a megabyte.
pub const MOST_CASE_ROWS: usize = 1500;

#[derive(Default, Serialize)]
pub struct TextTable {
    pub columns: Vec<Heading>,
    pub rows: Vec<Vec<String>>,
    /// How many more rows there would be.
    pub left_out: usize,
}

#[derive(Serialize)]
pub struct Heading {
    pub text: String,
    pub is_number: bool,
}

impl TextTable {
    /// Like [`Self::whole`], but a column of empty cells is left out and other gaps are marked.
    pub fn new<'a>(
        headings: impl IntoIterator<Item = &'a str>,
        rows: impl IntoIterator<Item = impl Into<Vec<String>>>,
    ) -> Self {
        let mut table = Self::whole(headings, rows);
        for at in (0..table.columns.len()).rev() {
            if table.rows.iter().all(|row| row[at].is_empty()) {
                table.columns.remove(at);
                table.rows.iter_mut().for_each(|row| drop(row.remove(at)));
            }
        }
        let gaps = table.rows.iter_mut().flatten().filter(|cell| cell.is_empty());
        gaps.for_each(|cell| *cell = NO_FIGURE.into());
        table
    }

    /// A heading that starts with `>` is that of a column of numbers.
    pub fn whole<'a>(
        headings: impl IntoIterator<Item = &'a str>,
        rows: impl IntoIterator<Item = impl Into<Vec<String>>>,
    ) -> Self {
        let columns = headings.into_iter().map(|heading| Heading {
            text: heading.trim_start_matches('>').into(),
            is_number: heading.starts_with('>'),
        });
        let rows = rows.into_iter().map(Into::into).collect();
        Self { columns: columns.collect(), rows, left_out: 0 }
    }

    pub fn at_most(mut self, rows: usize) -> Self {
        self.left_out += self.rows.len().saturating_sub(rows);
        self.rows.truncate(rows);
        self
    }
}

/// The cell for a figure that may be missing.
pub fn cell<T>(figure: Option<T>, write: impl FnOnce(T) -> String) -> String {
    figure.map(write).unwrap_or_default()
}
