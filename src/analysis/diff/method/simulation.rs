//! The method's rates on seeded, simulated runs. `--nocapture` prints them.

use std::f64::consts::LN_2;
use std::ops::Range;

use fastrand::Rng;

use super::*;

const DIFFS: u64 = 200;

/// Every noise is a standard deviation of the time's logarithm.
#[derive(Clone, Copy)]
struct Scenario {
    series: usize,
    /// From 1 KiB, doubling.
    sizes: usize,
    replicates: [usize; 2],
    design: Design,
    earlier_runs: usize,
    /// Each case has its own, between these.
    noise: (f64, f64),
    /// Shared by all sizes of a series in one replicate.
    launch: f64,
    /// Shared by both sides in one round.
    round: f64,
    /// Shared by all cases of a run.
    run: f64,
    /// Of each case from run to run, which its replicates cannot show.
    drift: f64,
    /// The share of launches that take twice as long.
    slow_launches: f64,
    /// The share of single values that take twice as long.
    spikes: f64,
    /// The factor planted on some adjacent sizes of one series, and on how many.
    planted: (f64, usize),
}

const USUAL: Scenario = Scenario {
    series: 8,
    sizes: 20,
    replicates: [5, 5],
    design: Design::Separate,
    earlier_runs: 0,
    noise: (0.02, 0.05),
    launch: 0.02,
    round: 0.0,
    run: 0.0,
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
    let chi_squared = -2.0 * ((1.0 - rng.f64()) * (1.0 - rng.f64())).ln();
    normal(rng) / (chi_squared / 2.0).sqrt()
}

fn doubling(rng: &mut Rng, share: f64) -> f64 {
    if rng.f64() < share { LN_2 } else { 0.0 }
}

/// In percent of the diffs.
#[derive(Debug)]
struct Rates {
    /// A regression or a suspect where nothing changed.
    alarms: f64,
    found: f64,
    /// Findings of any kind more than one size beyond the planted ones.
    misplaced: f64,
}

impl Scenario {
    /// The values of each case in each replicate.
    fn run(self, noises: &[f64], rounds: &[f64], rng: &mut Rng) -> Vec<Vec<Option<f64>>> {
        let (mut cases, run) = (Vec::new(), self.run * normal(rng));
        for _ in 0..self.series {
            let launch = |round: &f64| {
                run + round + self.launch * normal(rng) + doubling(rng, self.slow_launches)
            };
            let launches = Vec::from_iter(rounds.iter().map(launch));
            for _ in 0..self.sizes {
                let (noise, drift) = (noises[cases.len()], self.drift * normal(rng));
                let mut own = || drift + noise * heavy_tailed(rng) + doubling(rng, self.spikes);
                cases.push(launches.iter().map(|launch| Some(launch + own())).collect());
            }
        }
        cases
    }

    /// Two runs of one setup, case by case.
    fn cases(self, rng: &mut Rng) -> Vec<Values> {
        let (least, most) = self.noise;
        let noises = (0..self.series * self.sizes).map(|_| least + (most - least) * rng.f64());
        let noises = Vec::from_iter(noises);
        let [n, m] = self.replicates;
        let rounds = Vec::from_iter((0..n.max(m)).map(|_| self.round * normal(rng)));
        let earlier = (0..self.earlier_runs).map(|_| self.run(&noises, &rounds[..n], rng));
        let earlier = Vec::from_iter(earlier);
        let [old, new] = [n, m].map(|count| self.run(&noises, &rounds[..count], rng));
        let cases = old.into_iter().zip(new).enumerate().map(|(case, (old, new))| {
            let medians = earlier.iter().map(|run| run[case].iter().flatten().copied());
            Values { old, new, runs: medians.map(crate::analysis::stats::median).collect() }
        });
        cases.collect()
    }

