//! All that one group has shown in a soak, and its rows and record.

use std::collections::BTreeMap;

use super::stall_log::StallLog;
use super::times::CaseTimes;
use crate::analysis::soak::find_stalls;
use crate::analysis::stats;
use crate::matrix::{Case, RankLocation};
use crate::model::units::stored;
use crate::model::{
    Outcome, ReplicateRow, SampleRow, SlowCall, SoakCycle, SoakRecord, SoakStall, SoakedCase,
    StallBlame, Status, WrongCall, text,
};
use crate::protocol::wire::SoakBlock;
use crate::runner::rows::RowBuilder;

/// After so many wrong calls a case has shown enough. A group lists as many.
const MOST_WRONG_CALLS: u64 = 100;
/// For `raw_measurements.csv`. When there are more, every second one is dropped.
const MOST_KEPT_SAMPLES: usize = 256;

/// How much each group of a launch may keep.
#[derive(Clone, Copy)]
pub struct SoakRoom {
    pub stalls: usize,
    pub window_width_s: f64,
}

/// The replies of a group's ranks to one request.
pub struct GroupBlock<'a> {
    pub ranks: &'a [SoakBlock],
    pub sent_s: f64,
    /// The calls in one cycle.
    pub sets: u32,
    /// The calls of a warm-up are checked, but their times are not kept.
    pub is_warm_up: bool,
}

/// Every rank's time for one call, and the longest that a host took to queue it.
struct KeptSample {
    total_us: Vec<f32>,
    host_us: f64,
}

struct CaseTally<'a> {
    case: &'a Case,
    calls: u64,
    wrong_calls: u64,
    times: CaseTimes,
    timed_cycles: u64,
    /// Every `stride`th of those.
    kept: Vec<KeptSample>,
    stride: u64,
}

pub struct SoakingGroup<'a> {
    /// Of one communicator after another.
    locations: Vec<RankLocation>,
    cases: Vec<CaseTally<'a>>,
    stalls: StallLog,
    wrong_calls: Vec<WrongCall>,
}

impl<'a> SoakingGroup<'a> {
    pub fn new(locations: Vec<RankLocation>, cases: Vec<&'a Case>, room: SoakRoom) -> Self {
        let cases = cases.into_iter().map(|case| CaseTally {
            case,
            calls: 0,
            wrong_calls: 0,
            times: CaseTimes::new(room.window_width_s),
            timed_cycles: 0,
            kept: Vec::new(),
            stride: 1,
        });
        let (stalls, wrong_calls) = (StallLog::new(room.stalls), Vec::new());
        Self { locations, cases: cases.collect(), stalls, wrong_calls }
    }

    pub fn has_shown_enough(&self, case: usize) -> bool {
        self.cases[case].wrong_calls >= MOST_WRONG_CALLS
    }

    /// Counts the calls that set a case up. `wrong` has the launch's wrong ranks, and why.
    pub fn add_setup(&mut self, case: usize, calls: u32, at_s: f64, wrong: Option<(&[u32], &str)>) {
        let call = self.cases[case].calls + 1;
        self.cases[case].calls += u64::from(calls);
        let Some((ranks, reason)) = wrong else { return };
        let own = self.locations.iter().map(|it| it.rank).filter(|rank| ranks.contains(rank));
        let ranks = Vec::from_iter(own);
        if !ranks.is_empty() {
            let (case_id, reason) = (self.cases[case].case.id, reason.into());
            self.add_wrong(case, WrongCall { at_s: stored(at_s), case_id, call, ranks, reason });
        }
    }

    fn add_wrong(&mut self, case: usize, call: WrongCall) {
        self.cases[case].wrong_calls += 1;
        if (self.wrong_calls.len() as u64) < MOST_WRONG_CALLS {
            self.wrong_calls.push(call);
        }
    }

