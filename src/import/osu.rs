//! The blocking collective tests of the OSU micro-benchmarks, 5.x to 7.x.

use super::formats::{Format, Input};
use super::given::Given;
use super::lines::{Line, cells, pattern};
use super::log::{About, Log, Parsed, Reading, Test, Timing};
use crate::model::{BenchMode, CaseKey, Dtype, Op, SizeBasis};

pub const FORMAT: Format =
    Format { name: "OSU", marks: |line| pattern!(r"#\s*OSU\s.*\sTest").is_match(line), read };

struct Table {
    line: usize,
    op: Op,
    /// `None` under a `Datatype` line that collplan has no dtype for.
    dtype: Option<Dtype>,
    /// The names of the header after `Size`.
    columns: Vec<String>,
    /// Whether a row has shown the two decimals that OSU prints.
    has_decimals: bool,
}

fn read(input: Input, log: &mut Log) -> Parsed<()> {
    let mut table = None;
    for line in input.passage.lines() {
        if (FORMAT.marks)(line.text) {
            table = title(&line, log);
        } else if let Some(table) = &mut table {
            if let Some(found) = pattern!(r"#\s*Datatype:\s*(\w+)").captures(line.text) {
                table.dtype = log.known(line.number, &found[1]);
            } else if let Some(header) = pattern!(r"#\s*Size\s(.*)").captures(line.text) {
                let names = pattern!(r"[A-Z]\w* [\w ]*?\([^)]*\)|\w+").find_iter(&header[1]);
                table.columns = names.map(|name| name.as_str().to_owned()).take(32).collect();
            } else if line.lacks_its_size() {
                log.cut_row(line.number);
            } else {
                row(&line, table, input.given, log)?;
            }
        }
    }
    Ok(())
}

fn title(line: &Line, log: &mut Log) -> Option<Table> {
    let title = pattern!(r"OSU\s+MPI(?:-(\S+))?\s+(.*?)\s+Latency\s+Test(?:\s+v(\S+))?");
    let found = title.captures(line.text);
    let op = found.as_ref().and_then(|found| match &found[2].to_lowercase()[..] {
        "allreduce" => Some(Op::AllReduce),
        "allgather" => Some(Op::AllGather),
        "reduce_scatter" | "reduce-scatter" => Some(Op::ReduceScatter),
        "all-to-all personalized exchange" => Some(Op::AllToAll),
        "broadcast" => Some(Op::Broadcast),
        "reduce" => Some(Op::Reduce),
        _ => None,
    });
    let (Some(found), Some(op)) = (found, op) else {
        let title = line.text.split_once('#').map_or("", |(_, title)| title.trim());
        log.note(
            line.number,
            format!("`{title}` is not a collective benchmark that collplan reads"),
        );
        return None;
    };
    log.backend("mpi");
    log.fact(About::Hardware, "memory", found.get(1).map_or("host", |memory| memory.as_str()));
    if let Some(version) = found.get(3) {
        log.fact(About::Version, "osu", version.as_str());
    }
    // Releases that print no `Datatype` line offer no other types than these.
    let dtype = if op.reduces() { Dtype::F32 } else { Dtype::I8 };
    Some(Table {
        line: line.number,
        op,
        dtype: Some(dtype),
        columns: Vec::new(),
        has_decimals: false,
    })
}

fn row(line: &Line, table: &mut Table, given: Given, log: &mut Log) -> Parsed<()> {
    let mut cells = cells(line.body());
    let Some((bytes, dtype)) =
        cells.next().and_then(|size| size.parse::<u64>().ok()).zip(table.dtype)
    else {
        return Ok(());
    };
    let cells: Vec<_> = cells.collect();
    if cells.first().is_some_and(|cell| !cell.starts_with(|c: char| c.is_ascii_digit())) {
        // A sentence that begins with a number, as `mpirun` prints them.
        return Ok(());
    }
    let cell = |name: &str| {
        cells.get(table.columns.iter().position(|column| column.starts_with(name))?).copied()
    };
    // A row that ends in a time with fewer decimals has lost some.
    let has_decimals = pattern!(r"\.\d\d").is_match(line.body());
    let whole = |_: &&str| has_decimals || cells.len() > 1 || (line.ended && !table.has_decimals);
    let time = cell("Avg Latency").filter(whole).filter(|_| cells.len() == table.columns.len());
    let reading = match (time.and_then(|time| time.parse().ok()), cell("Validation")) {
        (Some(_), Some("Fail")) => Reading::Wrong("OSU's validation failed".into()),
        (Some(us), check @ (None | Some("Pass"))) => Reading::Time { us, checked: check.is_some() },
        _ => {
            log.cut_row(line.number);
            return Ok(());
        }
    };
    table.has_decimals |= has_decimals;
    let stated = Given { op: Some(table.op), dtype: Some(dtype), num_devices: None };
    let collective = given.complete(stated, table.line)?;
    let (bytes, basis) = match table.op {
        Op::AllToAll => (bytes.saturating_mul(collective.ranks.into()), SizeBasis::Total),
        Op::ReduceScatter => (bytes, SizeBasis::Total),
        _ => (bytes, SizeBasis::Message),
    };
    let key = CaseKey::new(collective, None, BenchMode::Event);
    let test = Test { line: table.line, ..Test::default() };
    log.add(Timing { key, reading, test, line: line.number }, bytes, basis)
}
