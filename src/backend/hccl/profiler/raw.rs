//! The raw data of stopped sessions, and its export.

use std::collections::BTreeMap;
use std::io;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::msprof::{Exported, Msprof, RunProgram};
use super::session::RecordedSession;
use super::summary::{self, OpSummary};
use crate::backend::Profile;
use crate::system::program;

/// One `msprof` reads its folders in turn, so a single call for all would take the longest.
const MOST_EXPORTS_AT_ONCE: usize = 8;

/// All that it takes to export one session, also after its worker has ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RawProfile {
    pub(super) msprof: Msprof,
    /// The `PROF_*` folder, which holds this session and no other, or why none is known to.
    pub(super) folder: Result<PathBuf, String>,
    pub(super) session: RecordedSession,
}

fn cpus() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// How many `msprof` processes share the sessions of an export.
pub(super) fn exports_at_once() -> usize {
    cpus().min(MOST_EXPORTS_AT_ONCE)
}

impl RawProfile {
    /// One call for each parent folder, all at once. Where a call of several sessions leaves some
    /// without tables, those are exported again alone, so that one bad folder costs no other.
    pub(super) fn export_by_parent(all: &[Self], timeout: Duration) -> Vec<Exported> {
        let run = |command: &mut Command, has_advanced: &mut dyn FnMut() -> bool| {
            program::run_while_it_advances(command, timeout, has_advanced)
        };
        let mut by_parent = BTreeMap::<_, Vec<_>>::new();
        for folder in all.iter().flat_map(|raw| raw.folder.as_deref()) {
            by_parent.entry(folder.parent()).or_default().push(folder);
        }
        let calls = Vec::from_iter(by_parent.into_values());
        let mut exported = Self::export(all, &calls, calls.len(), &run);
        let shared = calls.iter().filter(|folders| folders.len() > 1).flatten();
        let again = Vec::from_iter(shared.filter(|it| exported[*it].is_err()).map(|&it| vec![it]));
        exported.extend(Self::export(all, &again, exports_at_once(), &run));
        all.iter().map(|raw| raw.tables_in(&exported)).collect()
    }

    /// Makes a call for each list of folders, so many at a time.
    fn export<'a>(
        all: &[Self],
        calls: &[Vec<&'a Path>],
        at_once: usize,
        run: &RunProgram,
    ) -> BTreeMap<&'a Path, Exported> {
        let mut exported = BTreeMap::new();
        for calls in calls.chunks(at_once.max(1)) {
            thread::scope(|scope| {
                let threads = calls.iter().map(|it| scope.spawn(|| all[0].msprof.export(it, run)));
                for (folders, thread) in calls.iter().zip(Vec::from_iter(threads)) {
                    let tables = thread.join().expect("an export does not panic");
                    exported.extend(folders.iter().copied().zip(tables));
                }
            });
        }
        exported
    }

    fn tables_in(&self, exported: &BTreeMap<&Path, Exported>) -> Exported {
        exported[&*self.folder.clone()?].clone()
    }

    /// The durations of the session's calls, and the engines that ran them.
    pub(super) fn read(&self, exported: Exported) -> Result<(Vec<f64>, Vec<&'static str>), String> {
        let (mut all_records, mut all_engines) = (Vec::new(), Vec::new());
        for file in exported? {
            let OpSummary { records, engines, .. } = summary::read(&file)
                .map_err(|cause| format!("cannot read {}: {cause}", file.display()))?;
            all_records.extend(records);
            all_engines.extend(engines);
        }
        Ok((self.session.durations_us(all_records)?, all_engines))
    }

    /// Exports sessions of this node whose workers have ended, until `limit` has passed or
    /// `must_stop`. Each has a call of its own, so that all which end in time count. It loads no
    /// library of CANN into this process. `env` is what the plan added to the workers' variables.
    pub fn export_without_workers(
        all: &[Self],
        env: &BTreeMap<String, String>,
        limit: Duration,
        must_stop: impl Fn() -> bool + Sync,
    ) -> Profile {
        let deadline = Instant::now() + limit;
        let run = |command: &mut Command, _: &mut dyn FnMut() -> bool| match deadline
            .checked_duration_since(Instant::now())
            .filter(|_| !must_stop())
        {
            Some(time_left) => program::run(command.envs(env), time_left),
            None => Err(io::ErrorKind::TimedOut.into()),
        };
        let folders = all.iter().flat_map(|raw| raw.folder.as_deref());
        let calls = Vec::from_iter(folders.map(|folder| vec![folder]));
        let exported = Self::export(all, &calls, cpus().max(MOST_EXPORTS_AT_ONCE), &run);
        all.iter().map(|raw| Ok(raw.read(raw.tables_in(&exported))?.0)).collect()
    }
}
