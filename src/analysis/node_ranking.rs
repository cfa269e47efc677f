//! Ranks the nodes of an `each_node` or `pairs` run against each other, and names the suspects.
//! docs/clusters.md describes the method. Everything here is in natural logarithms of time.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::diff::Measured;
use super::stats::{self, median};
use crate::model::units::{exact_size, stored};
use crate::model::{CaseKey, Member, Placement, Status, text};

/// A node that is less slow than this is never named.
const LEAST_PERCENT: f64 = 10.0;
/// Nor is one within this many standard errors of the fleet.
const LEAST_ERRORS: f64 = 5.0;
/// The limit for a third of the cases, which has more noise and is tried several times.
const LEAST_PERCENT_IN_PART: f64 = 15.0;
/// Turns a median absolute deviation into a standard deviation.
const MAD_SCALE: f64 = 1.4826;

#[derive(Debug, Default)]
pub struct NodeRanking {
    /// Suspects first, and then the slowest.
    pub nodes: Vec<NodeRow>,
    pub groups: Vec<GroupScore>,
}

/// A row of `nodes.csv`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeRow {
    pub host: String,
    /// As the `group` column names it. On one node, the pairs are of ranks.
    pub member: String,
    /// Its time against the median node's. `None` where it has no figures.
    pub vs_fleet_percent: Option<f64>,
    pub cases: usize,
    pub failed_cases: usize,
    pub suspect: bool,
    pub reason: String,
}

/// One node or pair, over all its cases.
#[derive(Clone, Debug)]
pub struct GroupScore {
    pub members: Vec<Member>,
    /// Its time against the median group's.
    pub vs_fleet_percent: Option<f64>,
    pub failed_cases: usize,
}

#[derive(Default)]
struct GroupTimes {
    /// For each replicate, how far each case was from its median over all groups.
    excess: BTreeMap<u32, Vec<f64>>,
    cases: usize,
    failed: usize,
    /// Whether it failed a case that is not failed by every group.
    failed_alone: bool,
}

type Groups = BTreeMap<(Placement, Vec<Member>), GroupTimes>;

impl NodeRanking {
    /// `hosts` are in the order of the nodes. Empty for a run without such placements.
    pub fn new(cases: &[Measured], hosts: &[&str]) -> Self {
        let by_group = times_by_group(cases.iter());
        let scores = scores(&by_group);
        let least = least_suspicious(&scores, LEAST_PERCENT);
        let slow_in_part = slow_in_part(cases);
        let mut groups_of = BTreeMap::<Member, Vec<_>>::new();
        for ((placement, members), times) in &by_group {
            members.iter().for_each(|&m| groups_of.entry(m).or_default().push((placement, times)));
        }
        let nodes = groups_of.into_iter().map(|(member, groups)| {
            let score = scores.get(&member).and_then(|scores| median(scores.iter().copied()));
            // A healthy node fails only in its one pair with a broken node.
            let fails = groups.chunk_by(|a, b| a.0 == b.0).any(|alike| {
                2 * alike.iter().filter(|(_, times)| times.failed_alone).count() > alike.len()
            });
            let reason = match score.filter(|&score| score > least) {
                _ if fails => "most of its groups have failed cases".into(),
                Some(score) => format!("{:.0}% slower than the fleet", percent(score)),
                None => {
                    slow_in_part.get(&member).map(|(_, reason)| reason.clone()).unwrap_or_default()
                }
            };
            NodeRow {
                host: text::cell(hosts.get(member.node() as usize).copied().unwrap_or_default()),
                member: member.to_string(),
                vs_fleet_percent: score.map(percent),
                cases: groups.iter().map(|(_, times)| times.cases).sum(),
                failed_cases: groups.iter().map(|(_, times)| times.failed).sum(),
                suspect: !reason.is_empty(),
                reason,
            }
        });
        let mut nodes = Vec::from_iter(nodes);
        let slowness = |row: &NodeRow| row.vs_fleet_percent.unwrap_or(f64::INFINITY);
        nodes.sort_by(|a, b| b.suspect.cmp(&a.suspect).then(slowness(b).total_cmp(&slowness(a))));
        let groups = by_group.into_iter().map(|((_, members), times)| GroupScore {
            members,
            vs_fleet_percent: median(times.by_replicate().map(|(_, excess)| excess)).map(percent),
            failed_cases: times.failed,
        });
        Self { nodes, groups: groups.collect() }
    }
}

impl GroupTimes {
    fn by_replicate(&self) -> impl Iterator<Item = (u32, f64)> {
        self.excess.iter().filter_map(|(&replicate, all)| Some((replicate, stats::mean(all)?)))
    }
}

