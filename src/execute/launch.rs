//! One launch: fresh workers for a group, and as many of its sessions as they get through.

use std::collections::BTreeMap;

use super::Fitted;
use super::brief::Brief;
use super::crew::Crew;
use super::join::{Joined, Profiles, join};
use super::kernel::Profiling;
use super::ledger::Ledger;
use super::log::Log;
use super::measure::Bench;
use super::setback::Setback;
use crate::error::Result;
use crate::matrix::Machine;
use crate::model::{Status, units};
use crate::plan::Plan;
use crate::worker::wire::Request;

/// A setback that ends the launch, and the cases that were being worked on.
pub struct Blame {
    pub cases: Vec<usize>,
    pub setback: Setback,
}

pub type Blamed<T> = std::result::Result<T, Blame>;

pub enum Ending {
    /// No case is to blame for this one.
    NeverStarted(Setback),
    Broke(Blame),
    /// Cases may be left, if the largest had to make way for them.
    Closed,
}

/// An error is one that ends the run, such as a full disk.
pub fn run(plan: &Plan, fitted: &Fitted, ledger: &mut Ledger) -> Result<Ending> {
    let number = ledger.writer.next_launch();
    (ledger.launch, ledger.progressed) = (Some(number), false);
    let log = Log::of(ledger.writer, number);
    let is_profiled = ledger.sessions().iter().any(|session| session.profiled.is_some());
    let profiles =
        if is_profiled { Profiles::new(plan, ledger.writer, number)? } else { Profiles::None };
    let mut bench = match start(plan, fitted, ledger, &profiles, log) {
        Ok(Some(crew)) => Bench::new(crew, plan),
        Ok(None) => return Ok(Ending::Closed),
        Err(setback) => return Ok(Ending::NeverStarted(setback)),
    };
    let mut profiling = Profiling::new();
    for session in ledger.sessions() {
        let done = match session.profiled {
            Some(profiled) => profiling.add(session, profiled, &mut bench, ledger),
            None => ledger.open(session).try_for_each(|case| {
                if let Some(sampled) = ledger.unless_wrong(case, |case| bench.measure(case))? {
                    ledger.enter_sampled(case, session.number, sampled);
                }
                Ok(())
            }),
        };
        if let Err(blame) = done {
            return Ok(Ending::Broke(blame));
        }
        ledger.save()?;
    }
    if let Err(blame) = profiling.settle(&mut bench, ledger) {
        return Ok(Ending::Broke(blame));
    }
    ledger.save()?;
    match bench.crew.close(plan.timeout) {
        Ok(()) | Err(Setback::Interrupted) => {}
        Err(setback) => {
            let warning =
                format!("launch {number}: {setback}; its results were saved before and stand");
            ledger.observer.warning(&warning);
            ledger.writer.warn(warning);
        }
    }
    Ok(Ending::Closed)
}

/// Workers that have joined and hold an arena for every open case, after skipping those for which
/// there is no memory. `None` if there is nothing for these workers to do.
fn start(
    plan: &Plan,
    fitted: &Fitted,
    ledger: &mut Ledger,
    profiles: &Profiles,
    log: Log,
) -> std::result::Result<Option<Crew>, Setback> {
    let brief = Brief::new(plan, fitted.setup.backend);
    let Joined { mut crew, room, gated } =
        join(plan, fitted, &brief, &Vec::from_iter(ledger.groups()), profiles, log)?;
    ledger.gated = gated;
    let mut by_need = BTreeMap::<u64, Vec<usize>>::new();
    for case in ledger.all_open() {
        match ledger.case(case).key.workload().arena_bytes() {
            need if need > room => ledger.enter_without_figures(
                case,
                Status::Skipped,
                &Machine::short_of_memory(need, room),
            ),
            need => by_need.entry(need).or_default().push(case),
        }
    }
    let Some((need, largest)) = by_need.pop_last() else { return Ok(None) };
    match crew.step("allocation", Request::Alloc(need), plan.init_timeout) {
        Err(Setback::OutOfMemory(cause)) => {
            let [need, room] = [need, room].map(units::rough_size);
            let reason = format!(
                "needs {need} of memory on each rank, which was refused though {room} seemed free: {cause}"
            );
            largest
                .into_iter()
                .for_each(|case| ledger.enter_without_figures(case, Status::Skipped, &reason));
            ledger.note_progress();
            Ok(None)
        }
        allocated => allocated.map(|_| Some(crew)),
    }
}
