//! The output of CANN's hccl_test. Only its command line gives the op, the dtype and the ranks.

use super::command::PastedCommand;
use super::flags::CaseFlags;
use super::format::{LogFormat, ReaderInput};
use super::lines::{Parsed, cells, number_after, pattern, starts_with_time};
use super::log::LogFile;
use super::prefix::LinePrefix;
use super::setup::FactKind;
use super::table::{LogTable, LoggedTiming, Reading};
use crate::model::{BenchMode, CaseKey, Dtype, Op, Redop, SizeBasis, Word};

const BANNER: &str = "the minbytes is";
const HEADER: &str = "data_size(Bytes)";

/// Options that change what is measured, unless they are 0.
const SETUP_OPTIONS: [[&str; 2]; 4] = [
    ["-a", "--accelerator"],
    ["-m", "--symmetric_memory"],
    ["-t", "--onlydevicetime"],
    ["-z", "--zero_copy"],
];

pub const FORMAT: LogFormat = LogFormat {
    name: "hccl_test",
    identifies: |line| line.contains(BANNER) || line.contains(HEADER),
    read,
};

struct Header {
    line: usize,
    prefix: LinePrefix,
    columns: usize,
    check_column: Option<usize>,
    /// `None` if the rows are left out.
    call: Option<StatedCall>,
}

#[derive(Default)]
struct StatedCall {
    case: CaseFlags,
    redop: Option<Redop>,
    root: u32,
}

fn read(input: ReaderInput, log: &mut LogFile) -> Parsed<()> {
    let (mut header, mut banner) = (None, "");
    for line in input.section.lines() {
        if line.text.contains(BANNER) {
            (header, banner) = (None, line.text);
        } else if let Some(at) = line.text.find(HEADER) {
            let names = Vec::from_iter(cells(&line.text[at..]));
            header = Some(Header {
                line: line.number,
                prefix: LinePrefix::of_header(&line.text[..at]),
                columns: names.len().max(3),
                check_column: names.iter().position(|name| name.starts_with("check")),
                call: begin_table(line.number, std::mem::take(&mut banner), log),
            });
        } else if let Some(error) = pattern!(r"(?:hccl|acl) interface return err.*").find(line.text)
        {
            log.died = true;
            log.note(line.number, format!("the test failed: {}", error.as_str()));
        } else if let Some(header) = &header {
            row(line.number, &header.prefix.strip(line.text), header, input.flags, log)?;
        }
    }
    Ok(())
}

fn begin_table(line: usize, banner: &str, log: &mut LogFile) -> Option<StatedCall> {
    let invocation = log.invocation(line);
    let command = invocation.command.filter(|command| command.program.ends_with("_test"));
    let mut table = LogTable::new(line, "hccl");
    table.calls = number_after(banner, " iters is");
    table.warmup = number_after(banner, "warmup_iters is");
    table.setup.fill_from(&invocation.variables);
    let Some(command) = command else {
        log.begin_table(table);
        return Some(StatedCall::default());
    };
    let per_node = command.option(&["-p", "--npus"]).and_then(|count| count.parse().ok());
    let nodes = command.processes.zip(per_node.filter(|&count| count > 0));
    table.set_nodes(&command);
    table.nodes = nodes.map(|(all, each)| all.div_ceil(each)).or(table.nodes);
    if let Some(call) =
        command.program.strip_suffix("_test").filter(|it| it.starts_with("alltoallv"))
    {
        table.setup.add(FactKind::Tuning, "call", call);
    }
    for names in SETUP_OPTIONS {
        if let Some(value) = command.option(&names).filter(|&value| value != "0") {
            table.setup.add(FactKind::Tuning, names[1].trim_start_matches('-'), value);
        }
    }
    log.begin_table(table);
    stated_call(&command, line, log)
}

fn stated_call(command: &PastedCommand, line: usize, log: &mut LogFile) -> Option<StatedCall> {
    // `alltoallv_test` and `alltoallvc_test` send the same amount to each peer.
    let name = command.program.trim_end_matches("_test");
    let Some(op) = Op::read(&name.replace("alltoallvc", "alltoall")) else {
        log.note_other_benchmark(line, &command.program);
        return None;
    };
    let dtype = match command.option(&["-d", "--datatype"]) {
        Some(variable) if variable.starts_with('$') => None,
        Some(name) => Some(log.known(line, name)?),
        None => command.is_complete().then_some(Dtype::F32),
    };
    let redop = match command.option(&["-o", "--op"]).filter(|_| op.reduces()) {
        Some(name) => Some(log.known(line, name)?),
        None => None,
    };
    let root = command.option(&["-r", "--root"]).filter(|_| op.has_root()).unwrap_or("0");
    let Ok(root) = root.parse() else {
        log.note(line, format!("left out a table whose root, `{root}`, is not a number"));
        return None;
    };
    let case = CaseFlags { op: Some(op), num_devices: command.processes, dtype };
    Some(StatedCall { case, redop, root })
}

fn row(
    line: usize,
    text: &str,
    header: &Header,
    flags: CaseFlags,
    log: &mut LogFile,
) -> Parsed<()> {
    if starts_with_time(text) {
        log.cut_row(line);
        return Ok(());
    }
    let cells = Vec::from_iter(cells(text));
    let Some(bytes) = cells.first().and_then(|size| size.parse().ok()) else { return Ok(()) };
    if cells.get(1).is_some_and(|cell| !cell.starts_with(|c: char| c.is_ascii_digit())) {
        return Ok(());
    }
    let Some(call) = &header.call else {
        log.mark_handled(line);
        return Ok(());
    };
    let Some(reading) = reading(&cells, header) else {
        log.cut_row(line);
        return Ok(());
    };
    let mut collective = flags.complete(call.case, header.line)?;
    (collective.redop, collective.root) = (call.redop.or(collective.redop), call.root);
    let key = CaseKey::new(collective, None, BenchMode::Batch);
    log.add(LoggedTiming::new(key, reading, line), bytes, SizeBasis::Total)
}

fn reading(cells: &[&str], header: &Header) -> Option<Reading> {
    (cells.len() == header.columns).then_some(())?;
    let us = cells[1].parse().ok()?;
    match header.check_column.map(|column| cells[column].to_lowercase()).as_deref() {
        Some("success") => Some(Reading::Time { us, checked: true }),
        Some("null") | None => Some(Reading::Time { us, checked: false }),
        Some("failed") => Some(Reading::Wrong("hccl_test's check failed".into())),
        Some(_) => None,
    }
}
