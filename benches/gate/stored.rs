//! Edits stored runs, to replay rounds and to plant slowdowns.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// A row of `replicates.csv`, by column.
pub type Row = BTreeMap<String, String>;

pub struct StoredRun(pub PathBuf);

impl StoredRun {
    pub fn rows(&self) -> Vec<Row> {
        let mut reader = csv::Reader::from_path(self.0.join("replicates.csv")).unwrap();
        reader.deserialize().map(Result::unwrap).collect()
    }

    /// Also removes the checksums, so that the run does not count as damaged.
    pub fn write_rows<'a>(&self, rows: impl IntoIterator<Item = &'a Row>) {
        let mut writer = csv::Writer::from_path(self.0.join("replicates.csv")).unwrap();
        for (at, row) in rows.into_iter().enumerate() {
            if at == 0 {
                writer.write_record(row.keys()).unwrap();
            }
            writer.write_record(row.values()).unwrap();
        }
        self.set("checksums", toml::Table::new().into());
    }

    /// Sets a field of the manifest.
    pub fn set(&self, key: &str, value: toml::Value) {
        let path = self.0.join("manifest.toml");
        let mut manifest: toml::Table = fs::read_to_string(&path).unwrap().parse().unwrap();
        manifest.insert(key.into(), value);
        fs::write(path, manifest.to_string()).unwrap();
    }

    pub fn copy_to(&self, directory: &Path) -> Self {
        fs::create_dir_all(directory).unwrap();
        let entries = self.0.read_dir().unwrap().map(Result::unwrap);
        for file in entries.filter(|entry| entry.path().is_file()) {
            fs::copy(file.path(), directory.join(file.file_name())).unwrap();
        }
        Self(directory.into())
    }

    pub fn name(&self) -> &str {
        self.0.to_str().unwrap()
    }
}

pub fn round_of(row: &Row) -> usize {
    row["replicate"].parse().unwrap()
}

pub fn slow_down(row: &mut Row, factor: f64) {
    let slower = row["median_us"].parse::<f64>().unwrap() * factor;
    row.insert("median_us".into(), slower.to_string());
}
