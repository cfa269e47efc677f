//! What a launch's workers print, kept within a fixed size.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use crate::model::text;

/// Of the start, and again of the end, where the cause of a failure is.
const KEPT_BYTES: usize = 256 << 10;
const QUOTED_BYTES: usize = 400;

/// A log only explains results, so a failure to write it does not end the run.
pub struct Log {
    /// `None` keeps nothing on disk.
    path: Option<PathBuf>,
    file: Option<File>,
    seen: usize,
    tail: VecDeque<u8>,
}

impl Log {
    /// The file appears with the first output.
    pub fn new(path: Option<PathBuf>) -> Self {
        Self { path, file: None, seen: 0, tail: VecDeque::new() }
    }

    pub fn add(&mut self, bytes: &[u8]) {
        if let Some(path) = self.path.take() {
            let _ = path.parent().map(fs::create_dir_all);
            self.file = File::options().create(true).append(true).open(path).ok();
        }
        if let Some(file) = &mut self.file {
            let _ = file.write_all(&bytes[..bytes.len().min(KEPT_BYTES.saturating_sub(self.seen))]);
        }
        self.seen += bytes.len();
        self.tail.extend(bytes);
        self.tail.drain(..self.tail.len().saturating_sub(KEPT_BYTES));
    }

    pub fn ending(&mut self) -> String {
        ending(self.tail.make_contiguous())
    }
}

/// The end of the output on one line, to follow a message about a failure.
pub fn ending(output: &[u8]) -> String {
    let last = &output[output.len().saturating_sub(QUOTED_BYTES)..];
    let words = text::one_line(&String::from_utf8_lossy(last));
    if words.is_empty() { words } else { format!("; last output: {words}") }
}

impl Drop for Log {
    fn drop(&mut self) {
        let Some(file) = &mut self.file else { return };
        let unwritten = self.seen.saturating_sub(KEPT_BYTES);
        if unwritten > KEPT_BYTES {
            let _ = writeln!(file, "\n[{} bytes left out]", unwritten - KEPT_BYTES);
        }
        let tail = self.tail.make_contiguous();
        let _ = file.write_all(&tail[tail.len().saturating_sub(unwritten)..]);
    }
}
