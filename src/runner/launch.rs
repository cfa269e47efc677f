//! One launch: new workers join, allocate, and measure as many sessions as they can.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::events::{LaunchFiles, Profiling, RunEvent};
use super::kernel::KernelSessions;
use super::measure::{self, Measurer};
use super::monitor::LaunchMonitor;
use super::results::{CaseError, RoundResults};
use super::retake::{CpuUse, Retakes};
use super::soak;
use super::target::Target;
use super::{choices, used};
use crate::error::{Error, Result};
use crate::matrix::Machine;
use crate::model::{BackendKind, Status, units};
use crate::protocol::{LaunchError, LaunchErrorKind};

pub enum LaunchEnd {
    /// Cases may still be open, if there was no memory for the largest.
    Closed,
    /// No case has failed.
    NeverStarted(LaunchError),
    /// The cases that were being measured have failed.
    Failed(LaunchError),
}

/// Saves all results before it returns. An error is one that ends the run.
pub fn run(target: &Target, results: &mut RoundResults) -> Result<LaunchEnd> {
    let is_profiled = results.sessions().iter().any(|session| session.profiled.is_some());
    let keep = target.plan.keep_profiles;
    let files =
        results.next_launch(if is_profiled { Profiling::On { keep } } else { Profiling::Off })?;
    let (number, mut monitor) = (files.number, LaunchMonitor::new(files.number));
    let end = match start(target, results, files) {
        Ok(None) => LaunchEnd::Closed,
        Ok(Some(measurer)) => {
            let end = measure(target, measurer, &mut monitor, results, number)?;
            monitor.report(target, results);
            end
        }
        Err(error) => {
            results.fail(&[], &error);
            LaunchEnd::NeverStarted(error)
        }
    };
    results.save()?;
    match &end {
        LaunchEnd::NeverStarted(error) | LaunchEnd::Failed(error) if error.is_interrupt() => {
            Err(Error::Interrupted)
        }
        _ => Ok(end),
    }
}

/// Workers that have joined and hold an arena for every open case, after skipping the cases for
/// which there is no memory. `None` if there is nothing for these workers to do.
fn start<'a>(
    target: &'a Target,
    results: &mut RoundResults,
    files: LaunchFiles,
) -> Result<Option<Measurer<'a>>, LaunchError> {
    let began = Instant::now();
    let (mut client, joined) = target.join(&target.spec(), &results.communicators(), files)?;
    let overhead = began.elapsed() / results.open().len().max(1) as u32;
    let (free, mut by_need) = (joined.free_bytes, BTreeMap::<u64, Vec<usize>>::new());
    for case in results.open() {
        let sets = measure::buffer_sets(results.case(case), &joined);
        let need = results.case(case).key.workload().all_sets(sets).arena_bytes();
        by_need.entry(need).or_default().push(case);
    }
    for (need, cases) in by_need.extract_if(.., |&need, _| need > free) {
        results.close_without_figures(
            &cases,
            Status::Skipped,
            &Machine::short_of_memory(need, free),
        );
    }
    let Some((need, largest)) = by_need.pop_last() else { return Ok(None) };
    match client.allocate(need) {
        Err(error) if error.kind == LaunchErrorKind::OutOfMemory => {
            let [need, free] = [need, free].map(units::rough_size);
            let reason = format!(
                "needs {need} of memory on each rank, which was refused though {free} seemed free: {error}"
            );
            results.close_without_figures(&largest, Status::Skipped, &reason);
            Ok(None)
        }
        allocated => allocated.map(|()| Some(Measurer::new(client, target, joined, overhead))),
    }
}

