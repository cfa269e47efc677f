//! Turns the output of other benchmarks into the rows of a run. Does no I/O.
//!
//! Each format's reader makes tables of a file (`detect` lists the readers). The tables of all files
//! are then sorted into node pairs and variants, and their timings are numbered as replicates.

mod command;
mod detect;
mod flags;
mod format;
mod hccl_test;
mod hcom;
mod imb;
mod json;
pub mod limits;
mod lines;
mod log;
mod mpi_call;
mod nccl_tests;
mod osu;
mod overhead;
mod pairs;
mod prefix;
mod rccl_tests;
mod replicates;
mod setup;
mod sheet;
mod speed_classes;
mod table;
mod variants;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub use flags::CaseFlags;

use crate::error::{Error, Result};
use crate::export::provenance::RowOrigins;
use crate::model::{CaseRow, DEFAULT_VARIANT, Outcome, Stack, VariantRecord, short_hash, text};
use crate::plan::Overheads;
use crate::plan::limits::REPLICATES;
use crate::store::ImportedGroup;
use overhead::{KernelTimes, Subtracted};
use table::{LogTable, Reading};
use variants::ImportedVariant;

/// Takes one file after another.
pub struct Importer<'a> {
    flags: CaseFlags,
    kernel_times: KernelTimes<'a>,
    paths: Vec<String>,
    tables: Vec<LogTable>,
    timings: usize,
    /// Each warning about a file's lines, with the files that it applies to.
    notes: BTreeMap<String, Vec<usize>>,
}

pub struct ImportedRun {
    pub cases: Vec<CaseRow>,
    pub outcomes: Vec<Outcome>,
    /// The most that any case has.
    pub replicates: u32,
    /// One for each variant, or for each variant and host of a pair sweep.
    pub stacks: Vec<Stack>,
    /// Empty if all tables are of one setup.
    pub variants: Vec<VariantRecord>,
    pub groups: Vec<ImportedGroup>,
    pub subtracted: Subtracted,
    pub warnings: Vec<String>,
}

impl<'a> Importer<'a> {
    pub fn new(flags: CaseFlags, overheads: Option<&'a Overheads>) -> Self {
        let (paths, tables, timings, notes) = Default::default();
        Self { flags, kernel_times: KernelTimes::new(overheads), paths, tables, timings, notes }
    }

