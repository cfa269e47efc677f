//! Turns what the launches of some groups measure in one round into events.

use std::collections::BTreeSet;
use std::ops::Range;

use super::events::{EventSink, LaunchFiles, Profiling, RunEvent};
use super::measure::Warmed;
use super::retake::Monitored;
use super::rows::{ProfiledCall, RowBuilder};
use super::target::Target;
use super::tracker::{CaseTracker, GroupCase};
use crate::error::Result;
use crate::matrix::{self, Case, Group, RankLocation, Session};
use crate::model::{Outcome, Status, text};
use crate::protocol::{LaunchError, LaunchErrorKind};
use crate::system::stopwatch;

/// An error that ends a launch, and the cases that were being measured.
pub struct CaseError {
    pub cases: Vec<usize>,
    pub error: LaunchError,
}

pub struct RoundResults<'a> {
    target: &'a Target,
    groups: &'a [Group],
    replicate: u32,
    sink: &'a mut dyn EventSink,
    /// Group after group.
    locations: Vec<RankLocation>,
    tracker: CaseTracker,
    launch: Option<u32>,
    /// Whether the current launch has achieved anything.
    progressed: bool,
}

impl<'a> RoundResults<'a> {
    pub fn new(
        target: &'a Target,
        groups: &'a [Group],
        replicate: u32,
        sink: &'a mut dyn EventSink,
    ) -> Self {
        let cases = &target.matrix.cases;
        let ranks = Vec::from_iter(groups.iter().flat_map(|group| group.placement.groups()));
        let variant = &cases[groups[0].sessions[0].cases[0]].key.variant;
        let ranks = &matrix::describe(ranks.into_iter());
        sink.emit(RunEvent::Launching { replicate, variant, ranks });

        let parts = |group: &Group| (group.placement.iter().collect(), group.cases().collect());
        let parts = Vec::from_iter(groups.iter().map(parts));
        let tracker = CaseTracker::new(&parts, |case| sink.wants(cases[case].id, replicate));
        let locations = target.machine.locations(groups.iter().flat_map(|it| it.placement.iter()));
        Self {
            target,
            groups,
            replicate,
            sink,
            locations,
            tracker,
            launch: None,
            progressed: false,
        }
    }

    pub fn case(&self, case: usize) -> &'a Case {
        &self.target.matrix.cases[case]
    }

    pub fn replicate(&self) -> u32 {
        self.replicate
    }

    pub fn groups(&self) -> &'a [Group] {
        self.groups
    }

    /// In how many groups the case has no outcome yet.
    pub fn open_groups(&self, case: usize) -> usize {
        self.tracker.open_groups(case)
    }

    /// Only the first round asks for the library's choices.
    pub fn lacks_choice(&self, case: &Case) -> bool {
        self.replicate == 1 && self.sink.lacks_choice(case.id)
    }

    pub fn sessions(&self) -> &'a [Session] {
        &self.groups[0].sessions
    }

    /// The ranks of each communicator.
    pub fn communicators(&self) -> Vec<&[RankLocation]> {
        self.locations.chunks(self.groups[0].placement.groups()[0].count() as usize).collect()
    }

    pub fn open(&self) -> Vec<usize> {
        self.tracker.open()
    }

    /// The session's cases that have no outcome yet, in its order.
    pub fn open_in(&self, session: &Session) -> Vec<usize> {
        session.cases.iter().copied().filter(|&case| self.tracker.is_open(case)).collect()
    }

    /// The indices of the groups that have had an error.
    pub fn blamed(&self) -> &BTreeSet<usize> {
        self.tracker.blamed()
    }

    pub fn next_launch(&mut self, profiling: Profiling) -> Result<LaunchFiles> {
        let files = self.sink.next_launch(profiling)?;
        (self.launch, self.progressed) = (Some(files.number), false);
        Ok(files)
    }

    pub fn note_progress(&mut self) {
        self.progressed = true;
    }

    pub fn has_progressed(&self) -> bool {
        self.progressed
    }

    pub fn emit(&mut self, event: RunEvent) {
        self.sink.emit(event);
    }

    pub fn save(&mut self) -> Result<()> {
        self.sink.save()
    }

    /// Does `work` on a case. A wrong result fails the case; any other error ends the launch.
    pub fn unless_wrong<T>(
        &mut self,
        case: usize,
        work: impl FnOnce(&Case) -> Result<T, LaunchError>,
    ) -> Result<Option<T>, CaseError> {
        self.emit(RunEvent::WorkingOn { replicate: self.replicate, case: self.case(case) });
        match stopwatch::for_case(self.case(case).id, || work(self.case(case))) {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.kind == LaunchErrorKind::Wrong => {
                self.fail(&[case], &error);
                self.note_progress();
                Ok(None)
            }
            Err(error) => Err(CaseError { cases: vec![case], error }),
        }
    }

    /// Fails the cases in the groups that had the error.
    pub fn fail(&mut self, cases: &[usize], error: &LaunchError) {
        self.tracker.blame(&error.ranks);
        for &case in cases {
            let failed = self.tracker.fail(case, &error.ranks);
            self.finish(failed, |rows, _| rows.without_figures(error.kind.status(), &error.reason));
        }
    }

    pub fn close_without_figures(&mut self, cases: &[usize], status: Status, reason: &str) {
        cases
            .iter()
            .for_each(|&case| self.close(case, |rows, _| rows.without_figures(status, reason)));
    }

    pub fn close_sampled(&mut self, case: usize, session: u32, monitored: &Monitored) {
        self.close(case, |rows, indices| {
            let outcome_of = |sampled| rows.sampled(session, sampled, indices.clone());
            let discarded =
                monitored.discarded.iter().filter_map(|it| outcome_of(it).replicate.median_us);
            let mut outcome = outcome_of(&monitored.sampled);
            let row = &mut outcome.replicate;
            row.set_load(monitored.load);
            row.disturbed = Some(monitored.is_disturbed);
            row.discarded_us =
                Some(text::join(discarded, " ")).filter(|medians| !medians.is_empty());
            outcome
        });
    }

    pub fn close_profiled(&mut self, case: usize, warmed: Warmed, calls: &[ProfiledCall]) {
        self.close(case, |rows, indices| rows.profiled(warmed, calls, indices));
    }

    pub fn close(&mut self, case: usize, outcome: impl Fn(RowBuilder, Range<usize>) -> Outcome) {
        let closed = self.tracker.close(case);
        self.finish(closed, outcome);
    }

    /// `outcome` is given the indices of a group's ranks in the launch.
    fn finish(
        &mut self,
        cases: Vec<GroupCase>,
        outcome: impl Fn(RowBuilder, Range<usize>) -> Outcome,
    ) {
        let width = self.locations.len() / self.groups.len();
        for (group, case) in cases {
            let (case, indices) = (self.case(case), group * width..(group + 1) * width);
            let [first, own] = [0, group].map(|group| self.groups[group].sessions[0].number);
            let rows = RowBuilder {
                machine: &self.target.machine,
                case,
                replicate: self.replicate,
                launch: self.launch,
                locations: &self.locations[indices.clone()],
                session_offset: own.wrapping_sub(first),
            };
            let outcome = outcome(rows, indices);
            self.progressed |= outcome.replicate.status == Status::Ok;
            self.sink.emit(RunEvent::Finished(case, Box::new(outcome)));
        }
    }
}
