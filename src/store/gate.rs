//! The state of the nightly gate. It is kept in the run directories, so it is committed with them.
//!
//! `collplan accept` writes `accepted.toml` into a run. Each gated run saves the state that it
//! leaves behind in its own `gate.toml`. No file is shared between runs, so branches merge without
//! conflicts, and the loss of an accepted run shows in the later ones.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::Path;

use chrono::{DateTime, TimeDelta, Utc};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Before, Run, Runs, files, manifest};
use crate::error::{Error, Result};
use crate::model::RunStatus;

const ACCEPTED: &str = "accepted.toml";
const GATE: &str = "gate.toml";

/// The runs that `run --baseline previous` compares with, by the names of their directories.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GateState {
    pub accepted_run: String,
    /// When it was accepted. The latest acceptance is the one in force.
    pub accepted: DateTime<Utc>,
    /// The newest run since then that passed and was faster.
    pub faster_run: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Acceptance {
    accepted: DateTime<Utc>,
}

impl GateState {
    /// The state in which `run` is accepted now, in place of the `earlier` state.
    pub fn accepting(run: &Run, earlier: Option<&Self>) -> Self {
        // The earlier acceptance may come from a machine whose clock is ahead.
        let after_earlier = earlier.map(|state| state.accepted + TimeDelta::milliseconds(1));
        let accepted = manifest::now().max(after_earlier.unwrap_or_default());
        Self { accepted_run: run.directory_name(), accepted, faster_run: None }
    }

    /// Records this state as the one that the gated `run` leaves behind.
    pub fn save_in(&self, run: &Run) -> Result<()> {
        write(&run.directory.join(GATE), self)
    }
}

impl Run {
    pub fn directory_name(&self) -> String {
        name_of(&self.directory)
    }

    /// Makes this the accepted run of its plan, among the `runs` beside it.
    pub fn accept(&self, runs: &Runs) -> Result<()> {
        // An unreadable file must not prevent the command that is the way out of it.
        let states = runs.gate_states(&self.manifest.name, Some(&self.manifest.plan_hash));
        let earlier = states.into_iter().flatten().max_by_key(|state| state.accepted);
        let GateState { accepted, .. } = GateState::accepting(self, earlier.as_ref());
        write(&self.directory.join(ACCEPTED), &Acceptance { accepted })
    }
}

impl Runs {
    /// The state in force for one plan of this name, or without `plan_hash` the latest of any.
    pub fn gate_state(&self, name: &str, plan_hash: Option<&str>) -> Result<Option<GateState>> {
        let states = self.gate_states(name, plan_hash).into_iter().collect::<Result<Vec<_>>>()?;
        // Of equal states this takes the last, which is that of the newest gated run.
        Ok(states.into_iter().max_by_key(|state| state.accepted))
    }

    /// Whether an earlier run of the plan is complete, or would be if it could be read.
    pub fn has_previous(&self, before: Before) -> bool {
        let prefix = format!("{}-{}-", before.name, before.plan_hash);
        let mut manifests = self.readable.iter().map(|run| &run.manifest);
        self.unreadable.iter().any(|(directory, _)| name_of(directory).starts_with(&prefix))
            || manifests.any(|run| {
                run.run_id.starts_with(&prefix)
                    && run.status == RunStatus::Complete
                    && run.started < before.started
            })
    }

    /// When each run of this name was last accepted, by the name of its directory.
    pub fn acceptances(&self, name: &str) -> Result<HashMap<String, DateTime<Utc>>> {
        let mut states = self.gate_states(name, None).into_iter().collect::<Result<Vec<_>>>()?;
        states.sort_by_key(|state| state.accepted);
        Ok(states.into_iter().map(|state| (state.accepted_run, state.accepted)).collect())
    }

    /// The acceptances, then the states of the gated runs, oldest first. A run whose manifest is
    /// damaged still counts, or the damage would bring back an older baseline.
    fn gate_states(&self, name: &str, plan_hash: Option<&str>) -> Vec<Result<GateState>> {
        let is_wanted = |own_name: &str, own_hash: &str| {
            own_name == name && plan_hash.is_none_or(|wanted| wanted == own_hash)
        };
        let damaged = self.unreadable.iter().map(|(directory, _)| directory).filter(|directory| {
            let directory = name_of(directory);
            matches!(Vec::from_iter(directory.rsplitn(3, '-'))[..], [_, hash, name] if is_wanted(name, hash))
        });
        let readable = self
            .readable
            .iter()
            .filter(|run| is_wanted(&run.manifest.name, &run.manifest.plan_hash));
        let directories = Vec::from_iter(damaged.chain(readable.map(|run| &run.directory)));
        let acceptances = directories.iter().filter_map(|directory| {
            let acceptance = read(&directory.join(ACCEPTED))?;
            Some(acceptance.map(|Acceptance { accepted }| GateState {
                accepted_run: name_of(directory),
                accepted,
                faster_run: None,
            }))
        });
        let gated = directories.iter().filter_map(|directory| read(&directory.join(GATE)));
        acceptances.chain(gated).collect()
    }
}

/// The real name, also of a directory that was given as `.` or through a link.
fn name_of(directory: &Path) -> String {
    let real = directory.canonicalize().unwrap_or_else(|_| directory.into());
    real.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// `None` if there is no such file.
fn read<T: DeserializeOwned>(path: &Path) -> Option<Result<T>> {
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => Some(Err(Error::reading(path, error))),
        Ok(text) => Some(toml::from_str(&text).map_err(|error| {
            let (path, cause) = (path.display(), error.message());
            Error::Input(format!("{path} is damaged: {cause}; restore or delete it"))
        })),
    }
}

fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    files::replace(path, toml::to_string(value).expect("names and times are valid TOML"))
}
