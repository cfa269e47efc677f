//! Finds the stalls in a block of a soak's calls, and the ranks that caused them.
//!
//! When one rank is held up the others wait, so a long time alone says nothing of a rank. A rank is
//! named only by a time in which it cannot have been waiting.

use std::ops::Range;

use crate::analysis::stalls::least_lost_us;
use crate::analysis::stats;
use crate::model::{SoakCycle, StallCause};

/// Outside the timed call the host does ordinary work, which a scheduler delays by milliseconds.
const LEAST_UNTIMED_LOST_US: f64 = 10_000.0;
/// Shorter gaps of the watching thread are too often its own.
const LEAST_PAUSE_US: f64 = 20_000.0;

#[derive(Debug, PartialEq)]
pub struct FoundStall {
    pub cycles: Range<usize>,
    pub lost_us: f64,
    pub cause: StallCause,
    /// Indices among the communicator's ranks.
    pub ranks: Vec<usize>,
}

/// One rank's cycles, and their medians.
struct RankCycles<'a> {
    cycles: &'a [SoakCycle],
    usual_own_us: f64,
    usual_whole_us: f64,
}

struct Block<'a> {
    ranks: Vec<RankCycles<'a>>,
    /// `None` while the case warms up, when only a pause is a stall.
    usual_timed_us: Option<f64>,
    /// In one cycle.
    calls: f64,
}

/// `ranks` has the same cycles of each rank of one communicator.
pub fn find_stalls(
    ranks: &[&[SoakCycle]],
    usual_timed_us: Option<f64>,
    calls: f64,
) -> Vec<FoundStall> {
    let count = ranks[0].len();
    let ranks = ranks.iter().map(|&cycles| {
        let median =
            |us: fn(&SoakCycle) -> f64| stats::median(cycles.iter().map(us)).unwrap_or(0.0);
        let (usual_own_us, usual_whole_us) = (median(|it| it.own_us.into()), median(whole_us));
        RankCycles { cycles, usual_own_us, usual_whole_us }
    });
    let block = Block { ranks: ranks.collect(), usual_timed_us, calls };
    let (mut found, mut at) = (Vec::new(), 0);
    while at < count {
        if block.has_stalled(at) {
            let end = at + 1 + usize::from(at + 1 < count && block.only_waits_for(at));
            found.extend(block.explain(at..end));
            at = end;
        } else {
            at += 1;
        }
    }
    found
}

fn whole_us(cycle: &SoakCycle) -> f64 {
    f64::from(cycle.own_us + cycle.shared_us)
}

fn most(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, f64::max)
}

impl RankCycles<'_> {
    fn sum(&self, cycles: &Range<usize>, us: impl Fn(&SoakCycle) -> f64) -> f64 {
        self.cycles[cycles.clone()].iter().map(|cycle| us(cycle).max(0.0)).sum()
    }
}

