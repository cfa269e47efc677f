//! What every format makes of its files: timings, facts about the stack, and notes for the user.

use std::collections::{BTreeMap, BTreeSet};

use super::limits;
use crate::model::{CaseKey, Collective, Dtype, Op, Redop, SizeBasis, Word, text};
use crate::plan::limits::{RANKS, SIZE_BYTES};

/// Why a file is refused. The caller adds the file's name.
pub type Parsed<T> = Result<T, String>;

#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    Time { us: f64, checked: bool },
    Wrong(String),
    Failed(String),
}

/// What the rows of one test share.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Test {
    /// The line on which it starts, which tells it from the file's other tests.
    pub line: usize,
    pub calls: Option<u32>,
    pub warmup: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Timing {
    pub key: CaseKey,
    pub reading: Reading,
    pub test: Test,
    pub line: usize,
}

/// The part of a [`crate::model::Stack`] that a fact belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum About {
    Backend,
    Version,
    Hardware,
    Tuning,
}

pub type Facts = BTreeMap<(About, String), BTreeSet<String>>;

#[derive(Debug, Default)]
pub struct Log {
    pub timings: Vec<Timing>,
    pub facts: Facts,
    pub hosts: BTreeSet<String>,
    /// Whether a test began and did not end, which excuses a file without timings.
    pub died: bool,
    /// Each message with its first line and how often it came up.
    notes: Vec<(String, usize, usize)>,
}

impl Log {
    /// Adds a timing of `series` at the size that the tool printed.
    pub fn add(&mut self, mut timing: Timing, bytes: u64, basis: SizeBasis) -> Parsed<()> {
        let line = timing.line;
        limits::check_timings(self.timings.len() + 1)?;
        if bytes > SIZE_BYTES {
            return Err(format!("line {line}: the size is over the limit of {SIZE_BYTES} bytes"));
        }
        if !(1..=RANKS).contains(&timing.key.num_devices) {
            return Err(format!("line {line}: the rank count is outside 1 to {RANKS}, the limit"));
        }
        let sent = timing.key.collective().sized(bytes, basis);
        let printed = match basis {
            SizeBasis::Message => sent.message_bytes,
            SizeBasis::Total => sent.total_bytes(),
        };
        match timing.reading {
            _ if sent.message_bytes == 0 => {
                self.note(line, "left out a timing whose size holds no element for each rank");
            }
            Reading::Time { us, .. } if !limits::TIME_US.contains(&us) => {
                self.note(line, "left out a time that is zero or no possible time");
            }
            _ => {
                if printed != bytes {
                    self.note(line, "rounded a size down to whole elements for each rank");
                }
                timing.key.message_bytes = sent.message_bytes;
                self.timings.push(timing);
            }
        }
        Ok(())
    }

    /// The word, or `None` with a note that its row is left out.
    pub fn known<W: Word>(&mut self, line: usize, spelling: &str) -> Option<W> {
        let word = W::read(spelling);
        if word.is_none() {
            self.note(line, format!("left out {} `{spelling}`, which collplan lacks", W::KIND));
        }
        word
    }

    pub fn cut_row(&mut self, line: usize) {
        self.died = true;
        self.note(line, "left out a row that is cut short or garbled");
    }

    /// Line 0 stands for the whole file.
    pub fn note(&mut self, line: usize, message: impl AsRef<str>) {
        let mut message = quoted(message.as_ref());
        if self.notes.len() >= limits::NOTES && !self.notes.iter().any(|note| note.0 == message) {
            message = "more rows or tests were left out, or are in doubt".into();
        }
        match self.notes.iter_mut().find(|note| note.0 == message) {
            Some((_, _, count)) => *count += 1,
            None => self.notes.push((message, line, 1)),
        }
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.notes.iter().map(|(message, line, count)| match (line, count) {
            (0, _) => message.clone(),
            (_, 1) => format!("line {line}: {message}"),
            _ => format!("line {line}: {message} ({count} times)"),
        })
    }

    pub fn fact(&mut self, about: About, name: &str, value: &str) {
        let key = (about, quoted(name));
        if self.facts.len() < limits::FACTS || self.facts.contains_key(&key) {
            let values = self.facts.entry(key).or_default();
            if values.len() < limits::FACT_VALUES {
                values.insert(quoted(value));
            }
        }
    }

    pub fn backend(&mut self, name: &str) {
        self.fact(About::Backend, "backend", name);
    }

    pub fn host(&mut self, name: &str) {
        if self.hosts.len() < RANKS as usize {
            self.hosts.insert(quoted(name));
        }
    }
}

/// Text from a file, fit to be stored and shown.
pub fn quoted(outside: &str) -> String {
    text::one_line(&outside[..outside.floor_char_boundary(limits::QUOTE_BYTES)])
}

/// A collective of no size yet, out of place, that sums if it reduces at all.
pub fn unsized_collective(op: Op, dtype: Dtype, ranks: u32) -> Collective {
    let redop = op.reduces().then_some(Redop::Sum);
    Collective { op, dtype, redop, in_place: false, ranks, message_bytes: 0 }
}
