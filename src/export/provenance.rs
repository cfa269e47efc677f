//! `provenance.toml`, which says where each row of a folder's tables came from, and what was added
//! to its time.

use std::collections::BTreeMap;
use std::path::Path;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::model::Facts;
use crate::model::hcom::{PROVENANCE_FILE, RowKey, TABLES};
use crate::plan::Overheads;
use crate::store::files;

#[derive(Serialize, Deserialize)]
pub struct Provenance {
    pub tool_version: String,
    /// The `--where` conditions of the last export, in words.
    #[serde(default)]
    pub selection: String,
    /// What `--force` overruled, for all rows.
    #[serde(default)]
    pub forced: Vec<String>,
    pub overhead_added: bool,
    /// The number of rows in each file.
    pub tables: BTreeMap<String, usize>,
    pub runs: Vec<RowSource>,
    /// Rows that no export wrote, or that were edited afterwards.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown_origin: Vec<RowList>,
    /// What was added to the rows of `runs`.
    pub overhead: Option<Overheads>,
}

/// One variant of a run, as one export took it.
#[derive(Clone, Serialize, Deserialize)]
pub struct RowSource {
    pub run_id: String,
    pub variant: Option<String>,
    pub started: DateTime<Utc>,
    pub backend: String,
    pub grid_shape: Vec<u32>,
    pub soc: Option<String>,
    pub expansion_mode: Option<String>,
    #[serde(default)]
    pub selection: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forced: Vec<String>,
    /// The run's own, such as that a group spanned super-pods.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cautions: Vec<String>,
    /// The run was imported from tables that may have included an overhead.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overhead_unknown: bool,
    pub versions: Option<Facts>,
    #[serde(default)]
    pub rows: Vec<RowList>,
}

/// Rows that differ only in size. Their times show whether a row is still the one that was written.
#[derive(Clone, Serialize, Deserialize)]
pub struct RowList {
    pub table: String,
    pub num_devices: u32,
    pub topology_tier: Option<u32>,
    pub message_bytes: Vec<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub duration_us: Vec<f64>,
}

impl RowSource {
    /// `None` unless it is known as a release number.
    pub fn cann(&self) -> Option<&str> {
        let version = self.versions.as_ref()?.get("cann")?;
        version.starts_with(|c: char| c.is_ascii_digit()).then_some(version)
    }

    /// Why the rows of these sources cannot be in one set of tables. An unknown fact is no reason.
    pub fn conflict<'a>(sources: impl Iterator<Item = &'a Self> + Clone) -> Option<String> {
        type Fact = fn(&RowSource) -> Option<&str>;
        let facts: [(&str, Fact); 3] = [
            ("CANN versions", Self::cann),
            ("expansion modes", |source| source.expansion_mode.as_deref()),
            ("chips", |source| source.soc.as_deref()),
        ];
        facts.into_iter().find_map(|(what, fact)| {
            let mut known = sources.clone().filter_map(|one| Some((fact(one)?, &one.run_id)));
            let (a, run_a) = known.next()?;
            let (b, run_b) = known.find(|&(other, _)| other != a)?;
            Some(format!("different {what}: {a} in {run_a}, and {b} in {run_b}"))
        })
    }
}

impl Provenance {
    pub fn write(&self, folder: &Path) -> Result<()> {
        let text = toml::to_string(self).expect("it holds only what TOML can");
        files::replace(&folder.join(PROVENANCE_FILE), text)
    }
}

/// What a folder's `provenance.toml` says of its rows. Empty if there is none.
#[derive(Default)]
pub struct RowOrigins {
    pub sources: Vec<RowSource>,
    /// Empty if none was added.
    pub overhead: Overheads,
    /// The source of each row, and its time as written.
    rows: BTreeMap<RowKey, (usize, f64)>,
    /// Tables that are listed without their rows. They count as the first source's.
    whole_tables: Vec<String>,
}

impl RowOrigins {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(PROVENANCE_FILE);
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                return Ok(Self::default());
            }
            read => read.map_err(|error| Error::reading(&path, error))?,
        };
        let parsed = toml::from_str(&text).map_err(|error| Error::reading(&path, error));
        let Provenance { runs: mut sources, tables, overhead, .. } = parsed?;
        let mut rows = BTreeMap::new();
        for (index, source) in sources.iter_mut().enumerate() {
            for list in std::mem::take(&mut source.rows) {
                let RowList { num_devices, topology_tier, .. } = list;
                let Some(&(_, table)) = TABLES.iter().find(|it| it.1 == list.table) else {
                    continue;
                };
                for (message_bytes, us) in list.message_bytes.into_iter().zip(list.duration_us) {
                    let key = RowKey { table, num_devices, topology_tier, message_bytes };
                    rows.insert(key, (index, us));
                }
            }
        }
        // The first release listed no rows. It wrote each of its tables whole, from all its runs.
        let mut whole_tables = Vec::new();
        if rows.is_empty() && !sources.is_empty() {
            whole_tables.extend(tables.into_keys());
            sources[0].run_id = crate::model::text::join(sources.iter().map(|it| &it.run_id), ", ");
        }
        Ok(Self { sources, overhead: overhead.unwrap_or_default(), rows, whole_tables })
    }

    /// The index of the source of a row that has this time now.
    pub fn source_of(&self, key: &RowKey, us: f64) -> Option<usize> {
        match self.rows.get(key) {
            Some(&(source, written_us)) => ((written_us - us).abs() < 1e-6).then_some(source),
            None => self.whole_tables.iter().any(|table| table == key.table).then_some(0),
        }
    }
}
