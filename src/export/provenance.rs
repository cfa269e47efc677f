//! `provenance.toml`, which says what exported tables were made from and what was added to them.

use std::collections::BTreeMap;
use std::path::Path;

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::error::Result;
use crate::model::Facts;
use crate::model::hcom::PROVENANCE_FILE;
use crate::plan::Overheads;
use crate::store::{Run, files};

#[derive(Serialize)]
pub struct Provenance<'a> {
    pub tool_version: &'static str,
    /// The `--where` conditions, in words.
    pub selection: String,
    /// What `--force` overruled.
    pub forced: Vec<String>,
    pub overhead_added: bool,
    /// The rows of each file.
    pub tables: BTreeMap<String, usize>,
    pub runs: Vec<Source<'a>>,
    pub overhead: Option<&'a Overheads>,
}

#[derive(Serialize)]
pub struct Source<'a> {
    run_id: &'a str,
    started: DateTime<Utc>,
    backend: &'a str,
    grid_shape: &'a [u32],
    versions: Option<&'a Facts>,
}

impl<'a> Source<'a> {
    pub fn new(run: &'a Run) -> Self {
        let manifest = &run.manifest;
        Self {
            run_id: &manifest.run_id,
            started: manifest.started,
            backend: &manifest.backend,
            grid_shape: &manifest.grid_shape,
            versions: manifest.nodes.first().map(|node| &node.versions),
        }
    }
}

impl Provenance<'_> {
    /// What the runs do not have in common, although their rows end up in one table.
    pub fn differences(&self) -> Vec<&'static str> {
        let differ = |test: fn(&Source, &Source) -> bool| {
            self.runs.iter().any(|run| test(run, &self.runs[0]))
        };
        let grids = differ(|a, b| a.grid_shape != b.grid_shape).then_some("grid_shape");
        let versions = differ(|a, b| a.versions != b.versions).then_some("their versions");
        grids.into_iter().chain(versions).collect()
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        let text = toml::to_string(self).expect("it holds only what TOML can");
        files::replace(&folder.join(PROVENANCE_FILE), text)
    }
}
