//! Launches groups until each of their cases has an outcome for the round.

use std::collections::BTreeMap;

use super::events::{EventSink, RunEvent};
use super::launch::{self, LaunchEnd};
use super::results::RoundResults;
use super::retry::{ATTEMPTS, Attempt, Decision, RetryPolicy};
use super::target::Target;
use crate::error::Result;
use crate::matrix::{Group, GroupPlacement};
use crate::model::Status;

/// Runs one variant's part of one round.
pub struct GroupRunner<'a> {
    pub target: &'a Target,
    pub replicate: u32,
    /// The groups that were given up in earlier rounds, and why.
    pub unstartable: &'a mut BTreeMap<GroupPlacement, String>,
    pub sink: &'a mut dyn EventSink,
}

impl GroupRunner<'_> {
    /// Runs the groups at once. One that has an error continues alone after the others, so that it
    /// costs them no more launches.
    pub fn run(&mut self, groups: Vec<Group>) -> Result<()> {
        let (mut alone, mut together): (Vec<_>, Vec<_>) =
            groups.into_iter().partition(|group| self.unstartable.contains_key(&group.placement));
        loop {
            together.retain(|group| self.is_wanted(group));
            if together.len() < 2 {
                return together.iter().chain(&alone).try_for_each(|group| self.run_alone(group));
            }
            let mut results = RoundResults::new(self.target, &together, self.replicate, self.sink);
            if let LaunchEnd::NeverStarted(error) = launch::run(self.target, &mut results)? {
                results.emit(RunEvent::Retrying(format!("{error}; trying that group alone")));
            }
            let blamed = results.blamed().clone();
            alone.extend(blamed.into_iter().rev().map(|group| together.remove(group)));
        }
    }

    fn is_wanted(&self, group: &Group) -> bool {
        group.cases().any(|case| self.sink.wants(self.target.matrix.cases[case].id, self.replicate))
    }

    fn run_alone(&mut self, group: &Group) -> Result<()> {
        if !self.is_wanted(group) {
            return Ok(());
        }
        let (groups, ranks) = (std::slice::from_ref(group), &group.placement);
        let mut results = RoundResults::new(self.target, groups, self.replicate, self.sink);
        let (mut policy, mut given_up) =
            (RetryPolicy::default(), self.unstartable.get(ranks).cloned());
        while given_up.is_none() && !results.open().is_empty() {
            let (attempt, error) = match launch::run(self.target, &mut results)? {
                LaunchEnd::Closed => (Attempt::Closed, String::new()),
                LaunchEnd::NeverStarted(error) => (Attempt::NeverStarted, error.reason),
                LaunchEnd::Failed(error) => {
                    (Attempt::Failed { progressed: results.has_progressed() }, error.reason)
                }
            };
            match policy.after(attempt) {
                Decision::LaunchAgain if matches!(attempt, Attempt::NeverStarted) => {
                    results
                        .emit(RunEvent::Retrying(format!("ranks {ranks}: {error}; trying again")));
                }
                Decision::LaunchAgain => {}
                Decision::GiveUpRound => {
                    given_up = Some(format!(
                        "not run, after {ATTEMPTS} launches in a row finished nothing; the last: {error}"
                    ));
                }
                Decision::GiveUpGroup => {
                    let reason = format!("the group did not start in {ATTEMPTS} attempts: {error}");
                    self.unstartable.insert(ranks.clone(), reason.clone());
                    given_up = Some(reason);
                }
            }
        }
        if let Some(reason) = given_up {
            results.close_without_figures(&results.open(), Status::Failed, &reason);
        }
        results.save()
    }
}
