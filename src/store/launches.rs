//! `startup.csv` and `devices.csv`, which grow at the end of each launch. A run has each only once
//! there is a row for it. Their rows count only if a replicate of their launch was saved.

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;

use serde::Serialize;

use super::tables::{self, columns};
use super::{DEVICES, Redactor, Run, STARTUP};
use crate::error::{Error, Result};
use crate::model::{DevicePlace, DeviceRow, DeviceState, StartupRow};

/// They have no checksum until the run ends.
pub(super) const FILES: [&str; 2] = [STARTUP, DEVICES];

fn header(file: &str) -> Vec<&'static [&'static str]> {
    match file {
        STARTUP => vec![columns::<StartupRow>()],
        _ => vec![columns::<DevicePlace>(), columns::<DeviceState>()],
    }
}

fn append(directory: &Path, file: &str, rows: &[impl Serialize]) -> Result<()> {
    let path = directory.join(file);
    if rows.is_empty() {
        return Ok(());
    }
    if !path.exists() {
        return tables::write(&path, &header(file), rows);
    }
    let opened = File::options().append(true).open(&path);
    let written = opened.and_then(|opened| tables::write_rows(opened, rows));
    written.map_err(|error| Error::writing(&path, error))
}

/// Makes the files durable, and returns those that the run has.
pub(super) fn flush(directory: &Path) -> Result<Vec<&'static str>> {
    let present = FILES.into_iter().filter(|file| directory.join(file).exists());
    let flush = |file| {
        let path = directory.join(file);
        let synced = File::open(&path).and_then(|opened| opened.sync_data());
        synced.map(|()| file).map_err(|error| Error::writing(&path, error))
    };
    present.map(flush).collect()
}

impl Run {
    pub fn append_launch(
        &self,
        startups: &[StartupRow],
        mut devices: Vec<DeviceRow>,
        redactor: &Redactor,
    ) -> Result<()> {
        for (place, _) in &mut devices {
            place.host = redactor.host(&place.host);
        }
        append(&self.directory, STARTUP, startups)?;
        append(&self.directory, DEVICES, &devices)
    }

    pub fn startups(&self) -> Result<Vec<StartupRow>> {
        self.launch_rows(STARTUP, |row: &StartupRow| row.launch, |it, names| it.deserialize(names))
    }

    pub fn devices(&self) -> Result<Vec<DeviceRow>> {
        self.launch_rows(
            DEVICES,
            |row: &DeviceRow| row.0.launch,
            |it, names| Ok((it.deserialize(names)?, it.deserialize(names)?)),
        )
    }

    fn launch_rows<Row>(
        &self,
        file: &str,
        launch: impl Fn(&Row) -> u32,
        parse: impl Fn(&csv::StringRecord, Option<&csv::StringRecord>) -> csv::Result<Row>,
    ) -> Result<Vec<Row>> {
        if let Some(damage) = self.manifest.damage(&self.directory, file) {
            return Err(Error::Input(damage));
        }
        let (path, mut rows) = (self.directory.join(file), Vec::new());
        if path.exists() {
            tables::read(&path, &["launch"], |it, names| parse(it, names).map(|it| rows.push(it)))?;
        }
        let saved = HashSet::<u32>::from_iter(self.replicates.iter().filter_map(|row| row.launch));
        rows.retain(|row| saved.contains(&launch(row)));
        Ok(rows)
    }

    /// Drops the rows of launches that have no replicate, whose numbers may be used again.
    pub(super) fn drop_unsaved_launches(&self) -> Result<()> {
        let (startups, devices) = (self.directory.join(STARTUP), self.directory.join(DEVICES));
        if startups.exists() {
            tables::write(&startups, &header(STARTUP), self.startups()?)?;
        }
        if devices.exists() {
            tables::write(&devices, &header(DEVICES), self.devices()?)?;
        }
        Ok(())
    }
}
