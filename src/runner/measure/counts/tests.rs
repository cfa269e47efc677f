use super::*;
use crate::model::CaseKey;
use crate::runner::noise::NoiseHistory;

const MS: f64 = 1000.0;

fn rules(effort: Effort, overhead_ms: u64) -> CountRules {
    CountRules::new(effort, KnownNoise::default(), Duration::from_millis(overhead_ms))
}

/// The samples that the rules take from an endless source.
fn sampled(rules: CountRules, call_us: f64, mut next: impl FnMut() -> f64) -> Vec<f64> {
    let mut times = Vec::new();
    loop {
        match rules.more_samples(&times, times.len() as f64 * call_us, call_us) {
            0 => return times,
            more => times.extend((0..more).map(|_| next())),
        }
    }
}

fn normal(rng: &mut fastrand::Rng) -> f64 {
    (0..12).map(|_| rng.f64()).sum::<f64>() - 6.0
}

/// Of runs of five launches and five sizes: the mean samples of a case in a launch, and the mean
/// width of the intervals over that with ten samples.
fn simulate(call_us: f64, within: f64, between: f64) -> (f64, f64) {
    let rng = &mut fastrand::Rng::with_seed(7);
    let (mut counts, mut widths) = (Vec::new(), [0.0; 2]);
    for _ in 0..200 {
        let mut history = NoiseHistory::default();
        let mut medians = vec![[Vec::new(), Vec::new()]; 5];
        for size in (0..5).cycle().take(25) {
            let key = CaseKey { message_bytes: size as u64, ..CaseKey::default() };
            let level = call_us * (between * normal(rng)).exp();
            let mut next = || level * (within * normal(rng)).exp();
            let rules = CountRules::new(Effort::AUTO, history.of(&key), Duration::ZERO);
            let times = sampled(rules, call_us, &mut next);
            history.add(&key, &times);
            counts.push(times.len() as f64);
            medians[size][0].extend(stats::median(times));
            medians[size][1].extend(stats::median((0..10).map(|_| next())));
        }
        for (side, medians) in medians.iter().flat_map(|both| both.iter().enumerate()) {
            let [low, high] = stats::time_interval(medians).unwrap();
            widths[side] += (high / low).ln();
        }
    }
    (stats::mean(&counts).unwrap(), widths[0] / widths[1])
}

#[test]
fn long_calls_get_more_samples_only_where_they_narrow_the_interval() {
    for (within, between, counts) in [
        (0.005, 0.02, 1.0..1.6),
        (0.02, 0.02, 1.5..2.6),
        (0.05, 0.07, 1.5..2.6),
        (0.04, 0.02, 2.0..4.0),
    ] {
        let (count, width) = simulate(500.0 * MS, within, between);
        assert!(counts.contains(&count) && width < 1.4, "{within}, {between}: {count}, {width}");
    }
}

#[test]
fn cheap_samples_are_taken_until_the_median_is_steady() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let mut count = |rules, call_us: f64, within: f64| {
        sampled(rules, call_us, || call_us * (within * normal(rng)).exp()).len()
    };
    assert_eq!(count(rules(Effort::AUTO, 0), 5.0, 0.001), 10);
    assert_eq!(count(rules(Effort::AUTO, 0), 5.0, 0.2), 100);
    assert_eq!(count(rules(Effort::AUTO, 0), 4.0 * MS, 0.001), 2);
    // Beside a launch that takes seconds to start, these cost nothing.
    assert_eq!(count(rules(Effort::AUTO, 100), 4.0 * MS, 0.001), 10);
    let patient = Effort::new([None; 3], Some(Duration::from_secs(10)));
    assert_eq!(count(rules(patient, 0), 100.0 * MS, 0.2), 100);
}

#[test]
fn a_stall_never_becomes_the_median_of_a_long_call() {
    let quiet = KnownNoise { within: Some(0.001), between: Some(0.02), median_us: Some(90.0 * MS) };
    for (noise, stalled) in [(quiet, 0), (KnownNoise::default(), 0), (KnownNoise::default(), 1)] {
        let mut source = (0..).map(|at| if at == stalled { 200.0 * MS } else { 90.0 * MS });
        let rules = CountRules::new(Effort::AUTO, noise, Duration::ZERO);
        let times = sampled(rules, 90.0 * MS, || source.next().unwrap());
        assert_eq!((times.len(), stats::median(times)), (3, Some(90.0 * MS)));
    }
}

#[test]
fn stated_counts_are_obeyed_unless_a_stated_time_cuts_them() {
    let counts = |stated, max_time, call_us| {
        let rules = rules(Effort::new(stated, max_time), 0);
        let calls = rules.batch_calls(call_us, Duration::from_secs(60));
        [
            rules.more_warmup(0, 0.0, call_us),
            sampled(rules, call_us, || call_us).len() as u32,
            calls,
        ]
    };
    for call_us in [1.0, 900.0 * MS] {
        assert_eq!(counts([Some(7), Some(4), Some(33)], None, call_us), [7, 4, 33]);
        assert_eq!(counts([Some(0), Some(300), Some(1)], None, call_us), [0, 300, 1]);
    }
    let short = Some(Duration::from_millis(10));
    assert_eq!(counts([Some(7), Some(4), Some(33)], short, 900.0 * MS), [2, 4, 1]);
    assert_eq!(counts([None; 3], None, 1.0), [20, 10, 20]);
    assert_eq!(counts([None; 3], None, 4.0 * MS), [2, 2, 12]);
    assert_eq!(counts([None; 3], None, 900.0 * MS), [0, 2, 1]);
}
