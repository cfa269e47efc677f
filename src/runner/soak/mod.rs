//! A launch that calls its cases in turn for a set time, and checks every call.

mod group;
mod stall_log;
mod times;

use std::time::{Duration, Instant};

use chrono::{DateTime, SubsecRound, Utc};

use self::group::{GroupBlock, SoakRoom, SoakingGroup};
use super::events::RunEvent;
use super::measure::{self, Measurer};
use super::results::{CaseError, RoundResults};
use super::target::Target;
use super::used;
use crate::error::Result;
use crate::matrix::Case;
use crate::model::units::{rough_time, stored};
use crate::model::{BenchMode, ReplicateRow, SoakRecord};
use crate::protocol::wire::SoakRequest;
use crate::protocol::{LaunchError, LaunchErrorKind};

/// For how long one case is called before the next. A short soak has shorter turns.
const LONGEST_TURN: Duration = Duration::from_millis(100);
const TURNS_OF_A_CASE: u32 = 20;
/// With fewer, one stall would move a block's median.
const LEAST_CYCLES: u32 = 3;
/// In the replies of all ranks to one request.
const MOST_CYCLES: usize = 50_000;
const SAVE_INTERVAL: Duration = Duration::from_secs(2);
/// On a slow disk, saving takes at most one part in this many of the time.
const SAVE_DIVISOR: u32 = 20;
/// What a launch keeps is shared among its groups and cases, within these bounds for each.
const STALLS: (usize, [usize; 2]) = (5000, [20, 300]);
const WINDOWS: (usize, [usize; 2]) = (10_000, [24, 120]);
/// Above those of the calls that `Measurer` verifies, so that no inputs come twice.
const FIRST_SALT: u64 = 1 << 40;

/// One case of the launch's first group, which stands for the same case of each.
struct SoakTurn<'a> {
    /// In the matrix.
    index: usize,
    case: &'a Case,
    session: u32,
    sets: u32,
    gated: bool,
    /// For the next request. `None` until the case is warm.
    cycles: Option<u32>,
    first_call_us: Option<f64>,
}

struct Soak<'a, 'r, 'm> {
    results: &'a mut RoundResults<'r>,
    measurer: &'a mut Measurer<'m>,
    launch: u32,
    duration: Duration,
    started: (Instant, DateTime<Utc>),
    turns: Vec<SoakTurn<'r>>,
    groups: Vec<SoakingGroup<'r>>,
    prepared: Option<usize>,
    salt: u64,
    next_save: Instant,
}

/// Closes the open cases, or returns the error that ended the launch. The outer error ends the run.
pub fn run(
    target: &Target,
    duration: Duration,
    measurer: &mut Measurer,
    results: &mut RoundResults,
    launch: u32,
) -> Result<Result<(), CaseError>> {
    let mut soak = Soak::new(duration, measurer, results, launch);
    let ended = soak.take_turns(target)?.and_then(|()| soak.close());
    let reason = ended.as_ref().err().map(|failure| failure.error.reason.clone());
    soak.save(ended.is_ok(), reason)?;
    Ok(ended)
}

fn share((all, [least, most]): (usize, [usize; 2]), parts: usize) -> usize {
    (all / parts).clamp(least, most)
}

