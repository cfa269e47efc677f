//! `time_spent.csv`. Imported runs and those of earlier releases lack it.

use std::fs::File;
use std::io::Write;

use super::tables::{self, columns};
use super::{Run, TIME_SPENT};
use crate::error::{Error, Result};
use crate::model::TimeSpent;

impl Run {
    /// No figure depends on these rows, so this does not wait for the disk.
    pub fn append_time_spent(&self, rows: &[TimeSpent]) -> Result<()> {
        let path = self.directory.join(TIME_SPENT);
        let append = || {
            let mut file = File::options().create(true).append(true).open(&path)?;
            let (length, mut addition) = (file.metadata()?.len(), Vec::new());
            tables::write_rows(&mut addition, (length == 0).then(columns::<TimeSpent>))?;
            tables::write_rows(&mut addition, rows)?;
            file.write_all(&addition).inspect_err(|_| drop(file.set_len(length)))
        };
        append().map_err(|error| Error::writing(&path, error))
    }

    pub fn time_spent(&self) -> Result<Vec<TimeSpent>> {
        let (path, mut rows) = (self.directory.join(TIME_SPENT), Vec::new());
        if let Some(damage) = self.manifest.damage(&self.directory, TIME_SPENT) {
            return Err(Error::Input(damage));
        }
        if path.exists() {
            tables::read(&path, &[], |record, header| {
                record.deserialize(header).map(|row| rows.push(row))
            })?;
        }
        Ok(rows)
    }

    /// Drops a last line that was cut short, so that a resumed run can append.
    pub(super) fn reopen_time_spent(&self) -> Result<()> {
        let rows = self.time_spent()?;
        tables::write(&self.directory.join(TIME_SPENT), &[columns::<TimeSpent>()], rows)
    }
}
