use super::*;
use crate::analysis::diff::Measured;
use crate::analysis::stats;
use crate::matrix::{Machine, Matrix};
use crate::model::Status;
use crate::plan::Plan;

const PER_NODE: u32 = 8;

struct Nodes;

impl GroupSites for Nodes {
    fn uses_links(&self, _: &CaseKey) -> bool {
        true
    }

    fn spread(&self, key: &CaseKey) -> Option<RankSpread> {
        let ranks = key.num_devices;
        let units = if key.topology_tier == Some(0) { (ranks / PER_NODE).max(2) } else { ranks };
        Some(RankSpread { units, ranks_in_each: ranks / units })
    }
}

/// A ring, on links between nodes that have a tenth of the bandwidth and five times the latency.
fn ring_us(key: &CaseKey) -> f64 {
    let (step_us, bytes_per_us) =
        if key.topology_tier == Some(0) { (5.0, 2e4) } else { (1.0, 2e5) };
    let moved = key.total_bytes().unwrap_or(0) as f64 * key.collective().unwrap().bus_factor();
    step_us * f64::from(key.num_devices - 1) + moved / bytes_per_us
}

/// The kind, ranks and message sizes of what is named. Each time has up to 30% of noise.
fn named(
    keys: &str,
    seed: u64,
    us: impl Fn(&CaseKey, u32) -> f64,
) -> Vec<(ScalingKind, u32, [u64; 2])> {
    let plan = Plan::of(&format!("bytes_grid = {{ from = '1K', to = '1G', factor = 4 }}\n{keys}"));
    let matrix = Matrix::new(&plan, &Machine::assumed(Some(512), Some(PER_NODE))).unwrap();
    let mut rng = fastrand::Rng::with_seed(seed);
    let cases = Vec::from_iter(matrix.runnable().map(|case| {
        let times = (1..=3).map(|n| (n, us(&case.key, n) * (1.0 + 0.3 * rng.f64())));
        let times_us = Vec::from_iter(times.filter(|(_, us)| us.is_finite()));
        let median_us = stats::median(times_us.iter().map(|&(_, us)| us));
        Measured { status: Status::Ok, times_us, median_us, ..Measured::pending(case.row()) }
    }));
    let families = OpFamily::all(&cases);
    let verdict = ScalingVerdict::new(&families, &Nodes);
    assert!(verdict.groups_compared + verdict.tiers_compared > 0);
    let sizes = |it: &SlowShape| [it.points[0].message_bytes, it.largest().message_bytes];
    verdict.slow.iter().map(|it| (it.kind, it.shape.key.num_devices, sizes(it))).collect()
}

const GROWING: &str = "ops = 'all_reduce'\nnum_devices = [2, 4, 8, 16, 24, 32]";
const ALL_SIZES: [u64; 2] = [1 << 10, 1 << 30];

fn slowed(is_slow: impl Fn(&CaseKey) -> bool) -> impl Fn(&CaseKey, u32) -> f64 {
    move |key, _| ring_us(key) * if is_slow(key) { 6.0 } else { 1.0 }
}

#[test]
fn slower_links_between_nodes_and_latency_that_grows_with_the_ranks_are_ordinary() {
    let keys = "ops = ['all_reduce', 'all_gather', 'all_to_all', 'broadcast', 'barrier']\n\
                num_devices = [1, 2, 4, 8, 16, 24, 512]";
    for seed in 0..50 {
        assert_eq!(named(keys, seed, |key, _| ring_us(key)), []);
    }
}

#[test]
fn two_nodes_may_have_twice_the_bus_bandwidth_of_more_and_a_mesh_may_gain_from_more_links() {
    let tree = |key: &CaseKey, _| ring_us(key) * if key.num_devices == 16 { 0.5 } else { 1.0 };
    assert_eq!(named(GROWING, 1, tree), []);
    let mesh =
        |key: &CaseKey, _| 20.0 + key.message_bytes as f64 / 1e4 / f64::from(key.num_devices);
    assert_eq!(named(GROWING, 1, mesh), []);
}

#[test]
fn more_ranks_on_each_node_are_no_larger_group_of_the_same_links() {
    let keys = "ops = 'all_to_all'\nnum_devices = [2, 16, 24]\ntopology_tier = 0";
    assert_eq!(named(keys, 1, slowed(|key| key.num_devices > 2)), []);
}

#[test]
fn only_the_step_at_which_groups_become_slow_is_named() {
    let found = named(GROWING, 1, slowed(|key| key.num_devices >= 24));
    assert_eq!(found, [(ScalingKind::Group, 24, ALL_SIZES)]);
    let is_large = |key: &CaseKey| key.num_devices == 32 && key.message_bytes >= 64 << 20;
    assert_eq!(
        named(GROWING, 1, slowed(is_large)),
        [(ScalingKind::Group, 32, [64 << 20, 1 << 30])]
    );
}

#[test]
fn three_nodes_are_named_where_each_pair_is_fine_and_not_where_one_is_slow() {
    let keys = "ops = 'all_gather'\ngrid_shape = [3, 8]\n[[sweep]]\nnum_devices = 24\n\
                [[sweep]]\nnum_devices = 16\nplacement = 'pairs'";
    let found = named(keys, 1, slowed(|key| key.num_devices == 24));
    assert_eq!(found, [(ScalingKind::Group, 24, ALL_SIZES)]);
    let has_slow_link = |key: &CaseKey| key.group.as_deref().is_none_or(|it| it == "node1+node2");
    assert_eq!(named(keys, 1, slowed(has_slow_link)), []);
}

#[test]
fn a_slow_replicate_a_narrow_range_or_a_single_time_is_not_named() {
    let is_slow = |key: &CaseKey| key.num_devices == 24;
    let two_of_three = |key: &CaseKey, n| slowed(|key| n > 1 && is_slow(key))(key, n);
    assert_eq!(named(GROWING, 1, two_of_three), []);
    let narrow = |key: &CaseKey| is_slow(key) && (1 << 20..=4 << 20).contains(&key.message_bytes);
    assert_eq!(named(GROWING, 1, slowed(narrow)), []);
    let last = slowed(|key| is_slow(key) && key.message_bytes == 1 << 30);
    assert_eq!(named(GROWING, 1, |key, n| if n == 1 { last(key, n) } else { f64::NAN }), []);
    assert_eq!(named(GROWING, 1, last), [(ScalingKind::Group, 24, [1 << 30; 2])]);
}

#[test]
fn a_tier_that_is_slower_than_the_one_around_it_is_named() {
    let keys = "ops = 'all_reduce'\nnum_devices = 4\ntopology_tier = [0, 1]";
    assert_eq!(named(keys, 1, |key, _| ring_us(key)), []);
    let inner =
        |key: &CaseKey, _| ring_us(key) * if key.topology_tier == Some(1) { 25.0 } else { 1.0 };
    assert_eq!(named(keys, 1, inner), [(ScalingKind::Tier, 4, ALL_SIZES)]);
}