fn times_by_group<'a>(cases: impl Iterator<Item = &'a Measured>) -> Groups {
    let mut alike = BTreeMap::<CaseKey, Vec<_>>::new();
    for case in cases.filter(|case| case.status != Status::Skipped) {
        let members = Member::of_group(case.key.group.as_deref().unwrap_or_default());
        if !members.is_empty() {
            alike
                .entry(CaseKey { group: None, ..case.key.clone() })
                .or_default()
                .push((members, case));
        }
    }
    let mut groups = Groups::new();
    for (key, cases) in alike {
        let usual = median(cases.iter().filter_map(|(_, case)| case.median_us));
        let all_fail = cases.len() > 1 && cases.iter().all(|(_, case)| case.status.is_failure());
        for (members, case) in cases {
            let times = groups.entry((key.placement, members)).or_default();
            times.cases += 1;
            times.failed += usize::from(case.status.is_failure());
            times.failed_alone |= case.status.is_failure() && !all_fail;
            for &(replicate, us) in &case.times_us {
                let excess = usual.map(|usual| (us / usual).ln()).filter(|it| it.is_finite());
                times.excess.entry(replicate).or_default().extend(excess);
            }
        }
    }
    groups
}

/// Each member's distance from the median member, in each replicate. Its best pair counts, because
/// a slow node slows all its pairs. Its worst placement counts, because a fault may show in only one.
fn scores(groups: &Groups) -> BTreeMap<Member, Vec<f64>> {
    let mut best = BTreeMap::<(u32, Placement), BTreeMap<Member, f64>>::new();
    for ((placement, members), times) in groups {
        for (replicate, excess) in times.by_replicate() {
            let round = best.entry((replicate, *placement)).or_default();
            for &member in members {
                let best = round.entry(member).or_insert(excess);
                *best = best.min(excess);
            }
        }
    }
    let mut by_placement = BTreeMap::<(Member, Placement), Vec<f64>>::new();
    for ((_, placement), round) in best {
        let usual = median(round.values().copied()).unwrap_or_default();
        for (member, excess) in round {
            by_placement.entry((member, placement)).or_default().push(excess - usual);
        }
    }
    let mut scores = BTreeMap::<Member, Vec<f64>>::new();
    for ((member, _), own) in by_placement {
        let worst = scores.entry(member).or_default();
        if median(own.iter().copied()) > median(worst.iter().copied()) {
            *worst = own;
        }
    }
    scores
}

/// The members that are suspect in a third of the cases, which the mean over all cases would hide,
/// each with its worst score and a reason. Thirds overlap by half, and go by size and by series.
fn slow_in_part(cases: &[Measured]) -> BTreeMap<Member, (f64, String)> {
    let mut alike = BTreeMap::<CaseKey, Vec<_>>::new();
    for case in cases.iter().filter(|it| it.key.group.is_some() && it.status != Status::Skipped) {
        alike.entry(CaseKey { group: None, ..case.key.clone() }).or_default().push(case);
    }
    let mut by_series = Vec::from_iter(alike);
    by_series.sort_by_cached_key(|(key, _)| (key.placement, key.series(), key.message_bytes));
    let mut by_size = by_series.clone();
    by_size.sort_by_key(|(key, _)| (key.placement, key.message_bytes));

    // One case of one replicate may be an outlier.
    let least_cases = if cases.iter().any(|case| case.times_us.len() > 1) { 1 } else { 2 };
    let placements = [&by_size, &by_series].into_iter();
    let placements = placements.flat_map(|all| all.chunk_by(|a, b| a.0.placement == b.0.placement));
    let thirds = placements.filter(|all| all.len() / 3 >= least_cases).flat_map(|all| {
        let length = all.len() / 3;
        (0..=4).map(move |step| &all[step * (all.len() - length) / 4..][..length])
    });
    let mut worst = BTreeMap::<Member, (f64, String)>::new();
    for third in thirds {
        let scores = scores(&times_by_group(third.iter().flat_map(|(_, cases)| cases).copied()));
        let least = least_suspicious(&scores, LEAST_PERCENT_IN_PART);
        let ops = text::join(BTreeSet::from_iter(third.iter().map(|(key, _)| key.op)), ", ");
        let sizes = BTreeSet::from_iter(third.iter().map(|(key, _)| key.message_bytes));
        let ends = BTreeSet::from_iter(sizes.first().into_iter().chain(sizes.last()).copied());
        let sizes = text::join(ends.into_iter().map(exact_size), " to ");
        for (member, own) in scores {
            let bar = worst.get(&member).map_or(least, |&(score, _)| score.max(least));
            if let Some(score) = median(own).filter(|&score| score > bar) {
                let reason =
                    format!("{:.0}% slower than the fleet in {ops} at {sizes}", percent(score));
                worst.insert(member, (score, reason));
            }
        }
    }
    worst
}

