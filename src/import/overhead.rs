//! Merges the hcom tables of an import, and subtracts dispatch overhead from their times.
//!
//! The `provenance.toml` beside a table says what its rows include. `--overhead` is for the rows
//! that it does not cover.

use std::collections::{BTreeSet, HashSet};

use super::lines::Parsed;
use super::log::LogFile;
use super::table::Reading;
use crate::error::{Error, Result};
use crate::export::provenance::{RowOrigins, RowSource};
use crate::model::hcom::{self, RowKey};
use crate::model::{BenchMode, CaseKey, Stack, text};
use crate::plan::Overheads;

pub struct KernelTimes<'a> {
    given: Option<&'a Overheads>,
    /// The cases that hcom tables have given so far.
    seen: HashSet<CaseKey>,
    /// The runs that rows came from, each with the overhead that its export added.
    exported: Vec<(RowSource, Overheads)>,
    /// The rows whose overhead no provenance states.
    uncovered: Vec<CaseKey>,
}

/// What an import subtracted, as its manifest records it.
#[derive(Default)]
pub struct Subtracted {
    pub overhead: Option<Overheads>,
    pub is_partial: bool,
}

impl<'a> KernelTimes<'a> {
    pub fn new(given: Option<&'a Overheads>) -> Self {
        Self { given, seen: HashSet::new(), exported: Vec::new(), uncovered: Vec::new() }
    }

    /// All hcom tables are one replicate together. No other format has kernel times.
    pub fn adjust(
        &mut self,
        log: &mut LogFile,
        origins: impl FnOnce() -> Result<RowOrigins>,
    ) -> Parsed<()> {
        let mut timings = log.tables.iter().flat_map(|table| &table.timings);
        if !timings.any(|timing| timing.key.bench_mode == BenchMode::Kernel) {
            return Ok(());
        }
        let origins = origins().map_err(|error| error.to_string())?;
        let (mut new, mut repeated) = (HashSet::new(), Vec::new());
        let (mut sources, mut uncovered) = (BTreeSet::new(), Vec::new());
        for table in &mut log.tables {
            table.timings.retain(|timing| {
                let is_kept = timing.key.bench_mode != BenchMode::Kernel
                    || (!self.seen.contains(&timing.key) && new.insert(timing.key.clone()));
                repeated.extend((!is_kept).then_some(timing.line));
                is_kept
            });
            for timing in table.timings.iter_mut().filter(|timing| new.contains(&timing.key)) {
                let Reading::Time { us, .. } = &mut timing.reading else { continue };
                let source = RowKey::of(&timing.key).and_then(|key| origins.source_of(&key, *us));
                let mut included = source.map(|_| &origins.overhead);
                match source.filter(|&source| !origins.sources[source].overhead_unknown) {
                    Some(source) => drop(sources.insert(source)),
                    None => {
                        included = self.given.or(included);
                        uncovered.push(timing.key.clone());
                    }
                }
                let overhead = included.and_then(|all| all.us(&timing.key)).unwrap_or(0.0);
                if overhead >= *us {
                    return Err(format!(
                        "line {}: {us} us cannot include a dispatch overhead of {overhead} us; \
                         give --overhead the file that the table was made with, or `none`",
                        timing.line
                    ));
                }
                *us -= overhead;
            }
        }
        for line in repeated {
            let message = "left out a repeated key (size, devices and tier); \
                           the first row counts, as in the simulator";
            log.note(line, message);
        }
        self.seen.extend(new);
        self.uncovered.extend(uncovered);
        let exported = |source: usize| (origins.sources[source].clone(), origins.overhead.clone());
        self.exported.extend(sources.into_iter().map(exported));
        Ok(())
    }

    /// Checks the tables against each other and against `--overhead`.
    pub fn finish(&self, warnings: &mut Vec<String>) -> Result<Subtracted> {
        self.check().map_err(Error::Input)?;
        let recorded = self.exported.first().map(|(_, overhead)| overhead);
        let has_effect = |all: &Overheads| self.uncovered.iter().any(|key| all.us(key).is_some());
        match self.given {
            _ if self.uncovered.is_empty() => {}
            None => warnings.push(format!(
                "{} of hcom tables may include dispatch overhead, so a diff against a kernel run \
                 will be refused; --overhead FILE subtracts it, and --overhead none states that \
                 there is none",
                text::count(self.uncovered.len(), "row")
            )),
            Some(all) if all.dispatch_overhead.is_empty() || has_effect(all) => {}
            Some(_) => warnings.push(
                "the overhead file names no op and device count of these tables, so nothing was \
                 subtracted"
                    .into(),
            ),
        }
        Ok(Subtracted {
            overhead: self.given.or(recorded).cloned(),
            is_partial: self.given.is_none() && recorded.is_some() && !self.uncovered.is_empty(),
        })
    }

    fn check(&self) -> Parsed<()> {
        if self.given.is_some() && self.seen.is_empty() {
            return Err("--overhead is for hcom tables, and none is given".into());
        }
        let sources = self.exported.iter().map(|(source, _)| source);
        let Some((_, recorded)) = self.exported.first() else { return Ok(()) };
        let differs = |other: &Overheads| other.dispatch_overhead != recorded.dispatch_overhead;
        let overheads = (self.exported.iter().any(|(_, other)| differs(other)))
            .then(|| "different dispatch overheads".to_owned());
        if let Some(conflict) = RowSource::conflict(sources.clone()).or(overheads) {
            return Err(format!("the tables have {conflict}; import each folder separately"));
        }
        let Some(given) = self.given else { return Ok(()) };
        sources.filter_map(RowSource::cann).try_for_each(|cann| given.check_cann(cann))?;
        if self.uncovered.is_empty() && differs(given) {
            return Err(format!(
                "--overhead contradicts {}, which says what these tables include; leave it out",
                hcom::PROVENANCE_FILE
            ));
        }
        Ok(())
    }

    /// Records the stack that the tables were measured on, if that is known for all rows.
    pub fn describe(&self, stack: &mut Stack) {
        let Some((first, _)) = self.exported.first().filter(|_| self.uncovered.is_empty()) else {
            return;
        };
        let is_shared = |(key, value): &(&String, &String)| {
            let mut all = self.exported.iter().map(|(source, _)| source.versions.as_ref());
            all.all(|versions| versions.and_then(|versions| versions.get(*key)) == Some(value))
        };
        let versions = first.versions.iter().flatten().filter(is_shared);
        stack.versions.extend(versions.map(|(key, value)| (key.clone(), value.clone())));
        stack.hardware.extend(first.soc.clone().map(|soc| ("device_model".into(), soc)));
        let mode = first.expansion_mode.clone();
        stack.used.extend(mode.map(|mode| (hcom::EXPANSION_MODE.into(), [mode].into())));
    }
}
