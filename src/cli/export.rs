//! `collplan export`: runs in the formats that other programs read.

mod deploy;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::{Global, output, plan_file};
use crate::analysis::CaseSummary;
use crate::error::{Error, Exit, Result};
use crate::export::folder::{ExportSettings, MergedFolder, RowCounts, TableFolder};
use crate::export::hcom::{self, Clash, Tables};
use crate::export::interpolation::{self, Prediction};
use crate::export::provenance::{Provenance, RowSource};
use crate::export::run_tables::RunTables;
use crate::export::tuning::nccl_tuner::{self, RuleCoverage};
use crate::export::tuning::{Deployment, env};
use crate::export::{Chosen, jsonl, overhead, prometheus};
use crate::model::{Condition, Selector, text};
use crate::plan::{self, Overheads};
use crate::store::{Run, files};

/// Write runs as hcom tables, tuned settings, Prometheus metrics or JSON Lines
#[derive(Args)]
#[command(
    after_help = "Examples:\n  collplan export one-node many-nodes --format hcom --out tables\n  \
                        collplan export tuning --format nccl-tuner --out nccl_tuner.conf > check.toml\n  \
                        collplan export latest --format jsonl --out cases.jsonl --where op=all_reduce"
)]
pub struct ExportArgs {
    /// Paths, run IDs, labels, unique prefixes or `latest`
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<String>,
    /// What to write
    #[arg(long, ignore_case = true)]
    format: Format,
    /// For hcom a folder, whose tables get the new rows; otherwise a file, or `-`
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
    /// For nccl-tuner: no rules for other calls, which needs a change of one line in the plugin
    #[arg(long)]
    winners_only: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Hcom,
    Jsonl,
    Overhead,
    NcclTuner,
    Env,
    Prometheus,
}

/// The output of `--json` for hcom tables.
#[derive(serde::Serialize)]
struct HcomJson<'a> {
    #[serde(flatten)]
    provenance: &'a Provenance,
    changes: &'a BTreeMap<&'static str, RowCounts>,
    predictions: &'a [Prediction],
}