    /// Returns the block's first wrong call.
    pub fn add(&mut self, case: usize, block: &GroupBlock) -> Option<WrongCall> {
        let first_wrong = self.add_wrong_calls(case, block);
        let tally = &mut self.cases[case];
        let units = f64::from(block.sets * tally.case.key.workload().units());
        let slowest = Vec::from_iter(block.indices().map(|index| block.slowest(index)));
        let timed = || slowest.iter().enumerate().filter(|_| !block.is_warm_up);
        for (index, (_, cycle)) in timed() {
            tally.times.add(block.at_s(cycle), f64::from(cycle.timed_us) / units);
            tally.keep(block, index);
        }
        let usual_us = tally.times.median_us().filter(|_| !block.is_warm_up).map(|us| us * units);
        let blamed = self.add_stalls(case, block, usual_us);
        let tally = &mut self.cases[case];
        for (index, (at, cycle)) in timed() {
            let (us, call) = (f64::from(cycle.timed_us) / units, tally.number(block, index));
            tally.times.offer(us, || SlowCall {
                at_s: stored(block.at_s(cycle)),
                call,
                duration_us: stored(us),
                slowest_rank: self.locations[*at].rank,
                blame: blamed.get(&(at / tally.case.key.num_devices as usize, index)).cloned(),
            });
        }
        tally.calls += slowest.len() as u64 * u64::from(block.sets);
        first_wrong
    }

    fn add_wrong_calls(&mut self, case: usize, block: &GroupBlock) -> Option<WrongCall> {
        let mut by_cycle = BTreeMap::<usize, Vec<_>>::new();
        for (own, location) in block.ranks.iter().zip(&self.locations) {
            for (index, element) in &own.wrong {
                by_cycle.entry(*index).or_default().push((location.rank, element));
            }
        }
        let mut first = None;
        for (index, wrong) in by_cycle {
            let (tally, (rank, element)) = (&self.cases[case], wrong[0]);
            let (call, at_s) = (tally.number(block, index), block.at_s(block.slowest(index).1));
            let which = if block.sets > 1 { "the batch from call" } else { "call" };
            let mut reason = format!(
                "wrong result in {which} {call} of the soak, after {at_s:.1} s, on rank {rank} at {element}"
            );
            if wrong.len() > 1 {
                reason += &format!("; also on {}", text::count(wrong.len() - 1, "other rank"));
            }
            let ranks = wrong.iter().map(|(rank, _)| *rank).collect();
            let call =
                WrongCall { at_s: stored(at_s), case_id: tally.case.id, call, ranks, reason };
            first.get_or_insert_with(|| call.clone());
            self.add_wrong(case, call);
        }
        first
    }

    /// Returns the blame for each communicator and cycle that was part of a stall.
    fn add_stalls(
        &mut self,
        case: usize,
        block: &GroupBlock,
        usual_us: Option<f64>,
    ) -> BTreeMap<(usize, usize), StallBlame> {
        let (tally, mut blamed) = (&self.cases[case], BTreeMap::new());
        let size = tally.case.key.num_devices as usize;
        let calls = f64::from(block.sets * tally.case.key.workload().units());
        let communicators = block.ranks.chunks(size).zip(self.locations.chunks(size));
        for (communicator, (ranks, locations)) in communicators.enumerate() {
            let cycles = Vec::from_iter(ranks.iter().map(|own| &own.cycles[..]));
            for found in find_stalls(&cycles, usual_us, calls) {
                let named = || found.ranks.iter().map(|&at| locations[at]);
                let node = named().next().map(|first| first.node);
                let mut ranks = Vec::from_iter(named().map(|it| it.rank));
                ranks.sort_unstable();
                let blame = StallBlame {
                    cause: found.cause,
                    ranks,
                    node: node.filter(|&node| named().all(|it| it.node == node)),
                };
                let first = found.cycles.start;
                let end_s = cycles.iter().map(|own| block.at_s(&own[first])).fold(0.0, f64::max);
                blamed.extend(found.cycles.map(|index| ((communicator, index), blame.clone())));
                self.stalls.add(SoakStall {
                    at_s: stored((end_s - found.lost_us / 1e6).max(0.0)),
                    case_id: tally.case.id,
                    call: tally.number(block, first),
                    lost_us: stored(found.lost_us),
                    blame,
                });
            }
        }
        blamed
    }

