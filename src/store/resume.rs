//! Continues a run that did not finish, or that finished with failures.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::lock::Lock;
use super::tables::{self, columns};
use super::{
    MEASUREMENTS, Manifest, RANKS, REPLICATES, Run, SAMPLES, TIME_SPENT, Writer, manifest,
};
use crate::analysis::diff::stack;
use crate::error::{Error, Result};
use crate::model::{CaseId, Placement, RankRow, ReplicateRow, RunStatus, SampleRow, Stack, Status};

impl Manifest {
    /// Whether `--resume` continues this run. One that ended with a wrong result can never become
    /// complete, so it is kept as it is and a new one starts.
    pub fn is_resumable(&self, directory: &Path) -> bool {
        let can_be_mended =
            (self.status == RunStatus::Partial || self.is_cut_short()) && self.counts.wrong == 0;
        self.is_unfinished() || can_be_mended || super::unreported::is_marked(directory)
    }
}

impl Writer {
    /// Wants the run's pending, failed and timed-out replicates again. `fresh` is the manifest
    /// that a new run would have, and must describe the same plan, stack and hosts. `cases` are
    /// the cases that it would have.
    pub fn resume(directory: &Path, fresh: &Manifest, cases: &BTreeSet<CaseId>) -> Result<Self> {
        let lock = Lock::take(directory)?;
        let mut run = Run::open(directory)?;
        let mut obstacles =
            [run.manifest.all_damage(directory), changes(&run.manifest, fresh)].concat();
        let mut planned = run.cases.iter().filter(|case| case.skip_reason.is_none());
        let lost = planned.find(|case| !cases.contains(&case.id));
        if let Some(case) = lost.filter(|_| obstacles.is_empty()) {
            obstacles
                .push(format!("this release no longer makes the case {} of its plan", case.key));
        }
        if !obstacles.is_empty() {
            return Err(Error::Input(format!(
                "cannot resume {}:\n  {}\nwithout --resume a new run starts, and this one is left as it is",
                directory.display(),
                obstacles.join("\n  ")
            )));
        }
        run.replicates
            .retain(|row| matches!(row.status, Status::Ok | Status::Wrong | Status::Skipped));
        let samples = committed(
            &run,
            SAMPLES,
            |row: &SampleRow| (row.case_id, row.replicate),
            |row| row.samples..=row.samples,
        )?;
        let commands = run.manifest.variants.iter().filter(|variant| variant.command.is_some());
        let commands: BTreeSet<_> = commands.map(|variant| &variant.name).collect();
        let with_ranks = run.cases.iter().filter(|case| !commands.contains(&case.key.variant));
        let keys: HashMap<_, _> = with_ranks.map(|case| (case.id, &case.key)).collect();
        let least_ranks = |row: &ReplicateRow| {
            let Some(key) = keys.get(&row.case_id).filter(|_| row.launch.is_some()) else {
                return 0..=0;
            };
            let ranks = key.num_devices;
            let tiled = matches!(key.placement, Placement::Concurrent | Placement::Rails);
            // A group that crosses nodes has one row for each host.
            let least = if run.manifest.nodes.len() > 1 { ranks.min(2) } else { ranks };
            least..=if tiled { u32::MAX } else { ranks }
        };
        let ranks =
            committed(&run, RANKS, |row: &RankRow| (row.case_id, row.replicate), least_ranks)?;

        let manifest = &mut run.manifest;
        (manifest.status, manifest.ended, manifest.budget) = (RunStatus::Running, None, None);
        manifest.resumed.push(manifest::now());
        manifest.auto_threshold_percent = fresh.auto_threshold_percent;
        manifest.label = manifest.label.take().or(fresh.label.clone());
        manifest.checksums.retain(|file, _| !MEASUREMENTS.contains(&file.as_str()));
        manifest.checksums.remove(TIME_SPENT);
        manifest.checksums.retain(|file, _| !super::launches::FILES.contains(&file.as_str()));
        manifest.write(directory)?;
        run.reopen_time_spent()?;
        // The commit file goes first, so that the run stays valid if this is interrupted.
        rewrite(directory, REPLICATES, &run.replicates)?;
        rewrite(directory, SAMPLES, &samples)?;
        rewrite(directory, RANKS, &ranks)?;
        run.drop_unsaved_launches()?;
        Self::open(run, lock)
    }
}