fn measure(
    target: &Target,
    mut measurer: Measurer,
    monitor: &mut LaunchMonitor,
    results: &mut RoundResults,
    number: u32,
) -> Result<LaunchEnd> {
    let timed = BTreeSet::from_iter(results.open());
    let mut kernel = KernelSessions::default();
    let mut retakes = Retakes::new(cpu_use(target, results));
    if let Err(error) = monitor.begin(target, &mut measurer.client, results) {
        return Ok(fail_between_cases(results, error, kernel, measurer, number));
    }
    if let Some(duration) = target.plan.soak {
        let ended = soak::run(target, duration, &mut measurer, results, number)?;
        if let Err(error) = ended {
            return Ok(fail(results, error, kernel, measurer));
        }
    }
    let (sessions, mut has_last_reading) = (results.sessions(), false);
    for (place, session) in sessions.iter().enumerate() {
        let measured = match session.profiled {
            Some(profiled) => {
                kernel.add(session, profiled, &mut measurer, results).and_then(|()| {
                    // Otherwise its records wait for an export at the end of the launch.
                    let is_closed = results.open_in(session).is_empty();
                    if is_closed { record_load(&mut measurer, results) } else { Ok(()) }
                })
            }
            None => {
                let cases = results.open_in(session);
                cases.iter().try_for_each(|&case| {
                    let ends_session = cases.last() == Some(&case);
                    let sampled = results.unless_wrong(case, |case| {
                        let sampled = retakes.measure(&mut measurer, case)?;
                        // A reading repeats the case, so a crash or a hang in it is the case's.
                        if ends_session && place + 1 == sessions.len() {
                            monitor.read(&mut measurer.client)?;
                            has_last_reading = true;
                        } else if ends_session {
                            monitor.after_session(&mut measurer.client)?;
                        }
                        Ok(sampled)
                    })?;
                    sampled.inspect(|it| results.close_sampled(case, session.number, it));
                    Ok(())
                })
            }
        };
        if let Some(by_rank) = measurer.newly_used() {
            used::report(target, results, by_rank);
        }
        if let Err(error) = measured {
            return Ok(fail(results, error, kernel, measurer));
        }
        results.save()?;
    }
    let is_closed = results.open().is_empty();
    let finished = kernel.finish(&mut measurer, results);
    let finished = finished
        .and_then(|()| if is_closed { Ok(()) } else { record_load(&mut measurer, results) });
    if let Some(by_rank) = measurer.newly_used() {
        used::report(target, results, by_rank);
    }
    if let Err(error) = finished {
        return Ok(fail(results, error, kernel, measurer));
    }
    results.save()?;
    let read = if has_last_reading { Ok(()) } else { monitor.read(&mut measurer.client) };
    let untimed = read.and_then(|()| choices::after_timing(target, &timed, &mut measurer, results));
    if let Err(error) = untimed {
        return Ok(fail_between_cases(results, error, kernel, measurer, number));
    }
    let (client, may_overlap) = (Box::new(measurer.client), target.cluster.overlaps_launches());
    results.emit(RunEvent::Closing { number, client, may_overlap });
    Ok(LaunchEnd::Closed)
}

fn cpu_use(target: &Target, results: &RoundResults) -> CpuUse {
    match target.backend {
        BackendKind::Host | BackendKind::Mpi => {
            let crowding = target.machine.crowding(&results.communicators().concat());
            if crowding == 1 { CpuUse::OneEach } else { CpuUse::Shared }
        }
        _ => CpuUse::Queueing,
    }
}

/// For the cases of kernel mode, which are closed together.
fn record_load(measurer: &mut Measurer, results: &mut RoundResults) -> Result<(), CaseError> {
    let load = measurer.client.machine_load();
    results.emit(RunEvent::Load(load.map_err(|error| CaseError { cases: Vec::new(), error })?));
    Ok(())
}

/// No case has the blame, so a warning keeps the error.
fn fail_between_cases(
    results: &mut RoundResults,
    error: LaunchError,
    kernel: KernelSessions,
    measurer: Measurer,
    number: u32,
) -> LaunchEnd {
    if !error.is_interrupt() {
        results.emit(RunEvent::Warning(format!("launch {number}: {error}")));
    }
    fail(results, CaseError { cases: Vec::new(), error }, kernel, measurer)
}

fn fail(
    results: &mut RoundResults,
    CaseError { mut cases, error }: CaseError,
    kernel: KernelSessions,
    measurer: Measurer,
) -> LaunchEnd {
    if let (LaunchErrorKind::Declined, Some(&first)) = (error.kind, cases.first()) {
        cases = results.open();
        cases.retain(|&case| results.case(case).key.buffers == results.case(first).key.buffers);
        results.note_progress();
    }
    kernel.finish_after(&error, measurer, results);
    if !error.is_interrupt() {
        results.fail(&cases, &error);
    }
    LaunchEnd::Failed(error)
}
