//! Removes what a launcher or log collector puts before each line.
//!
//! A table's header is known, so whatever precedes it is the prefix. The prefix of another line
//! ends in the same way: at the same punctuation mark, or after the same number of words.

use std::borrow::Cow;

use super::limits;

#[derive(Default)]
pub struct LinePrefix(String);

impl LinePrefix {
    /// `before` is the text of the header line up to the name of the first column.
    pub fn of_header(before: &str) -> Self {
        let before = before.trim();
        let prefix = before.strip_suffix('#').unwrap_or(before).trim_end();
        Self(if prefix.len() <= limits::QUOTE_BYTES { prefix.into() } else { String::new() })
    }

    /// The line without the prefix. A line that does not have it stays as it is.
    pub fn strip<'a>(&self, line: &'a str) -> Cow<'a, str> {
        let line = line.trim_start();
        self.without_repeats(&line[self.length_in(line).unwrap_or(0)..])
    }

    fn length_in(&self, line: &str) -> Option<usize> {
        let prefix = &self.0;
        let last = prefix.chars().next_back()?;
        if !last.is_alphanumeric() {
            let (at, _) = line.match_indices(last).nth(prefix.matches(last).count() - 1)?;
            return Some(at + last.len_utf8());
        }
        let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
        (starts_with_digit(prefix) == starts_with_digit(line)).then_some(())?;
        let mut rest = line;
        for _ in prefix.split_whitespace() {
            rest = rest.trim_start().trim_start_matches(|c: char| !c.is_whitespace());
        }
        Some(line.len() - rest.len())
    }

    /// A launcher that labels each write puts the prefix inside a row that is printed in pieces.
    fn without_repeats<'a>(&self, mut text: &'a str) -> Cow<'a, str> {
        let prefix = self.0.as_bytes();
        // A prefix without such a mark could match a part of a row.
        if !prefix.iter().any(|byte| byte.is_ascii_punctuation() && !b".-+/".contains(byte)) {
            return text.into();
        }
        let is_repeat = |window: &[u8]| {
            let mut pairs = window.iter().zip(prefix);
            pairs.all(|(a, b)| a == b || (a.is_ascii_digit() && b.is_ascii_digit()))
        };
        let mut kept = String::new();
        while let Some(at) = text.as_bytes().windows(prefix.len()).position(is_repeat) {
            kept.extend([&text[..at], " "]);
            text = &text[at + prefix.len()..];
        }
        if kept.is_empty() { text.into() } else { (kept + text).into() }
    }
}