    fn judge(self, cases: &[Values]) -> Judgement {
        let curves = cases.chunks(self.sizes).enumerate().map(|(series, sizes)| {
            let points = sizes.iter().enumerate().filter_map(|(size, times)| {
                Point::new(series * self.sizes + size, 1024 << size, times.clone(), self.design)
            });
            Curve { launch: None, points: points.collect() }
        });
        let (threshold, statistic) = (Threshold::DEFAULT, Statistic::Median);
        judge(&Vec::from_iter(curves), Settings { threshold, design: self.design, statistic })
    }

    fn plant(self, cases: &mut [Values], rng: &mut Rng) -> Range<usize> {
        let (factor, width) = self.planted;
        let start = rng.usize(..self.series) * self.sizes + rng.usize(..=self.sizes - width);
        let values = cases[start..start + width].iter_mut().flat_map(|case| &mut case.new);
        values.flatten().for_each(|value| *value += factor.ln());
        start..start + width
    }

    fn rates(self, name: &str) -> Rates {
        let mut counts = [0; 3];
        for seed in 0..DIFFS {
            let rng = &mut Rng::with_seed(seed);
            let mut cases = self.cases(rng);
            let same = self.judge(&cases);
            let planted = self.plant(&mut cases, rng);
            let slowed = self.judge(&cases);
            let mut all = slowed.changes.iter().flat_map(|change| &change.cases);
            let seen = [
                slower(&same).next().is_some(),
                slower(&slowed).any(|case| planted.contains(&case)),
                all.any(|&(case, _)| case + 1 < planted.start || case > planted.end),
            ];
            counts.iter_mut().zip(seen).for_each(|(count, seen)| *count += u32::from(seen));
        }
        let [alarms, found, misplaced] = counts.map(|n| 100.0 * f64::from(n) / DIFFS as f64);
        let rates = Rates { alarms, found, misplaced };
        println!("{name}, x{:.2}: {rates:?}", self.planted.0);
        rates
    }

    #[track_caller]
    fn assert_rates(self, name: &str, most_alarms: f64, least_found: f64) {
        let rates = self.rates(name);
        assert!(rates.alarms <= most_alarms && rates.found >= least_found, "{name}: {rates:?}");
    }
}

/// The cases that make `diff` exit 1.
fn slower(judgement: &Judgement) -> impl Iterator<Item = usize> {
    let changes = judgement.changes.iter().filter(|change| change.kind != Kind::Faster);
    changes.flat_map(|change| &change.cases).map(|&(case, _)| case)
}

#[test]
fn making_new_launches_slower_never_turns_a_failure_into_a_pass() {
    let mut failures = 0;
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let (sizes, new) = ([1, 3, 6, 14][rng.usize(..4)], [1, 2, 3, 5, 5, 12][rng.usize(..6)]);
        let design = if rng.bool() { Design::Paired } else { Design::Separate };
        let old = if design == Design::Paired { new } else { [1, 2, 3, 5, 12][rng.usize(..5)] };
        let scenario = Scenario {
            series: rng.usize(1..=3),
            sizes,
            replicates: [old, new],
            design,
            launch: [0.0, 0.02, 0.1][rng.usize(..3)],
            planted: (1.05 + 0.5 * rng.f64().powi(2), rng.usize(1..=sizes)),
            ..USUAL
        };
        let mut cases = scenario.cases(rng);
        scenario.plant(&mut cases, rng);
        if slower(&scenario.judge(&cases)).next().is_none() {
            continue;
        }
        failures += 1;
        for step in 0..4 {
            let (series, launch) = (rng.usize(..scenario.series), rng.usize(..new));
            let slowdown = [0.02_f64, 0.1, LN_2, 3.0][rng.usize(..4)];
            let sizes = cases[series * sizes..][..sizes].iter_mut();
            sizes.flat_map(|case| &mut case.new[launch]).for_each(|value| *value += slowdown);
            assert!(slower(&scenario.judge(&cases)).next().is_some(), "seed {seed}, step {step}");
        }
    }
    assert!(failures > 200, "only {failures} failures were tried");
}

