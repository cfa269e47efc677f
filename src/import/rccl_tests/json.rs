//! The JSON of rccl-tests: a list of records, or one on each line.

use super::record::{RcclRecord, RcclTables};
use crate::import::format::{LogFormat, ReaderInput};
use crate::import::json;
use crate::import::lines::{Parsed, pattern};
use crate::import::log::LogFile;

pub const FORMAT: LogFormat = LogFormat {
    name: "rccl-tests JSON",
    identifies: |line| pattern!(r#""inPlace"\s*:"#).is_match(line),
    read,
};

fn read(input: ReaderInput, log: &mut LogFile) -> Parsed<()> {
    let section = input.section;
    let lists = if json::start(section.text).is_some_and(|text| text.starts_with('[')) {
        json::documents::<Vec<RcclRecord>>(section)?
    } else {
        json::documents(section)?.into_iter().map(|record| record.map(|one| vec![one])).collect()
    };
    let record_lines = section.lines().filter(|line| (FORMAT.identifies)(line.text));
    let mut record_lines = record_lines.map(|line| line.number);
    let (mut tables, mut line) = (RcclTables::default(), section.first_line);
    for list in lists {
        match list {
            Ok(records) => {
                for record in records {
                    line = record_lines.next().unwrap_or(line);
                    tables.add(record, line, input.flags, log)?;
                }
            }
            Err(error) if error.is_cut_short => log.cut_row(error.line),
            Err(error) => return Err(error.message),
        }
    }
    Ok(())
}
