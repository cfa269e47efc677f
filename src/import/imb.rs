//! The blocking collectives of the Intel MPI Benchmarks (IMB-MPI1).

use super::command::Invocation;
use super::flags::CaseFlags;
use super::format::{LogFormat, ReaderInput};
use super::lines::{LogLine, Parsed, cells, number_after, pattern, starts_with_time};
use super::log::LogFile;
use super::mpi_call::MpiCall;
use super::prefix::LinePrefix;
use super::setup::FactKind;
use super::table::{LogTable, LoggedDetails, LoggedTiming, Reading};
use crate::model::{BenchMode, CaseKey, Op, SizeBasis};

pub const FORMAT: LogFormat = LogFormat {
    name: "Intel MPI Benchmarks",
    identifies: |line| {
        pattern!(r"MPI Benchmarks? .*MPI-\w+ part|#\s*MPI_Datatype\s|#\s*#processes|#bytes[\s|]+#repetitions")
            .is_match(line)
            // Other programs print `# Benchmarking`, too, but not with these names.
            || pattern!(r"#\s*Benchmarking\s+(?:Multi-)?(?:All|Reduce|Bcast|Gather|Scatter|Barrier|Ping|Sendrecv|Exchange)\w*\s*$")
                .is_match(line)
    },
    read,
};

/// The release from which the size of Reduce_scatter is one rank's output, not the whole input.
const PER_RANK_SINCE: u32 = 2019;

/// The lines above the first table of a launch.
#[derive(Default)]
struct Preamble<'a> {
    version: Option<&'a str>,
    datatype: Option<&'a str>,
    reduction_datatype: Option<&'a str>,
    /// Set by the first table. One launch prints a table for each benchmark and rank count.
    invocation: Option<Invocation>,
}

/// The lines above one table.
#[derive(Default)]
struct Title<'a> {
    benchmark: Option<&'a str>,
    processes: Option<u32>,
}

struct Header {
    line: usize,
    prefix: LinePrefix,
    columns: Vec<String>,
    /// `None` if the rows are left out.
    stated: Option<CaseFlags>,
    size_is_total: bool,
}

fn read(input: ReaderInput, log: &mut LogFile) -> Parsed<()> {
    let (mut preamble, mut title, mut header) = (Preamble::default(), Title::default(), None);
    for line in input.section.lines() {
        let text = line.text;
        let value = |pattern: &regex::Regex| Some(pattern.captures(text)?.get(1)?.as_str());
        if let Some(version) = value(pattern!(r"MPI Benchmarks? (?:Suite )?V?(.*?), MPI-")) {
            (preamble, header) = (Preamble { version: Some(version), ..Preamble::default() }, None);
        } else if let Some(name) = value(pattern!(r"MPI_Datatype\s*:\s*(\w+)")) {
            if preamble.invocation.is_some() {
                preamble = Preamble::default();
            }
            (preamble.datatype, header) = (Some(name), None);
        } else if let Some(name) = value(pattern!(r"MPI_Datatype for reductions\s*:\s*(\w+)")) {
            preamble.reduction_datatype = Some(name);
        } else if let Some(name) = value(pattern!(r"#\s*Benchmarking\s+(\S+)")) {
            (title, header) = (Title { benchmark: Some(name), processes: None }, None);
        } else if let Some(processes) = number_after(text, "#processes =") {
            title.processes = Some(processes);
        } else if let Some(names) = pattern!(r"#(?:Group|bytes|repetitions)[\s|].*").find(text) {
            let title = std::mem::take(&mut title);
            let mut new = Header {
                line: line.number,
                prefix: LinePrefix::of_header(&text[..names.start()]),
                columns: cells(names.as_str()).map(str::to_owned).collect(),
                stated: None,
                size_is_total: false,
            };
            new.stated = begin_table(&mut new, &title, &mut preamble, input.flags, log);
            header = Some(new);
        } else if let Some(header) = &header {
            row(&line, header, input.flags, log)?;
        }
    }
    Ok(())
}