#[test]
fn five_replicates_stay_quiet_and_find_ten_percent() {
    let rates = Scenario { series: 20, ..USUAL }.rates("5 against 5");
    assert!(rates.alarms <= 2.0 && rates.found >= 85.0 && rates.misplaced <= 12.0, "{rates:?}");
}

#[test]
fn any_number_of_replicates_stays_quiet() {
    for replicates in [[1, 1], [1, 5], [5, 1], [2, 2], [3, 3], [10, 3]] {
        let scenario =
            Scenario { replicates, planted: (1.5, 4), noise: (0.01, 0.03), series: 4, ..USUAL };
        Scenario { launch: 0.01, ..scenario }.assert_rates(&format!("{replicates:?}"), 3.0, 95.0);
    }
}

#[test]
fn short_sweeps_stay_quiet() {
    for (series, sizes, width) in [(1, 1, 1), (8, 1, 1), (1, 2, 1), (1, 3, 1), (1, 5, 2), (4, 5, 2)]
    {
        let scenario = Scenario { series, sizes, planted: (1.5, width), ..USUAL };
        scenario.assert_rates(&format!("{series} series of {sizes} sizes"), 3.0, 90.0);
    }
}

#[test]
fn noisy_machines_stay_quiet() {
    let small = Scenario { planted: (1.3, 4), ..USUAL };
    for (name, scenario) in [
        ("drift", Scenario { drift: 0.03, ..small }),
        ("noisy launches", Scenario { launch: 0.3, ..small }),
        ("two speeds", Scenario { slow_launches: 0.3, ..small }),
        ("two speeds, 3 against 3", Scenario { slow_launches: 0.3, replicates: [3, 3], ..small }),
        ("spikes", Scenario { spikes: 0.02, ..small }),
    ] {
        scenario.assert_rates(name, 6.0, 50.0);
    }
}

#[test]
fn a_large_slowdown_among_noisy_launches_is_at_least_suspect() {
    let scenario =
        Scenario { series: 1, replicates: [3, 3], launch: 0.12, planted: (1.7, 20), ..USUAL };
    scenario.assert_rates("three noisy launches", 3.0, 75.0);
}

#[test]
fn earlier_runs_keep_the_noise_between_runs_from_raising_alarms() {
    let scenario = Scenario { series: 2, run: 0.06, planted: (2.0, 20), ..USUAL };
    assert!(scenario.rates("no earlier runs").alarms > 15.0, "the noise is too low to be a test");
    Scenario { earlier_runs: 10, ..scenario }.assert_rates("ten earlier runs", 3.0, 95.0);
}

#[test]
fn many_replicates_raise_no_more_alarms_than_few() {
    let scenario =
        Scenario { series: 2, sizes: 8, launch: 0.3, run: 0.1, planted: (3.0, 8), ..USUAL };
    Scenario { replicates: [40, 40], ..scenario }.assert_rates("40 against 40", 4.0, 90.0);
}

#[test]
fn pairing_takes_out_what_the_rounds_share() {
    let scenario = Scenario {
        series: 2,
        sizes: 8,
        replicates: [24, 24],
        round: 0.3,
        planted: (1.1, 8),
        ..USUAL
    };
    assert!(scenario.rates("24 rounds, unpaired").found < 10.0);
    Scenario { design: Design::Paired, ..scenario }.assert_rates("24 rounds, paired", 1.0, 97.0);
}

#[test]
fn a_few_rounds_that_all_agree_are_a_finding() {
    let scenario =
        Scenario { series: 1, sizes: 6, round: 0.12, launch: 0.0, planted: (1.22, 6), ..USUAL };
    assert!(scenario.rates("5 rounds, unpaired").found < 45.0);
    Scenario { design: Design::Paired, ..scenario }.assert_rates("5 rounds, paired", 1.0, 55.0);
}

