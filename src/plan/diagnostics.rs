//! Collects a plan's mistakes and shows each with its line.

use std::collections::BTreeSet;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::Source;
use crate::error::{Error, Result};
use crate::model::text;

/// A file with more mistakes is probably not a plan, and a longer list would not help.
const MOST_SHOWN: usize = 100;

/// Where a key or value was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    File(Range<usize>),
    /// A command-line option, as it was typed.
    Flag(String),
    /// The plan as a whole.
    Plan,
}

impl Origin {
    pub fn diagnostic(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic { origin: self.clone(), message: message.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub origin: Origin,
    pub message: String,
}

#[derive(Default)]
pub struct Diagnostics {
    syntax: Vec<Diagnostic>,
    meaning: Vec<Diagnostic>,
}

impl Diagnostics {
    pub fn add_syntax(&mut self, diagnostic: Diagnostic) {
        self.syntax.push(diagnostic);
    }

    pub fn add(&mut self, diagnostic: Diagnostic) {
        self.meaning.push(diagnostic);
    }

    pub fn is_empty(&self) -> bool {
        self.syntax.is_empty() && self.meaning.is_empty()
    }

    /// Whether to stop looking: finding the nearest word for each of a million takes seconds.
    pub fn is_full(&self) -> bool {
        self.meaning.len() > MOST_SHOWN
    }

    /// Says that a key is missing, unless the line that holds it may just be unreadable.
    pub fn add_missing(&mut self, diagnostic: Diagnostic) {
        if self.syntax.is_empty() {
            self.add(diagnostic);
        }
    }

    /// The value, or `None` after its mistake is recorded.
    pub fn keep<T>(&mut self, result: std::result::Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|diagnostic| self.add(diagnostic)).ok()
    }

    pub fn into_result(self, source: Source) -> Result<()> {
        let diagnostics = self.in_order(source.text);
        if diagnostics.is_empty() {
            return Ok(());
        }
        let mut shown: Vec<_> =
            diagnostics.iter().take(MOST_SHOWN).map(|m| render(m, source)).collect();
        let total = match diagnostics.len() {
            all @ ..=MOST_SHOWN => text::count(all, "mistake"),
            _ => format!("more than these {MOST_SHOWN} mistakes"),
        };
        shown.push(format!("error: {} has {total}; nothing was started", source.path.display()));
        Err(Error::Diagnostics(shown.join("\n\n")))
    }

    /// A line with broken syntax gets one message; other messages about it are dropped.
    fn in_order(self, text: &str) -> Vec<Diagnostic> {
        let line_ends: Vec<_> = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let start = |diagnostic: &Diagnostic| match &diagnostic.origin {
            Origin::File(span) => Some(span.start),
            _ => None,
        };
        let line = |diagnostic: &Diagnostic| {
            start(diagnostic).map(|at| line_ends.partition_point(|&end| end < at))
        };
        let mut broken = BTreeSet::new();
        let mut all: Vec<_> = self.syntax.into_iter().filter(|m| broken.insert(line(m))).collect();
        all.extend(self.meaning.into_iter().filter(|m| !broken.contains(&line(m))));
        all.sort_by_key(|diagnostic| start(diagnostic).unwrap_or(usize::MAX));
        all.dedup();
        all
    }
}

fn render(diagnostic: &Diagnostic, source: Source) -> String {
    let message: String = text::one_line(&diagnostic.message).chars().take(500).collect();
    let path = source.path.display().to_string();
    match &diagnostic.origin {
        Origin::File(span) => {
            // Only the first line of a long value is quoted.
            let start = source.text.floor_char_boundary(span.start);
            let marked = &source.text[start..source.text.ceil_char_boundary(span.end.max(start))];
            let end = start + marked.find(['\r', '\n']).unwrap_or(marked.len());
            let mark = AnnotationKind::Primary.span(start..end);
            let snippet = Snippet::source(source.text).path(&path).annotation(mark);
            Renderer::plain().render(&[Level::ERROR.primary_title(&message).element(snippet)])
        }
        Origin::Flag(flag) => format!("error: {message}\n --> {}", text::one_line(flag)),
        Origin::Plan => format!("error: {message}\n --> {path}"),
    }
}
