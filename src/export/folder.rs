//! A folder of hcom tables, into which new rows are merged.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::hcom::Tables;
use super::interpolation::{self, Prediction};
use super::provenance::{Provenance, RowList, RowOrigins, RowSource};
use super::table_file::{TableFile, TableRow};
use crate::error::{Error, Result};
use crate::model::hcom::{PROVENANCE_FILE, RowKey, TABLES};
use crate::model::{Selector, text};
use crate::plan::Overheads;

#[derive(Default)]
pub struct TableFolder {
    files: BTreeMap<&'static str, TableFile>,
    sources: Vec<RowSource>,
    overhead: Overheads,
}

/// How new rows were chosen, and what is added to their times.
#[derive(Default)]
pub struct ExportSettings<'a> {
    pub selector: Selector,
    pub forced: Vec<String>,
    pub overhead: Option<&'a Overheads>,
}

/// A folder after a merge, not yet written.
pub struct MergedFolder {
    files: BTreeMap<&'static str, TableFile>,
    pub provenance: Provenance,
    /// The tables that have new rows.
    pub changes: BTreeMap<&'static str, RowCounts>,
    pub predictions: Vec<Prediction>,
}

#[derive(Clone, Copy, serde::Serialize)]
pub struct RowCounts {
    pub written: usize,
    pub replaced: usize,
    pub kept: usize,
}

impl TableFolder {
    /// A folder that does not exist is empty.
    pub fn read(folder: &Path) -> Result<Self> {
        let (origins, mut files) = (RowOrigins::read(folder)?, BTreeMap::new());
        for (_, table) in TABLES {
            let Some(mut file) = TableFile::read(folder, table)? else { continue };
            for row in &mut file.rows {
                row.source = row.us.and_then(|us| origins.source_of(&row.key, us));
            }
            // The sort is stable, so of rows with one key the simulator still finds the same.
            file.rows.sort_by_key(|row| row.key);
            files.insert(table, file);
        }
        Ok(Self { files, sources: origins.sources, overhead: origins.overhead })
    }

    /// A new row replaces all rows of its key. Fails, with the cause, if the rows that stay and the
    /// new ones do not belong in one set of tables.
    pub fn merge(
        mut self,
        new: &Tables,
        settings: &ExportSettings,
    ) -> Result<MergedFolder, String> {
        let earlier_sources = self.sources.len();
        let (mut changes, mut predictions) = (BTreeMap::new(), Vec::new());
        let mut source_of = BTreeMap::new();
        for rows in new.rows().chunk_by(|a, b| a.key.table == b.key.table) {
            let table = rows[0].key.table;
            let file = self.files.entry(table).or_default();
            let (before, keys) =
                (file.rows.len(), BTreeSet::from_iter(rows.iter().map(|it| it.key)));
            let mut replaced = BTreeSet::<RowKey>::new();
            file.rows.retain(|row| {
                replaced.extend(keys.get(&row.key));
                !keys.contains(&row.key)
            });
            let kept = file.rows.len();
            for row in rows {
                let (run, key) = (row.chosen.run, &row.chosen.case.key);
                let source =
                    *source_of.entry((&run.directory, &key.variant)).or_insert_with(|| {
                        self.sources.push(RowSource {
                            selection: settings.selector.to_string(),
                            forced: settings.forced.clone(),
                            ..RowSource::new(run, &key.variant)
                        });
                        self.sources.len() - 1
                    });
                let overhead_us = settings.overhead.and_then(|all| all.us(key)).unwrap_or(0.0);
                file.push(row.key, key.dtype, row.us + overhead_us, source);
            }
            let (old, added) = file.rows.split_at(kept);
            predictions.extend(interpolation::predict(old, added, &replaced));
            file.rows.sort_by_key(|row| row.key);
            changes.insert(table, RowCounts { written: rows.len(), replaced: before - kept, kept });
        }

        let unknown_origin = self.list_rows();
        let has_earlier_rows = self.sources[..earlier_sources].iter().any(|it| !it.rows.is_empty());
        let added = settings.overhead.map_or(&[][..], |all| &all.dispatch_overhead);
        if has_earlier_rows && self.overhead.dispatch_overhead != added {
            return Err(format!(
                "different dispatch overheads: the rows that stay have {}, and the new ones {}",
                describe(Some(&self.overhead)),
                describe(settings.overhead)
            ));
        }
        self.sources.retain(|source| !source.rows.is_empty());
        if let Some(conflict) = RowSource::conflict(self.sources.iter()) {
            return Err(conflict);
        }
        let forced = BTreeSet::from_iter(self.sources.iter().flat_map(|it| it.forced.clone()));
        let provenance = Provenance {
            tool_version: env!("CARGO_PKG_VERSION").into(),
            selection: settings.selector.to_string(),
            forced: forced.into_iter().collect(),
            overhead_added: settings.overhead.is_some(),
            tables: self.files.iter().map(|(&name, file)| (name.into(), file.rows.len())).collect(),
            runs: self.sources,
            unknown_origin,
            overhead: settings.overhead.cloned(),
        };
        Ok(MergedFolder { files: self.files, provenance, changes, predictions })
    }

