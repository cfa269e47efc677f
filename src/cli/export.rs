//! `collplan export`: runs as hcom tables or JSON Lines.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::{Global, output, plan_file};
use crate::analysis::CaseSummary;
use crate::error::{Error, Exit, Result};
use crate::export::hcom::{self, Clash, Tables};
use crate::export::provenance::{Provenance, Source};
use crate::export::run_tables::RunTables;
use crate::export::{Chosen, jsonl};
use crate::model::{Condition, Selector, text};
use crate::plan::{self, Overheads};
use crate::store::{Run, files};

/// Write runs as hcom tables for Ascend's simulator, or as JSON Lines
#[derive(Args)]
#[command(
    after_help = "Examples:\n  collplan export one-node many-nodes --format hcom --out tables\n  \
                        collplan export latest --format jsonl --out cases.jsonl --where op=all_reduce"
)]
pub struct Export {
    /// Paths, run IDs, labels, unique prefixes or `latest`
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<String>,
    /// What to write
    #[arg(long, ignore_case = true)]
    format: Format,
    /// A folder for hcom; a file for jsonl, or `-` for standard output
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// Only these cases, such as `dtype=bf16`; a column given twice takes either value
    #[arg(long = "where", value_name = "COLUMN=VALUE")]
    conditions: Vec<Condition>,
    /// Add this file's dispatch overheads
    #[arg(long, value_name = "FILE")]
    overhead: Option<PathBuf>,
    /// Write hcom tables even of times that are not those of HCCL kernels
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Hcom,
    Jsonl,
}

impl Export {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let overheads = self.overhead.as_deref().map(read_overheads).transpose()?;
        let runs = self.open(global)?;
        let selector = Selector::from_iter(self.conditions.iter().cloned());
        let all =
            runs.iter().flat_map(|(run, cases)| cases.iter().map(move |case| Chosen { run, case }));
        let chosen: Vec<_> = all.filter(|one| selector.selects(&one.case.key)).collect();
        if chosen.is_empty() {
            return Err(Error::Input(format!("no case has {selector}")));
        }
        if overheads
            .as_ref()
            .is_some_and(|all| chosen.iter().all(|one| all.us(&one.case.key).is_none()))
        {
            output::warn("the overhead file names no op and device count of these cases");
        }
        match self.format {
            Format::Hcom => self.hcom(&chosen, &selector, overheads.as_ref(), global)?,
            Format::Jsonl => self.jsonl(&chosen, overheads.as_ref(), global)?,
        }
        Ok(Exit::Done)
    }

    fn open(&self, global: &Global) -> Result<Vec<(Run, Vec<CaseSummary>)>> {
        let mut runs: Vec<(Run, _)> = Vec::new();
        for name in &self.runs {
            let run = global.open(name)?;
            let place = run.directory.canonicalize().ok();
            if runs.iter().any(|(earlier, _)| earlier.directory.canonicalize().ok() == place) {
                continue;
            }
            let id = &run.manifest.run_id;
            run.damage().iter().for_each(|damage| output::warn(&format!("{id}: {damage}")));
            if run.manifest.is_unfinished() {
                output::warn(&format!("{id} is unfinished ({})", run.manifest.status));
            }
            let summary = run.summary()?;
            runs.push((run, summary));
        }
        Ok(runs)
    }

    fn jsonl(
        &self,
        chosen: &[Chosen],
        overheads: Option<&Overheads>,
        global: &Global,
    ) -> Result<()> {
        let lines = jsonl::lines(chosen, overheads);
        if self.out == Path::new("-") {
            return output::print(&lines);
        }
        let path = self.out.display().to_string();
        if self.out.is_symlink() || (self.out.exists() && !self.out.is_file()) {
            return Err(Error::Input(format!("{path} is no plain file; --out takes one, or `-`")));
        }
        let folder = self.out.parent().unwrap_or(&self.out);
        std::fs::create_dir_all(folder).map_err(|error| Error::writing(folder, error))?;
        files::replace(&self.out, lines + "\n")?;
        if global.json {
            return output::json(&serde_json::json!({ "path": path, "cases": chosen.len() }));
        }
        output::print(&format!("{path}: {}", text::count(chosen.len(), "case")))
    }

    fn hcom(
        &self,
        chosen: &[Chosen],
        selector: &Selector,
        overhead: Option<&Overheads>,
        global: &Global,
    ) -> Result<()> {
        let forced = Vec::from_iter(hcom::objections(chosen));
        if !forced.is_empty() && !self.force {
            return Err(Error::Input(format!(
                "the simulator takes hcom tables for HCCL kernel times, but\n  {}\n\
                 --force writes them all the same",
                forced.join("\n  ")
            )));
        }
        let tables = Tables::new(chosen).map_err(|Clash { message, flags }| {
            let advice = if flags.is_empty() { flags } else { format!("; choose with{flags}") };
            Error::Input(message + &advice)
        })?;
        hcom::cautions(chosen).iter().for_each(|caution| output::warn(caution));
        if tables.rows().is_empty() {
            return Err(Error::Input("no case is left to make a table of".into()));
        }
        if self.out.exists() && !self.out.is_dir() {
            return Err(Error::Input(format!("{} is no folder", self.out.display())));
        }
        let provenance = Provenance {
            tool_version: env!("CARGO_PKG_VERSION"),
            selection: selector.to_string(),
            forced,
            overhead_added: overhead.is_some(),
            tables: tables.write(&self.out, overhead)?,
            runs: Chosen::runs(chosen).map(Source::new).collect(),
            overhead,
        };
        provenance.write(&self.out)?;
        let mut imports = Chosen::runs(chosen).filter_map(|run| run.manifest.import.as_ref());
        if overhead.is_some() && imports.any(|import| import.overhead.is_none()) {
            output::warn("times that were imported without --overhead may now hold it twice");
        }
        self.report(&provenance, global)
    }

    fn report(&self, provenance: &Provenance, global: &Global) -> Result<()> {
        provenance
            .forced
            .iter()
            .for_each(|objection| output::warn(&format!("forced: {objection}")));
        for difference in provenance.differences() {
            output::warn(&format!("the runs differ in {difference}"));
        }
        for older in hcom::other_tables(&self.out, &provenance.tables) {
            output::warn(&format!(
                "{} is not of this export, and is left as it is",
                older.display()
            ));
        }
        if global.json {
            return output::json(provenance);
        }
        let tables = provenance.tables.iter().map(|(name, &rows)| {
            format!("{}: {}", self.out.join(name).display(), text::count(rows, "row"))
        });
        let overhead = match &self.overhead {
            Some(path) => format!("the times include the dispatch overhead of {}", path.display()),
            None => "no dispatch overhead was added; --overhead FILE adds it".into(),
        };
        output::print(&text::join(tables.chain([overhead]), "\n"))
    }
}

pub fn read_overheads(path: &Path) -> Result<Overheads> {
    Overheads::parse(plan::Source { path, text: &plan_file::read(path)? })
}

/// Tells of the run's own `hcom/`, once that has been written.
pub fn mention_tables(run: &Run, summary: &[CaseSummary]) {
    if let Some(tables) = RunTables::of(run, summary) {
        tables.cautions().iter().for_each(|caution| output::warn(caution));
        output::say(&tables.advice());
    }
}
