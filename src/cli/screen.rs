//! Fits a command's text to one screen. Its lists give way, and each says what it left out.

use super::output::{self, WIDTH};
use crate::model::text;
use crate::report::TextTable;

const HEIGHT: usize = 50;
/// The entries that a list keeps on a full screen.
const LEAST_ENTRIES: usize = 2;
/// The entries that a list of what went wrong gets before any other list grows.
const FIRST_PROBLEMS: usize = 8;

/// Paragraphs, in the order in which they are added.
pub struct Screen {
    /// `None` leaves nothing out.
    height: Option<usize>,
    /// The command that lists what the next parts leave out.
    rest: &'static str,
    parts: Vec<Part>,
}

#[derive(Default)]
struct Part {
    head: String,
    entries: Vec<String>,
    /// With those that are past any screen, and so are not in `entries`.
    count: usize,
    shown: usize,
    rest: &'static str,
    is_of_problems: bool,
    /// Replaces `head` if the whole screen leaves room.
    details: Option<String>,
}

/// A terminal continues a long line on the next.
fn height(text: &str) -> usize {
    text.lines().map(|line| line.chars().count().div_ceil(WIDTH).max(1)).sum()
}

impl Part {
    fn text(&self) -> String {
        let more = (self.count > self.shown).then(|| {
            format!("  and {} more, which `{}` lists", self.count - self.shown, self.rest)
        });
        let head = Some(&self.head).filter(|head| !head.is_empty());
        text::join(head.into_iter().chain(&self.entries[..self.shown]).chain(&more), "\n")
    }
}

impl Screen {
    /// `rest` is the command that lists what is left out. With `all`, nothing is.
    pub fn new(rest: &'static str, all: bool) -> Self {
        Self { height: (!all).then_some(HEIGHT), rest, parts: Vec::new() }
    }

    /// Names another command for the parts that follow.
    pub fn rest_is_in(&mut self, rest: &'static str) {
        self.rest = rest;
    }

    pub fn is_limited(&self) -> bool {
        self.height.is_some()
    }

    /// Whether that many lines could be shown at all.
    pub fn may_hold(&self, lines: usize) -> bool {
        self.height.is_none_or(|height| lines < height)
    }

    /// A paragraph that is never cut. An empty one adds nothing.
    pub fn text(&mut self, head: String) {
        self.parts.extend((!head.is_empty()).then(|| Part { head, ..Part::default() }));
    }

    /// `details` if they fit once all lists are whole, and otherwise `brief`.
    pub fn details_or(&mut self, details: String, brief: String) {
        self.parts.push(Part { head: brief, details: Some(details), ..Part::default() });
    }

    /// Entries under a heading, which may be empty. A list without entries adds nothing.
    pub fn list(&mut self, head: &str, entries: Vec<String>) {
        self.add(head.into(), entries.len(), entries, false);
    }

    /// A list of what went wrong, which gets room before the others.
    pub fn problems(&mut self, head: &str, entries: Vec<String>) {
        self.add(head.into(), entries.len(), entries, true);
    }

    /// A list of rows under a title, which may be empty.
    pub fn table(&mut self, title: &str, table: TextTable) {
        let table = table.at_most(self.height.unwrap_or(usize::MAX));
        let (headings, rows) = output::headings_and_rows(&table);
        let head = if title.is_empty() { headings } else { format!("{title}\n{headings}") };
        self.add(head, rows.len() + table.left_out, rows, false);
    }

    fn add(&mut self, head: String, count: usize, entries: Vec<String>, is_of_problems: bool) {
        let shown = entries.len().min(if self.is_limited() { LEAST_ENTRIES } else { usize::MAX });
        let rest = self.rest;
        let part = Part { head, entries, count, shown, rest, is_of_problems, details: None };
        self.parts.extend((count > 0).then_some(part));
    }

    pub fn into_text(mut self) -> String {
        let problems = (0..self.parts.len()).filter(|&at| self.parts[at].is_of_problems);
        for at in Vec::from_iter(problems).repeat(FIRST_PROBLEMS - LEAST_ENTRIES) {
            self.grow(at);
        }
        // The lists take turns, so that the short ones come out whole.
        while (0..self.parts.len()).filter(|&at| self.grow(at)).count() > 0 {}
        for at in 0..self.parts.len() {
            let Some(details) = self.parts[at].details.take() else { continue };
            let brief = std::mem::replace(&mut self.parts[at].head, details);
            if !self.fits() {
                self.parts[at].head = brief;
            }
        }
        self.joined()
    }

    /// Shows one more entry of a list, if it has one and there is room.
    fn grow(&mut self, at: usize) -> bool {
        if self.parts[at].shown == self.parts[at].entries.len() {
            return false;
        }
        self.parts[at].shown += 1;
        let fits = self.fits();
        self.parts[at].shown -= usize::from(!fits);
        fits
    }

    fn fits(&self) -> bool {
        self.height.is_none_or(|most| height(&self.joined()) <= most)
    }

    fn joined(&self) -> String {
        text::join(self.parts.iter().map(Part::text).filter(|part| !part.is_empty()), "\n\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crowded(all: bool) -> String {
        let entries = |word: &str, count| Vec::from_iter((0..count).map(|n| format!("{word} {n}")));
        let mut screen = Screen::new("show --all", all);
        screen.list("long", entries("row", 500));
        screen.details_or("the details".repeat(30), "no details".into());
        screen.list("none", Vec::new());
        screen.problems("short", entries("failure", 12));
        screen.text("x".repeat(3 * WIDTH));
        screen.into_text()
    }

    #[test]
    fn a_long_list_gives_way_to_a_short_one_and_counts_what_it_left_out() {
        let text = crowded(false);
        assert_eq!((height(&text), text.lines().count()), (HEIGHT, HEIGHT - 2));
        assert!(text.contains("row 27\n  and 472 more, which `show --all` lists\n\nno details"));
        assert!(text.contains("failure 11\n\nxxx") && !text.contains("none"));
    }

    #[test]
    fn all_leaves_nothing_out() {
        let text = crowded(true);
        assert!(text.contains("row 499\n\nthe details") && !text.contains("more"));
    }
}
