//! The method's rates on seeded, simulated runs. `--nocapture` prints them.

use std::ops::Range;

use fastrand::Rng;

use super::tests::measured;
use super::{Comparison, Measured, Options, compare};
use crate::model::Scope;

const DIFFS: u64 = 200;

/// Every noise is a standard deviation of the time's logarithm.
#[derive(Clone, Copy)]
struct World {
    series: usize,
    sizes: usize,
    replicates: [u32; 2],
    /// Each case has its own, between these.
    noise: (f64, f64),
    /// Shared by all sizes of a series in one replicate.
    launch: f64,
    /// Of each case from run to run, which its replicates cannot show.
    drift: f64,
    /// The share of launches that take twice as long.
    slow_launches: f64,
    /// The share of single values that take twice as long.
    spikes: f64,
    /// The factor planted on some adjacent sizes of one series, and on how many.
    planted: (f64, usize),
}

const USUAL: World = World {
    series: 20,
    sizes: 20,
    replicates: [5, 5],
    noise: (0.02, 0.05),
    launch: 0.02,
    drift: 0.0,
    slow_launches: 0.0,
    spikes: 0.0,
    planted: (1.10, 4),
};

fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

/// Student's t with four degrees of freedom, scaled to a variance of 1.
fn heavy_tailed(rng: &mut Rng) -> f64 {
    let chi_squared: f64 = (0..4).map(|_| normal(rng).powi(2)).sum();
    normal(rng) / (chi_squared / 2.0).sqrt()
}

fn doubling(rng: &mut Rng, share: f64) -> f64 {
    if rng.f64() < share { std::f64::consts::LN_2 } else { 0.0 }
}

/// In percent of the diffs.
#[derive(Debug)]
struct Rates {
    alarms: f64,
    found: f64,
    /// Findings that reach more than one size beyond the planted ones.
    strays: f64,
}

impl World {
    fn run(self, side: usize, noises: &[f64], rng: &mut Rng) -> Vec<Measured> {
        let mut cases = Vec::new();
        for series in 0..self.series {
            let launches: Vec<_> = (0..self.replicates[side])
                .map(|_| self.launch * normal(rng) + doubling(rng, self.slow_launches))
                .collect();
            for size in 0..self.sizes {
                let (noise, drift) = (noises[cases.len()], self.drift * normal(rng));
                let times = launches.iter().map(|launch| {
                    let own = noise * heavy_tailed(rng) + doubling(rng, self.spikes);
                    (10.0 + f64::from(1 << size)) * (launch + drift + own).exp()
                });
                cases.push(measured(series, size, &Vec::from_iter(times)));
            }
        }
        cases
    }

    /// A diff of two runs of one setup, the same with a slowdown planted, and the planted cases.
    fn diffs(self, seed: u64) -> (Comparison, Comparison, Range<usize>) {
        let rng = &mut Rng::with_seed(seed);
        let (least, most) = self.noise;
        let noises: Vec<_> =
            (0..self.series * self.sizes).map(|_| least + (most - least) * rng.f64()).collect();
        let [old, mut new] = [0, 1].map(|side| self.run(side, &noises, rng));
        let same = compare([&old, &new], &Options::default()).unwrap();
        let (factor, width) = self.planted;
        let start = rng.usize(..self.series) * self.sizes + rng.usize(..=self.sizes - width);
        for case in &mut new[start..start + width] {
            case.median_us = case.median_us.map(|us| us * factor);
            case.times_us.iter_mut().for_each(|(_, us)| *us *= factor);
        }
        (same, compare([&old, &new], &Options::default()).unwrap(), start..start + width)
    }

    /// The rates of the method, and of a rule that flags every change over 5%.
    fn rates(self, name: &str) -> [Rates; 2] {
        let mut counts = [[0; 3]; 2];
        for seed in 0..DIFFS {
            let (same, slowed, planted) = self.diffs(seed);
            let flags = |diff: &Comparison, rule: usize, index: usize| {
                let case = &diff.cases[index];
                let change = case.figures.change_percent.unwrap();
                let flagged = [case.verdict.is_change(), change.abs() > 5.0][rule];
                flagged.then_some(change)
            };
            for (rule, counts) in counts.iter_mut().enumerate() {
                let all = || 0..same.cases.len();
                let mut far = all().filter(|&i| i + 1 < planted.start || i > planted.end);
                let seen = [
                    all().any(|i| flags(&same, rule, i).is_some()),
                    planted.clone().any(|i| flags(&slowed, rule, i) > Some(0.0)),
                    far.any(|i| flags(&slowed, rule, i).is_some()),
                ];
                counts.iter_mut().zip(seen).for_each(|(count, seen)| *count += u32::from(seen));
            }
        }
        let rates = counts.map(|counts| {
            let [alarms, found, strays] = counts.map(|n| 100.0 * f64::from(n) / DIFFS as f64);
            Rates { alarms, found, strays }
        });
        println!("{name}: method {:?}, fixed 5% rule {:?}", rates[0], rates[1]);
        rates
    }
}

