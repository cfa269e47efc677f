//! Launches groups again and again, until each of their cases has an outcome for the round.

use std::collections::BTreeMap;

use super::launch::{self, Blame, Ending};
use super::tracker::CaseTracker;
use super::{ATTEMPTS, Observer, Target};
use crate::error::{Error, Result};
use crate::matrix::{self, Group, GroupPlacement};
use crate::model::Status;
use crate::plan::Plan;
use crate::protocol::LaunchError;
use crate::store::Writer;

/// One variant's part of one round.
pub struct Attempts<'a> {
    pub plan: &'a Plan,
    pub target: &'a Target,
    pub replicate: u32,
    /// Why each of these cannot start. It would cost its timeouts again in every round.
    pub unstartable: &'a mut BTreeMap<GroupPlacement, String>,
    pub writer: &'a mut Writer,
    pub observer: &'a mut dyn Observer,
}

impl Attempts<'_> {
    /// Groups that run at once. One that has a setback goes on alone after the others, so that
    /// it costs them no more launches.
    pub fn run(&mut self, groups: Vec<Group>) -> Result<()> {
        let (mut alone, mut together): (Vec<_>, Vec<_>) =
            groups.into_iter().partition(|group| self.unstartable.contains_key(&group.placement));
        loop {
            together.retain(|group| self.is_wanted(group));
            if together.len() < 2 {
                return together.iter().chain(&alone).try_for_each(|group| self.alone(group));
            }
            let (plan, target) = (self.plan, self.target);
            let mut tracker = self.tracker(&together);
            if let Some((error, false)) = attempt(plan, target, &mut tracker)? {
                tracker.observer.warning(&format!("{error}; trying that group alone"));
            }
            let blamed = tracker.blamed;
            alone.extend(blamed.into_iter().rev().map(|lane| together.remove(lane)));
        }
    }

    fn is_wanted(&self, group: &Group) -> bool {
        let cases = &self.target.matrix.cases;
        group.cases().any(|case| self.writer.wants(cases[case].id, self.replicate))
    }

    fn tracker<'b>(&'b mut self, lanes: &'b [Group]) -> CaseTracker<'b> {
        let groups: Vec<_> = lanes.iter().flat_map(|group| group.placement.groups()).collect();
        let variant = &self.target.matrix.cases[lanes[0].sessions[0].cases[0]].key.variant;
        self.observer.launching(self.replicate, variant, &matrix::describe(groups.into_iter()));
        CaseTracker::new(self.target, lanes, self.replicate, self.writer, self.observer)
    }

    fn alone(&mut self, group: &Group) -> Result<()> {
        if !self.is_wanted(group) {
            return Ok(());
        }
        let (plan, target, known) =
            (self.plan, self.target, self.unstartable.get(&group.placement));
        let known = known.cloned();
        let mut tracker = self.tracker(std::slice::from_ref(group));
        let reason = match known {
            None => until_done(plan, target, &group.placement, &mut tracker)?,
            known => known,
        };
        if let Some(reason) = reason {
            fail_the_rest(&mut tracker, &reason)?;
            self.unstartable.insert(group.placement.clone(), reason);
        }
        Ok(())
    }
}

/// One launch, with all that came of it saved. Returns its setback, and whether it had started.
fn attempt(
    plan: &Plan,
    target: &Target,
    tracker: &mut CaseTracker,
) -> Result<Option<(LaunchError, bool)>> {
    let (Blame { mut cases, error }, started) = match launch::run(plan, target, tracker)? {
        Ending::Closed => return tracker.save().map(|()| None),
        Ending::NeverStarted(error) => (Blame { cases: Vec::new(), error }, false),
        Ending::Broke(blame) => (blame, true),
    };
    if matches!(error, LaunchError::Interrupted) {
        return tracker.save().and(Err(Error::Interrupted));
    }
    if let (LaunchError::Declined(_), Some(&first)) = (&error, cases.first()) {
        cases = tracker.all_open();
        cases.retain(|&case| tracker.case(case).key.buffers == tracker.case(first).key.buffers);
        tracker.note_progress();
    }
    tracker.blame(&error);
    cases.into_iter().for_each(|case| tracker.enter_setback(case, &error));
    tracker.save().map(|()| Some((error, started)))
}

/// Launches one group until each case has an outcome, or returns why it cannot be started.
fn until_done(
    plan: &Plan,
    target: &Target,
    placement: &GroupPlacement,
    tracker: &mut CaseTracker,
) -> Result<Option<String>> {
    let (mut fruitless, mut false_starts) = (0, 0);
    while !tracker.all_open().is_empty() {
        let Some((error, started)) = attempt(plan, target, tracker)? else {
            (fruitless, false_starts) = (0, 0);
            continue;
        };
        fruitless = if tracker.progressed { 0 } else { fruitless + 1 };
        false_starts = if started { 0 } else { false_starts + 1 };
        if false_starts == ATTEMPTS {
            return Ok(Some(format!("the group did not start in {ATTEMPTS} attempts: {error}")));
        }
        if fruitless == ATTEMPTS {
            let reason = format!(
                "not run, after {ATTEMPTS} launches in a row finished nothing; the last: {error}"
            );
            fail_the_rest(tracker, &reason)?;
        } else if !started {
            tracker.observer.warning(&format!("ranks {placement}: {error}; trying again"));
        }
    }
    Ok(None)
}

fn fail_the_rest(tracker: &mut CaseTracker, reason: &str) -> Result<()> {
    for case in tracker.all_open() {
        tracker.enter_without_figures(case, Status::Failed, reason);
    }
    tracker.save()
}
