//! One launch: fresh workers for a group, and as many of its sessions as they get through.

use std::collections::BTreeMap;

use super::Target;
use super::join::{Joined, Profiles, join};
use super::kernel::Profiling;
use super::measure::Bench;
use super::tracker::CaseTracker;
use crate::error::Result;
use crate::matrix::Machine;
use crate::model::{Status, units};
use crate::plan::Plan;
use crate::process::LaunchLog;
use crate::protocol::LaunchError;
use crate::protocol::LaunchSpec;
use crate::protocol::wire::Action;
use crate::ranks::RankClient;

/// A setback that ends the launch, and the cases that were being worked on.
pub struct Blame {
    pub cases: Vec<usize>,
    pub error: LaunchError,
}

pub type Blamed<T> = std::result::Result<T, Blame>;

pub enum Ending {
    /// No case is to blame for this one.
    NeverStarted(LaunchError),
    Broke(Blame),
    /// Cases may be left, if the largest had to make way for them.
    Closed,
}

/// An error is one that ends the run, such as a full disk.
pub fn run(plan: &Plan, target: &Target, tracker: &mut CaseTracker) -> Result<Ending> {
    let number = tracker.writer.next_launch();
    (tracker.launch, tracker.progressed) = (Some(number), false);
    let log = LaunchLog::of(tracker.writer, number);
    let is_profiled = tracker.sessions().iter().any(|session| session.profiled.is_some());
    let profiles =
        if is_profiled { Profiles::new(plan, tracker.writer, number)? } else { Profiles::None };
    let mut bench = match start(plan, target, tracker, &profiles, log) {
        Ok(Some(client)) => Bench::new(client, plan),
        Ok(None) => return Ok(Ending::Closed),
        Err(error) => return Ok(Ending::NeverStarted(error)),
    };
    let mut profiling = Profiling::new();
    for session in tracker.sessions() {
        let done = match session.profiled {
            Some(profiled) => profiling.add(session, profiled, &mut bench, tracker),
            None => tracker.open(session).try_for_each(|case| {
                if let Some(sampled) = tracker.unless_wrong(case, |case| bench.measure(case))? {
                    tracker.enter_sampled(case, session.number, sampled);
                }
                Ok(())
            }),
        };
        if let Err(blame) = done {
            return Ok(Ending::Broke(blame));
        }
        tracker.save()?;
    }
    if let Err(blame) = profiling.settle(&mut bench, tracker) {
        return Ok(Ending::Broke(blame));
    }
    tracker.save()?;
    match bench.client.close(plan.timeout) {
        Ok(()) | Err(LaunchError::Interrupted) => {}
        Err(error) => {
            let warning =
                format!("launch {number}: {error}; its results were saved before and stand");
            tracker.observer.warning(&warning);
            tracker.writer.warn(warning);
        }
    }
    Ok(Ending::Closed)
}

/// Workers that have joined and hold an arena for every open case, after skipping those for which
/// there is no memory. `None` if there is nothing for these workers to do.
fn start(
    plan: &Plan,
    target: &Target,
    tracker: &mut CaseTracker,
    profiles: &Profiles,
    log: LaunchLog,
) -> std::result::Result<Option<RankClient>, LaunchError> {
    let spec = LaunchSpec::new(plan, target.setup.backend);
    let Joined { mut client, room, gated } =
        join(plan, target, &spec, &Vec::from_iter(tracker.groups()), profiles, log)?;
    tracker.gated = gated;
    let mut by_need = BTreeMap::<u64, Vec<usize>>::new();
    for case in tracker.all_open() {
        match tracker.case(case).key.workload().arena_bytes() {
            need if need > room => tracker.enter_without_figures(
                case,
                Status::Skipped,
                &Machine::short_of_memory(need, room),
            ),
            need => by_need.entry(need).or_default().push(case),
        }
    }
    let Some((need, largest)) = by_need.pop_last() else { return Ok(None) };
    match client.step("allocation", Action::Alloc(need), plan.init_timeout) {
        Err(LaunchError::OutOfMemory(cause)) => {
            let [need, room] = [need, room].map(units::rough_size);
            let reason = format!(
                "needs {need} of memory on each rank, which was refused though {room} seemed free: {cause}"
            );
            largest
                .into_iter()
                .for_each(|case| tracker.enter_without_figures(case, Status::Skipped, &reason));
            tracker.note_progress();
            Ok(None)
        }
        allocated => allocated.map(|_| Some(client)),
    }
}
