//! The blocking collective tests of the OSU micro-benchmarks, 5.x to 7.x, on MPI, NCCL and RCCL.

use super::command::{Invocation, PastedCommand};
use super::flags::CaseFlags;
use super::format::{LogFormat, ReaderInput};
use super::lines::{LogLine, Parsed, cells, number_after, pattern, starts_with_time};
use super::log::LogFile;
use super::mpi_call::MpiCall;
use super::prefix::LinePrefix;
use super::setup::{FactKind, LoggedSetup};
use super::table::{LogTable, LoggedDetails, LoggedTiming, Reading};
use crate::model::{BenchMode, CaseKey, Dtype, Op, SizeBasis};

pub const FORMAT: LogFormat = LogFormat {
    name: "OSU",
    identifies: |line| pattern!(r"#\s*OSU\s.*\sTest|Size[\s|]+Avg Latency\(us\)").is_match(line),
    read,
};

/// One launch. With `-T all` it prints a header for each type.
struct Launch {
    line: usize,
    /// False for a benchmark that is not read.
    is_collective: bool,
    /// `None` for a table with neither title nor command line.
    call: Option<MpiCall>,
    setup: LoggedSetup,
    command: PastedCommand,
}

struct Header {
    prefix: LinePrefix,
    columns: Vec<String>,
    stated: Option<CaseFlags>,
    has_rows: bool,
    /// Whether a row has shown the two decimals that OSU prints.
    has_decimals: bool,
}

fn read(input: ReaderInput, log: &mut LogFile) -> Parsed<()> {
    let (mut launch, mut header, mut datatype) = (None, None::<Header>, None);
    for line in input.section.lines() {
        let text = line.text;
        if let Some(title) = pattern!(r"#\s*(OSU\s.*\sTest.*)").captures(text) {
            (launch, header, datatype) = (Some(titled(line.number, &title[1], log)), None, None);
        } else if let Some(found) = pattern!(r"#\s*Datatype:\s*(\w+)").captures(text) {
            (header, datatype) = (None, found.get(1).map(|name| name.as_str()));
        } else if let Some(names) =
            pattern!(r"#\s*Size\s.*|(?:Size[\s|]+|#\s*)Avg Lat.*").find(text)
        {
            // A second header without a title is a table that was pasted from another launch.
            if header.is_some_and(|header| header.has_rows) {
                (launch, datatype) = (None, None);
            }
            let launch = launch.get_or_insert_with(|| untitled(line.number, log));
            let column = pattern!(r"\w+ (?:Latency|Tail Lat)\s?\(\w+\)|Transmit Size|[\w()/%]+");
            let columns = column.find_iter(names.as_str()).map(|name| name.as_str().to_owned());
            header = Some(Header {
                prefix: LinePrefix::of_header(&text[..names.start()]),
                columns: columns.take(32).collect(),
                stated: begin_table(launch, datatype, input.flags, log),
                has_rows: false,
                has_decimals: false,
            });
        } else if let (Some(launch), Some(header)) = (&launch, &mut header) {
            row(&line, launch, header, input.flags, log)?;
        }
    }
    Ok(())
}

fn titled(line: usize, title: &str, log: &mut LogFile) -> Launch {
    let invocation = log.invocation(line);
    let parts = pattern!(
        r"OSU\s+(MPI|[NR]CCL)(?:-(\S+))?\s+(\S+)(?:\sPersonalized\sExchange)?\s+Latency\s+Test(?:\s+v(\S+))?"
    );
    let parts = parts.captures(title);
    let call = parts.as_ref().and_then(|parts| MpiCall::named(&parts[3]));
    let mut setup = LoggedSetup::default();
    if let Some(parts) = parts.filter(|_| call.is_some()) {
        setup = LoggedSetup::of_backend(&parts[1].to_lowercase());
        setup.add(FactKind::Hardware, "memory", parts.get(2).map_or("host", |it| it.as_str()));
        if let Some(version) = parts.get(4) {
            setup.add(FactKind::Version, "osu", version.as_str());
        }
    } else {
        log.note_other_benchmark(line, title);
    }
    Launch { is_collective: call.is_some(), ..launch(line, call, setup, invocation) }
}

fn untitled(line: usize, log: &mut LogFile) -> Launch {
    let invocation = log.invocation(line);
    let program = invocation.command.as_ref().map(|command| command.program.as_str());
    let program = program.filter(|program| program.starts_with("osu_"));
    let call = program.and_then(call_of_program);
    let other = program.filter(|_| call.is_none());
    if let Some(other) = other {
        log.note_other_benchmark(line, other);
    }
    let is_collective = other.is_none();
    let backend = if program.is_some_and(|name| name.contains("ccl_")) { "nccl" } else { "mpi" };
    Launch { is_collective, ..launch(line, call, LoggedSetup::of_backend(backend), invocation) }
}

