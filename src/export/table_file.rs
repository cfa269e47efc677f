//! One hcom table as a file. Rows that an export does not replace keep their cells.

use std::io::ErrorKind;
use std::path::Path;

use crate::error::{Error, Result};
use crate::model::hcom::{self, HEADER, RowKey};
use crate::model::{Dtype, text};
use crate::store::files;

pub struct TableFile {
    header: Vec<String>,
    /// Where each column of [`HEADER`] is.
    columns: [usize; 6],
    pub rows: Vec<TableRow>,
}

pub struct TableRow {
    pub key: RowKey,
    /// `None` unless the cell is a time that the simulator would use.
    pub us: Option<f64>,
    /// An index into the folder's sources, if it is known where the row came from.
    pub source: Option<usize>,
    cells: Vec<String>,
}

impl Default for TableFile {
    fn default() -> Self {
        let header = HEADER.map(String::from).into();
        Self { header, columns: std::array::from_fn(|at| at), rows: Vec::new() }
    }
}

impl TableFile {
    /// `None` if the folder does not have that table. As strict as the simulator's own reader.
    pub fn read(folder: &Path, table: &'static str) -> Result<Option<Self>> {
        let path = folder.join(table);
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|error| Error::reading(&path, error))?,
        };
        Self::parse(&bytes, table).map(Some).map_err(|cause| {
            Error::Input(format!(
                "cannot merge into {}: {cause}. Nothing was written; correct or move that file, \
                 or export to another folder",
                path.display()
            ))
        })
    }

    fn parse(bytes: &[u8], table: &'static str) -> Result<Self, Box<dyn std::error::Error>> {
        if bytes.trim_ascii().is_empty() {
            return Ok(Self::default());
        }
        let mut reader = csv::Reader::from_reader(bytes);
        let header = Vec::from_iter(reader.headers()?.iter().map(String::from));
        let mut columns = [0; 6];
        for (column, name) in columns.iter_mut().zip(HEADER) {
            let found = header.iter().position(|cell| cell.trim() == name);
            *column =
                found.ok_or(format!("its first line has no column `{name}` between commas"))?;
        }
        let mut rows = Vec::new();
        for record in reader.records() {
            let record = record?;
            if record.iter().all(|cell| cell.trim().is_empty()) {
                continue;
            }
            let [size, devices, _, tier, duration, _] = columns.map(|at| record[at].trim());
            let whole = |cell: &str| {
                let line = record.position().map_or(0, csv::Position::line);
                let digits = cell.strip_suffix(".0").unwrap_or(cell);
                digits
                    .parse::<u64>()
                    .map_err(|_| format!("line {line}: `{cell}` is no whole number"))
            };
            let key = RowKey {
                table,
                num_devices: whole(devices)?.try_into()?,
                topology_tier: if tier.is_empty() { None } else { Some(whole(tier)?.try_into()?) },
                message_bytes: whole(size)?,
            };
            let us = duration.parse().ok().filter(|us: &f64| us.is_finite() && *us > 0.0);
            let cells = record.iter().map(String::from).collect();
            rows.push(TableRow { key, us, source: None, cells });
        }
        Ok(Self { header, columns, rows })
    }

    pub fn push(&mut self, key: RowKey, dtype: Dtype, us: f64, source: usize) {
        let two_decimals = |figure: f64| (figure * 100.0).round() / 100.0;
        let us = two_decimals(us).max(0.01);
        let values = [
            key.message_bytes.to_string(),
            key.num_devices.to_string(),
            hcom::dtype_name(dtype).into(),
            text::join(key.topology_tier, ""),
            format!("{us:?}"),
            format!("{:?}", two_decimals(key.message_bytes as f64 / us / 1e3)),
        ];
        let mut cells = vec![String::new(); self.header.len()];
        self.columns.iter().zip(values).for_each(|(&at, value)| cells[at] = value);
        self.rows.push(TableRow { key, us: Some(us), source: Some(source), cells });
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        files::replace_with(path, |file| {
            let mut csv =
                csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(file);
            csv.write_record(&self.header)?;
            self.rows.iter().try_for_each(|row| csv.write_record(&row.cells))?;
            csv.flush()
        })
    }
}