/// The score above which a node is named. The noise is the scatter between replicates, or with
/// one replicate that between the nodes.
fn least_suspicious(scores: &BTreeMap<Member, Vec<f64>>, least_percent: f64) -> f64 {
    let errors =
        scores.values().filter_map(|own| Some(stats::stddev(own)? / (own.len() as f64).sqrt()));
    let between_nodes = || median(scores.values().flatten().map(|score| MAD_SCALE * score.abs()));
    let error = median(errors).or_else(between_nodes).unwrap_or_default();
    (LEAST_ERRORS * error).max((least_percent / 100.0).ln_1p())
}

fn percent(excess: f64) -> f64 {
    stored(100.0 * excess.exp_m1())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::{Machine, Matrix};
    use crate::plan::Plan;

    /// Each case takes the `factor` of its slowest node, with 20% of noise; NaN makes it fail.
    fn fleet(placement: &str, nodes: u32, seed: u64, factor: impl Fn(u32) -> f64) -> NodeRanking {
        let plan = Plan::of(&format!(
            "ops = 'reduce'\nnum_devices = 2\nbytes_grid = ['1K', '1M']\nplacement = '{placement}'"
        ));
        let matrix = Matrix::new(&plan, &Machine::assumed(Some(2 * nodes), Some(2))).unwrap();
        let mut rng = fastrand::Rng::with_seed(seed);
        let cases = matrix.cases.iter().map(|case| {
            let members = Member::of_group(case.key.group.as_ref().unwrap());
            let us = members.iter().map(|m| factor(m.node())).max_by(f64::total_cmp).unwrap();
            let blank = Measured::pending(case.row());
            if us.is_nan() {
                return Measured { status: Status::Timeout, ..blank };
            }
            let times_us: Vec<_> = (1..=5).map(|n| (n, us * (0.8 + 0.4 * rng.f64()))).collect();
            let median_us = median(times_us.iter().map(|&(_, us)| us));
            Measured { status: Status::Ok, times_us, median_us, ..blank }
        });
        NodeRanking::new(&Vec::from_iter(cases), &["a", "b", "c", "d"])
    }

    fn suspects(fleet: &NodeRanking) -> Vec<&str> {
        fleet.nodes.iter().filter(|row| row.suspect).map(|row| &*row.member).collect()
    }

    #[test]
    fn the_slow_node_is_named_and_none_of_its_partners() {
        for (placement, nodes) in [("pairs", 3), ("pairs", 4), ("pairs", 12), ("each_node", 4)] {
            let fleet = fleet(placement, nodes, 1, |node| if node == 2 { 2.0 } else { 1.0 });
            assert_eq!((suspects(&fleet), &*fleet.nodes[0].host), (vec!["node2"], "c"));
            assert!((70.0..130.0).contains(&fleet.nodes[0].vs_fleet_percent.unwrap()));
        }
    }

    #[test]
    fn a_node_that_is_slow_at_a_third_of_its_sizes_is_named() {
        let plan = Plan::of(
            "ops = 'reduce'\nnum_devices = 2\nplacement = 'each_node'\n\
             bytes_grid = { from = '1K', to = '2M', factor = 2 }",
        );
        let matrix = Matrix::new(&plan, &Machine::assumed(Some(8), Some(2))).unwrap();
        for first in [0, 3, 8] {
            let mut rng = fastrand::Rng::with_seed(first);
            let cases = matrix.cases.iter().map(|case| {
                let is_slow = Member::of_group(case.key.group.as_ref().unwrap())[0].node() == 1
                    && (1024 << first..1024 << (first + 4)).contains(&case.key.message_bytes);
                let us = if is_slow { 125.0 } else { 100.0 };
                let times_us: Vec<_> = (1..=3).map(|n| (n, us + 2.0 * rng.f64())).collect();
                let (status, median_us) = (Status::Ok, Some(times_us[0].1));
                Measured { status, times_us, median_us, ..Measured::pending(case.row()) }
            });
            let fleet = NodeRanking::new(&Vec::from_iter(cases), &["a", "b", "c", "d"]);
            assert_eq!(suspects(&fleet), ["node1"]);
            assert!(fleet.nodes[0].reason.contains("slower than the fleet in reduce at "));
        }
    }

    #[test]
    fn a_node_whose_pairs_fail_is_named_unless_all_do() {
        let one = fleet("pairs", 3, 1, |node| if node == 1 { f64::NAN } else { 1.0 });
        assert_eq!(suspects(&one), ["node1"]);
        assert_eq!(Vec::from_iter(one.nodes.iter().map(|row| row.failed_cases)), [4, 2, 2]);
        assert_eq!(one.nodes[0].vs_fleet_percent, None);
        assert_eq!(suspects(&fleet("pairs", 4, 1, |_| f64::NAN)), [""; 0]);
    }

    #[test]
    fn noise_alone_seldom_names_a_node() {
        for (placement, nodes) in [("pairs", 4), ("each_node", 48)] {
            let names = |&seed: &u64| !suspects(&fleet(placement, nodes, seed, |_| 1.0)).is_empty();
            assert!((0..100).filter(names).count() <= 3, "{placement}");
        }
    }
}
