//! Finds stalls that come at regular times among those that come at random.

use std::collections::BTreeMap;

use serde::Serialize;
use statrs::distribution::{Binomial, DiscreteCDF};

use crate::analysis::stats;
use crate::model::units::stored;
use crate::model::{SoakStall, StallCause};

/// A gap is regular within this share of the period.
const TOLERANCE: f64 = 0.05;
/// A stall may go unseen, so a gap may be up to this many periods.
const MOST_PERIODS: f64 = 3.0;
/// The chance that a gap between random stalls is regular.
const CHANCE_OF_REGULAR: f64 = 0.06;
/// For each set of stalls that is tried. Five stalls with four regular gaps are just below it.
const MOST_CHANCE: f64 = 2.5e-4;
/// Stalls this close together are one event.
const BURST_S: f64 = 0.02;

#[derive(Clone, Debug, Serialize)]
pub struct StallPeriod {
    pub period_s: f64,
    /// The stalls that show it, and the time that each typically lost.
    pub stalls: usize,
    pub median_lost_us: f64,
    /// Set if all of them have the same.
    pub cause: Option<StallCause>,
    pub rank: Option<u32>,
}

impl StallPeriod {
    /// Tries the longest few of each list, then ever more, and the same for each cause and rank.
    pub fn find(lists: [&[SoakStall]; 2]) -> Option<Self> {
        let mut sets = Vec::new();
        for list in lists {
            let mut alike = BTreeMap::<_, Vec<_>>::new();
            for stall in list {
                alike.entry((stall.blame.cause, stall.blame.only_rank())).or_default().push(stall);
            }
            sets.extend(alike.into_values().chain([list.iter().collect()]));
        }
        sets.iter_mut().for_each(|set| set.sort_by(|a, b| b.lost_us.total_cmp(&a.lost_us)));
        let tried = sets.iter().flat_map(|set| cuts(set).filter_map(|n| Self::of(&set[..n])));
        let best = tried.min_by(|a, b| a.0.total_cmp(&b.0).then(b.1.stalls.cmp(&a.1.stalls)));
        best.map(|(_, period)| period)
    }

    /// With the chance that random stalls would be as regular.
    fn of(stalls: &[&SoakStall]) -> Option<(f64, Self)> {
        let mut stalls = stalls.to_vec();
        stalls.sort_by(|a, b| a.at_s.total_cmp(&b.at_s));
        let joined = |a: &&SoakStall, b: &&SoakStall| b.at_s - a.at_s < a.lost_us / 1e6 + BURST_S;
        let events = Vec::from_iter(stalls.chunk_by(joined).map(|burst| burst[0]));
        let gaps = || events.windows(2).map(|pair| (pair[1].at_s - pair[0].at_s, pair));
        let period_s = stats::median(gaps().map(|(gap, _)| gap))?;
        let regular = Vec::from_iter(gaps().filter(|(gap, _)| {
            let periods = (gap / period_s).round().clamp(1.0, MOST_PERIODS);
            (gap / period_s - periods).abs() <= TOLERANCE
        }));
        let all = events.len() - 1;
        if regular.len() < 4 || 3 * regular.len() < 2 * all {
            return None;
        }
        // The median gap is regular by definition.
        let chance =
            Binomial::new(CHANCE_OF_REGULAR, all as u64 - 1).ok()?.sf(regular.len() as u64 - 2);
        let mut shown = Vec::from_iter(regular.iter().flat_map(|(_, pair)| pair.iter().copied()));
        shown.dedup();
        let first = &shown[0].blame;
        let period = Self {
            period_s: stored(period_s),
            stalls: shown.len(),
            median_lost_us: stored(stats::median(shown.iter().map(|stall| stall.lost_us))?),
            cause: Some(first.cause).filter(|&it| shown.iter().all(|one| one.blame.cause == it)),
            rank: first
                .only_rank()
                .filter(|_| shown.iter().all(|it| it.blame.ranks == first.ranks)),
        };
        (chance < MOST_CHANCE).then_some((chance, period))
    }
}

/// How many of the longest stalls to try: every small number, some large ones, and wherever the next
/// stall is clearly shorter.
fn cuts(sorted: &[&SoakStall]) -> impl Iterator<Item = usize> {
    (1..=sorted.len()).filter(|&count| {
        let is_step = |next: &&SoakStall| next.lost_us < 0.9 * sorted[count - 1].lost_us;
        count <= 32 || count.is_multiple_of(32) || sorted.get(count).is_none_or(is_step)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{CaseKey, StallBlame};

    fn stall(at_s: f64, lost_us: f64, rank: Option<u32>) -> SoakStall {
        let cause = if rank.is_some() { StallCause::Paused } else { StallCause::Unknown };
        let blame = StallBlame { cause, ranks: Vec::from_iter(rank), node: None };
        SoakStall { at_s, case_id: CaseKey::default().id(), call: 1, lost_us, blame }
    }

    fn random(rng: &mut fastrand::Rng, count: usize) -> Vec<SoakStall> {
        (0..count).map(|_| stall(600.0 * rng.f64(), 300.0 + 5000.0 * rng.f64(), None)).collect()
    }

    #[test]
    fn a_period_is_found_among_random_stalls_by_length_or_by_rank() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for (lost_us, rank) in [(20_000.0, None), (1000.0, Some(3))] {
            let mut stalls = random(rng, 100);
            let times = (1..20).filter(|&n| n != 7).map(|n| 30.0 * f64::from(n) + 0.1 * rng.f64());
            stalls.extend(times.map(|at_s| stall(at_s, lost_us, rank)));
            let found = StallPeriod::find([&stalls, &[]]).unwrap();
            assert!((found.period_s - 30.0).abs() < 0.1, "{found:?}");
            assert_eq!((found.stalls, found.rank, found.median_lost_us), (18, rank, lost_us));
        }
    }

    #[test]
    fn random_stalls_have_no_period() {
        let rng = &mut fastrand::Rng::with_seed(2);
        let found = (0..300).filter(|n| StallPeriod::find([&random(rng, n % 40), &[]]).is_some());
        assert_eq!(found.count(), 0);
    }
}