impl ExportArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        self.check_flags()?;
        let overheads = self.overhead.as_deref().map(read_overheads).transpose()?;
        let runs = self.open(global)?;
        let selector = Selector::from_iter(self.conditions.iter().cloned());
        let all =
            runs.iter().flat_map(|(run, cases)| cases.iter().map(move |case| Chosen { run, case }));
        let chosen: Vec<_> = all.filter(|one| selector.selects(&one.case.key)).collect();
        if chosen.is_empty() {
            return Err(Error::Input(format!("no case has {selector}")));
        }
        if let Some(overheads) = &overheads {
            check_overheads(overheads, &chosen)?;
        }
        match self.format {
            Format::Hcom => self.hcom(&chosen, selector, overheads.as_ref(), global)?,
            Format::Jsonl => {
                let lines = jsonl::lines(&chosen, overheads.as_ref());
                self.write_file(lines, (chosen.len(), "case"), global)?
            }
            Format::Overhead => {
                let file = overhead::file(&chosen).map_err(Error::Input)?;
                file.warnings.iter().for_each(|warning| output::warn(warning));
                self.write_file(file.text, (file.entries, "overhead"), global)?
            }
            Format::NcclTuner => {
                let coverage = match self.winners_only {
                    true => RuleCoverage::WinnersOnly,
                    false => RuleCoverage::EveryCall,
                };
                let path = deploy::final_path(&self.out)?;
                self.deploy(nccl_tuner::deployment(&chosen, &path, coverage)?, global)?
            }
            Format::Env => self.deploy(env::deployment(&chosen, &selector)?, global)?,
            Format::Prometheus => {
                let lines = prometheus::lines(&chosen).map_err(Error::Input)?;
                self.write_file(lines, (chosen.len(), "case"), global)?
            }
        }
        Ok(Exit::Done)
    }

    fn check_flags(&self) -> Result<()> {
        let misuse = match self.format {
            Format::NcclTuner | Format::Env | Format::Prometheus if self.overhead.is_some() => {
                "--overhead has no effect on this format"
            }
            Format::NcclTuner => return Ok(()),
            _ if self.winners_only => "--winners-only is for --format nccl-tuner",
            _ => return Ok(()),
        };
        Err(Error::Input(misuse.into()))
    }

    fn deploy(&self, deployment: Deployment, global: &Global) -> Result<()> {
        deployment.warnings.iter().for_each(|warning| output::warn(warning));
        self.save(&deployment.file)?;
        deploy::report(&deployment, &self.out, global)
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

    fn save(&self, lines: &str) -> Result<()> {
        if self.out == Path::new("-") {
            return output::print(lines);
        }
        if self.out.is_symlink() || (self.out.exists() && !self.out.is_file()) {
            return Err(Error::Input(format!(
                "{} is not a regular file; --out takes one, or `-`",
                self.out.display()
            )));
        }
        let folder = self.out.parent().unwrap_or(&self.out);
        std::fs::create_dir_all(folder).map_err(|error| Error::writing(folder, error))?;
        files::replace_with(&self.out, |file| writeln!(file, "{lines}"))
    }

    fn write_file(
        &self,
        lines: String,
        (count, noun): (usize, &str),
        global: &Global,
    ) -> Result<()> {
        self.save(&lines)?;
        let path = self.out.display().to_string();
        if path == "-" {
            return Ok(());
        }
        if global.json {
            return output::json(&serde_json::json!({ "path": path, format!("{noun}s"): count }));
        }
        output::print(&format!("{path}: {}", text::count(count, noun)))
    }

    fn hcom(
        &self,
        chosen: &[Chosen],
        selector: Selector,
        overhead: Option<&Overheads>,
        global: &Global,
    ) -> Result<()> {
        let mut forced = Vec::from_iter(hcom::objections(chosen));
        let doubled = Chosen::runs(chosen).filter(|run| run.may_include_overhead());
        forced.extend(doubled.filter(|_| overhead.is_some()).map(|run| {
            format!(
                "{} may include a dispatch overhead already; import its tables again with \
                 --overhead FILE or --overhead none",
                run.manifest.run_id
            )
        }));
        if !forced.is_empty() && !self.force {
            return Err(Error::Input(format!(
                "the simulator expects HCCL kernel times in hcom tables, but\n  {}\n\
                 --force writes them anyway",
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
            return Err(Error::Input(format!("{} is not a folder", self.out.display())));
        }
        let settings = ExportSettings { selector, forced, overhead };
        let merge = |folder: TableFolder| {
            folder.merge(&tables, &settings).map_err(|conflict| {
                Error::Input(format!(
                    "the tables in {} would mix {conflict}. Nothing was written; export to \
                     another folder",
                    self.out.display()
                ))
            })
        };
        if !self.out.exists() {
            // A refusal must not leave an empty folder.
            merge(TableFolder::default())?;
            std::fs::create_dir_all(&self.out).map_err(|error| Error::writing(&self.out, error))?;
        }
        // Exports into one folder take turns. Some network file systems cannot lock a folder.
        let _lock = File::open(&self.out).inspect(|folder| drop(folder.lock()));
        let merged = merge(TableFolder::read(&self.out)?)?;
        merged.write(&self.out)?;
        self.report(&merged, global)
    }

    fn report(&self, merged: &MergedFolder, global: &Global) -> Result<()> {
        merged.warnings().iter().for_each(|warning| output::warn(warning));
        let MergedFolder { provenance, changes, predictions, .. } = merged;
        if global.json {
            return output::json(&HcomJson { provenance, changes, predictions });
        }
        let tables = changes.iter().map(|(name, &RowCounts { written, replaced, kept })| {
            let earlier = (replaced + kept > 0)
                .then(|| format!("; of the earlier rows, {replaced} replaced and {kept} kept"));
            let (path, written) = (self.out.join(name), text::count(written, "row"));
            format!("{}: {written} written{}", path.display(), earlier.unwrap_or_default())
        });
        let overhead = match &self.overhead {
            Some(path) => format!("the times include the dispatch overhead of {}", path.display()),
            None => "no dispatch overhead was added; --overhead FILE adds it".into(),
        };
        output::print(&text::join(
            tables.chain([overhead, interpolation::describe(predictions)]),
            "\n",
        ))
    }
}

fn check_overheads(overheads: &Overheads, chosen: &[Chosen]) -> Result<()> {
    let variants = chosen.iter().map(|one| ((&one.run.directory, &one.case.key.variant), one.run));
    for ((_, variant), run) in BTreeMap::from_iter(variants) {
        let checked = RowSource::new(run, variant).cann().map(|cann| overheads.check_cann(cann));
        checked
            .transpose()
            .map_err(|why| Error::Input(format!("{}: {why}", run.manifest.run_id)))?;
    }
    if chosen.iter().all(|one| overheads.us(&one.case.key).is_none()) {
        output::warn("the overhead file names no op and device count of these cases");
    }
    Ok(())
}

pub fn read_overheads(path: &Path) -> Result<Overheads> {
    Overheads::parse(plan::Source { path, text: &plan_file::read(path)? })
}

/// Reports on the run's own `hcom/`, after that has been written.
pub fn mention_tables(run: &Run, summary: &[CaseSummary]) {
    if let Some(tables) = RunTables::of(run, summary) {
        tables.cautions().iter().for_each(|caution| output::warn(caution));
        output::say(&tables.advice());
    }
}
