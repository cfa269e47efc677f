//! The CSV of rccl-tests, as it wrote it or as a spreadsheet saved it.

use super::record::{RcclRecord, RcclTables};
use crate::import::flags::CaseFlags;
use crate::import::format::{LogFormat, ReaderInput};
use crate::import::json::JsonNumber;
use crate::import::lines::{LogSection, Parsed, pattern, quoted};
use crate::import::log::LogFile;
use crate::import::sheet::{NumberStyle, Sheet};

pub const FORMAT: LogFormat = LogFormat {
    name: "rccl-tests CSV",
    identifies: |line| {
        pattern!(r#"(?i)(?:^|[,;\t|])["\s]*in[ _]?place["\s]*(?:[,;\t|]|$)"#).is_match(line)
            && pattern!(r"(?i)bus[ _]?bw").is_match(line)
    },
    read,
};

fn read(input: ReaderInput, log: &mut LogFile) -> Parsed<()> {
    // Files that were joined may have different columns.
    let tables = input.section.split(|line| (FORMAT.identifies)(line).then_some(()));
    tables.into_iter().try_for_each(|((), section)| read_table(section, input.flags, log))
}

fn read_table(section: LogSection, flags: CaseFlags, log: &mut LogFile) -> Parsed<()> {
    let mut sheet = Sheet::new(section, FORMAT.identifies)?;
    // Builds with MPI write the node count before the ranks, but leave its name out of the header.
    if let (None, Some(ranks)) = (sheet.column("nodes"), sheet.column("ranks"))
        && sheet.lacks_one_name()
    {
        sheet.insert_column(ranks, "nodes");
    }
    let [name, size, dtype, in_place, time] =
        ["collective", "size", "type", "inplace", "time"].map(|name| sheet.needed_column(name));
    let (name, size, dtype, in_place, time) = (name?, size?, dtype?, in_place?, time?);
    let [nodes, ranks, gpus_per_rank, gpus, redop, algbw, wrong] =
        ["nodes", "ranks", "gpusperrank", "gpus", "redop", "algbw", "wrong"]
            .map(|name| sheet.column(name));
    let numbers = NumberStyle::of(&sheet, &[Some(time), algbw])?;
    let mut tables = RcclTables::default();
    for row in sheet.rows() {
        let row = row?;
        if !row.is_data(size) {
            log.note(row.line, "left out a line that is not a row of the table");
            continue;
        }
        let whole = |column: Option<usize>, name| {
            let cell = row.cell(column);
            cell.map(|cell| numbers.whole(cell).map_err(|cause| row.error(name, &cause)))
                .transpose()
        };
        let small = |column, name| {
            whole(column, name).map(|number| number.map(|n| u32::try_from(n).unwrap_or(u32::MAX)))
        };
        let decimal = |column| JsonNumber(row.cell(column).and_then(|it| numbers.decimal(it).ok()));
        let cells = [name, dtype, time].map(|column| row.cell(Some(column)));
        let ([Some(name), Some(dtype), Some(us)], Some(in_place), false) =
            (cells, whole(Some(in_place), "inplace")?, row.may_be_cut_at(time))
        else {
            log.cut_row(row.line);
            continue;
        };
        let us = numbers.decimal(us).map_err(|cause| row.error("time", &cause))?;
        let record = RcclRecord {
            name: quoted(name),
            nodes: small(nodes, "nodes")?,
            ranks: small(ranks, "ranks")?,
            gpus_per_rank: small(gpus_per_rank, "gpusperrank")?,
            gpus: small(gpus, "gpus")?,
            size: whole(Some(size), "size")?.unwrap_or(0),
            dtype: quoted(dtype),
            redop: row.cell(redop).map(quoted),
            in_place: u8::from(in_place != 0),
            time: JsonNumber(Some(us)),
            alg_bw: decimal(algbw),
            wrong: decimal(wrong),
        };
        tables.add(record, row.line, flags, log)?;
    }
    Ok(())
}
