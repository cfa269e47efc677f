//! CSV files whose columns are the fields of structs.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use csv::StringRecord;
use serde::de::value::Error as DeError;
use serde::de::{DeserializeOwned, Error as _, Visitor};
use serde::{Deserializer, Serialize};

use super::files;
use crate::error::{Error, Result};

/// The names of a struct's fields, which a table needs before it has any row.
pub fn columns<Row: DeserializeOwned>() -> &'static [&'static str] {
    struct Fields<'a>(&'a mut &'static [&'static str]);

    impl<'de> Deserializer<'de> for Fields<'_> {
        type Error = DeError;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> std::result::Result<V::Value, DeError> {
            Err(DeError::custom("only the names are wanted"))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &str,
            fields: &'static [&'static str],
            visitor: V,
        ) -> std::result::Result<V::Value, DeError> {
            *self.0 = fields;
            self.deserialize_any(visitor)
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    let mut fields = &[][..];
    let _ = Row::deserialize(Fields(&mut fields));
    fields
}

/// Rows without a header. A row is a struct, or a tuple of structs and values.
pub fn write_rows(
    file: impl Write,
    rows: impl IntoIterator<Item = impl Serialize>,
) -> io::Result<()> {
    let mut csv = csv::WriterBuilder::new().has_headers(false).from_writer(file);
    rows.into_iter().try_for_each(|row| csv.serialize(row))?;
    csv.flush()
}

/// Replaces a whole table. Its header is the `columns`, one list after another.
pub fn write(
    path: &Path,
    columns: &[&[&str]],
    rows: impl IntoIterator<Item = impl Serialize>,
) -> Result<()> {
    files::replace_with(path, |file| {
        write_rows(&mut *file, [columns.concat()])?;
        write_rows(file, rows)
    })
}

/// Shows `visit` each row and the header, which must have the `needed` columns. A last line with
/// no end is a write that was cut short, and is ignored.
pub fn read(
    path: &Path,
    needed: &[&str],
    mut visit: impl FnMut(&StringRecord, Option<&StringRecord>) -> csv::Result<()>,
) -> Result<()> {
    let damaged = |cause: &dyn std::fmt::Display| {
        Error::Input(format!("{} is damaged: {cause}", path.display()))
    };
    let mut csv =
        csv::Reader::from_reader(whole_lines(path).map_err(|error| Error::reading(path, error))?);
    let header = csv.headers().map_err(|error| damaged(&error))?.clone();
    if let Some(missing) =
        needed.iter().find(|&&column| !header.iter().any(|found| found == column))
    {
        return Err(damaged(&format_args!("it has no column `{missing}`")));
    }
    let mut record = StringRecord::new();
    while csv.read_record(&mut record).map_err(|error| damaged(&error))? {
        visit(&record, Some(&header)).map_err(|error| damaged(&error))?;
    }
    Ok(())
}

/// Shows `visit` each row of a measurement file.
pub fn read_rows<Row: DeserializeOwned>(path: &Path, mut visit: impl FnMut(Row)) -> Result<()> {
    read(path, &["case_id", "replicate"], |record, header| {
        record.deserialize(header).map(&mut visit)
    })
}

/// No cell of ours holds a line break, so the last one ends the last whole row.
fn whole_lines(path: &Path) -> io::Result<impl Read> {
    let file = File::open(path)?;
    let (mut end, mut block) = (file.metadata()?.len(), [0; 4096]);
    while end > 0 {
        let start = end.saturating_sub(block.len() as u64);
        let block = &mut block[..(end - start) as usize];
        file.read_exact_at(block, start)?;
        if let Some(last) = block.iter().rposition(|&byte| byte == b'\n') {
            return Ok(file.take(start + last as u64 + 1));
        }
        end = start;
    }
    Ok(file.take(0))
}
