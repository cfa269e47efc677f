//! Turns the output of other benchmarks into the rows of a run. Pure.
//!
//! A format is one module with a `FORMAT`, and a line in `formats.rs`.

mod formats;
mod given;
mod hccl_test;
mod hcom;
mod json;
pub mod limits;
mod lines;
mod log;
mod nccl_json;
mod nccl_tests;
mod osu;
mod rccl_json;
mod replicates;
mod sheet;

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

pub use given::Given;

use crate::error::{Error, Result};
use crate::model::{BenchMode, CaseKey, CaseRow, Outcome, Stack, short_hash, text};
use crate::plan::Overheads;
use log::{About, Facts, Log, Parsed, Reading, Timing};

/// Takes one file after another.
pub struct Importer<'a> {
    given: Given,
    overheads: Option<&'a Overheads>,
    /// Those of each file.
    timings: Vec<Vec<Timing>>,
    /// The cases that hcom tables have given so far.
    tabled: HashSet<CaseKey>,
    facts: Facts,
    hosts: BTreeSet<String>,
    warnings: Vec<String>,
}

pub struct Import {
    pub cases: Vec<CaseRow>,
    pub outcomes: Vec<Outcome>,
    /// The most that any case has.
    pub replicates: u32,
    pub stack: Stack,
    pub warnings: Vec<String>,
}

impl<'a> Importer<'a> {
    pub fn new(given: Given, overheads: Option<&'a Overheads>) -> Self {
        let (timings, tabled, facts, hosts, warnings) = Default::default();
        Self { given, overheads, timings, tabled, facts, hosts, warnings }
    }

    /// Returns the names of the formats that the file holds.
    pub fn add(&mut self, path: &Path, bytes: &[u8]) -> Result<Vec<&'static str>> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let refusal = |cause| Error::Input(format!("cannot import {}: {cause}", path.display()));
        let (mut log, formats) = formats::read(&name, &text, self.given).map_err(refusal)?;
        if log.timings.is_empty() && !log.died {
            let notes = text::join(log.notes().map(|note| format!("\n  {note}")), "");
            return Err(refusal(format!("it holds no timing of a collective{notes}")));
        }
        self.settle_tables(&mut log).map_err(refusal)?;
        let earlier: usize = self.timings.iter().map(Vec::len).sum();
        limits::check_timings(earlier + log.timings.len()).map_err(refusal)?;

        self.warnings.extend(log.notes().map(|note| format!("{}: {note}", path.display())));
        if !log.timings.is_empty() {
            for (fact, values) in log.facts {
                self.facts.entry(fact).or_default().extend(values);
            }
            self.hosts.extend(log.hosts);
            self.timings.push(log.timings);
        }
        Ok(formats)
    }

    /// hcom tables, the only source of kernel times, are one replicate together.
    fn settle_tables(&mut self, log: &mut Log) -> Parsed<()> {
        for mut timing in std::mem::take(&mut log.timings) {
            if let (BenchMode::Kernel, Reading::Time { us, .. }) =
                (timing.key.bench_mode, &mut timing.reading)
            {
                if !self.tabled.insert(timing.key.clone()) {
                    let message = "left out a repeated key (size, devices and tier); \
                                   the first row counts, as in the simulator";
                    log.note(timing.line, message);
                    continue;
                }
                let overhead = self.overheads.and_then(|all| all.us(&timing.key)).unwrap_or(0.0);
                if overhead >= *us {
                    return Err(format!(
                        "line {}: {us} us cannot include a dispatch overhead of {overhead} us; \
                         leave out --overhead, or give the file that the table was made with",
                        timing.line
                    ));
                }
                *us -= overhead;
            }
            log.timings.push(timing);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Import> {
        let mut readings = self.timings.iter().flatten().map(|timing| &timing.reading);
        if readings.all(|reading| matches!(reading, Reading::Failed(_))) {
            let why = text::join(self.warnings.iter().map(|warning| format!("\n  {warning}")), "");
            return Err(Error::Input(format!("nothing to import: no row was completed{why}")));
        }
        self.note_overhead()?;
        let stack = self.stack();
        let (cases, outcomes) = replicates::rows(self.timings);
        let replicates = outcomes.iter().map(|one| one.replicate.replicate).max().unwrap_or(1);
        if replicates > crate::plan::limits::REPLICATES {
            return Err(Error::Input(format!(
                "a case is repeated {replicates} times, over the limit of {} replicates",
                crate::plan::limits::REPLICATES
            )));
        }
        Ok(Import { cases, outcomes, replicates, stack, warnings: self.warnings })
    }

    fn note_overhead(&mut self) -> Result<()> {
        let warning = match self.overheads {
            None if self.tabled.is_empty() => return Ok(()),
            Some(_) if self.tabled.is_empty() => {
                return Err(Error::Input(
                    "--overhead is for hcom tables, and none is given".into(),
                ));
            }
            None => {
                "the times of hcom tables may include dispatch overhead, which a kernel run \
                     does not measure; --overhead FILE subtracts it"
            }
            Some(all) if self.tabled.iter().any(|key| all.us(key).is_some()) => return Ok(()),
            Some(_) => {
                "the overhead file names no op and device count of these tables, so \
                        nothing was subtracted"
            }
        };
        self.warnings.push(warning.into());
        Ok(())
    }

    fn stack(&mut self) -> Stack {
        let mut stack = Stack { host: hosts_in_brief(&self.hosts), ..Stack::default() };
        for ((about, name), values) in &self.facts {
            let value = text::join(values, ", ");
            if values.len() > 1 {
                self.warnings.push(format!(
                    "the tests differ in {name} ({value}), yet form one run; \
                     to compare them, import them separately"
                ));
            }
            let facts = match about {
                About::Backend => {
                    stack.backend = value;
                    continue;
                }
                About::Version => &mut stack.versions,
                About::Hardware => &mut stack.hardware,
                About::Tuning => &mut stack.tuning,
            };
            facts.insert(name.clone(), value);
        }
        stack
    }
}

fn hosts_in_brief(hosts: &BTreeSet<String>) -> String {
    const MOST_NAMED: usize = 8;
    match hosts.len() {
        0 => "unknown".into(),
        1..=MOST_NAMED => text::join(hosts, ", "),
        all => {
            format!(
                "{} and {} more",
                text::join(hosts.iter().take(MOST_NAMED), ", "),
                all - MOST_NAMED
            )
        }
    }
}

impl Import {
    /// Stands in for the plan hash, so that imports of the same cases count as runs of one plan.
    pub fn hash(&self) -> String {
        short_hash(&text::join(self.cases.iter().map(|case| case.id), "\n"))
    }
}

#[cfg(test)]
mod tests;
