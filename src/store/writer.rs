//! Creates a run directory and saves results into it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::lock::Lock;
use super::tables::{self, columns};
use super::{
    BudgetRecord, CASES, MEASUREMENTS, Manifest, RANKS, REPLICATES, Redactor, Run, SAMPLES,
    SkippedBy, TIME_SPENT, checksums, files, manifest,
};
use crate::error::{Error, Result};
use crate::model::{
    CaseId, CaseKey, CaseRow, Outcome, RankRow, ReplicateRow, RunStatus, SampleRow, Status, Used,
    text,
};

const MOST_WARNINGS: usize = 100;

/// The columns of `cases.csv` that say how a case is to be run. A skipped case has only the last.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Schedule {
    pub ranks: Option<String>,
    /// The first, where a session is repeated.
    pub session: Option<u32>,
    pub warmup: Option<u32>,
    pub samples: Option<String>,
    pub max_time_ms: Option<f64>,
    pub calls: Option<u32>,
    pub skipped_by: Option<SkippedBy>,
}

/// Holds the run's lock until it is finished or dropped.
pub struct Writer {
    run: Run,
    _lock: Lock,
    measurements: Vec<File>,
    planned: HashSet<CaseId>,
    saved: HashSet<(CaseId, u32)>,
    /// The last round that each case is to get, where that is beyond the planned ones.
    extra_rounds: HashMap<CaseId, u32>,
    launches: u32,
    redactor: Redactor,
    /// Whether the manifest has facts or cautions that its file lacks.
    has_unsaved_facts: bool,
}

impl Writer {
    /// Makes a new directory in `runs`, with the `plans` (name and text) and the cases.
    pub fn create(
        runs: &Path,
        manifest: Manifest,
        plans: &[(&str, &str)],
        cases: Vec<(CaseRow, Schedule)>,
    ) -> Result<Self> {
        // It gets its name only once it is whole, so no reader sees a partial run.
        let mut builder = tempfile::Builder::new();
        let builder = builder.prefix(".new-").permissions(Permissions::from_mode(0o777));
        let draft = fs::create_dir_all(runs).and_then(|()| builder.tempdir_in(runs));
        let mut draft = draft.map_err(|error| Error::writing(runs, error))?;
        let lock = Lock::take(draft.path())?;
        let mut run = Self::write_initial_files(draft.path(), manifest, plans, cases)?;
        run.directory = publish(draft.path(), runs, &run.manifest)?;
        draft.disable_cleanup(true);
        Self::open(run, lock)
    }

    fn write_initial_files(
        directory: &Path,
        mut manifest: Manifest,
        plans: &[(&str, &str)],
        cases: Vec<(CaseRow, Schedule)>,
    ) -> Result<Run> {
        // Converted line ends would break the checksums.
        let git_files = [
            (".gitattributes", "* -text\n"),
            // Its first line overrides the repository's patterns, such as `*.csv`.
            (".gitignore", "!*\n/logs/\n/profiles/\n/.lock\n/.unreported\n.tmp*\n.DS_Store\n"),
        ];
        for (name, text) in plans.iter().chain(&git_files) {
            files::replace(&directory.join(name), text)?;
        }
        let logs = directory.join("logs");
        fs::create_dir(&logs).map_err(|error| Error::writing(&logs, error))?;
        let header = [
            &["case_id"],
            &CaseKey::COLUMNS[..],
            &["total_bytes"],
            columns::<Schedule>(),
            &["skip_reason"],
        ];
        let rows = cases.iter().map(|(case, schedule)| {
            (
                case.id,
                &case.key,
                case.key.total_bytes(),
                schedule,
                case.skip_reason.as_deref().map(text::cell),
            )
        });
        tables::write(&directory.join(CASES), &header, rows)?;
        for (name, header) in [
            (SAMPLES, columns::<SampleRow>()),
            (RANKS, columns::<RankRow>()),
            (REPLICATES, columns::<ReplicateRow>()),
        ] {
            tables::write(&directory.join(name), &[header], [(); 0])?;
        }
        add_checksums(
            &mut manifest,
            directory,
            plans.iter().map(|&(name, _)| name).chain([CASES]),
        )?;
        let cases = cases.into_iter().map(|(case, _)| case).collect();
        let mut run = Run { directory: directory.into(), manifest, cases, replicates: Vec::new() };
        run.tally();
        run.manifest.write(directory)?;
        Ok(run)
    }

