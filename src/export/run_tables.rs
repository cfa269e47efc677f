//! `hcom/`, the tables that an HCCL run holds of its own kernel times.

use std::io::ErrorKind;

use super::Chosen;
use super::folder::{ExportSettings, MergedFolder, TableFolder};
use super::hcom::{self, Clash, Tables};
use crate::analysis::CaseSummary;
use crate::error::{Error, Result};
use crate::model::BenchMode;
use crate::model::hcom::{PROVENANCE_FILE, TABLES};
use crate::store::Run;

const FOLDER: &str = "hcom";

pub struct RunTables<'a> {
    run: &'a Run,
    kernel_cases: Vec<Chosen<'a>>,
    has_other_modes: bool,
    tables: Result<MergedFolder, Clash>,
}

impl<'a> RunTables<'a> {
    /// `None` unless the run measured HCCL kernels.
    pub fn of(run: &'a Run, summary: &'a [CaseSummary]) -> Option<Self> {
        if run.manifest.backend != hcom::HCCL || run.manifest.import.is_some() {
            return None;
        }
        let kernel = summary.iter().filter(|case| case.key.bench_mode == BenchMode::Kernel);
        let kernel_cases: Vec<_> = kernel.map(|case| Chosen { run, case }).collect();
        let rows = Tables::new(&kernel_cases);
        if rows.as_ref().is_ok_and(|tables| tables.rows().is_empty())
            || !hcom::objections(&kernel_cases).is_empty()
        {
            return None;
        }
        let tables = rows.and_then(|rows| {
            let merged = TableFolder::default().merge(&rows, &ExportSettings::default());
            merged.map_err(|conflict| Clash {
                message: format!("the variants have {conflict}"),
                flags: format!(" --where variant={}", rows.rows()[0].chosen.case.key.variant),
            })
        });
        Some(Self {
            run,
            has_other_modes: kernel_cases.len() < summary.len(),
            kernel_cases,
            tables,
        })
    }

    pub fn are_written(&self) -> bool {
        self.tables.is_ok()
    }

    pub fn cautions(&self) -> Vec<String> {
        let cautions = if self.are_written() { hcom::cautions(&self.kernel_cases) } else { vec![] };
        cautions.into_iter().map(|caution| format!("{FOLDER}/: {caution}")).collect()
    }

    /// What `hcom/` holds or why it is missing, and the command for the next step.
    pub fn advice(&self) -> String {
        let directory = self.run.directory.display().to_string();
        let quoted = shlex::try_quote(&directory).unwrap_or_default();
        let mode = if self.has_other_modes { " --where bench_mode=kernel" } else { "" };
        let command = format!("collplan export {quoted} --format hcom --out tables{mode}");
        match &self.tables {
            Ok(_) => format!(
                "{directory}/{FOLDER} holds the simulator's tables, without dispatch overhead; \
                 to add it:\n  {command} --overhead FILE"
            ),
            Err(Clash { message, flags }) => {
                format!("no {FOLDER}/ was written: {message}; choose with:\n  {command}{flags}")
            }
        }
    }
}

/// Leaves the run with exactly the tables that its measurements give.
pub fn rebuild(run: &Run, summary: &[CaseSummary]) -> Result<()> {
    let Some(RunTables { tables, .. }) = RunTables::of(run, summary) else { return Ok(()) };
    let folder = run.directory.join(FOLDER);
    // A resumed run may have gained a second row for a key, and then loses its tables.
    let mut stale = Vec::from_iter(TABLES.map(|(_, table)| table));
    match tables {
        Ok(tables) => {
            tables.write(&folder)?;
            stale.retain(|table| !tables.changes.contains_key(table));
        }
        Err(_) => stale.push(PROVENANCE_FILE),
    }
    for path in stale.into_iter().map(|name| folder.join(name)) {
        match std::fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(Error::writing(&path, error));
            }
            _ => {}
        }
    }
    Ok(())
}