#[test]
fn looking_again_after_more_rounds_keeps_the_error_rate() {
    let (replicates, design) = ([LOOKS[4] as usize; 2], Design::Paired);
    let noise = (0.05, 0.15);
    let scenario =
        Scenario { series: 2, sizes: 8, replicates, design, noise, launch: 0.3, ..USUAL };
    let alarms = (0..DIFFS).filter(|&seed| {
        let cases = scenario.cases(&mut Rng::with_seed(seed));
        LOOKS[..=4].iter().any(|&rounds| {
            let mut so_far = cases.clone();
            for Values { old, new, .. } in &mut so_far {
                [old, new].into_iter().for_each(|side| side.truncate(rounds as usize));
            }
            slower(&scenario.judge(&so_far)).next().is_some()
        })
    });
    let alarms = alarms.count();
    println!("five looks: {alarms} alarms in {DIFFS}");
    assert!(alarms <= 3);
}

#[test]
fn when_most_of_a_curve_moves_the_rest_is_not_blamed() {
    for (factor, width) in [(1.3, 10), (1.3, 13)] {
        let scenario = Scenario { series: 2, launch: 0.05, planted: (factor, width), ..USUAL };
        let rates = scenario.rates(&format!("{width} of 20 sizes"));
        assert!(rates.found >= 95.0 && rates.misplaced <= 15.0, "{width}: {rates:?}");
    }
    let faster = Scenario { series: 2, launch: 0.1, planted: (0.6, 13), ..USUAL };
    let alarms = (0..DIFFS).filter(|&seed| {
        let rng = &mut Rng::with_seed(seed);
        let mut cases = faster.cases(rng);
        faster.plant(&mut cases, rng);
        slower(&faster.judge(&cases)).next().is_some()
    });
    assert!(alarms.count() <= 6);
}

#[test]
fn the_stated_sensitivity_is_found_about_four_times_in_five() {
    for width in [4, 20] {
        let scenario = Scenario { series: 4, noise: (0.08, 0.08), launch: 0.05, ..USUAL };
        let stated = (0..20).filter_map(|seed| {
            let power = scenario.judge(&scenario.cases(&mut Rng::with_seed(seed))).power?;
            if width == 4 { power.sizes } else { Some(power.series) }
        });
        let planted = ((stated.sum::<f64>() / 20.0).exp(), width);
        let rates = Scenario { planted, ..scenario }.rates(&format!("as stated for {width} sizes"));
        assert!((70.0..=95.0).contains(&rates.found), "{rates:?}");
    }
}

#[test]
fn a_clear_slowdown_is_given_its_exact_sizes() {
    let scenario = Scenario { series: 4, planted: (1.5, 4), ..USUAL };
    let exact = (0..DIFFS).filter(|&seed| {
        let rng = &mut Rng::with_seed(seed);
        let mut cases = scenario.cases(rng);
        let planted = scenario.plant(&mut cases, rng);
        let judgement = scenario.judge(&cases);
        judgement.changes.len() == 1 && slower(&judgement).eq(planted)
    });
    assert!(100 * exact.count() as u64 >= 90 * DIFFS);
}

#[test]
fn the_interval_covers_the_true_change_95_times_in_100() {
    let student = &mut Student::default();
    for (count, design) in [(3, Design::Separate), (5, Design::Separate), (30, Design::Separate)]
        .into_iter()
        .chain([(5, Design::Paired), (30, Design::Paired)])
    {
        let scenario = Scenario {
            series: 2000,
            sizes: 1,
            replicates: [count; 2],
            launch: 0.1,
            design,
            ..USUAL
        };
        let cases = scenario.cases(&mut Rng::with_seed(1)).into_iter();
        let intervals =
            cases.filter_map(|times| Point::new(0, 0, times, design)?.interval(design, student));
        let covered = intervals.filter(|&[low, high]| low <= 0.0 && 0.0 <= high).count();
        assert!(covered >= 1880, "{count} replicates, {design:?}: {covered} of 2000");
    }
}
