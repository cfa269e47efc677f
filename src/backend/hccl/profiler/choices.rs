//! The algorithm and the engine of each profiled collective. What a profile lacks stays unknown.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{msprof, summary};
use crate::model::{Collective, WorkItem};

/// So that counting a call does not allocate in a session of the usual length.
const USUAL_SIZES: usize = 64;

#[derive(Default)]
pub struct ProfiledChoices {
    /// For each session that has not been read, each run of consecutive like calls.
    sessions: VecDeque<Vec<(Collective, usize)>>,
    known: HashMap<Collective, WorkItem>,
}

impl ProfiledChoices {
    pub fn begin_session(&mut self) {
        self.sessions.push_back(Vec::with_capacity(USUAL_SIZES));
    }

    pub fn count(&mut self, collective: Collective) {
        let Some(session) = self.sessions.back_mut() else { return };
        match session.last_mut() {
            Some((last, calls)) if *last == collective => *calls += 1,
            _ => session.push((collective, 1)),
        }
    }

    /// Takes the `op_summary` files of the oldest session. Records go to calls by their order.
    pub fn read_session(&mut self, tables: &[PathBuf]) {
        let session = self.sessions.pop_front().unwrap_or_default();
        let (mut records, mut engines) = (Vec::new(), Vec::new());
        for table in tables.iter().filter_map(|file| summary::read(file).ok()) {
            records.extend(table.records);
            engines.extend(table.engine_starts);
        }
        records.sort_by(|a, b| a.start_us.total_cmp(&b.start_us));
        engines.sort_by(|a, b| a.0.total_cmp(&b.0));
        let folder = tables.first().and_then(|table| table.parent());
        let algorithms = folder.map(algorithms).unwrap_or_default();
        let (all, mut first): (usize, usize) = (session.iter().map(|(_, calls)| calls).sum(), 0);
        for (collective, calls) in session {
            // An engine's kernel may start before the call ahead of it ends, so the middle counts.
            let middle = first + calls / 2;
            let record = records.get(middle).filter(|_| records.len() == all);
            let algorithm = record.and_then(|record| algorithms.get(&record.name)).cloned();
            let engine = engines.get(middle).filter(|_| engines.len() == all);
            let item = WorkItem {
                algorithm: algorithm.unwrap_or_default(),
                protocol: engine.map(|&(_, engine)| engine.into()),
                ..WorkItem::default()
            };
            self.known.insert(collective, item);
            first += calls;
        }
    }

    pub fn of(&self, collective: &Collective) -> Option<WorkItem> {
        self.known.get(collective).filter(|item| **item != WorkItem::default()).cloned()
    }
}

/// By the name of the record. Only the timeline has them, as the phases joined by `-`.
fn algorithms(folder: &Path) -> HashMap<String, String> {
    #[derive(Deserialize)]
    struct TimelineEvent {
        name: Option<String>,
        args: Option<TimelineArguments>,
    }

    #[derive(Deserialize)]
    struct TimelineArguments {
        alg_type: Option<String>,
    }

    let timelines = msprof::entries(folder, "msprof_")
        .filter(|file| file.extension().is_some_and(|extension| extension == "json"));
    let events = timelines.filter_map(|file| -> Option<Vec<TimelineEvent>> {
        serde_json::from_reader(BufReader::new(File::open(file).ok()?)).ok()
    });
    let named = events.flatten().filter_map(|event| Some((event.name?, event.args?.alg_type?)));
    let is_known = |phases: &str| {
        crate::model::pattern!(r"^[A-Z][\w-]*$").is_match(phases)
            && !["NONE", "INVALID"].contains(&phases)
    };
    named.filter(|(_, phases)| is_known(phases)).collect()
}
