//! Divides the coordinator's wall time among launches, cases and phases.
//!
//! Phases begin in several layers, so the thread has one stopwatch, as it has one debug log. The
//! coordinator only reads the clock between requests, so this cannot disturb a timing.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::model::{CaseId, RunPhase, TimeSpent};

thread_local! {
    static STOPWATCH: RefCell<Stopwatch> = RefCell::new(Stopwatch::new(Instant::now()));
}

/// What the time counts toward.
#[derive(Clone, Copy, Default)]
struct Activity {
    launch: Option<u32>,
    replicate: Option<u32>,
    case: Option<CaseId>,
    phase: Option<RunPhase>,
}

struct Stopwatch {
    started: Instant,
    activity: Activity,
    since: Instant,
    rows: BTreeMap<(Option<u32>, Option<CaseId>), TimeSpent>,
}

impl Stopwatch {
    fn new(now: Instant) -> Self {
        Self { started: now, activity: Activity::default(), since: now, rows: BTreeMap::new() }
    }

    /// Counts the time up to `now` toward the current activity.
    fn count(&mut self, now: Instant) {
        let Activity { launch, replicate, case: case_id, phase } = self.activity;
        let replicate = launch.and(replicate);
        let new = || TimeSpent { launch, replicate, case_id, ..TimeSpent::default() };
        let row = self.rows.entry((launch, case_id)).or_insert_with(new);
        let ms = (now - std::mem::replace(&mut self.since, now)).as_secs_f64() * 1e3;
        row.add(phase.unwrap_or(RunPhase::Other), ms);
    }
}

fn switch<T>(change: impl FnOnce(&mut Stopwatch) -> T) -> T {
    STOPWATCH.with_borrow_mut(|stopwatch| {
        stopwatch.count(Instant::now());
        change(stopwatch)
    })
}

/// Called when a command begins.
pub fn start() {
    STOPWATCH.set(Stopwatch::new(Instant::now()));
}

pub fn elapsed() -> Duration {
    STOPWATCH.with_borrow(|stopwatch| stopwatch.started.elapsed())
}

/// The phase ends when this is dropped.
#[must_use]
pub struct PhaseGuard {
    is_outermost: bool,
}

/// Begins a phase, unless one is running: the start of a probe's worker is part of probing.
pub fn enter(phase: RunPhase) -> PhaseGuard {
    switch(|Stopwatch { activity, .. }| {
        let is_outermost = activity.phase.is_none();
        activity.phase.get_or_insert(phase);
        PhaseGuard { is_outermost }
    })
}

impl Drop for PhaseGuard {
    fn drop(&mut self) {
        if self.is_outermost {
            switch(|stopwatch| stopwatch.activity.phase = None);
        }
    }
}

pub fn during<T>(phase: RunPhase, work: impl FnOnce() -> T) -> T {
    let _phase = enter(phase);
    work()
}

pub fn for_case<T>(case: CaseId, work: impl FnOnce() -> T) -> T {
    switch(|stopwatch| stopwatch.activity.case = Some(case));
    let value = work();
    switch(|stopwatch| stopwatch.activity.case = None);
    value
}

/// The launches that `work` starts are of this replicate. The last of them ends with it.
pub fn for_round<T>(replicate: u32, work: impl FnOnce() -> T) -> T {
    switch(|stopwatch| stopwatch.activity.replicate = Some(replicate));
    let value = work();
    switch(|Stopwatch { activity, .. }| (activity.replicate, activity.launch) = (None, None));
    value
}

/// Returns the time before it, as [`take`] does. The launch lasts until the next one. A launch
/// outside a round gets no row of its own.
pub fn begin_launch(number: u32) -> Vec<TimeSpent> {
    switch(|Stopwatch { activity, rows, .. }| {
        activity.launch = activity.replicate.and(Some(number));
        std::mem::take(rows).into_values().collect()
    })
}

/// All the time that has not been returned yet.
pub fn take() -> Vec<TimeSpent> {
    switch(|stopwatch| std::mem::take(&mut stopwatch.rows).into_values().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_outer_phase_takes_the_time_and_no_time_is_lost() {
        let pause = || std::thread::sleep(Duration::from_millis(2));
        start();
        during(RunPhase::Probing, || during(RunPhase::Starting, pause));
        let before = for_round(3, || {
            let before = begin_launch(7);
            during(RunPhase::Starting, pause);
            pause();
            before
        });
        let (least, rows, most) = (elapsed(), [before, take()].concat(), elapsed());
        let [outside, _, launch] = &rows[..] else { panic!("{rows:?}") };
        assert_eq!((outside.launch, outside.replicate, outside.starting_ms), (None, None, None));
        assert_eq!((launch.launch, launch.replicate), (Some(7), Some(3)));
        let paused = [outside.probing_ms, launch.starting_ms, launch.other_ms];
        assert!(paused.iter().all(|&ms| ms >= Some(1.99)), "{paused:?}");
        let [least, most] = [least, most].map(|time| time.as_secs_f64() * 1e3);
        assert!((least - 0.02..most + 0.02).contains(&rows.iter().map(TimeSpent::total_ms).sum()));
    }
}
