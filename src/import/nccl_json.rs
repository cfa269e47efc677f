//! The JSON that nccl-tests writes with `-J`.

use serde::Deserialize;

use super::formats::{Format, Input};
use super::json::{self, Figure};
use super::lines::{Passage, pattern};
use super::log::{About, Log, Parsed, Test, quoted};
use super::nccl_tests::{
    CPU_TIME, Check, Figures, Half, NcclTest, Row, library_version, record_variable,
};
use crate::plan::limits::RANKS;

pub const FORMAT: Format = Format {
    name: "nccl-tests JSON",
    marks: |line| pattern!(r#""(?:nccl_version|nthreads|out_of_place)"\s*:"#).is_match(line),
    read,
};

#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: Vec<String>,
    nccl_version: Option<u32>,
    config: Config,
    #[serde(default)]
    results: Vec<Entry>,
    out_of_bounds: Option<OutOfBounds>,
    #[serde(default)]
    errors: Vec<String>,
}

#[derive(Deserialize)]
struct Config {
    nthreads: u32,
    ngpus: u32,
    warmup_iters: Option<u32>,
    iterations: Option<u32>,
    aggregated_iterations: Option<u32>,
    validation: Option<u32>,
    graph: Option<u32>,
    blocking_collectives: Option<String>,
    /// One for each process, however many GPUs it drives.
    #[serde(default)]
    devices: Vec<Process>,
}

#[derive(Deserialize)]
struct Process {
    #[serde(default)]
    group: u32,
    hostname: String,
    device_info: String,
}

#[derive(Deserialize)]
struct Entry {
    size: u64,
    count: u64,
    #[serde(rename = "type")]
    dtype: String,
    redop: Option<String>,
    #[serde(default)]
    root: Figure,
    out_of_place: Option<Side>,
    in_place: Option<Side>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Side {
    time: Figure,
    cpu_time: Figure,
    alg_bw: Figure,
    bus_bw: Figure,
    nwrong: Figure,
}

#[derive(Deserialize)]
struct OutOfBounds {
    count: u64,
}

fn read(input: Input, log: &mut Log) -> Parsed<()> {
    for (index, document) in json::documents(input.passage)?.into_iter().enumerate() {
        let document = document.or_else(|fault| {
            log.cut_row(fault.line);
            let whole_rows = fault.is_cut_short.then(|| up_to_last_whole_row(input.passage, index));
            whole_rows.flatten().ok_or(fault.message)
        })?;
        let mut test = test_of(document, log)?;
        // Each document is a test of its own, and most stand on one line.
        test.test.line = input.passage.first_line + index;
        test.rows.iter_mut().for_each(|row| row.line = test.test.line);
        test.record(input.given, log)?;
    }
    Ok(())
}

/// The document of a test that died while it wrote its results.
fn up_to_last_whole_row(passage: Passage, index: usize) -> Option<Document> {
    let text = passage.text;
    let end = pattern!(r#""experiment_name"\s*:\s*"[^"]*"\s*\}"#).find_iter(text).last()?.end();
    let text = &format!("{}]}}", &text[..end]);
    json::documents(Passage { text, ..passage }).ok()?.into_iter().nth(index)?.ok()
}

fn test_of(document: Document, log: &mut Log) -> Parsed<NcclTest> {
    let config = document.config;
    log.backend("nccl");
    if let Some(code) = document.nccl_version {
        log.fact(About::Version, "nccl", &library_version(code));
    }
    for (name, value) in document.env.iter().filter_map(|variable| variable.split_once('=')) {
        record_variable(log, name, value);
    }
    let mut test = NcclTest {
        test: Test { line: 0, calls: config.iterations, warmup: config.warmup_iters },
        program: document.args.first().map(|program| quoted(program)),
        width: config.aggregated_iterations,
        replays: config.graph,
        unchecked: config.validation == Some(0),
        blocks: config.blocking_collectives.as_deref() == Some("true"),
        failure: document.errors.iter().map(|error| quoted(error)).find(|error| !error.is_empty()),
        concluded: document.out_of_bounds.is_some(),
        reports_errors: document.out_of_bounds.is_some_and(|wrong| wrong.count > 0),
        ..NcclTest::default()
    };
    let each = config.nthreads.saturating_mul(config.ngpus).min(RANKS + 1) as usize;
    let devices = config.devices.iter().flat_map(|process| std::iter::repeat_n(process, each));
    for (process, rank) in devices.zip(0..=RANKS) {
        test.device(rank, process.group, &process.hostname, &process.device_info, log);
    }
    test.rows = document.results.into_iter().map(row_of).collect::<Parsed<_>>()?;
    Ok(test)
}

fn row_of(entry: Entry) -> Parsed<Row> {
    let sides = [(false, entry.out_of_place), (true, entry.in_place)];
    let mut halves = Vec::new();
    for (in_place, side) in sides.into_iter().filter_map(|(place, side)| Some((place, side?))) {
        if side.cpu_time.0.is_some() {
            return Err(CPU_TIME.into());
        }
        let [us, algbw, busbw] =
            [side.time, side.alg_bw, side.bus_bw].map(|figure| figure.0.unwrap_or(0.0));
        let check = side.nwrong.0.map_or(Check::None, Check::WrongElements);
        let figures = Figures { us, rough: false, algbw, busbw, check };
        halves.push(Half { in_place, figures: Some(figures) });
    }
    Ok(Row {
        line: 0,
        bytes: entry.size,
        count: entry.count,
        dtype: entry.dtype,
        redop: entry.redop.filter(|redop| !redop.is_empty()),
        blank_redop: false,
        root: entry.root.0.map(|root| root as i32),
        halves,
    })
}