impl<'a, 'r, 'm> Soak<'a, 'r, 'm> {
    fn new(
        duration: Duration,
        measurer: &'a mut Measurer<'m>,
        results: &'a mut RoundResults<'r>,
        launch: u32,
    ) -> Self {
        let sessions = results.sessions().iter();
        let all = sessions.flat_map(|it| it.cases.iter().map(|&case| (case, it.number)));
        let open = results.open();
        let mut all =
            Vec::from_iter(all.enumerate().filter(|(_, it)| open.binary_search(&it.0).is_ok()));
        // Another kind of buffers means another arena. The first case stays first.
        let first = results.case(all[0].1.0).key.buffers;
        all.sort_by_key(|&(_, (case, _))| {
            Some(results.case(case).key.buffers).filter(|&it| it != first)
        });
        let turns = all.iter().map(|&(_, (index, session))| {
            let (case, joined) = (results.case(index), &measurer.joined);
            let is_event = case.key.bench_mode == BenchMode::Event;
            let gated = is_event && joined.gated && case.key.workload().fits_behind_gate();
            let sets = measure::buffer_sets(case, joined);
            SoakTurn { index, case, session, sets, gated, cycles: None, first_call_us: None }
        });
        let turns = Vec::from_iter(turns);

        let (groups, locations) = (results.groups(), results.communicators().concat());
        let room = SoakRoom {
            stalls: share(STALLS, groups.len()),
            window_width_s: duration.as_secs_f64()
                / share(WINDOWS, groups.len() * all.len()) as f64,
        };
        let groups = groups.iter().zip(locations.chunks(locations.len() / groups.len()));
        let groups = groups.map(|(group, locations)| {
            let own = Vec::from_iter(group.cases());
            let cases = all.iter().map(|&(place, _)| results.case(own[place]));
            SoakingGroup::new(locations.into(), cases.collect(), room)
        });
        let (groups, now) = (groups.collect(), Instant::now());
        let started = (now, Utc::now().trunc_subsecs(3));
        let (prepared, salt, next_save) = (None, FIRST_SALT, now);
        Self {
            results,
            measurer,
            launch,
            duration,
            started,
            turns,
            groups,
            prepared,
            salt,
            next_save,
        }
    }

    fn elapsed_s(&self) -> f64 {
        self.started.0.elapsed().as_secs_f64()
    }

    /// Every case gets one turn, however short the time.
    fn take_turns(&mut self, target: &Target) -> Result<Result<(), CaseError>> {
        let mut active = Vec::from_iter(0..self.turns.len());
        while !active.is_empty() {
            for &turn in &active {
                let is_first = self.turns[turn].cycles.is_none();
                if !is_first && self.started.0.elapsed() >= self.duration {
                    return Ok(Ok(()));
                }
                if let Err(error) = self.take_turn(turn) {
                    return Ok(Err(self.blame(turn, error)));
                }
                if let Some(by_rank) = self.measurer.newly_used() {
                    used::report(target, self.results, by_rank);
                }
                if Instant::now() >= self.next_save {
                    self.save(false, None)?;
                }
            }
            active.retain(|&turn| !self.groups.iter().all(|group| group.has_shown_enough(turn)));
        }
        Ok(Ok(()))
    }

    /// A case that cannot run at all fails alone, and the others are launched again. Any later error
    /// may come from anything that the communicator did, and none of its cases has had its soak.
    fn blame(&mut self, turn: usize, mut error: LaunchError) -> CaseError {
        let SoakTurn { index, case, cycles, .. } = self.turns[turn];
        if cycles.is_none()
            || matches!(error.kind, LaunchErrorKind::Interrupted | LaunchErrorKind::Declined)
        {
            if turn > 0 {
                self.results.note_progress();
            }
            return CaseError { cases: vec![index], error };
        }
        let after = rough_time(self.elapsed_s() * 1e6);
        error.reason = format!("after {after} of the soak, in {}: {}", case.key, error.reason);
        CaseError { cases: self.results.open(), error }
    }

    fn take_turn(&mut self, turn: usize) -> Result<(), LaunchError> {
        if self.prepared.replace(turn) != Some(turn) {
            self.set_up(turn)?;
        }
        let cycles = match self.turns[turn].cycles {
            Some(cycles) => cycles,
            None => self.call(turn, LEAST_CYCLES)?,
        };
        self.call(turn, cycles).map(drop)
    }

    /// A case's first call may connect ranks, and a graph is captured between two calls.
    fn set_up(&mut self, turn: usize) -> Result<(), LaunchError> {
        let SoakTurn { case, cycles, .. } = self.turns[turn];
        self.measurer.client.begin(case.key.buffers)?;
        if cycles.is_none() || case.key.submit.is_graph() {
            self.verify(turn)?;
        }
        if case.key.submit.is_graph() {
            self.measurer.client.capture()?;
            self.verify(turn)?;
        }
        Ok(())
    }

    fn verify(&mut self, turn: usize) -> Result<(), LaunchError> {
        let SoakTurn { case, sets, .. } = self.turns[turn];
        let wrong = match self.measurer.verify(case, "while the soak sets the case up") {
            Ok(us) => {
                self.turns[turn].first_call_us.get_or_insert(stored(us));
                None
            }
            Err(error) if error.kind == LaunchErrorKind::Wrong => Some(error),
            Err(error) => return Err(error),
        };
        let (at_s, found) = (self.elapsed_s(), wrong.as_ref().map(|it| (&*it.ranks, &*it.reason)));
        self.groups.iter_mut().for_each(|group| group.add_setup(turn, sets, at_s, found));
        wrong.inspect(|error| self.fail_as_wrong(turn, error));
        Ok(())
    }

