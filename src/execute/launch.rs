//! One launch: fresh workers for a group, and as many of its sessions as they get through.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Fitted;
use super::crew::Crew;
use super::kernel::Profiling;
use super::ledger::Ledger;
use super::log::Log;
use super::measure::Bench;
use super::setback::Setback;
use crate::backend::{self, Seat, Setup};
use crate::error::{Error, Result};
use crate::matrix::{Berth, Group, Machine};
use crate::model::{Status, units};
use crate::plan::Plan;
use crate::store::Writer;
use crate::worker::wire::{Reply, Request};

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

/// Where a launch's profiler writes.
pub enum ProfileFolder {
    Kept(PathBuf),
    Scratch(tempfile::TempDir),
}

impl ProfileFolder {
    pub fn new(plan: &Plan, writer: &Writer, launch: u32) -> Result<Self> {
        if plan.keep_profiles {
            return writer.profile_folder(launch).map(Self::Kept);
        }
        let made = tempfile::Builder::new().prefix("collplan-").tempdir();
        made.map(Self::Scratch).map_err(|error| Error::writing(&std::env::temp_dir(), error))
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Kept(path) => path,
            Self::Scratch(folder) => folder.path(),
        }
    }
}

/// An error is one that ends the run, such as a full disk.
pub fn run(plan: &Plan, fitted: &Fitted, group: &Group, ledger: &mut Ledger) -> Result<Ending> {
    let number = ledger.writer.next_launch();
    (ledger.launch, ledger.progressed) = (Some(number), false);
    let log = Log::new(Some(ledger.writer.log_path(number)));
    // Declared before the workers, so that it is removed after they have stopped writing to it.
    let is_profiled = group.sessions.iter().any(|session| session.profiled.is_some());
    let folder =
        is_profiled.then(|| ProfileFolder::new(plan, ledger.writer, number)).transpose()?;
    let mut bench = match start(plan, fitted, ledger, log) {
        Ok(Some(crew)) => Bench::new(crew, plan),
        Ok(None) => return Ok(Ending::Closed),
        Err(setback) => return Ok(Ending::NeverStarted(setback)),
    };
    let mut profiling =
        Profiling::new(folder.as_ref().map(|made| made.path().into()).unwrap_or_default());
    for session in &group.sessions {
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
    log: Log,
) -> std::result::Result<Option<Crew>, Setback> {
    let (mut crew, room, gated) = join(plan, fitted, &fitted.setup, ledger.berths(), log)?;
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

/// Workers in one communicator, the memory that each of them can still have, and whether all can
/// hold their streams.
pub fn join(
    plan: &Plan,
    fitted: &Fitted,
    setup: &Setup,
    berths: &[Berth],
    log: Log,
) -> std::result::Result<(Crew, u64, bool), Setback> {
    const JOINING: &str = "start-up (joining the communicator)";
    let (ranks, crowding) = (berths.len() as u32, fitted.machine.crowding(berths));
    let seats = berths
        .iter()
        .zip(0..)
        .map(|(berth, rank)| (berth.rank, Seat { rank, ranks, device: berth.device, crowding }));
    let variables =
        |seat| backend::named(fitted.setup.backend).map(|backend| backend.rank_variables(seat));
    let mut crew = Crew::start(
        plan,
        seats.clone().map(|(name, seat)| (name, variables(seat).unwrap_or_default())).collect(),
        log,
    )?;

    let opening = seats.map(|(_, seat)| Request::Open(setup.clone(), seat));
    let Reply::Ticket(ticket) =
        crew.step_each("start-up (opening the device)", opening, plan.init_timeout)?.swap_remove(0)
    else {
        return Err(Setback::unexpected(JOINING));
    };
    let (mut room, mut all_gated) = (u64::MAX, true);
    for reply in crew.step(JOINING, Request::Join(ticket), plan.init_timeout)? {
        let Reply::Joined { free_bytes, gated } = reply else {
            return Err(Setback::unexpected(JOINING));
        };
        room = room.min(free_bytes);
        all_gated &= gated;
    }
    Ok((crew, room, all_gated))
}
