//! Launches groups again and again, until each of their cases has an outcome for the round.

use std::collections::BTreeMap;

use super::launch::{self, Blame, Ending};
use super::ledger::Ledger;
use super::setback::Setback;
use super::{ATTEMPTS, Fitted, Observer};
use crate::error::{Error, Result};
use crate::matrix::{self, Group, Spot};
use crate::model::Status;
use crate::plan::Plan;
use crate::store::Writer;

/// One variant's part of one round.
pub struct Attempts<'a> {
    pub plan: &'a Plan,
    pub fitted: &'a Fitted,
    pub replicate: u32,
    /// Why each of these cannot start. It would cost its timeouts again in every round.
    pub unstartable: &'a mut BTreeMap<Spot, String>,
    pub writer: &'a mut Writer,
    pub observer: &'a mut dyn Observer,
}

impl Attempts<'_> {
    /// Groups that run at once. One that has a setback goes on alone after the others, so that
    /// it costs them no more launches.
    pub fn run(&mut self, groups: Vec<Group>) -> Result<()> {
        let (mut alone, mut together): (Vec<_>, Vec<_>) =
            groups.into_iter().partition(|group| self.unstartable.contains_key(&group.spot));
        loop {
            together.retain(|group| self.is_wanted(group));
            if together.len() < 2 {
                return together.iter().chain(&alone).try_for_each(|group| self.alone(group));
            }
            let (plan, fitted) = (self.plan, self.fitted);
            let mut ledger = self.ledger(&together);
            if let Some((setback, false)) = attempt(plan, fitted, &mut ledger)? {
                ledger.observer.warning(&format!("{setback}; trying that group alone"));
            }
            let blamed = ledger.blamed;
            alone.extend(blamed.into_iter().rev().map(|lane| together.remove(lane)));
        }
    }

    fn is_wanted(&self, group: &Group) -> bool {
        let cases = &self.fitted.matrix.cases;
        group.cases().any(|case| self.writer.wants(cases[case].id, self.replicate))
    }

    fn ledger<'b>(&'b mut self, lanes: &'b [Group]) -> Ledger<'b> {
        let groups: Vec<_> = lanes.iter().flat_map(|group| group.spot.groups()).collect();
        let variant = &self.fitted.matrix.cases[lanes[0].sessions[0].cases[0]].key.variant;
        self.observer.launching(self.replicate, variant, &matrix::describe(groups.into_iter()));
        Ledger::new(self.fitted, lanes, self.replicate, self.writer, self.observer)
    }

    fn alone(&mut self, group: &Group) -> Result<()> {
        if !self.is_wanted(group) {
            return Ok(());
        }
        let (plan, fitted, known) = (self.plan, self.fitted, self.unstartable.get(&group.spot));
        let known = known.cloned();
        let mut ledger = self.ledger(std::slice::from_ref(group));
        let reason = match known {
            None => until_done(plan, fitted, &group.spot, &mut ledger)?,
            known => known,
        };
        if let Some(reason) = reason {
            fail_the_rest(&mut ledger, &reason)?;
            self.unstartable.insert(group.spot.clone(), reason);
        }
        Ok(())
    }
}

/// One launch, with all that came of it saved. Returns its setback, and whether it had started.
fn attempt(plan: &Plan, fitted: &Fitted, ledger: &mut Ledger) -> Result<Option<(Setback, bool)>> {
    let (Blame { mut cases, setback }, started) = match launch::run(plan, fitted, ledger)? {
        Ending::Closed => return ledger.save().map(|()| None),
        Ending::NeverStarted(setback) => (Blame { cases: Vec::new(), setback }, false),
        Ending::Broke(blame) => (blame, true),
    };
    if matches!(setback, Setback::Interrupted) {
        return ledger.save().and(Err(Error::Interrupted));
    }
    if let (Setback::Declined(_), Some(&first)) = (&setback, cases.first()) {
        cases = ledger.all_open();
        cases.retain(|&case| ledger.case(case).key.buffers == ledger.case(first).key.buffers);
        ledger.note_progress();
    }
    ledger.blame(&setback);
    cases.into_iter().for_each(|case| ledger.enter_setback(case, &setback));
    ledger.save().map(|()| Some((setback, started)))
}

/// Launches one group until each case has an outcome, or returns why it cannot be started.
fn until_done(
    plan: &Plan,
    fitted: &Fitted,
    spot: &Spot,
    ledger: &mut Ledger,
) -> Result<Option<String>> {
    let (mut fruitless, mut false_starts) = (0, 0);
    while !ledger.all_open().is_empty() {
        let Some((setback, started)) = attempt(plan, fitted, ledger)? else {
            (fruitless, false_starts) = (0, 0);
            continue;
        };
        fruitless = if ledger.progressed { 0 } else { fruitless + 1 };
        false_starts = if started { 0 } else { false_starts + 1 };
        if false_starts == ATTEMPTS {
            return Ok(Some(format!("the group did not start in {ATTEMPTS} attempts: {setback}")));
        }
        if fruitless == ATTEMPTS {
            let reason = format!(
                "not run, after {ATTEMPTS} launches in a row finished nothing; the last: {setback}"
            );
            fail_the_rest(ledger, &reason)?;
        } else if !started {
            ledger.observer.warning(&format!("ranks {spot}: {setback}; trying again"));
        }
    }
    Ok(None)
}

fn fail_the_rest(ledger: &mut Ledger, reason: &str) -> Result<()> {
    for case in ledger.all_open() {
        ledger.enter_without_figures(case, Status::Failed, reason);
    }
    ledger.save()
}