    /// Returns the names of the formats that the file holds. A file that is refused adds nothing.
    /// `origins` reads the provenance in the file's folder, and is called only for hcom tables.
    pub fn add(
        &mut self,
        path: &Path,
        bytes: &[u8],
        origins: impl FnOnce() -> Result<RowOrigins>,
    ) -> Result<Vec<&'static str>> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let refusal = |cause| Error::Input(format!("cannot import {}: {cause}", path.display()));
        let (mut log, formats) = detect::read(&name, &text, self.flags).map_err(refusal)?;
        if !log.has_timings() && !log.died {
            let notes = text::join(log.notes().map(|note| format!("\n  {note}")), "");
            return Err(refusal(format!("it holds no timing of a collective{notes}")));
        }
        self.kernel_times.adjust(&mut log, origins).map_err(refusal)?;
        log.notes().for_each(|note| self.notes.entry(note).or_default().push(self.paths.len()));
        for table in log.tables {
            self.timings += table.timings.len();
            self.tables.push(LogTable { file: self.paths.len(), ..table });
        }
        self.paths.push(path.display().to_string());
        Ok(formats)
    }

    /// Fails once the files together have too many timings.
    pub fn check_size(&self) -> Result<()> {
        limits::check_timings(self.timings).map_err(Error::Input)
    }

    pub fn finish(mut self) -> Result<ImportedRun> {
        let mut timings = self.tables.iter().flat_map(|table| &table.timings);
        if timings.all(|timing| matches!(timing.reading, Reading::Failed(_))) {
            let why = text::join(self.file_warnings().map(|warning| format!("\n  {warning}")), "");
            return Err(Error::Input(format!("nothing to import: no row was completed{why}")));
        }
        let mut pair_warnings = Vec::new();
        let pair_hosts =
            pairs::assign_groups(&mut self.tables, &mut pair_warnings).map_err(Error::Input)?;
        self.tables.retain(|table| !table.timings.is_empty());
        let variants = variants::split(&self.tables).map_err(Error::Input)?;
        for variant in &variants {
            for &index in &variant.tables {
                let timings = self.tables[index].timings.iter_mut();
                timings.for_each(|timing| timing.key.variant.clone_from(&variant.name));
            }
        }
        let (cases, outcomes) = replicates::rows(&self.tables);
        let replicates = outcomes.iter().map(|one| one.replicate.replicate).max().unwrap_or(1);
        if replicates > REPLICATES {
            return Err(Error::Input(format!(
                "a case is repeated {replicates} times, over the limit of {REPLICATES} replicates"
            )));
        }
        // Those about the whole run come first, because a run keeps only so many.
        let mut warnings = self.setup_warnings(&variants);
        let subtracted = self.kernel_times.finish(&mut warnings)?;
        warnings.extend(self.file_warnings().chain(pair_warnings));
        let is_named = variants.len() > 1;
        let mut stacks: Vec<_> =
            variants.iter().flat_map(|it| self.stacks(it, is_named, &pair_hosts)).collect();
        stacks.iter_mut().for_each(|stack| self.kernel_times.describe(stack));
        let variants = if is_named { records(&variants) } else { Vec::new() };
        let groups = self.groups();
        Ok(ImportedRun {
            cases,
            outcomes,
            replicates,
            stacks,
            variants,
            groups,
            subtracted,
            warnings,
        })
    }

    /// Those whose tables state a node count.
    fn groups(&self) -> Vec<ImportedGroup> {
        let groups = self.tables.iter().filter_map(|table| {
            let key = &table.timings.first()?.key;
            Some(ImportedGroup {
                variant: key.variant.clone(),
                num_devices: key.num_devices,
                topology_tier: key.topology_tier,
                nodes: table.nodes?,
            })
        });
        BTreeSet::from_iter(groups).into_iter().collect()
    }

    /// In the order of the files. A warning that many files share is given once.
    fn file_warnings(&self) -> impl Iterator<Item = String> {
        let mut notes = Vec::from_iter(&self.notes);
        notes.sort_by_key(|(_, files)| files[0]);
        notes.into_iter().map(|(note, files)| {
            format!("{}: {note}", text::some_of(files.iter().map(|&file| &self.paths[file])))
        })
    }

    fn setup_warnings(&self, variants: &[ImportedVariant]) -> Vec<String> {
        let place = |&index: &usize| {
            let table = &self.tables[index];
            format!("{} line {}", self.paths[table.file], table.line)
        };
        let described = variants.iter().map(|variant| {
            let more = variant.tables.len() - 1;
            let more = (more > 0).then(|| format!(" and {}", text::count(more, "more table")));
            format!(
                "`{}` ({}{})",
                variant.name,
                place(&variant.tables[0]),
                more.unwrap_or_default()
            )
        });
        let mut warnings = Vec::from_iter((variants.len() > 1).then(|| {
            format!(
                "the tables are of different setups, so they are variants: {}",
                text::some_of(described)
            )
        }));
        if variants.iter().any(|variant| variant.has_distant_files) {
            let warning = "some files differ tenfold, but state the same setup, so they are \
                           replicates; if their setups differ, import them separately";
            warnings.push(warning.into());
        }
        warnings.extend(pairs::slow_host_warnings(&self.tables));
        warnings
    }

    fn stacks(
        &self,
        variant: &ImportedVariant,
        is_named: bool,
        pair_hosts: &[String],
    ) -> Vec<Stack> {
        let stack = |host: String| Stack {
            host,
            variant: is_named.then(|| variant.name.clone()),
            ..variant.setup.stack()
        };
        if !pair_hosts.is_empty() {
            return pair_hosts.iter().cloned().map(stack).collect();
        }
        let hosts = variant.tables.iter().flat_map(|&index| &self.tables[index].hosts);
        let hosts = text::some_of(BTreeSet::from_iter(hosts));
        vec![stack(if hosts.is_empty() { "unknown".into() } else { hosts })]
    }
}

/// The baseline is the variant that sets nothing, or else the first.
fn records(variants: &[ImportedVariant]) -> Vec<VariantRecord> {
    let baseline = variants.iter().find(|it| it.name == DEFAULT_VARIANT).unwrap_or(&variants[0]);
    let record = |variant: &ImportedVariant| VariantRecord {
        name: variant.name.clone(),
        backend: variant.setup.stack().backend,
        baseline: baseline.name.clone(),
        command: None,
        env: Default::default(),
    };
    variants.iter().map(record).collect()
}

impl ImportedRun {
    /// Takes the place of the plan hash, so that imports of the same cases are runs of one plan.
    pub fn hash(&self) -> String {
        short_hash(&text::join(self.cases.iter().map(|case| case.id), "\n"))
    }
}

#[cfg(test)]
mod tests;