fn launch(
    line: usize,
    call: Option<MpiCall>,
    mut setup: LoggedSetup,
    invocation: Invocation,
) -> Launch {
    setup.fill_from(&invocation.variables);
    if let Some(call) = call {
        call.describe(&mut setup);
    }
    let is_own =
        |command: &PastedCommand| call.is_some() && call_of_program(&command.program) == call;
    let command = invocation.command.filter(is_own).unwrap_or_default();
    if root_option(&command).is_some_and(|root| root.starts_with("rotate")) {
        setup.add(FactKind::Tuning, "root", "rotating");
    }
    Launch { line, is_collective: true, call, setup, command }
}

/// `fixed:RANK` or `rotate`.
fn root_option(command: &PastedCommand) -> Option<&str> {
    command.option(&["-k", "--root-rank"])
}

fn call_of_program(program: &str) -> Option<MpiCall> {
    MpiCall::named(&pattern!(r"^osu_(?:[nx]ccl_)?(\w+)").captures(program)?[1])
}

/// Returns what the table states of its cases, or `None` if its rows are left out.
fn begin_table(
    launch: &Launch,
    datatype: Option<&str>,
    flags: CaseFlags,
    log: &mut LogFile,
) -> Option<CaseFlags> {
    launch.is_collective.then_some(())?;
    let op = launch.call.map(|call| call.op);
    // Programs that print no `Datatype` line have only these types.
    let usual = |op: Op| if op.reduces() { Dtype::F32 } else { Dtype::I8 };
    let dtype = match datatype {
        Some(name) => Some(log.known(launch.line, name)?),
        None => op.map(usual).or(flags.dtype).or(flags.op.map(usual)),
    };
    let mut table =
        LogTable { line: launch.line, setup: launch.setup.clone(), ..Default::default() };
    table.set_nodes(&launch.command);
    log.begin_table(table);
    Some(CaseFlags { op, dtype, num_devices: launch.command.processes })
}

fn row(
    line: &LogLine,
    launch: &Launch,
    header: &mut Header,
    flags: CaseFlags,
    log: &mut LogFile,
) -> Parsed<()> {
    let text = header.prefix.strip(line.text);
    let cells = Vec::from_iter(cells(&text));
    let size = match header.columns.first().is_some_and(|name| name == "Size") {
        true => cells.first().and_then(|size| size.parse::<u64>().ok()),
        // The table of a barrier has no sizes.
        false => starts_with_time(&text).then_some(0),
    };
    // `mpirun` prints sentences that begin with a number.
    let is_sentence = cells.get(1).is_some_and(|it| !it.starts_with(|c: char| c.is_ascii_digit()));
    let Some(bytes) = size.filter(|_| !is_sentence) else {
        if starts_with_time(&text) {
            log.cut_row(line.number);
        }
        return Ok(());
    };
    header.has_rows = true;
    let Some(stated) = header.stated else {
        log.mark_handled(line.number);
        return Ok(());
    };
    let cell = |name: &str| {
        cells.get(header.columns.iter().position(|column| column.starts_with(name))?).copied()
    };
    let time = |name: &str| cell(name).and_then(|time| time.parse::<f64>().ok());
    // A row that ends in a time with fewer than two decimals has lost some.
    let has_decimals = cells.last().is_some_and(|last| pattern!(r"\.\d\d").is_match(last));
    let ends_in_time = header.columns.last().is_some_and(|name| name.ends_with("(us)"));
    let is_whole = cells.len() == header.columns.len()
        && (has_decimals || !ends_in_time || (line.ended && !header.has_decimals));
    let reading = match (time("Avg Latency(us)").filter(|_| is_whole), cell("Validation")) {
        (Some(_), Some("Fail")) => Reading::Wrong("OSU's validation failed".into()),
        (Some(us), check @ (None | Some("Pass"))) => Reading::Time { us, checked: check.is_some() },
        _ => {
            log.cut_row(line.number);
            return Ok(());
        }
    };
    let details = LoggedDetails {
        min_us: time("Min Latency"),
        p50_us: time("P50 "),
        p90_us: time("P90 "),
        p95_us: time("P95 "),
        p99_us: time("P99 "),
        max_us: time("Max Latency"),
        ..LoggedDetails::default()
    };
    header.has_decimals |= has_decimals;
    let mut collective = flags.complete(stated, launch.line)?;
    collective.in_place =
        launch.command.arguments.iter().any(|it| it == "-l" || it == "--in-place");
    if let Some(root) = root_option(&launch.command).filter(|_| collective.op.has_root()) {
        collective.root = number_after(root, "fixed:").unwrap_or(0);
    }
    // OSU gives the whole input of reduce_scatter.
    let bytes = match collective.op {
        Op::ReduceScatter => bytes,
        op => MpiCall::total_bytes(op, bytes, collective.ranks),
    };
    let key = CaseKey::new(collective, None, BenchMode::Event);
    let timing = LoggedTiming::new(key, reading, line.number).with_details(details);
    log.add(timing, bytes, SizeBasis::Total)
}
