//! Records how the library runs each case in a plan without `trace = true`. No error here changes
//! a result: the cases have been saved, and their algorithm stays unknown.

use std::collections::BTreeSet;
use std::time::Duration;

use super::events::{EventSink, Profiling, RunEvent};
use super::measure::Measurer;
use super::prepare::PreparedRun;
use super::results::RoundResults;
use super::target::Target;
use super::trace::work_items;
use crate::backend;
use crate::error::{Error, Result};
use crate::matrix::{Case, Group};
use crate::model::{BenchMode, ProcessModel, RunPhase, Traceable};
use crate::protocol::{LaunchError, LaunchSpec};
use crate::system::stopwatch;

/// Asks the workers of a launch of the first round, once they have timed their last case.
/// `timed` are the cases that they have memory for.
pub fn after_timing(
    target: &Target,
    timed: &BTreeSet<usize>,
    measurer: &mut Measurer,
    results: &mut RoundResults,
) -> Result<(), LaunchError> {
    let groups = results.groups();
    let cases = Vec::from_iter(groups.iter().map(|group| Vec::from_iter(group.cases())));
    let width = results.communicators().concat().len() / groups.len();
    // The communicators of one process would write into one log.
    let has_own_log =
        target.plan.process_model == ProcessModel::PerRank || results.communicators().len() == 1;
    let mut is_logging = None;
    for at in (0..cases[0].len()).filter(|&at| timed.contains(&cases[0][at])) {
        let alike = Vec::from_iter(cases.iter().map(|own| results.case(own[at])));
        let case = alike[0];
        let wanted = alike.iter().any(|case| results.lacks_choice(case));
        let Some(traceable) = traceable(target, case).filter(|_| wanted) else { continue };
        let by_rank = if traceable.has_items && has_own_log {
            if is_logging.is_none() {
                is_logging = Some(measurer.client.log_work_items()?);
            }
            if is_logging == Some(false) {
                break;
            }
            stopwatch::during(RunPhase::Tracing, || work_items(measurer, case))?
        } else if let Some(collective) = case.key.collective()
            && case.key.bench_mode == BenchMode::Kernel
        {
            measurer.client.profiled_items(collective)?
        } else {
            continue;
        };
        for (case, items) in alike.into_iter().zip(by_rank.into_iter().step_by(width)) {
            results.emit(RunEvent::Chosen(case.id, items));
        }
    }
    Ok(())
}

/// One untimed launch for each group with measured cases that its timed launches did not tell of,
/// as before NCCL 2.24, whose log cannot be switched on later. The many groups of `pairs` and
/// `each_node` get none.
pub fn of_the_rest(prepared: &PreparedRun, sink: &mut dyn EventSink) -> Result<()> {
    for target in prepared.targets() {
        for group in &target.matrix.groups {
            let is_wanted = |case: &&Case| {
                traceable(target, case).is_some_and(|it| it.has_items)
                    && case.key.group.is_none()
                    && sink.lacks_choice(case.id)
            };
            let cases = group.cases().map(|case| &target.matrix.cases[case]);
            let cases = Vec::from_iter(cases.filter(is_wanted));
            if !cases.is_empty() && !launch(target, group, &cases, sink)? {
                break;
            }
        }
    }
    Ok(())
}

/// Says whether another launch of this variant is worth its time.
fn launch(
    target: &Target,
    group: &Group,
    cases: &[&Case],
    sink: &mut dyn EventSink,
) -> Result<bool> {
    let ranks = &group.placement.groups()[0];
    sink.emit(RunEvent::Tracing { ranks: &ranks.to_string() });
    let files = sink.next_launch(Profiling::Off)?;
    let ask = || -> Result<bool, LaunchError> {
        let spec = LaunchSpec::traced(&target.plan, target.backend);
        let locations = target.machine.locations(ranks.iter());
        let (mut client, joined) = target.join(&spec, &[&locations], files)?;
        let need = cases.iter().map(|case| case.key.workload().arena_bytes()).max();
        client.allocate(need.unwrap_or_default())?;
        let (mut measurer, mut has_told) =
            (Measurer::new(client, target, joined, Duration::ZERO), false);
        for case in cases {
            let items = work_items(&mut measurer, case)?.swap_remove(0);
            has_told |= !items.is_empty();
            sink.emit(RunEvent::Chosen(case.id, items));
        }
        // The timed launches report a fault at shutdown.
        let _ = measurer.client.close();
        Ok(has_told)
    };
    match ask() {
        Ok(has_told) => Ok(has_told),
        Err(error) if error.is_interrupt() => Err(Error::Interrupted),
        Err(error) => {
            let warning =
                format!("some algorithms are not recorded: an untimed launch failed: {error}");
            sink.emit(RunEvent::Warning(warning));
            Ok(false)
        }
    }
}

fn traceable(target: &Target, case: &Case) -> Option<Traceable> {
    backend::named(target.backend)?.traceable(&case.key)
}
