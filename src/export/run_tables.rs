//! `hcom/`, the tables that an HCCL run holds of its own kernel times.

use super::Chosen;
use super::hcom::{self, Clash, Tables};
use crate::analysis::CaseSummary;
use crate::error::{Error, Result};
use crate::model::BenchMode;
use crate::store::Run;

const FOLDER: &str = "hcom";

pub struct RunTables<'a> {
    run: &'a Run,
    kernel_cases: Vec<Chosen<'a>>,
    has_other_modes: bool,
    tables: std::result::Result<Tables<'a>, Clash>,
}

impl<'a> RunTables<'a> {
    /// `None` unless the run measured HCCL kernels.
    pub fn of(run: &'a Run, summary: &'a [CaseSummary]) -> Option<Self> {
        if run.manifest.backend != hcom::HCCL || run.manifest.import.is_some() {
            return None;
        }
        let kernel = summary.iter().filter(|case| case.key.bench_mode == BenchMode::Kernel);
        let kernel_cases: Vec<_> = kernel.map(|case| Chosen { run, case }).collect();
        let tables = Tables::new(&kernel_cases);
        let is_empty = tables.as_ref().is_ok_and(|tables| tables.rows().is_empty());
        (!is_empty && hcom::objections(&kernel_cases).is_empty()).then_some(Self {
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

    /// What `hcom/` holds or why it is missing, and the command to go on with.
    pub fn advice(&self) -> String {
        let directory = self.run.directory.display().to_string();
        let quoted = shlex::try_quote(&directory).unwrap_or_default();
        let mode = if self.has_other_modes { " --where bench_mode=kernel" } else { "" };
        let command = format!("collplan export {quoted} --format hcom --out tables{mode}");
        match &self.tables {
            Ok(_) => format!(
                "{directory}/{FOLDER} holds the simulator's tables, without dispatch overhead; \
                 to add it:\n  {command} --overhead plans/overhead/atlas-a3-vllm.toml"
            ),
            Err(Clash { message, flags }) => {
                format!("no {FOLDER}/ was written: {message}; choose with:\n  {command}{flags}")
            }
        }
    }
}

/// Leaves the run with exactly the tables that its measurements give.
pub fn rebuild(run: &Run, summary: &[CaseSummary]) -> Result<()> {
    let folder = run.directory.join(FOLDER);
    let written = match RunTables::of(run, summary).map(|own| own.tables) {
        Some(Ok(tables)) => tables.write(&folder, None)?,
        // A resumed run may have gained the second row for a key.
        Some(Err(_)) => Default::default(),
        None => return Ok(()),
    };
    hcom::other_tables(&folder, &written).iter().try_for_each(|stale| {
        std::fs::remove_file(stale).map_err(|error| Error::writing(stale, error))
    })
}
