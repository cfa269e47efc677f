//! Keeps track of a launch's cases in one round: which are open, and who is to blame for what.
//!
//! Groups that run at once, each for cases of its own, are lanes. The rest of the coordinator
//! works on the first lane's cases, each of which stands for its like in the other lanes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::launch::{Blame, Blamed};
use super::measure::{Sampled, Warmed};
use super::rows::{ProfiledCall, Rows};
use super::{Observer, Target};
use crate::error::Result;
use crate::matrix::{Case, Group, RankLocation, Session};
use crate::model::{Outcome, Status};
use crate::protocol::LaunchError;
use crate::store::Writer;

pub struct CaseTracker<'a> {
    target: &'a Target,
    lanes: &'a [Group],
    pub writer: &'a mut Writer,
    pub observer: &'a mut dyn Observer,
    replicate: u32,
    /// Lane after lane.
    locations: Vec<RankLocation>,
    /// For each case of the first lane, those like it that have no outcome yet, by lane.
    open: BTreeMap<usize, BTreeMap<usize, usize>>,
    unsaved: Vec<Outcome>,
    /// The lanes that have had a setback.
    pub blamed: BTreeSet<usize>,
    pub launch: Option<u32>,
    /// Whether this launch's device holds its stream.
    pub gated: bool,
    /// Whether this launch has got anything done.
    pub progressed: bool,
}

impl<'a> CaseTracker<'a> {
    pub fn new(
        target: &'a Target,
        lanes: &'a [Group],
        replicate: u32,
        writer: &'a mut Writer,
        observer: &'a mut dyn Observer,
    ) -> Self {
        let mut open = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (lane, group) in lanes.iter().enumerate() {
            for (first, own) in lanes[0].cases().zip(group.cases()) {
                if writer.wants(target.matrix.cases[own].id, replicate) {
                    open.entry(first).or_default().insert(lane, own);
                }
            }
        }
        Self {
            target,
            lanes,
            writer,
            observer,
            replicate,
            locations: target
                .machine
                .locations(lanes.iter().flat_map(|group| group.placement.iter())),
            open,
            unsaved: Vec::new(),
            blamed: BTreeSet::new(),
            launch: None,
            gated: false,
            progressed: false,
        }
    }

    pub fn case(&self, case: usize) -> &'a Case {
        &self.target.matrix.cases[case]
    }

    pub fn sessions(&self) -> &'a [Session] {
        &self.lanes[0].sessions
    }

    /// The ranks of each communicator.
    pub fn groups(&self) -> std::slice::Chunks<'_, RankLocation> {
        self.locations.chunks(self.lanes[0].placement.groups()[0].count() as usize)
    }

    pub fn all_open(&self) -> Vec<usize> {
        self.open.keys().copied().collect()
    }

    /// The session's cases that have no outcome yet, in its order.
    pub fn open(&self, session: &Session) -> std::vec::IntoIter<usize> {
        Vec::from_iter(session.cases.iter().copied().filter(|case| self.open.contains_key(case)))
            .into_iter()
    }

    pub fn note_progress(&mut self) {
        self.progressed = true;
    }

    /// Does `work` on a case. A wrong result is entered; any other setback ends the launch.
    pub fn unless_wrong<T>(
        &mut self,
        case: usize,
        work: impl FnOnce(&Case) -> Result<T, LaunchError>,
    ) -> Blamed<Option<T>> {
        self.observer.working_on(self.replicate, self.case(case));
        match work(self.case(case)) {
            Ok(value) => Ok(Some(value)),
            Err(wrong @ LaunchError::Wrong(_)) => {
                self.enter_setback(case, &wrong);
                self.note_progress();
                Ok(None)
            }
            Err(error) => Err(Blame { cases: vec![case], error }),
        }
    }

    /// The lanes of the ranks that had the setback, or all if it is no rank's own.
    pub fn blame(&mut self, error: &LaunchError) -> BTreeSet<usize> {
        let ranks: BTreeSet<_> = error.ranks().iter().collect();
        let had_it = |&lane: &usize| {
            ranks.is_empty() || self.lanes[lane].placement.iter().any(|rank| ranks.contains(&rank))
        };
        let lanes: BTreeSet<_> = (0..self.lanes.len()).filter(had_it).collect();
        self.blamed.extend(&lanes);
        lanes
    }

    /// The case stays open in the lanes that are not to blame.
    pub fn enter_setback(&mut self, case: usize, error: &LaunchError) {
        let (lanes, reason) = (self.blame(error), error.to_string());
        self.enter(case, lanes, |rows, _| rows.without_figures(error.status(), &reason));
    }

    pub fn enter_without_figures(&mut self, case: usize, status: Status, reason: &str) {
        self.enter(case, 0..self.lanes.len(), |rows, _| rows.without_figures(status, reason));
    }

    pub fn enter_sampled(&mut self, case: usize, session: u32, sampled: Sampled) {
        let gated = self.gated;
        self.enter(case, 0..self.lanes.len(), |rows, places| {
            rows.sampled(session, &sampled, places, gated)
        });
    }

    pub fn enter_profiled(&mut self, case: usize, warmed: Warmed, records: &[ProfiledCall]) {
        self.enter(case, 0..self.lanes.len(), |rows, places| {
            rows.profiled(warmed, records, places)
        });
    }

    /// `outcome` is told the places of a lane's ranks in the launch.
    fn enter(
        &mut self,
        case: usize,
        lanes: impl IntoIterator<Item = usize>,
        outcome: impl Fn(Rows, Range<usize>) -> Outcome,
    ) {
        let Some(mut open) = self.open.remove(&case) else { return };
        let width = self.locations.len() / self.lanes.len();
        for lane in lanes {
            let Some(own) = open.remove(&lane).map(|own| self.case(own)) else { continue };
            let places = lane * width..(lane + 1) * width;
            let [first, this] = [0, lane].map(|lane| self.lanes[lane].sessions[0].number);
            let rows = Rows {
                machine: &self.target.machine,
                case: own,
                replicate: self.replicate,
                launch: self.launch,
                locations: &self.locations[places.clone()],
                session_offset: this.wrapping_sub(first),
            };
            let outcome = outcome(rows, places);
            self.progressed |= outcome.replicate.status == Status::Ok;
            self.observer.finished(own, &outcome.replicate);
            self.unsaved.push(outcome);
        }
        if !open.is_empty() {
            self.open.insert(case, open);
        }
    }

    pub fn save(&mut self) -> Result<()> {
        self.writer.append(&std::mem::take(&mut self.unsaved))
    }
}