impl Block<'_> {
    fn timed_lost_us(&self, cycle: &SoakCycle) -> f64 {
        self.usual_timed_us.map_or(0.0, |usual| f64::from(cycle.timed_us) - usual)
    }

    fn is_call_slow(&self, at: usize) -> bool {
        let lost_us = most(self.ranks.iter().map(|rank| self.timed_lost_us(&rank.cycles[at])));
        self.usual_timed_us.is_some_and(|usual| lost_us >= least_lost_us(usual, self.calls))
    }

    /// Behind a gate, a slow host cannot make the timed call slow.
    fn is_device_slow(&self, at: usize) -> bool {
        self.is_call_slow(at) && self.ranks.iter().all(|rank| rank.cycles[at].gated)
    }

    fn has_stalled(&self, at: usize) -> bool {
        let is_held_up = |rank: &RankCycles| {
            let (cycle, usual_us) = (&rank.cycles[at], rank.usual_whole_us);
            let least_us = least_lost_us(usual_us, self.calls).max(LEAST_UNTIMED_LOST_US);
            f64::from(cycle.paused_us) >= LEAST_PAUSE_US
                || self.usual_timed_us.is_some() && whole_us(cycle) - usual_us >= least_us
        };
        self.is_call_slow(at) || self.ranks.iter().any(is_held_up)
    }

    /// That of the rank which lost most.
    fn lost_us(&self, cycles: Range<usize>) -> f64 {
        most(self.ranks.iter().map(|rank| {
            rank.sum(&cycles, |cycle| {
                let by_host = (whole_us(cycle) - rank.usual_whole_us).max(cycle.paused_us.into());
                by_host.max(self.timed_lost_us(cycle))
            })
        }))
    }

    /// Whether the next cycle is slow only because ranks that had finished this one waited there.
    fn only_waits_for(&self, at: usize) -> bool {
        let [first, second, both] =
            [at..at + 1, at + 1..at + 2, at..at + 2].map(|cycles| self.lost_us(cycles));
        self.has_stalled(at + 1) && !self.is_device_slow(at + 1) && both < first + second / 2.0
    }

    /// The shortest first. A pause is a stall of its own length, and what it leaves of the lost
    /// time is another if that is longer.
    fn explain(&self, cycles: Range<usize>) -> Vec<FoundStall> {
        let (first, lost_us) = (cycles.start, self.lost_us(cycles.clone()));
        let stall =
            |cause, ranks, lost_us| FoundStall { cycles: cycles.clone(), lost_us, cause, ranks };
        let those = |least_us: f64, us: fn(&RankCycles, &SoakCycle) -> f64| {
            let each = self.ranks.iter().map(|rank| rank.sum(&cycles, |cycle| us(rank, cycle)));
            Vec::from_iter(each.enumerate().filter(|&(_, us)| us >= least_us))
        };
        let indices = |ranks: &[(usize, f64)]| Vec::from_iter(ranks.iter().map(|&(at, _)| at));
        let unnamed = |lost_us: f64| match those(lost_us / 2.0, |_, it| it.cpu_wait_us.into())[..] {
            [] => stall(StallCause::Unknown, Vec::new(), lost_us),
            _ => stall(StallCause::CpuWait, Vec::new(), lost_us),
        };

        let mut paused = those(LEAST_PAUSE_US, |_, it| it.paused_us.into());
        if !paused.is_empty() {
            paused.sort_by(|a, b| a.1.total_cmp(&b.1));
            let together = paused.chunk_by(|a, b| b.1 < 2.0 * a.1);
            let mut all = Vec::from_iter(together.map(|ranks| {
                stall(StallCause::Paused, indices(ranks), most(ranks.iter().map(|it| it.1)))
            }));
            let paused_us: f64 = all.iter().map(|stall| stall.lost_us).sum();
            all.extend((lost_us > 2.0 * paused_us).then(|| unnamed(lost_us - paused_us)));
            return all;
        }
        let late = those(lost_us / 2.0, |rank, it| f64::from(it.own_us) - rank.usual_own_us);
        let timed_us = most(self.ranks.iter().map(|rank| self.timed_lost_us(&rank.cycles[first])));
        let without_cpu = indices(&those(lost_us / 2.0, |_, it| it.cpu_wait_us.into()));
        let on_host = |cause, ranks: Vec<usize>| {
            let is_explained = ranks.iter().all(|rank| without_cpu.binary_search(rank).is_ok());
            stall(if is_explained { StallCause::CpuWait } else { cause }, ranks, lost_us)
        };
        vec![match (self.alone_slow(first, timed_us), self.is_device_slow(first)) {
            (Some(rank), true) => stall(StallCause::SlowCall, vec![rank], timed_us),
            (None, true) => stall(StallCause::Unknown, Vec::new(), timed_us),
            _ if !late.is_empty() => on_host(StallCause::Late, indices(&late)),
            (Some(rank), _) if timed_us >= lost_us / 2.0 => {
                on_host(StallCause::SlowCall, vec![rank])
            }
            _ => unnamed(lost_us),
        }]
    }

    /// The rank whose call lost `lost_us` while every other rank got through the cycle. A rank that
    /// is held up just before its call measures a short one, so its whole cycle counts.
    fn alone_slow(&self, at: usize, lost_us: f64) -> Option<usize> {
        let usual_timed_us = self.usual_timed_us.filter(|_| self.is_call_slow(at))?;
        let is_gated = self.is_device_slow(at);
        let cpu_wait_us = most(self.ranks.iter().map(|rank| rank.cycles[at].cpu_wait_us.into()));
        let is_held_up = |&index: &usize| {
            let rank = &self.ranks[index];
            let cycle = &rank.cycles[at];
            let by_host = match is_gated {
                true => whole_us(cycle) - rank.usual_whole_us - cpu_wait_us,
                false => whole_us(cycle) - rank.usual_own_us - usual_timed_us,
            };
            by_host.max(self.timed_lost_us(cycle)) >= lost_us / 2.0
        };
        let mut held_up = (0..self.ranks.len()).filter(is_held_up);
        held_up.next().filter(|_| held_up.next().is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::StallCause::*;
    use super::*;

    const LONG: f32 = 200_000.0;

    type Change = fn(&mut SoakCycle);
    const IN_CALL: Change = |it| (it.timed_us, it.shared_us) = (LONG, LONG);
    const IN_ALIGNMENT: Change = |it| it.shared_us = LONG;
    const IN_OWN_WORK: Change = |it| it.own_us = LONG;
    const PAUSED: Change = |it| it.paused_us = LONG;
    const WITHOUT_CPU: Change = |it| it.cpu_wait_us = LONG;

    /// The stalls of two ranks, after each change to a rank's cycle.
    fn found(gated: bool, changes: &[(usize, usize, Change)]) -> Vec<(StallCause, Vec<usize>)> {
        let usual =
            SoakCycle { timed_us: 5.0, shared_us: 9.0, own_us: 3.0, gated, ..Default::default() };
        let mut ranks = [[usual; 9]; 2];
        changes.iter().for_each(|&(rank, cycle, change)| change(&mut ranks[rank][cycle]));
        let all = find_stalls(&[&ranks[0], &ranks[1]], Some(5.0), 1.0);
        assert!(all.iter().all(|stall| (stall.lost_us / f64::from(LONG) - 1.0).abs() < 0.01));
        all.into_iter().map(|stall| (stall.cause, stall.ranks)).collect()
    }

    #[test]
    fn a_paused_rank_is_named_wherever_it_stops_and_wherever_the_other_waits() {
        for gated in [false, true] {
            for stop in [IN_CALL, IN_ALIGNMENT, IN_OWN_WORK, |_: &mut SoakCycle| ()] {
                for (cycle, wait) in [(4, IN_CALL), (4, IN_ALIGNMENT), (5, IN_ALIGNMENT)] {
                    let waiting = [(0, cycle, wait), (0, cycle, WITHOUT_CPU)];
                    let changes = [[(1, 4, stop), (1, 4, PAUSED)], waiting].concat();
                    assert_eq!(found(gated, &changes), [(Paused, vec![1])]);
                }
            }
            assert_eq!(found(gated, &[(1, 0, PAUSED)]), [(Paused, vec![1])]);
        }
    }

    #[test]
    fn without_a_pause_a_rank_is_named_only_if_it_cannot_have_waited() {
        for (changes, cause, ranks) in [
            ([(1, 4, IN_OWN_WORK), (0, 5, IN_ALIGNMENT)], Late, vec![1]),
            ([(1, 4, IN_CALL), (0, 5, IN_ALIGNMENT)], SlowCall, vec![1]),
            ([(1, 4, IN_ALIGNMENT), (0, 4, IN_CALL)], Unknown, vec![]),
            ([(1, 4, IN_ALIGNMENT), (0, 4, IN_ALIGNMENT)], Unknown, vec![]),
            ([(1, 4, IN_CALL), (0, 4, IN_CALL)], Unknown, vec![]),
        ] {
            for gated in [false, true] {
                assert_eq!(found(gated, &changes), [(cause, ranks.clone())]);
            }
        }
        let yielding = [(1, 4, IN_CALL), (0, 4, IN_CALL), (0, 4, WITHOUT_CPU)];
        assert_eq!(found(false, &yielding), [(CpuWait, vec![])]);
        let late =
            [(1, 4, IN_OWN_WORK), (1, 4, WITHOUT_CPU), (0, 5, IN_ALIGNMENT), (0, 5, WITHOUT_CPU)];
        assert_eq!(found(false, &late), [(CpuWait, vec![1])]);
    }

    #[test]
    fn a_short_pause_is_not_blamed_for_a_long_stall() {
        let mut ranks = [[SoakCycle::default(); 5]; 2];
        (ranks[0][2].shared_us, ranks[1][2].shared_us) = (1e6, 1e6);
        (ranks[0][2].paused_us, ranks[1][2].paused_us) = (5e4, 2e5);
        let found = find_stalls(&[&ranks[0], &ranks[1]], Some(5.0), 1.0);
        let found = Vec::from_iter(found.into_iter().map(|it| (it.cause, it.ranks, it.lost_us)));
        assert_eq!(
            found,
            [(Paused, vec![0], 5e4), (Paused, vec![1], 2e5), (Unknown, vec![], 7.5e5)]
        );
    }

    #[test]
    fn slow_calls_in_a_row_are_each_a_stall_and_usual_ones_are_none() {
        let changes = [(0, 4, IN_CALL), (1, 4, IN_CALL), (0, 5, IN_CALL), (1, 5, IN_CALL)];
        assert_eq!(found(false, &changes).len(), 2);
        assert_eq!(found(false, &[(0, 4, |it| it.timed_us = 200.0)]), []);
    }
}
