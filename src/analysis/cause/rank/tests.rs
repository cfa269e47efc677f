//! Simulated runs, in which a launch slows each rank by its own factor and each case adds more.

use super::*;
use crate::analysis::{Pooled, summarise};
use crate::model::{CaseRow, Op, RankRow, ReplicateRow, Status};

const SIZES: u32 = 12;

#[derive(Clone, Copy)]
struct Setup {
    op: Op,
    ranks: u32,
    are_hosts: bool,
    launches: u32,
    /// The standard deviation of the logarithm, for a rank in a launch and again in each case.
    noise: f64,
}

const NODE: Setup =
    Setup { op: Op::AllReduce, ranks: 8, are_hosts: false, launches: 5, noise: 0.02 };

/// The sentences of a run in which `factor` gives the time of a rank at a size, over 50 us.
fn named(setup: Setup, seed: u64, factor: impl Fn(u32, u32) -> f64) -> Vec<String> {
    let rng = &mut fastrand::Rng::with_seed(seed);
    let mut noise = || (setup.noise * ((0..12).map(|_| rng.f64()).sum::<f64>() - 6.0)).exp();
    let cases = Vec::from_iter((0..SIZES).map(|size| {
        let (op, num_devices, message_bytes) = (setup.op.into(), setup.ranks, 1024 << size);
        let key = CaseKey { op, num_devices, message_bytes, ..CaseKey::default() };
        CaseRow { id: key.id(), key, skip_reason: None }
    }));
    let mut leads = RankLeads::new(|row| row.median_us);
    for replicate in 1..=setup.launches {
        let levels = Vec::from_iter((0..setup.ranks).map(|_| noise()));
        for (case, size) in cases.iter().zip(0..) {
            for (level, rank) in levels.iter().zip(0..) {
                leads.add(RankRow {
                    case_id: case.id,
                    replicate,
                    rank: if setup.are_hosts { 8 * rank + size % 8 } else { rank },
                    host: format!("n{}", if setup.are_hosts { rank } else { 0 }),
                    device: rank,
                    status: Status::Ok,
                    samples: 1,
                    median_us: Some(50.0 * level * noise() * factor(rank, size)),
                    min_us: None,
                    max_us: None,
                });
            }
        }
    }
    leads.close();
    let summary = Vec::from_iter(cases.iter().map(|case| {
        let row = ReplicateRow::without_figures(case.id, 1, Status::Ok, String::new());
        let row = ReplicateRow { median_us: Some(50.0), ..row };
        summarise(case, &[&row], 1, Pooled::default(), "", "")
    }));
    let mut explanation = Explanation::default();
    of_run(&Series::all(&summary), &leads, &mut explanation);
    explanation.causes.into_iter().map(|cause| cause.sentence).collect()
}

fn slow(slow_rank: u32, factor: f64) -> impl Fn(u32, u32) -> f64 {
    move |rank, _| if rank == slow_rank { factor } else { 1.0 }
}

#[test]
fn noise_names_nobody_however_large_it_is() {
    let mut false_names = 0;
    for (ranks, launches) in [(2, 2), (2, 5), (2, 24), (4, 3), (8, 1), (8, 5), (32, 5)] {
        for noise in [0.02, 0.1, 0.5] {
            let setup = Setup { ranks, launches, noise, ..NODE };
            false_names += (0..50).flat_map(|seed| named(setup, seed, |_, _| 1.0)).count();
        }
    }
    assert!(false_names <= 3, "{false_names} in 1050 runs");
}

#[test]
fn a_rank_that_is_a_third_slower_is_named_through_noise() {
    for (ranks, launches) in [(2, 5), (4, 5), (8, 5), (32, 3)] {
        let setup = Setup { ranks, launches, ..NODE };
        let is_named = |seed: &u64| match &named(setup, *seed, slow(1, 1.33))[..] {
            [one] => one.starts_with("Rank 1 (device 1 of n0) was the slowest"),
            _ => false,
        };
        let found = (0..50).filter(is_named).count();
        assert!(found >= 48, "{ranks} ranks, {launches} launches: {found} of 50");
    }
}

#[test]
fn a_sentence_says_who_how_often_by_how_much_and_where() {
    let exact = Setup { noise: 0.0, ..NODE };
    assert_eq!(
        named(exact, 0, |rank, size| if rank == 5 && size > 9 { 1.5 } else { 1.0 }),
        ["Rank 5 (device 5 of n0) was the slowest in 5 of 5 launches, at +50% against the other \
          ranks, in 2 cases."]
    );
    assert_eq!(
        named(Setup { are_hosts: true, ..exact }, 0, slow(3, 2.0)),
        [
            "Host n3 was the slowest in 5 of 5 launches, at +100% against the other hosts, in 12 cases."
        ]
    );
    assert_eq!(named(exact, 0, |rank, _| if rank > 5 { 1.5 } else { 1.0 }).len(), 2);
}

#[test]
fn what_is_small_or_built_into_the_op_is_not_named() {
    let exact = Setup { noise: 0.0, ..NODE };
    let along_a_ring = |rank, _| 1.0 + 0.05 * f64::from(rank);
    let leaves_of_a_tree = |rank, _| 1.0 + 0.5 * f64::from(rank % 2);
    let early_start = |rank, size| 1.0 + f64::from(rank) / f64::from(1 << size);
    for found in [
        named(exact, 0, slow(5, 1.12)),
        named(Setup { launches: 1, ..exact }, 0, slow(5, 2.0)),
        named(Setup { op: Op::Reduce, ..exact }, 0, slow(0, 3.0)),
        named(exact, 0, along_a_ring),
        named(exact, 0, leaves_of_a_tree),
        named(Setup { ranks: 2, ..exact }, 0, early_start),
    ] {
        assert_eq!(found, [""; 0]);
    }
}
