//! The raw data of stopped sessions, and its export.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::msprof::{Msprof, RunProgram};
use super::session::RecordedSession;
use super::summary::{self, OpSummary};
use crate::backend::Profile;
use crate::system::program;

/// All that it takes to export one session, also after its worker has ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RawProfile {
    pub(super) msprof: Msprof,
    pub(super) session: RecordedSession,
}

/// A session's `op_summary` files, or why its export failed.
pub(super) type Exported = Result<Vec<PathBuf>, String>;

impl RawProfile {
    /// An export takes seconds, mostly to start Python processes and to wait for them.
    pub const EXPORTS_AT_ONCE: usize = 8;

    pub(super) fn export_at_once(all: &[Self], run: &RunProgram) -> Vec<Exported> {
        thread::scope(|scope| {
            let export = |one| scope.spawn(move || Self::export(one, run));
            let ended = Vec::from_iter(all.iter().map(export)).into_iter().map(|it| it.join());
            ended.map(|export| export.expect("an export does not panic")).collect()
        })
    }

    fn export(&self, run: &RunProgram) -> Exported {
        self.msprof.export(&self.session.folder, run)
    }

    /// The durations of the session's calls, and the engines that ran them.
    pub(super) fn read(&self, exported: Exported) -> Result<(Vec<f64>, Vec<&'static str>), String> {
        let (mut all_records, mut all_engines) = (Vec::new(), Vec::new());
        for file in exported? {
            let OpSummary { records, engines } = summary::read(&file)
                .map_err(|cause| format!("cannot read {}: {cause}", file.display()))?;
            all_records.extend(records);
            all_engines.extend(engines);
        }
        Ok((self.session.durations_us(all_records)?, all_engines))
    }

    /// Exports sessions of this node whose workers have ended, within `limit` in all. It loads no
    /// library of CANN into this process. `env` is what the plan added to the workers' variables.
    pub fn export_without_workers(
        all: &[Self],
        env: &BTreeMap<String, String>,
        limit: Duration,
    ) -> Profile {
        let deadline = Instant::now() + limit;
        let run = |command: &mut std::process::Command| {
            program::run(command.envs(env), deadline.saturating_duration_since(Instant::now()))
        };
        let parts = all.chunks(Self::EXPORTS_AT_ONCE);
        let exported = parts.flat_map(|part| Self::export_at_once(part, &run));
        all.iter().zip(exported).map(|(raw, files)| Ok(raw.read(files)?.0)).collect()
    }
}
