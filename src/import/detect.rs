//! Finds which tool wrote which part of a file, and calls its reader.

use super::flags::CaseFlags;
use super::format::{LogFormat, ReaderInput};
use super::lines::{self, LogSection, Parsed};
use super::log::LogFile;
use super::{hccl_test, hcom, imb, limits, nccl_tests, osu, rccl_tests};

const FORMATS: [&LogFormat; 8] = [
    &nccl_tests::JSON,
    &rccl_tests::JSON,
    &rccl_tests::CSV,
    &nccl_tests::TEXT,
    &osu::FORMAT,
    &imb::FORMAT,
    &hccl_test::FORMAT,
    &hcom::FORMAT,
];

/// Benchmarks that are not read, each with text that only it prints.
const OTHER_BENCHMARKS: [(&str, &str); 6] = [
    ("nvbandwidth", "nvbandwidth Version"),
    ("perftest (ib_write_bw and the like)", "BW average["),
    ("perftest (ib_write_lat and the like)", "t_typical[usec]"),
    ("p2pBandwidthLatencyTest", "P2P Connectivity Matrix"),
    ("PARAM", "COMMS-RES"),
    ("DeepSpeed's communication benchmark", "BusBW (Gbps)"),
];

/// Reads one file, which may hold the output of several tools, and names their formats.
pub fn read(file_name: &str, text: &str, flags: CaseFlags) -> Parsed<(LogFile, Vec<&'static str>)> {
    let count = |end| text.bytes().filter(|&byte| byte == end).count();
    let lines = count(b'\n').max(count(b'\r'));
    if lines > limits::LINES {
        return Err(format!("it has {lines} lines, over the limit of {}", limits::LINES));
    }
    let mut text = lines::normalised(text);
    // Tabs separate the cells of a CSV table. In a text log they are blanks that a spreadsheet changed.
    let is_csv = |line| [&rccl_tests::CSV, &hcom::FORMAT].iter().any(|csv| (csv.identifies)(line));
    if text.contains('\t') && !text.lines().any(is_csv) {
        text = text.replace('\t', " ").into();
    }
    let file = LogSection { text: &text, first_line: 1 };
    let mut current = "";
    let sections = file.split(|line| {
        let format = FORMATS.into_iter().find(|format| (format.identifies)(line))?;
        (std::mem::replace(&mut current, format.name) != format.name).then_some(format)
    });
    if sections.is_empty() {
        return Err(why_unreadable(file));
    }
    let (mut log, mut names) = (LogFile::new(file), Vec::new());
    for (format, section) in sections {
        (format.read)(ReaderInput { file_name, section, flags }, &mut log)?;
        if !names.contains(&format.name) {
            names.push(format.name);
        }
    }
    other_benchmarks(file).for_each(|name| log.note_other_benchmark(0, name));
    log.note_unread_rows(file);
    Ok((log, names))
}

fn other_benchmarks(file: LogSection) -> impl Iterator<Item = &'static str> {
    let found = OTHER_BENCHMARKS.into_iter().filter(move |(_, own)| file.text.contains(own));
    found.map(|(name, _)| name)
}

fn why_unreadable(file: LogSection) -> String {
    const UNKNOWN: &str = "it is not the output of a collective benchmark that collplan reads";
    if file.text.trim().is_empty() {
        "it is empty".into()
    } else if let Some(name) = other_benchmarks(file).next() {
        format!("it is the output of {name}, which collplan does not read")
    } else if let Some(row) = file.lines().find(|line| lines::looks_like_row(line.text)) {
        format!("{UNKNOWN}, or the header above the row on line {} is missing", row.number)
    } else {
        format!(
            "{UNKNOWN} (nccl-tests, rccl-tests, OSU, Intel MPI Benchmarks, hccl_test, hcom tables)"
        )
    }
}
