//! The hcom tables of Ascend's simulator, as its collector wrote them or a spreadsheet saved them.

use super::flags::CaseFlags;
use super::format::{LogFormat, ReaderInput};
use super::lines::{Parsed, pattern, quoted};
use super::log::LogFile;
use super::sheet::{NumberStyle, Sheet};
use super::table::{LogTable, LoggedTiming, Reading};
use crate::model::hcom::{self, HEADER};
use crate::model::{BenchMode, CaseKey, Collective, SizeBasis};

pub const FORMAT: LogFormat = LogFormat {
    name: "hcom tables",
    identifies: |line| {
        pattern!(r"(?i)message[_ ]bytes.*duration\s*[(（]|duration\s*[(（].*message[_ ]bytes")
            .is_match(line)
    },
    read,
};

fn read(input: ReaderInput, log: &mut LogFile) -> Parsed<()> {
    let sheet = Sheet::new(input.section, FORMAT.identifies)?;
    log.begin_table(LogTable::new(sheet.line, "hccl"));
    let [_, devices, dtype, tier, _, bandwidth] = HEADER.map(|name| sheet.column(name));
    let (size, duration) = (sheet.needed_column(HEADER[0])?, sheet.needed_column(HEADER[4])?);
    let numbers = NumberStyle::of(&sheet, &[Some(duration), bandwidth])?;
    for row in sheet.rows() {
        let row = row?;
        let line = row.line;
        let whole = |column: Option<usize>, name| {
            row.cell(column)
                .map(|cell| numbers.whole(cell).map_err(|e| row.error(name, &e)))
                .transpose()
        };
        let small = |column, name| {
            whole(column, name).map(|number| number.map(|n| u32::try_from(n).unwrap_or(u32::MAX)))
        };
        if !row.is_data(size) {
            log.note(line, "left out a line that is not a row of the table");
            continue;
        }
        let Some(time) = row.cell(Some(duration)).filter(|_| !row.may_be_cut_at(duration)) else {
            log.cut_row(line);
            continue;
        };
        let us = numbers.decimal(time).map_err(|cause| row.error(HEADER[4], &cause))?;
        let dtype = match row.cell(dtype).map(|name| log.known(line, &quoted(name))) {
            Some(None) => continue,
            known => known.flatten(),
        };
        let (op, table) = hcom::table_of_file(input.file_name).unzip();
        let stated = CaseFlags { op, num_devices: small(devices, HEADER[1])?, dtype };
        let collective = input.flags.complete(stated, line)?;
        let collective = Collective {
            in_place: hcom::is_in_place(collective.op),
            hccl_alltoall: table == Some(hcom::ALLTOALL_TABLE),
            ..collective
        };
        let key = CaseKey::new(collective, small(tier, HEADER[3])?, BenchMode::Kernel);
        let reading = Reading::Time { us, checked: false };
        let bytes = whole(Some(size), HEADER[0])?.unwrap_or(0);
        log.add(LoggedTiming::new(key, reading, line), bytes, SizeBasis::Message)?;
    }
    Ok(())
}