    /// Continues a run whose measurement files hold exactly its replicates.
    pub(super) fn open(run: Run, lock: Lock) -> Result<Self> {
        let measurements = MEASUREMENTS.map(|name| {
            let path = run.directory.join(name);
            File::options().append(true).open(&path).map_err(|error| Error::writing(&path, error))
        });
        let launches = run.replicates.iter().filter_map(|row| row.launch);
        Ok(Self {
            _lock: lock,
            measurements: measurements.into_iter().collect::<Result<_>>()?,
            planned: run
                .cases
                .iter()
                .filter(|case| case.skip_reason.is_none())
                .map(|case| case.id)
                .collect(),
            saved: run.replicates.iter().map(|row| (row.case_id, row.replicate)).collect(),
            extra_rounds: HashMap::new(),
            launches: launches.chain(run.soak_launches()).max().unwrap_or(0),
            redactor: Redactor::default(),
            has_unsaved_facts: false,
            run,
        })
    }

    /// Passes all that is saved from now on through the `redactor`.
    pub fn redacting(self, redactor: Redactor) -> Self {
        Self { redactor, ..self }
    }

    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Whether the run has this case and did not skip it.
    pub fn plans(&self, case: CaseId) -> bool {
        self.planned.contains(&case)
    }

    pub fn wants(&self, case: CaseId, replicate: u32) -> bool {
        let last = self.extra_rounds.get(&case).copied().unwrap_or(self.run.manifest.replicates);
        self.plans(case) && replicate <= last && !self.saved.contains(&(case, replicate))
    }

    /// Wants each of these cases up to that round, in place of any earlier target. Returns the
    /// rounds that are still to be measured, each with its number of cases.
    pub fn want_rounds(&mut self, mut last_rounds: HashMap<CaseId, u32>) -> Vec<(u32, u32)> {
        // A further round of a soak would take its whole time again.
        last_rounds.retain(|_, last| *last > self.run.manifest.replicates && !self.run.is_soak());
        self.extra_rounds = last_rounds;
        self.wanted_extra_rounds()
    }

    fn wanted_extra_rounds(&self) -> Vec<(u32, u32)> {
        let mut counts = BTreeMap::new();
        for (&case, &last) in &self.extra_rounds {
            for round in (1..=last).filter(|&round| self.wants(case, round)) {
                *counts.entry(round).or_insert(0) += 1;
            }
        }
        counts.into_iter().collect()
    }

    pub fn next_launch(&mut self) -> u32 {
        self.launches += 1;
        self.launches
    }

    pub fn log_path(&self, launch: u32) -> PathBuf {
        self.run.directory.join(format!("logs/launch-{launch:04}.log"))
    }

