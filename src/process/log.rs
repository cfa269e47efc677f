//! What a launch's workers print, kept within a fixed size.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use crate::model::text;
use crate::store::Redactor;

const LOGGED_BYTES: usize = 256 << 10;
const QUOTED_BYTES: usize = 400;

/// The start of some output, and its end, where the cause of a failure is.
pub struct Excerpt {
    /// How much is kept of the start, and again of the end.
    kept_bytes: usize,
    seen: usize,
    tail: VecDeque<u8>,
}

/// A log only explains results, so a failure to write it does not end the run.
pub struct LaunchLog {
    /// `None` keeps nothing on disk.
    path: Option<PathBuf>,
    file: Option<File>,
    excerpt: Excerpt,
    redactor: Redactor,
    /// A secret or a host name can be found only in a whole line, so a part of one waits here.
    open_line: Vec<u8>,
}

impl Excerpt {
    pub fn new(kept_bytes: usize) -> Self {
        Self { kept_bytes, seen: 0, tail: VecDeque::new() }
    }

    /// Returns as much of it as belongs to the start.
    pub fn add<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let room = self.kept_bytes.saturating_sub(self.seen);
        self.seen += bytes.len();
        self.tail.extend(bytes);
        self.tail.drain(..self.tail.len().saturating_sub(self.kept_bytes));
        &bytes[..bytes.len().min(room)]
    }

    /// What follows the start, once all has been added.
    pub fn rest(&self) -> Vec<u8> {
        let beyond = self.seen.saturating_sub(self.kept_bytes);
        let mut rest = match beyond.saturating_sub(self.kept_bytes) {
            0 => Vec::new(),
            gap => format!("\n[{gap} bytes left out]\n").into(),
        };
        rest.extend(self.tail.range(self.tail.len().saturating_sub(beyond)..));
        rest
    }

    pub fn last_output(&mut self) -> String {
        last_output(self.tail.make_contiguous())
    }
}

/// Just enough to quote.
impl Default for Excerpt {
    fn default() -> Self {
        Self::new(QUOTED_BYTES)
    }
}

/// The end of the output on one line, to follow a message about a failure.
pub fn last_output(output: &[u8]) -> String {
    let last = &output[output.len().saturating_sub(QUOTED_BYTES)..];
    let mut words = text::one_line(&String::from_utf8_lossy(last));
    // The first word may be the tail of a path, which redaction could not recognise.
    if let Some(blank) = words.find(' ').filter(|_| last.len() == QUOTED_BYTES) {
        words.drain(..=blank);
    }
    if words.is_empty() { words } else { format!("; last output: {words}") }
}

impl LaunchLog {
    pub fn discarding() -> Self {
        let (redactor, open_line) = Default::default();
        Self { path: None, file: None, excerpt: Excerpt::new(LOGGED_BYTES), redactor, open_line }
    }

    /// The file appears with the first output.
    pub fn new(path: PathBuf, redactor: Redactor) -> Self {
        let mut log = Self::discarding();
        (log.path, log.redactor) = (Some(path), redactor);
        log
    }

    pub fn add(&mut self, bytes: &[u8]) {
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        self.open_line.extend(&bytes[..whole]);
        if whole > 0 || self.open_line.len() > LOGGED_BYTES {
            self.close_line();
        }
        self.open_line.extend(&bytes[whole..]);
    }

    fn close_line(&mut self) {
        let line = std::mem::take(&mut self.open_line);
        if !line.is_empty() && (self.path.is_some() || self.file.is_some()) {
            self.write(self.redactor.text(&String::from_utf8_lossy(&line)).as_bytes());
        }
    }

    fn write(&mut self, bytes: &[u8]) {
        if let Some(path) = self.path.take() {
            let _ = path.parent().map(fs::create_dir_all);
            self.file = File::options().create(true).append(true).open(path).ok();
        }
        if let Some(file) = &mut self.file {
            let _ = file.write_all(self.excerpt.add(bytes));
        }
    }
}

impl Drop for LaunchLog {
    fn drop(&mut self) {
        self.close_line();
        if let Some(file) = &mut self.file {
            let _ = file.write_all(&self.excerpt.rest());
        }
    }
}
