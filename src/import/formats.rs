//! The formats that can be imported, and which of them wrote what part of a file.

use super::given::Given;
use super::lines::{self, Passage};
use super::log::{Log, Parsed};
use super::{hccl_test, hcom, limits, nccl_json, nccl_tests, osu, rccl_json};

const FORMATS: [&Format; 6] = [
    &nccl_json::FORMAT,
    &rccl_json::FORMAT,
    &nccl_tests::FORMAT,
    &osu::FORMAT,
    &hccl_test::FORMAT,
    &hcom::FORMAT,
];

pub struct Format {
    pub name: &'static str,
    /// Whether a line can only come from this format.
    pub marks: fn(&str) -> bool,
    pub read: fn(Input, &mut Log) -> Parsed<()>,
}

#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub file_name: &'a str,
    pub passage: Passage<'a>,
    pub given: Given,
}

/// Reads one file, which may hold the output of several tools, and names their formats.
pub fn read(file_name: &str, text: &str, given: Given) -> Parsed<(Log, Vec<&'static str>)> {
    let count = |end| text.bytes().filter(|&byte| byte == end).count();
    let lines = count(b'\n').max(count(b'\r'));
    if lines > limits::LINES {
        return Err(format!("it has {lines} lines, over the limit of {}", limits::LINES));
    }
    let text = &lines::plain(text);
    let mut log = Log::default();
    let mut names = Vec::new();
    for (format, passage) in passages(text) {
        (format.read)(Input { file_name, passage, given }, &mut log)?;
        if !names.contains(&format.name) {
            names.push(format.name);
        }
    }
    if names.is_empty() {
        return Err(format!(
            "{}; import reads the output of nccl-tests, rccl-tests, OSU's collective tests and \
             hccl_test with their header lines, and hcom tables",
            if text.trim().is_empty() {
                "it is empty"
            } else {
                "it is not the output of a collective benchmark"
            }
        ));
    }
    Ok((log, names))
}

/// A passage runs until another format's mark; the first also takes what stands above its mark.
fn passages(text: &str) -> Vec<(&'static Format, Passage<'_>)> {
    let mut starts: Vec<(&Format, usize, usize)> = Vec::new();
    let mut offset = 0;
    for (raw, number) in text.split_inclusive('\n').zip(1..) {
        match (FORMATS.into_iter().find(|format| (format.marks)(raw)), starts.last()) {
            (Some(format), None) => starts.push((format, 0, 1)),
            (Some(format), Some(last)) if last.0.name != format.name => {
                starts.push((format, offset, number));
            }
            _ => {}
        }
        offset += raw.len();
    }
    let ends = starts.iter().skip(1).map(|start| start.1).chain([text.len()]);
    let passages = starts.iter().zip(ends).map(|(&(format, start, first_line), end)| {
        (format, Passage { text: &text[start..end], first_line })
    });
    passages.collect()
}