/// The rows of a measurement file that belong to the run's replicates, each of which must have
/// the `expected` number of them.
fn committed<Row: DeserializeOwned>(
    run: &Run,
    file: &str,
    owner: impl Fn(&Row) -> (CaseId, u32),
    expected: impl Fn(&ReplicateRow) -> RangeInclusive<u32>,
) -> Result<Vec<Row>> {
    let mut owed: HashMap<_, _> = run
        .replicates
        .iter()
        .map(|row| ((row.case_id, row.replicate), (expected(row), 0)))
        .collect();
    let (path, mut rows) = (run.directory.join(file), Vec::new());
    tables::read_rows(&path, |row| {
        if let Some((_, found)) = owed.get_mut(&owner(&row)) {
            *found += 1;
            rows.push(row);
        }
    })?;
    match owed.iter().filter(|(_, (owed, found))| !owed.contains(found)).map(|(key, _)| key).min() {
        None => Ok(rows),
        Some((case, replicate)) => Err(Error::Input(format!(
            "{} is damaged: its rows of case {case}, replicate {replicate} are not those that {REPLICATES} counts",
            path.display()
        ))),
    }
}

fn rewrite<Row: Serialize + DeserializeOwned>(
    directory: &Path,
    file: &str,
    rows: &[Row],
) -> Result<()> {
    tables::write(&directory.join(file), &[columns::<Row>()], rows)
}

fn changes(old: &Manifest, new: &Manifest) -> Vec<String> {
    if old.redacted != new.redacted {
        let how = if old.redacted { "with" } else { "without" };
        return vec![format!("it was started {how} --redact, and must be resumed {how} it")];
    }
    if let (None, Some(note)) = (&old.note, &new.note)
        && old.plan_hash == new.plan_hash
    {
        return vec![format!("the rest would be a {note}. {}", new.cautions.join(" "))];
    }
    let [old_nodes, new_nodes] = stack::comparable([&old.nodes, &new.nodes]);
    let facts = |manifest: &Manifest, nodes: &[Stack]| {
        let mut facts = BTreeMap::<String, Vec<String>>::new();
        facts.insert("the plan (its hash)".into(), vec![manifest.plan_hash.clone()]);
        if let Some(check) = &manifest.hosts_check {
            // What was redacted reads the same whatever it was.
            facts.insert("the hosts (their check)".into(), vec![check.clone()]);
            facts.insert("the stack (its hash)".into(), vec![manifest.stack_hash.clone()]);
        }
        for node in nodes {
            let whose = node.variant.as_ref().map(|name| format!(" of variant {name}"));
            let methods = Vec::from_iter(node.changed_methods());
            let methods = methods.iter().map(|(key, version)| (key.as_str(), version.as_str()));
            let hosts = [("the hosts", node.host.as_str())];
            for (key, value) in node.identity().chain(methods).chain(hosts) {
                let key = format!("{key}{}", whose.as_deref().unwrap_or_default());
                facts.entry(key).or_default().push(value.into());
            }
        }
        facts
    };
    let (old, new) = (facts(old, &old_nodes), facts(new, &new_nodes));
    let changed = BTreeSet::from_iter(old.keys().chain(new.keys()))
        .into_iter()
        .filter(|&key| old.get(key) != new.get(key));
    let describe = |key| {
        let [old, new] = [&old, &new].map(|facts| {
            let mut values = facts.get(key).cloned().unwrap_or_else(|| vec!["unset".into()]);
            values.dedup();
            values.join(", ")
        });
        format!("{key} changed from {old} to {new}")
    };
    changed.map(describe).collect()
}