    /// An empty folder for a launch's profiles, as an absolute path.
    pub fn profile_folder(&self, launch: u32) -> Result<PathBuf> {
        let folder = self.run.directory.join(format!("profiles/launch-{launch:04}"));
        // What is there is from a launch that was killed before it saved anything.
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder)
            .and_then(|()| folder.canonicalize())
            .map_err(|error| Error::writing(&folder, error))
    }

    pub fn set_budget(&mut self, budget: BudgetRecord) {
        self.run.manifest.budget = Some(budget);
    }

    pub fn warn(&mut self, warning: String) {
        if self.run.manifest.warnings.len() < MOST_WARNINGS {
            self.run.manifest.warnings.push(self.redactor.text(&warning));
        }
    }

    /// Adds to what the variant's library has used on each node.
    pub fn record_used(&mut self, variant: &str, by_node: &BTreeMap<u32, Used>) {
        let stacks = self.run.manifest.nodes.iter_mut().filter(|stack| stack.is_of(variant));
        for (stack, node) in stacks.zip(0..) {
            for (fact, values) in by_node.get(&node).into_iter().flatten() {
                let known = stack.used.entry(fact.clone()).or_default();
                for value in values {
                    self.has_unsaved_facts |= known.insert(self.redactor.text(value));
                }
            }
        }
    }

    /// Keeps each caution once, with the variant that it is about. Returns it if it is new.
    pub fn caution(&mut self, variant: &str, text: &str) -> Option<String> {
        let (text, manifest) = (self.redactor.text(text), &mut self.run.manifest);
        let own = match manifest.variants.len() {
            0 | 1 => text.clone(),
            _ => format!("Variant {variant}: {text}"),
        };
        let shared = format!("Several variants: {text}");
        let is_full = manifest.cautions.len() >= MOST_WARNINGS;
        match manifest.cautions.iter_mut().find(|known| known.ends_with(&text)) {
            Some(known) if *known != own && *known != shared => {
                (*known, self.has_unsaved_facts) = (shared, true);
                None
            }
            None if !is_full => {
                manifest.cautions.push(own.clone());
                self.has_unsaved_facts = true;
                Some(own)
            }
            _ => None,
        }
    }

    /// Takes a file out of the run while it is replaced, so that a kill leaves no wrong checksum.
    pub(super) fn unseal(&mut self, name: &str) -> Result<()> {
        match self.run.manifest.checksums.remove(name) {
            Some(_) => self.run.manifest.write(&self.run.directory),
            None => Ok(()),
        }
    }

    /// Makes files that will not change again part of the run.
    pub(super) fn seal_now(&mut self, names: &[&str]) -> Result<()> {
        add_checksums(&mut self.run.manifest, &self.run.directory, names.iter().copied())?;
        self.run.manifest.write(&self.run.directory)
    }

    /// Saves the outcomes durably, or else leaves the files as they were.
    pub fn append(&mut self, outcomes: &[Outcome]) -> Result<()> {
        // First, so that a run that is killed never has figures without their cautions.
        if std::mem::take(&mut self.has_unsaved_facts) {
            self.run.manifest.write(&self.run.directory)?;
        }
        if outcomes.is_empty() {
            return Ok(());
        }
        let mut outcomes = outcomes.to_vec();
        outcomes.iter_mut().for_each(|outcome| self.redactor.outcome(outcome));
        let mut additions = [Vec::new(), Vec::new(), Vec::new()];
        let [samples, ranks, replicates] = &mut additions;
        tables::write_rows(samples, outcomes.iter().flat_map(|outcome| &outcome.samples))
            .and(tables::write_rows(ranks, outcomes.iter().flat_map(|outcome| &outcome.ranks)))
            .and(tables::write_rows(replicates, outcomes.iter().map(|outcome| &outcome.replicate)))
            .expect("rows are plain data");
        let mut undo = Vec::new();
        for ((mut file, addition), name) in
            self.measurements.iter().zip(additions).zip(MEASUREMENTS)
        {
            let appended = file.metadata().and_then(|before| {
                undo.push((file, before.len()));
                file.write_all(&addition)?;
                file.sync_data()
            });
            if let Err(error) = appended {
                // If this fails too, readers ignore the rows that no replicate commits.
                let _ = undo.into_iter().rev().try_for_each(|(file, length)| file.set_len(length));
                return Err(Error::writing(&self.run.directory.join(name), error));
            }
        }
        self.saved.extend(
            outcomes.iter().map(|outcome| (outcome.replicate.case_id, outcome.replicate.replicate)),
        );
        // Further rounds of a case that failed would only cost its timeout again.
        for outcome in outcomes.iter().filter(|outcome| outcome.replicate.status != Status::Ok) {
            self.extra_rounds.remove(&outcome.replicate.case_id);
        }
        self.run.replicates.extend(outcomes.iter().map(|outcome| outcome.replicate.clone()));
        Ok(())
    }

    /// Writes the last manifest. A run that still wants replicates is `interrupted`.
    pub fn finish(self) -> Result<Run> {
        let planned = &self.run.manifest;
        let saved = self.saved.iter().filter(|(_, round)| *round <= planned.replicates).count();
        let is_unfinished = saved < self.planned.len() * planned.replicates_due() as usize
            || !self.wanted_extra_rounds().is_empty();
        let mut run = self.run;
        run.tally();
        let soaks = run.unsealed_soaks();
        add_checksums(&mut run.manifest, &run.directory, soaks.iter().map(String::as_str))?;
        let manifest = &mut run.manifest;
        manifest.status = if is_unfinished {
            RunStatus::Interrupted
        } else if manifest.counts.failures() > 0 {
            RunStatus::Partial
        } else {
            RunStatus::Complete
        };
        manifest.ended = Some(manifest::now());
        add_checksums(manifest, &run.directory, MEASUREMENTS.into_iter())?;
        let time_spent = Some(TIME_SPENT).filter(|name| run.directory.join(name).exists());
        add_checksums(manifest, &run.directory, time_spent.into_iter())?;
        add_checksums(
            manifest,
            &run.directory,
            super::launches::flush(&run.directory)?.into_iter(),
        )?;
        manifest.write(&run.directory)?;
        Ok(run)
    }
}

fn add_checksums<'a>(
    manifest: &mut Manifest,
    directory: &Path,
    names: impl Iterator<Item = &'a str>,
) -> Result<()> {
    for name in names {
        let path = directory.join(name);
        manifest.checksums.insert(
            name.into(),
            checksums::of(&path).map_err(|error| Error::writing(&path, error))?,
        );
    }
    Ok(())
}

/// Renames the draft to `<run ID>.<UTC start>`, with a counter if that is taken. A rename never
/// replaces a directory that holds anything.
fn publish(draft: &Path, runs: &Path, manifest: &Manifest) -> Result<PathBuf> {
    let name = manifest.directory_name();
    let (mut directory, mut counter) = (runs.join(&name), 1);
    while let Err(error) = fs::rename(draft, &directory) {
        if !directory.exists() {
            return Err(Error::writing(&directory, error));
        }
        counter += 1;
        directory = runs.join(format!("{name}.{counter}"));
    }
    Ok(directory)
}
