//! The hcom tables of Ascend's simulator, as its collector wrote them or a spreadsheet saved them.

use super::formats::{Format, Input};
use super::given::Given;
use super::lines::pattern;
use super::log::{Log, Parsed, Reading, Test, Timing, quoted};
use super::sheet::{Numbers, Sheet};
use crate::model::hcom::{self, HEADER};
use crate::model::{BenchMode, CaseKey, Collective, SizeBasis};

pub const FORMAT: Format = Format {
    name: "hcom tables",
    marks: |line| {
        pattern!(r"(?i)message[_ ]bytes.*duration\s*[(（]|duration\s*[(（].*message[_ ]bytes")
            .is_match(line)
    },
    read,
};

fn read(input: Input, log: &mut Log) -> Parsed<()> {
    log.backend("hccl");
    let sheet = Sheet::new(input.passage, FORMAT.marks)?;
    let [size, devices, dtype, tier, duration, bandwidth] = HEADER.map(|name| sheet.column(name));
    let needed = |column: Option<usize>, name: &str| {
        column.ok_or_else(|| format!("line {}: the header has no column `{name}`", sheet.line))
    };
    let (size, duration) = (needed(size, HEADER[0])?, needed(duration, HEADER[4])?);
    let numbers = Numbers::of(&sheet, &[Some(duration), bandwidth])?;
    for row in sheet.rows() {
        let row = row?;
        let line = row.line;
        let whole = |column: Option<usize>, name| {
            row.cell(column)
                .map(|cell| numbers.whole(cell).map_err(|e| row.fault(name, &e)))
                .transpose()
        };
        let small = |column, name| {
            whole(column, name).map(|number| number.map(|n| u32::try_from(n).unwrap_or(u32::MAX)))
        };
        if !row.cell(Some(size)).is_some_and(|cell| cell.contains(|c: char| c.is_ascii_digit()))
            || row.is_remark()
        {
            log.note(line, "left out a line that is no row of the table");
            continue;
        }
        let Some(time) = row.cell(Some(duration)).filter(|_| !row.may_be_cut_at(duration)) else {
            log.cut_row(line);
            continue;
        };
        let us = numbers.decimal(time).map_err(|cause| row.fault(HEADER[4], &cause))?;
        let dtype = match row.cell(dtype).map(|name| log.known(line, &quoted(name))) {
            Some(None) => continue,
            known => known.flatten(),
        };
        let op = hcom::op_of_file(input.file_name);
        let stated = Given { op, num_devices: small(devices, HEADER[1])?, dtype };
        let collective = input.given.complete(stated, line)?;
        let collective = Collective { in_place: hcom::is_in_place(collective.op), ..collective };
        let key = CaseKey::new(collective, small(tier, HEADER[3])?, BenchMode::Kernel);
        let reading = Reading::Time { us, checked: false };
        let bytes = whole(Some(size), HEADER[0])?.unwrap_or(0);
        log.add(Timing { key, reading, test: Test::default(), line }, bytes, SizeBasis::Message)?;
    }
    Ok(())
}
