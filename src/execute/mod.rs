//! The coordinator: runs a matrix round by round, and carries on whatever its workers do.

mod brief;
mod cluster;
mod crew;
mod join;
mod kernel;
mod launch;
mod ledger;
mod lineup;
mod log;
mod measure;
mod outside;
mod probe;
mod process;
mod roster;
mod setback;
mod team;
mod trace;

use std::collections::BTreeMap;

pub use cluster::{Site, Style, serve_as_agent, take_part};
use launch::{Blame, Ending};
use ledger::Ledger;
pub use lineup::Lineup;
use lineup::Runner;
pub use probe::{Fitted, backends, probe};
use setback::Setback;

use crate::error::{Error, Result};
use crate::matrix::{Case, Cause, Group};
use crate::model::{Outcome, ReplicateRow, Status};
use crate::plan::Plan;
use crate::store::Writer;

/// Launches in a row that may finish nothing before their group is given up.
const ATTEMPTS: u32 = 2;

/// Is told how the run is going. It is never called while anything is being timed.
pub trait Observer {
    fn tracing(&mut self, group: &Group);
    fn launching(&mut self, replicate: u32, variant: &str, group: &Group);
    fn working_on(&mut self, replicate: u32, case: &Case);
    fn finished(&mut self, case: &Case, row: &ReplicateRow);
    fn warning(&mut self, text: &str);
}

/// Measures every replicate that the writer still wants. Failed cases are results, not errors.
pub fn run(
    plan: &Plan,
    lineup: &Lineup,
    writer: &mut Writer,
    observer: &mut dyn Observer,
) -> Result<()> {
    skip_what_no_longer_fits(plan, lineup, writer)?;
    if plan.trace && !writer.run().is_traced() {
        trace::run(lineup, writer, observer)?;
    }
    // A group that cannot start would cost its timeouts again in every round.
    let mut unstartable = BTreeMap::new();
    for replicate in 1..=plan.replicates {
        for entrant in lineup.round(replicate) {
            let (plan, variant) = (&entrant.plan, &entrant.variant.name);
            let fitted = match &entrant.runner {
                Runner::Backend(fitted) => fitted,
                Runner::Command(command, matrix) => {
                    outside::round((plan, command, matrix), replicate, writer, observer)?;
                    continue;
                }
            };
            for group in fitted.matrix.round(replicate) {
                let mut ledger = Ledger::new(fitted, &group, replicate, writer, observer);
                if ledger.all_open().is_empty() {
                    continue;
                }
                ledger.observer.launching(replicate, variant, &group);
                let who = (variant, group.ranks);
                if !unstartable.contains_key(&who) {
                    let failure = run_group(plan, fitted, &group, &mut ledger)?;
                    unstartable.extend(failure.map(|reason| (who, reason)));
                }
                if let Some(reason) = unstartable.get(&who) {
                    fail_the_rest(&mut ledger, reason)?;
                }
            }
        }
    }
    Ok(())
}

/// Launches the group until each case has an outcome, or returns why it cannot be started.
fn run_group(
    plan: &Plan,
    fitted: &Fitted,
    group: &Group,
    ledger: &mut Ledger,
) -> Result<Option<String>> {
    let (mut fruitless, mut false_starts) = (0, 0);
    while !ledger.all_open().is_empty() {
        let (Blame { mut cases, setback }, started) =
            match launch::run(plan, fitted, group, ledger)? {
                Ending::Closed => {
                    (fruitless, false_starts) = (0, 0);
                    ledger.save()?;
                    continue;
                }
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
        cases.into_iter().for_each(|case| ledger.enter_setback(case, &setback));
        ledger.save()?;
        fruitless = if ledger.progressed { 0 } else { fruitless + 1 };
        false_starts = if started { 0 } else { false_starts + 1 };
        if false_starts == ATTEMPTS {
            return Ok(Some(format!("the group did not start in {ATTEMPTS} attempts: {setback}")));
        }
        if fruitless == ATTEMPTS {
            fail_the_rest(
                ledger,
                &format!(
                    "not run, after {ATTEMPTS} launches in a row finished nothing; the last: {setback}"
                ),
            )?;
        } else if !started {
            ledger.observer.warning(&format!("ranks {}: {setback}; trying again", group.ranks));
        }
    }
    Ok(None)
}

fn fail_the_rest(ledger: &mut Ledger, reason: &str) -> Result<()> {
    ledger
        .all_open()
        .into_iter()
        .for_each(|case| ledger.enter_without_figures(case, Status::Failed, reason));
    ledger.save()
}

/// When a run is resumed there may be less free memory than when it was planned. The cases that
/// need something broken get their rows here too.
fn skip_what_no_longer_fits(plan: &Plan, lineup: &Lineup, writer: &mut Writer) -> Result<()> {
    let mut outcomes = Vec::new();
    for (case, skip) in lineup.skipped().filter(|(case, _)| writer.plans(case.id)) {
        let status = if skip.cause == Cause::Broken { Status::Failed } else { Status::Skipped };
        outcomes.extend(
            (1..=plan.replicates).filter(|&replicate| writer.wants(case.id, replicate)).map(
                |replicate| Outcome {
                    replicate: ReplicateRow::without_figures(
                        case.id,
                        replicate,
                        status,
                        skip.reason.clone(),
                    ),
                    samples: Vec::new(),
                    ranks: Vec::new(),
                },
            ),
        );
    }
    writer.append(&outcomes)
}
