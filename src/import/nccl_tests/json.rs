//! The JSON that nccl-tests writes with `-J`.

use serde::Deserialize;

use super::record::record;
use super::row::{CPU_TIME, HalfFigures, NcclRow, ResultCheck, RowHalf};
use super::test::{NcclTest, library_version};
use crate::import::command::PastedCommand;
use crate::import::format::{LogFormat, ReaderInput};
use crate::import::json::{self, JsonNumber};
use crate::import::lines::{LogSection, Parsed, pattern, quoted};
use crate::import::log::LogFile;
use crate::import::setup::FactKind;
use crate::import::table::{LogTable, LoggedDetails};
use crate::plan::limits::RANKS;

pub const FORMAT: LogFormat = LogFormat {
    name: "nccl-tests JSON",
    identifies: |line| pattern!(r#""(?:nccl_version|nthreads|out_of_place)"\s*:"#).is_match(line),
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
    root: JsonNumber,
    out_of_place: Option<Measurement>,
    in_place: Option<Measurement>,
    #[serde(default)]
    out_of_place_per_iter: Iterations,
    #[serde(default)]
    in_place_per_iter: Iterations,
}

/// The statistics of `-I`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Iterations {
    min_us: JsonNumber,
    p50_us: JsonNumber,
    p95_us: JsonNumber,
    p99_us: JsonNumber,
    max_us: JsonNumber,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Measurement {
    time: JsonNumber,
    cpu_time: JsonNumber,
    alg_bw: JsonNumber,
    bus_bw: JsonNumber,
    nwrong: JsonNumber,
}

#[derive(Deserialize)]
struct OutOfBounds {
    count: u64,
}

fn read(input: ReaderInput, log: &mut LogFile) -> Parsed<()> {
    for (index, document) in json::documents(input.section)?.into_iter().enumerate() {
        let document = document.or_else(|error| {
            log.cut_row(error.line);
            let whole_rows = error.is_cut_short.then(|| up_to_last_whole_row(input.section, index));
            whole_rows.flatten().ok_or(error.message)
        })?;
        // A document is usually one line.
        record(test_of(document, input.section.first_line + index)?, input, log)?;
    }
    Ok(())
}

/// The document of a test that died while it wrote its results.
fn up_to_last_whole_row(section: LogSection, index: usize) -> Option<Document> {
    let text = section.text;
    let end = pattern!(r#""experiment_name"\s*:\s*"[^"]*"\s*\}"#).find_iter(text).last()?.end();
    let text = &format!("{}]}}", &text[..end]);
    json::documents(LogSection { text, ..section }).ok()?.into_iter().nth(index)?.ok()
}

fn test_of(document: Document, line: usize) -> Parsed<NcclTest> {
    let config = document.config;
    let mut table = LogTable::new(line, "nccl");
    (table.calls, table.warmup) = (config.iterations, config.warmup_iters);
    if let Some(code) = document.nccl_version {
        table.setup.add(FactKind::Version, "nccl", &library_version(code));
    }
    for (name, value) in document.env.iter().filter_map(|variable| variable.split_once('=')) {
        table.setup.add_variable(name, value);
    }
    let command = PastedCommand::of_arguments(&document.args);
    let mut test = NcclTest {
        table,
        program: command.as_ref().map(|command| command.program.clone()),
        command,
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
        test.add_rank(rank, process.group, &process.hostname, &process.device_info);
    }
    test.rows =
        document.results.into_iter().map(|entry| row_of(entry, line)).collect::<Parsed<_>>()?;
    Ok(test)
}

fn row_of(entry: Entry, line: usize) -> Parsed<NcclRow> {
    let measurements = [
        (false, entry.out_of_place, entry.out_of_place_per_iter),
        (true, entry.in_place, entry.in_place_per_iter),
    ];
    let mut halves = Vec::new();
    for (in_place, measured, iterations) in measurements {
        let Some(measured) = measured else { continue };
        if measured.cpu_time.0.is_some() {
            return Err(CPU_TIME.into());
        }
        let [us, algbw, busbw] =
            [measured.time, measured.alg_bw, measured.bus_bw].map(|figure| figure.0.unwrap_or(0.0));
        let check = measured.nwrong.0.map_or(ResultCheck::None, ResultCheck::WrongElements);
        let details = LoggedDetails {
            min_us: iterations.min_us.0,
            p50_us: iterations.p50_us.0,
            p95_us: iterations.p95_us.0,
            p99_us: iterations.p99_us.0,
            max_us: iterations.max_us.0,
            ..LoggedDetails::default()
        };
        let figures = HalfFigures { us, is_rounded: false, algbw, busbw, check, details };
        halves.push(RowHalf { in_place, figures: Some(figures) });
    }
    Ok(NcclRow {
        line,
        bytes: entry.size,
        count: entry.count,
        dtype: entry.dtype,
        redop: entry.redop.filter(|redop| !redop.is_empty()),
        blank_redop: false,
        root: entry.root.0.map(|root| root as i32),
        halves,
    })
}
