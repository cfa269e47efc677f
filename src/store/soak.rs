//! `soak-0001.json` and so on: what the soak of that launch has found. The file is replaced as the
//! soak goes on, and gets its checksum when the run ends.

use std::collections::BTreeSet;
use std::fs;

use super::{Run, Writer, files};
use crate::error::{Error, Result};
use crate::model::{SoakRecord, pattern};

pub fn file_name(launch: u32) -> String {
    format!("soak-{launch:04}.json")
}

impl Writer {
    /// Saves the records of one launch's groups.
    pub fn save_soak(&mut self, mut records: Vec<SoakRecord>) -> Result<()> {
        for record in &mut records {
            let wrong = record.first_wrong_calls.iter_mut().map(|call| &mut call.reason);
            wrong.chain(&mut record.reason).for_each(|text| *text = self.redactor().text(text));
        }
        let Some(first) = records.first() else { return Ok(()) };
        let path = self.run().directory.join(file_name(first.launch));
        files::replace_with(&path, |file| Ok(serde_json::to_writer(file, &records)?))
    }
}

impl Run {
    pub fn is_soak(&self) -> bool {
        self.cases.first().is_some_and(|case| case.key.soak)
    }

    /// The launches that have a file, or had one.
    pub(super) fn soak_launches(&self) -> BTreeSet<u32> {
        let entries = self.is_soak().then(|| fs::read_dir(&self.directory).ok()).flatten();
        let present = entries.into_iter().flatten().flatten();
        let present = present.filter_map(|entry| entry.file_name().into_string().ok());
        let names = present.chain(self.manifest.checksums.keys().cloned());
        let launch =
            |name: String| pattern!(r"^soak-(\d{4,})\.json$").captures(&name)?[1].parse().ok();
        names.filter_map(launch).collect()
    }

    /// The files without a checksum. One that has changed since it got its own must not get another.
    pub(super) fn unsealed_soaks(&self) -> Vec<String> {
        let names = self.soak_launches().into_iter().map(file_name);
        names.filter(|name| !self.manifest.checksums.contains_key(name)).collect()
    }

    /// In the order of their launches.
    pub fn soaks(&self) -> Result<Vec<SoakRecord>> {
        let mut all = Vec::new();
        for name in self.soak_launches().into_iter().map(file_name) {
            if let Some(damage) = self.manifest.damage(&self.directory, &name) {
                return Err(Error::Input(damage));
            }
            let path = self.directory.join(name);
            let bytes = fs::read(&path).map_err(|error| Error::reading(&path, error))?;
            all.extend(serde_json::from_slice::<Vec<SoakRecord>>(&bytes).map_err(|error| {
                Error::Input(format!("{} is damaged: {error}", path.display()))
            })?);
        }
        Ok(all)
    }
}
