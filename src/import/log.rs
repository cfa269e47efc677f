//! What is read from one file: its tables, and warnings about its lines.

use super::command::{Invocation, ShellLines};
use super::limits;
use super::lines::{LogSection, Parsed, looks_like_row, quoted};
use super::table::{LogTable, LoggedTiming, Reading};
use crate::model::{CaseKey, Op, SizeBasis, Word, text};
use crate::plan::limits::{RANKS, SIZE_BYTES};

pub struct LogFile {
    pub tables: Vec<LogTable>,
    /// Whether a test began and did not end. Such a file may have no timings.
    pub died: bool,
    shell: ShellLines,
    timings: usize,
    /// By line number: whether the line was read, or a warning names it.
    is_handled: Vec<bool>,
    /// Each message with its lines.
    notes: Vec<(String, Vec<u32>)>,
}

impl LogFile {
    pub fn new(file: LogSection) -> Self {
        Self {
            tables: Vec::new(),
            died: false,
            shell: ShellLines::new(file),
            timings: 0,
            is_handled: vec![false; file.lines().count() + 1],
            notes: Vec::new(),
        }
    }

    /// The shell lines between the previous table and the one on this line.
    pub fn invocation(&mut self, line: usize) -> Invocation {
        let invocation = self.shell.take_above(line);
        if invocation.is_ambiguous {
            self.note(line, "different command lines stand above this table, so none is used");
        }
        invocation
    }

    /// The timings that are added from now on belong to this table.
    pub fn begin_table(&mut self, table: LogTable) {
        self.tables.pop_if(|last| last.timings.is_empty() && last.failure.is_none());
        self.tables.push(table);
    }

    /// Adds a timing at the size that the tool printed.
    pub fn add(&mut self, mut timing: LoggedTiming, bytes: u64, basis: SizeBasis) -> Parsed<()> {
        let line = timing.line;
        self.mark_handled(line);
        limits::check_timings(self.timings + 1)?;
        if bytes > SIZE_BYTES {
            return Err(format!("line {line}: the size is over the limit of {SIZE_BYTES} bytes"));
        }
        if !(1..=RANKS).contains(&timing.key.num_devices) {
            return Err(format!("line {line}: the rank count is outside 1 to {RANKS}, the limit"));
        }
        if timing.key.root >= timing.key.num_devices {
            return Err(format!("line {line}: the root is not one of the test's ranks"));
        }
        let is_barrier = timing.key.op == Op::Barrier;
        if is_barrier {
            if bytes > 0 {
                return Err(format!("line {line}: the row has a size, which a barrier has not"));
            }
            (timing.key.dtype, timing.key.in_place) = (CaseKey::default().dtype, false);
        }
        let sent = timing.key.collective().expect("logs hold collectives").sized(bytes, basis);
        let printed = match basis {
            SizeBasis::Message => sent.message_bytes,
            SizeBasis::Total => sent.total_bytes(),
        };
        match timing.reading {
            _ if sent.message_bytes == 0 && !is_barrier => {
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
                self.tables.last_mut().expect("a table was begun").timings.push(timing);
                self.timings += 1;
            }
        }
        Ok(())
    }

    pub fn has_timings(&self) -> bool {
        self.timings > 0
    }

    /// The value with this spelling, or `None` with a warning that its rows are left out.
    pub fn known<W: Word>(&mut self, line: usize, spelling: &str) -> Option<W> {
        let word = W::read(spelling);
        if word.is_none() {
            self.note(line, format!("left out {} `{spelling}`, which collplan lacks", W::KIND));
        }
        word
    }

    pub fn note_other_benchmark(&mut self, line: usize, name: &str) {
        self.note(line, format!("`{name}` is not a collective benchmark that collplan reads"));
    }

    pub fn cut_row(&mut self, line: usize) {
        self.died = true;
        self.note(line, "left out a row that is cut short or garbled");
    }

    pub fn mark_handled(&mut self, line: usize) {
        if let Some(is_handled) = self.is_handled.get_mut(line) {
            *is_handled = true;
        }
    }

    /// Warns of each line that looks like a row and that no reader has handled.
    pub fn note_unread_rows(&mut self, file: LogSection) {
        for line in file.lines() {
            if !self.is_handled[line.number] && looks_like_row(line.text) {
                let message = "left out a line that looks like a row, but has no header above it \
                               or does not match its header";
                self.note(line.number, message);
            }
        }
    }

    /// Line 0 stands for the whole file.
    pub fn note(&mut self, line: usize, message: impl AsRef<str>) {
        self.mark_handled(line);
        let mut message = quoted(message.as_ref());
        if self.notes.len() >= limits::NOTES && !self.notes.iter().any(|note| note.0 == message) {
            message = "more rows or tests were left out, or are in doubt".into();
        }
        match self.notes.iter_mut().find(|note| note.0 == message) {
            Some((_, lines)) if lines.last() == Some(&(line as u32)) => {}
            Some((_, lines)) => lines.push(line as u32),
            None => self.notes.push((message, vec![line as u32])),
        }
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.notes.iter().map(|(message, lines)| match lines[..] {
            [] | [0, ..] => message.clone(),
            [line] => format!("line {line}: {message}"),
            [line, ..] => {
                let all = text::some_of(text::number_list(lines.iter().copied()).split(','));
                format!("line {line}: {message} ({} times: lines {all})", lines.len())
            }
        })
    }
}