    /// `blank` has what is known of the launch.
    pub fn record(&self, blank: SoakRecord) -> SoakRecord {
        let cases = self.cases.iter().filter(|tally| tally.calls > 0).map(|tally| SoakedCase {
            case_id: tally.case.id,
            calls: tally.calls,
            wrong_calls: tally.wrong_calls,
            times: tally.times.figures(),
            slowest_calls: tally.times.slowest.clone(),
            histogram: tally.times.histogram(),
            windows: tally.times.windows(),
        });
        SoakRecord {
            first_wrong_calls: self.wrong_calls.clone(),
            stall_counts: self.stalls.counts(),
            longest_stalls: self.stalls.longest.clone(),
            first_stalls: self.stalls.first.clone(),
            cases: cases.collect(),
            ..blank
        }
    }

    /// The rows of a case that was never wrong. `finish` adds what the launch knows.
    pub fn outcome(
        &self,
        case: usize,
        rows: &RowBuilder,
        session: u32,
        finish: impl FnOnce(ReplicateRow) -> ReplicateRow,
    ) -> Outcome {
        let CaseTally { case, calls, times, kept, .. } = &self.cases[case];
        let units = f64::from(case.key.workload().units());
        let samples = kept.iter().zip(1..).map(|(sample, number)| {
            let ranks = || sample.total_us.iter().map(|&us| f64::from(us)).zip(&self.locations);
            let (us, slowest) =
                ranks().min_by(|a, b| b.0.total_cmp(&a.0)).expect("a group has a rank");
            SampleRow {
                host_us: Some(stored(sample.host_us)),
                slowest_rank: Some(slowest.rank),
                fastest_us: Some(stored(ranks().fold(us, |least, it| least.min(it.0)) / units)),
                ..rows.sample(session, number, us)
            }
        });
        let times = times.figures().expect("every case is timed before the soak ends");
        let row = finish(ReplicateRow {
            verified: true,
            samples: kept.len() as u32,
            median_us: Some(times.median_us),
            median_total_us: Some(stored(times.median_us * units)),
            median_host_us: stats::median(kept.iter().map(|sample| sample.host_us)).map(stored),
            min_us: Some(times.min_us),
            p95_us: Some(times.p95_us),
            p99_us: Some(times.p99_us),
            max_us: Some(times.max_us),
            total_calls: Some(*calls),
            verified_calls: Some(*calls),
            ..rows.blank(Status::Ok, String::new())
        });
        let times_of = |at: usize| kept.iter().map(|it| f64::from(it.total_us[at])).collect();
        rows.outcome(row, samples.collect(), times_of)
    }
}

impl CaseTally<'_> {
    /// That of the first call of a cycle, while its block is not yet counted.
    fn number(&self, block: &GroupBlock, index: usize) -> u64 {
        self.calls + index as u64 * u64::from(block.sets) + 1
    }

    fn keep(&mut self, block: &GroupBlock, index: usize) {
        if self.kept.len() == MOST_KEPT_SAMPLES {
            self.kept = std::mem::take(&mut self.kept).into_iter().step_by(2).collect();
            self.stride *= 2;
        }
        if self.timed_cycles.is_multiple_of(self.stride) {
            let (cycles, sets) =
                (block.ranks.iter().map(|own| own.cycles[index]), block.sets as f32);
            self.kept.push(KeptSample {
                total_us: cycles.clone().map(|cycle| cycle.timed_us / sets).collect(),
                host_us: cycles.map(|cycle| cycle.host_us / sets).fold(0.0, f32::max).into(),
            });
        }
        self.timed_cycles += 1;
    }
}

impl GroupBlock<'_> {
    fn indices(&self) -> std::ops::Range<usize> {
        0..self.ranks[0].cycles.len()
    }

    /// The index of the rank whose call took longest, and its cycle.
    fn slowest(&self, index: usize) -> (usize, &SoakCycle) {
        let ranks = self.ranks.iter().map(|own| &own.cycles[index]).enumerate();
        ranks.min_by(|a, b| b.1.timed_us.total_cmp(&a.1.timed_us)).expect("a group has a rank")
    }

    fn at_s(&self, cycle: &SoakCycle) -> f64 {
        self.sent_s + f64::from(cycle.ended_us) / 1e6
    }
}