/// Returns what the table states of its cases, or `None` if its rows are left out.
fn begin_table(
    header: &mut Header,
    title: &Title,
    preamble: &mut Preamble,
    flags: CaseFlags,
    log: &mut LogFile,
) -> Option<CaseFlags> {
    let line = header.line;
    let latest = log.invocation(line);
    let invocation = match preamble.invocation.take() {
        Some(earlier) if latest.command.is_none() => preamble.invocation.insert(earlier),
        _ => preamble.invocation.insert(latest),
    };
    let call = title.benchmark.and_then(MpiCall::named);
    if let Some(other) = title.benchmark.filter(|_| call.is_none()) {
        log.note_other_benchmark(line, &format!("IMB {other}"));
        return None;
    }
    let op = call.map(|call| call.op);
    if op.or(flags.op) == Some(Op::ReduceScatter) && !call.is_some_and(MpiCall::is_block) {
        let Some(release) = preamble.version.and_then(|version| number_after(version, "")) else {
            let message = "left out Reduce_scatter: the meaning of its size changed in IMB 2019, \
                           and the log has no version line";
            log.note(line, message);
            return None;
        };
        header.size_is_total = release < PER_RANK_SINCE;
    }
    let dtype = match op.or(flags.op).map(Op::reduces) {
        None => None,
        Some(reduces) => {
            let stated = if reduces { preamble.reduction_datatype } else { preamble.datatype };
            let usual = if reduces { "MPI_FLOAT" } else { "MPI_BYTE" };
            match (stated, flags.dtype) {
                (None, Some(given)) => Some(given),
                _ => Some(log.known(line, &stated.unwrap_or(usual).replace("BYTE", "UINT8"))?),
            }
        }
    };
    let mut table = LogTable::new(line, "mpi");
    table.setup.fill_from(&invocation.variables);
    if let Some(version) = preamble.version {
        table.setup.add(FactKind::Version, "imb", version);
    }
    if let Some(call) = call {
        call.describe(&mut table.setup);
    }
    let shift = invocation.command.as_ref().and_then(|command| command.option(&["-root_shift"]));
    if op.is_some_and(Op::has_root) && matches!(shift, Some("on" | "yes" | "enable" | "1")) {
        table.setup.add(FactKind::Tuning, "root", "rotating");
    }
    // A table of fewer ranks than the launch may use fewer nodes.
    let command = invocation.command.as_ref().filter(|it| it.processes == title.processes);
    command.into_iter().for_each(|command| table.set_nodes(command));
    log.begin_table(table);
    Some(CaseFlags { op, dtype, num_devices: title.processes })
}

fn row(line: &LogLine, header: &Header, flags: CaseFlags, log: &mut LogFile) -> Parsed<()> {
    let text = header.prefix.strip(line.text);
    let cells = Vec::from_iter(cells(&text));
    let starts_row = cells.first().is_some_and(|first| first.parse::<u64>().is_ok())
        && cells.get(1).is_none_or(|it| pattern!(r"^\d|time-out|out-of-mem|int-over").is_match(it));
    if !starts_row && !starts_with_time(&text) {
        return Ok(());
    }
    let Some(stated) = header.stated else {
        log.mark_handled(line.number);
        return Ok(());
    };
    let cell =
        |name: &str| cells.get(header.columns.iter().position(|column| column == name)?).copied();
    let number = |name: &str| cell(name).and_then(|cell| cell.parse::<f64>().ok());
    let is_whole = cells.len() == header.columns.len()
        && cells.last().is_some_and(|last| pattern!(r"\.\d\d$").is_match(last));
    // Barrier has no such column.
    let bytes = cell("#bytes").unwrap_or("0").parse::<u64>().ok();
    let Some((bytes, us)) = bytes.zip(number("t_avg[usec]")).filter(|_| is_whole) else {
        match cells.get(1).filter(|cell| cell.starts_with(char::is_alphabetic)) {
            Some(cause) => log.note(line.number, format!("IMB did not measure a size: {cause}")),
            None => log.cut_row(line.number),
        }
        return Ok(());
    };
    let reading = match number("defects") {
        Some(defects) if defects != 0.0 => {
            Reading::Wrong(format!("the log has defects = {defects}"))
        }
        defects => Reading::Time { us, checked: defects.is_some() },
    };
    let (min_us, max_us) = (number("t_min[usec]"), number("t_max[usec]"));
    let details = LoggedDetails { min_us, max_us, ..LoggedDetails::default() };
    let collective = flags.complete(stated, header.line)?;
    let bytes = match header.size_is_total {
        true => bytes,
        false => MpiCall::total_bytes(collective.op, bytes, collective.ranks),
    };
    let key = CaseKey::new(collective, None, BenchMode::Event);
    let timing = LoggedTiming::new(key, reading, line.number).with_details(details);
    log.add(timing, bytes, SizeBasis::Total)
}