#[test]
fn five_replicates_stay_quiet_and_find_ten_percent() {
    let [method, fixed] = USUAL.rates("5 against 5");
    assert!(method.alarms <= 5.0 && method.found >= 90.0 && method.strays <= 10.0, "{method:?}");
    assert!(fixed.alarms > 90.0, "the noise is too low to be a test");
}

#[test]
fn any_number_of_replicates_stays_quiet() {
    for replicates in [[1, 1], [1, 5], [2, 2], [3, 3], [10, 3]] {
        let world = World { replicates, planted: (2.0, 4), series: 8, ..USUAL };
        let [method, _] = world.rates(&format!("{replicates:?}, x2"));
        assert!(method.alarms <= 6.0 && method.found >= 90.0, "{replicates:?}: {method:?}");
    }
}

#[test]
fn short_sweeps_stay_quiet() {
    for (series, sizes, width) in [(1, 1, 1), (8, 1, 1), (1, 2, 1), (1, 3, 1), (1, 5, 2), (4, 5, 2)]
    {
        let world = World { series, sizes, planted: (1.5, width), ..USUAL };
        let [method, _] = world.rates(&format!("{series} series of {sizes} sizes, x1.5"));
        assert!(method.alarms <= 6.0 && method.found >= 90.0, "{series} x {sizes}: {method:?}");
    }
}

#[test]
fn unruly_machines_stay_quiet() {
    let small = World { series: 8, planted: (1.3, 4), ..USUAL };
    for (name, world) in [
        ("drift", World { drift: 0.03, ..small }),
        ("two speeds", World { slow_launches: 0.3, ..small }),
        ("two speeds, 3 against 3", World { slow_launches: 0.3, replicates: [3, 3], ..small }),
        ("spikes", World { spikes: 0.02, ..small }),
    ] {
        let [method, _] = world.rates(&format!("{name}, x1.3"));
        assert!(method.alarms <= 8.0 && method.found >= 50.0, "{name}: {method:?}");
    }
}

#[test]
fn when_half_of_a_curve_moves_the_other_half_is_not_blamed() {
    for width in [10, 13] {
        let world = World { series: 2, launch: 0.05, planted: (1.3, width), ..USUAL };
        let [method, _] = world.rates(&format!("{width} of 20 sizes, x1.3"));
        assert!(method.found >= 95.0 && method.strays <= 10.0, "{width}: {method:?}");
    }
}

#[test]
fn the_stated_sensitivity_is_found_about_four_times_in_five() {
    let world = World { series: 4, noise: (0.08, 0.08), ..USUAL };
    let stated = (0..20).map(|seed| world.diffs(seed).0.sensitivity.sizes_percent.unwrap());
    let factor = 1.0 + stated.sum::<f64>() / 20.0 / 100.0;
    let [method, _] = World { planted: (factor, 4), ..world }.rates(&format!("x{factor:.2}"));
    assert!((70.0..=95.0).contains(&method.found), "{method:?}");
}

#[test]
fn a_clear_slowdown_is_given_its_exact_sizes() {
    let world = World { series: 4, planted: (1.5, 4), ..USUAL };
    let exact = (0..DIFFS).map(|seed| world.diffs(seed)).filter(|(_, slowed, planted)| {
        let ids = Vec::from_iter(slowed.cases[planted.clone()].iter().map(|case| case.case_id));
        matches!(&slowed.findings[..], [one] if one.scope == Scope::Sizes && one.case_ids == ids)
    });
    let exact = exact.count() as u64;
    println!("exact sizes: {exact} of {DIFFS}");
    assert!(100 * exact >= 90 * DIFFS, "{exact}");
}
