//! Ranks the nodes of an `each_node` or `pairs` run against each other, and names the suspects.
//! docs/clusters.md describes the method. Everything here is in natural logarithms of time.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::diff::Measured;
use super::stats::{self, Sorted};
use crate::model::units::stored;
use crate::model::{CaseKey, Member, Placement, Status, text};

/// A node that is less slow than this is never named.
const LEAST_PERCENT: f64 = 10.0;
/// Nor is one within this many standard errors of the fleet.
const LEAST_ERRORS: f64 = 5.0;
/// Turns a median absolute deviation into a standard deviation.
const MAD_SCALE: f64 = 1.4826;

#[derive(Debug, Default)]
pub struct NodeRanking {
    /// Suspects first, and then the slowest.
    pub nodes: Vec<NodeRow>,
    pub groups: Vec<GroupStanding>,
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
pub struct GroupStanding {
    pub members: Vec<Member>,
    /// Its time against the median group's.
    pub vs_fleet_percent: Option<f64>,
    pub failed_cases: usize,
}

#[derive(Default)]
struct Tally {
    /// For each replicate, how far each case was from the median of its like.
    excess: BTreeMap<u32, Vec<f64>>,
    cases: usize,
    failed: usize,
    /// Whether it failed a case that is not failed by every group.
    failed_alone: bool,
}

type Tallies = BTreeMap<(Placement, Vec<Member>), Tally>;

impl NodeRanking {
    /// `hosts` are in the order of the nodes. Empty for a run without such placements.
    pub fn new(cases: &[Measured], hosts: &[&str]) -> Self {
        let tallies = tallies(cases);
        let scores = scores(&tallies);
        let least = least_suspicious(&scores);
        let mut groups_of = BTreeMap::<Member, Vec<_>>::new();
        for ((placement, members), tally) in &tallies {
            members.iter().for_each(|&m| groups_of.entry(m).or_default().push((placement, tally)));
        }
        let nodes = groups_of.into_iter().map(|(member, groups)| {
            let score = scores.get(&member).and_then(|scores| median(scores.iter().copied()));
            // A sound node fails only in its one pair with a broken node.
            let fails = groups.chunk_by(|a, b| a.0 == b.0).any(|alike| {
                2 * alike.iter().filter(|(_, tally)| tally.failed_alone).count() > alike.len()
            });
            let reason = match score.filter(|&score| score > least) {
                _ if fails => "most of its groups have failed cases".into(),
                Some(score) => format!("{:.0}% slower than the fleet", percent(score)),
                None => String::new(),
            };
            NodeRow {
                host: text::cell(hosts.get(member.node() as usize).copied().unwrap_or_default()),
                member: member.to_string(),
                vs_fleet_percent: score.map(percent),
                cases: groups.iter().map(|(_, tally)| tally.cases).sum(),
                failed_cases: groups.iter().map(|(_, tally)| tally.failed).sum(),
                suspect: !reason.is_empty(),
                reason,
            }
        });
        let mut nodes = Vec::from_iter(nodes);
        let slowness = |row: &NodeRow| row.vs_fleet_percent.unwrap_or(f64::INFINITY);
        nodes.sort_by(|a, b| b.suspect.cmp(&a.suspect).then(slowness(b).total_cmp(&slowness(a))));
        let groups = tallies.into_iter().map(|((_, members), tally)| GroupStanding {
            members,
            vs_fleet_percent: median(tally.by_replicate().map(|(_, excess)| excess)).map(percent),
            failed_cases: tally.failed,
        });
        Self { nodes, groups: groups.collect() }
    }
}

impl Tally {
    fn by_replicate(&self) -> impl Iterator<Item = (u32, f64)> {
        self.excess.iter().filter_map(|(&replicate, all)| Some((replicate, stats::mean(all)?)))
    }
}

fn tallies(cases: &[Measured]) -> Tallies {
    let mut alike = BTreeMap::<CaseKey, Vec<_>>::new();
    for case in cases.iter().filter(|case| case.status != Status::Skipped) {
        let members = Member::of_group(case.key.group.as_deref().unwrap_or_default());
        if !members.is_empty() {
            alike
                .entry(CaseKey { group: None, ..case.key.clone() })
                .or_default()
                .push((members, case));
        }
    }
    let mut tallies = Tallies::new();
    for (key, cases) in alike {
        let usual = median(cases.iter().filter_map(|(_, case)| case.median_us));
        let all_fail = cases.len() > 1 && cases.iter().all(|(_, case)| case.status.is_failure());
        for (members, case) in cases {
            let tally = tallies.entry((key.placement, members)).or_default();
            tally.cases += 1;
            tally.failed += usize::from(case.status.is_failure());
            tally.failed_alone |= case.status.is_failure() && !all_fail;
            for &(replicate, us) in &case.times_us {
                let excess = usual.map(|usual| (us / usual).ln()).filter(|it| it.is_finite());
                tally.excess.entry(replicate).or_default().extend(excess);
            }
        }
    }
    tallies
}

/// Each member's distance from the median member, in each replicate. Its best pair counts, since
/// a slow node slows all its pairs, and of its worst placement, since a fault may show in one only.
fn scores(tallies: &Tallies) -> BTreeMap<Member, Vec<f64>> {
    let mut best = BTreeMap::<(u32, Placement), BTreeMap<Member, f64>>::new();
    for ((placement, members), tally) in tallies {
        for (replicate, excess) in tally.by_replicate() {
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

/// The score above which a node is named. The noise is the scatter between replicates, or with
/// one replicate that between the nodes.
fn least_suspicious(scores: &BTreeMap<Member, Vec<f64>>) -> f64 {
    let errors =
        scores.values().filter_map(|own| Some(stats::stddev(own)? / (own.len() as f64).sqrt()));
    let between_nodes = || median(scores.values().flatten().map(|score| MAD_SCALE * score.abs()));
    let error = median(errors).or_else(between_nodes).unwrap_or_default();
    (LEAST_ERRORS * error).max((LEAST_PERCENT / 100.0).ln_1p())
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    Sorted::new(values.collect()).median()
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
        let mut dice = fastrand::Rng::with_seed(seed);
        let cases = matrix.cases.iter().map(|case| {
            let members = Member::of_group(case.key.group.as_ref().unwrap());
            let us = members.iter().map(|m| factor(m.node())).max_by(f64::total_cmp).unwrap();
            let blank = Measured::pending(case.row());
            if us.is_nan() {
                return Measured { status: Status::Timeout, ..blank };
            }
            let times_us: Vec<_> = (1..=5).map(|n| (n, us * (0.8 + 0.4 * dice.f64()))).collect();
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
