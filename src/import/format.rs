//! What the reader of each format provides, and what it is given.

use super::flags::CaseFlags;
use super::lines::{LogSection, Parsed};
use super::log::LogFile;

pub struct LogFormat {
    pub name: &'static str,
    /// Whether a line can only come from this format.
    pub identifies: fn(&str) -> bool,
    pub read: fn(ReaderInput, &mut LogFile) -> Parsed<()>,
}

#[derive(Clone, Copy)]
pub struct ReaderInput<'a> {
    pub file_name: &'a str,
    pub section: LogSection<'a>,
    pub flags: CaseFlags,
}