    /// Gives each source its rows, and returns those that have no source.
    fn list_rows(&mut self) -> Vec<RowList> {
        let mut unknown = Vec::new();
        for &TableRow { key, us, source, .. } in self.files.values().flat_map(|file| &file.rows) {
            let lists = source.map_or(&mut unknown, |source| &mut self.sources[source].rows);
            let is_its_list = |list: &RowList| {
                (&*list.table, list.num_devices, list.topology_tier)
                    == (key.table, key.num_devices, key.topology_tier)
            };
            if !lists.last().is_some_and(is_its_list) {
                lists.push(RowList {
                    table: key.table.into(),
                    num_devices: key.num_devices,
                    topology_tier: key.topology_tier,
                    message_bytes: Vec::new(),
                    duration_us: Vec::new(),
                });
            }
            let list = lists.last_mut().expect("there is one now");
            list.message_bytes.push(key.message_bytes);
            list.duration_us.extend(source.and(us));
        }
        unknown
    }
}

fn describe(overhead: Option<&Overheads>) -> String {
    let entries = overhead.iter().flat_map(|all| &all.dispatch_overhead);
    let entries = entries.map(|one| format!("{} us for {} on {}", one.us, one.op, one.num_devices));
    let list = text::some_of(entries);
    if list.is_empty() { "none".into() } else { format!("[{list}]") }
}

impl MergedFolder {
    /// Leaves the tables without new rows as they are. If it is stopped before the provenance is
    /// written, the new rows count as rows of unknown origin.
    pub fn write(&self, folder: &Path) -> Result<()> {
        std::fs::create_dir_all(folder).map_err(|error| Error::writing(folder, error))?;
        self.changes.keys().try_for_each(|table| self.files[table].write(&folder.join(table)))?;
        self.provenance.write(folder)
    }

    /// What a user of these tables should know.
    pub fn warnings(&self) -> Vec<String> {
        let Provenance { runs, forced, unknown_origin, .. } = &self.provenance;
        let mut warnings = Vec::from_iter(forced.iter().map(|what| format!("forced: {what}")));
        let grids = runs.iter().map(|run| &run.grid_shape).filter(|grid| !grid.is_empty());
        if BTreeSet::from_iter(grids).len() > 1 {
            warnings.push("the runs differ in grid_shape".into());
        }
        let versions = runs.iter().flat_map(|run| &run.versions).filter(|all| !all.is_empty());
        if BTreeSet::from_iter(versions).len() > 1 {
            warnings.push("the runs differ in their versions".into());
        }
        let unknown: usize = unknown_origin.iter().map(|list| list.message_bytes.len()).sum();
        if unknown > 0 {
            warnings.push(format!(
                "kept {} that no export wrote, so their CANN version, expansion mode and overhead \
                 could not be checked; {PROVENANCE_FILE} lists them under unknown_origin",
                text::count(unknown, "row")
            ));
        }
        warnings
    }
}