    /// The case fails at once, so that a kill cannot lose that. Its calls go on, to count the rest.
    fn fail_as_wrong(&mut self, turn: usize, error: &LaunchError) {
        let (index, open) =
            (self.turns[turn].index, self.results.open_groups(self.turns[turn].index));
        self.results.fail(&[index], error);
        self.results.note_progress();
        if self.results.open_groups(index) < open {
            self.next_save = Instant::now();
        }
    }

    /// Returns how many cycles fill a turn.
    fn call(&mut self, turn: usize, cycles: u32) -> Result<u32, LaunchError> {
        let SoakTurn { case, sets, gated, cycles: known, .. } = self.turns[turn];
        let (workload, mode, salt) = (case.key.workload(), case.key.bench_mode, self.salt);
        self.salt += u64::from(cycles);
        let sent_s = self.elapsed_s();
        let request = SoakRequest { workload, mode, sets, cycles, salt, gated };
        let blocks = self.measurer.client.soak(request)?;
        let cycle_s = (self.elapsed_s() - sent_s) / f64::from(cycles);
        let is_warm_up = known.is_none();
        for (at, ranks) in blocks.chunks(blocks.len() / self.groups.len()).enumerate() {
            let block = GroupBlock { ranks, sent_s, sets, is_warm_up };
            if let Some(wrong) = self.groups[at].add(turn, &block) {
                self.fail_as_wrong(
                    turn,
                    &LaunchErrorKind::Wrong.because(wrong.reason).on(wrong.ranks),
                );
            }
        }
        if is_warm_up {
            // A submission that does not fit behind the gate would wait for it in every call.
            let never_held = blocks.iter().any(|own| own.cycles.iter().all(|cycle| !cycle.gated));
            self.turns[turn].gated = !never_held;
        }
        let length = LONGEST_TURN.min(self.duration / TURNS_OF_A_CASE / self.turns.len() as u32);
        let fitting = (length.as_secs_f64() / cycle_s).min((MOST_CYCLES / blocks.len()) as f64);
        Ok(*self.turns[turn].cycles.insert((fitting as u32).max(LEAST_CYCLES)))
    }

    fn close(&mut self) -> Result<(), CaseError> {
        let load = self.measurer.client.machine_load();
        let load = load.map_err(|error| CaseError { cases: self.results.open(), error })?;
        for (place, turn) in self.turns.iter().enumerate() {
            self.results.close(turn.index, |rows, indices| {
                let group = &self.groups[indices.start / indices.len()];
                group.outcome(place, &rows, turn.session, |mut row| {
                    row.set_load(load);
                    ReplicateRow {
                        first_call_us: turn.first_call_us,
                        calls: Some(turn.sets),
                        warmup: Some(LEAST_CYCLES * turn.sets),
                        gated: (turn.case.key.bench_mode == BenchMode::Event).then_some(turn.gated),
                        ..row
                    }
                })
            });
        }
        Ok(())
    }

    fn save(&mut self, has_ended: bool, reason: Option<String>) -> Result<()> {
        let began = Instant::now();
        let complete = has_ended && began - self.started.0 >= self.duration;
        let all_wrong = (has_ended && !complete).then(|| "every case was wrong too often".into());
        let reason = reason.or(all_wrong);
        let records = self.groups.iter().zip(self.results.groups()).map(|(soaking, group)| {
            soaking.record(SoakRecord {
                variant: self.turns[0].case.key.variant.clone(),
                ranks: group.placement.to_string(),
                replicate: self.results.replicate(),
                launch: self.launch,
                started: self.started.1,
                planned_s: self.duration.as_secs_f64(),
                elapsed_s: stored(self.elapsed_s()),
                complete,
                reason: reason.clone(),
                ..SoakRecord::default()
            })
        });
        let records = records.collect();
        self.results.emit(RunEvent::Soaked(records));
        self.results.save()?;
        self.next_save = Instant::now() + SAVE_INTERVAL.max(began.elapsed() * SAVE_DIVISOR);
        Ok(())
    }
}
