use super::stack::{self, Nodes};
use super::*;
use crate::model::{BenchMode, CaseKey, Collective, Dtype, Op, Scope, Stack, text};

/// The series differ in their ranks, and size `n` is 2^n KiB.
fn measured(series: usize, size: usize, times_us: &[f64]) -> Measured {
    let collective = Collective {
        op: Op::AllGather,
        dtype: Dtype::Bf16,
        redop: None,
        in_place: false,
        ranks: series as u32 + 2,
        root: 0,
        splits: crate::model::Splits::Even,
        hccl_alltoall: false,
        message_bytes: 1024 << size,
    };
    let key = CaseKey::new(collective, Some(1), BenchMode::Event);
    let mut sorted = times_us.to_vec();
    sorted.sort_by(f64::total_cmp);
    Measured {
        id: key.id(),
        key,
        status: Status::Ok,
        reason: String::new(),
        median_us: Some((sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0),
        times_us: (0..).zip(times_us.iter().copied()).collect(),
        tails_us: Default::default(),
        launch: None,
    }
}

/// A run without noise, in which each case takes 100 us times `factor(series, size)`.
fn run(
    (series, sizes, replicates): (usize, usize, usize),
    factor: impl Fn(usize, usize) -> f64,
) -> Vec<Measured> {
    let places = (0..series).flat_map(|series| (0..sizes).map(move |size| (series, size)));
    places.map(|(s, z)| measured(s, z, &vec![100.0 * factor(s, z); replicates])).collect()
}

fn flat(shape: (usize, usize, usize)) -> Vec<Measured> {
    run(shape, |_, _| 1.0)
}

fn diff(old: &[Measured], new: &[Measured]) -> Comparison {
    compare([old, new], &Options::default()).unwrap()
}

/// "regression sizes 4..32 KiB x4 +20%" for each finding.
fn findings(old: &[Measured], new: &[Measured]) -> Vec<String> {
    let words = diff(old, new).findings.into_iter().map(|f| {
        let (from, to, count) = (f.from_bytes >> 10, f.to_bytes >> 10, f.case_ids.len());
        let change = f.change_percent.map(|p| format!(" {p:+.0}%")).unwrap_or_default();
        format!("{} {} {from}..{to} KiB x{count}{change}", f.kind, f.scope)
    });
    words.collect()
}

fn rekeyed(mut cases: Vec<Measured>, change: impl Fn(&mut CaseKey)) -> Vec<Measured> {
    for case in &mut cases {
        change(&mut case.key);
        case.id = case.key.id();
    }
    cases
}

fn with_status(case: &mut Measured, status: Status) {
    (case.status, case.median_us, case.times_us) = (status, None, Vec::new());
}

#[test]
fn without_noise_exactly_the_moved_sizes_are_found() {
    let shape = (3, 12, 5);
    assert_eq!(diff(&flat(shape), &flat(shape)).verdict, Verdict::Unchanged);
    let new = run(shape, |series, size| match (series, size) {
        (0, 2..=5) => 1.2,
        (0, 7) => 3.0,
        (1, 0..=8) => 0.5,
        (2, _) => 1.05,
        _ => 1.0,
    });
    let expected = [
        "regression sizes 128..128 KiB x1 +200%",
        "regression sizes 4..32 KiB x4 +20%",
        "improvement sizes 1..256 KiB x9 -50%",
    ];
    assert_eq!(findings(&flat(shape), &new), expected);
    assert_eq!(diff(&flat(shape), &new).count(Verdict::Inconclusive), 12);
}

#[test]
fn a_shift_is_reported_once_at_its_own_scope_and_no_case_twice() {
    let shape = (4, 8, 3);
    let all = run(shape, |_, _| 1.3);
    assert_eq!(findings(&flat(shape), &all), ["regression run 1..128 KiB x32 +30%"]);
    for slowed in 1..=3 {
        let some = run(shape, |series, _| if series < slowed { 1.3 } else { 1.0 });
        let expected = vec!["regression series 1..128 KiB x8 +30%"; slowed];
        assert_eq!(findings(&flat(shape), &some), expected);
    }
    let more = run(shape, |series, size| if series == 0 && size > 5 { 2.6 } else { 1.3 });
    assert_eq!(findings(&flat(shape), &more), ["regression run 1..128 KiB x32 +36%"]);
    assert_eq!(diff(&flat(shape), &more).findings[0].worst, 7);
}

#[test]
fn halved_bandwidth_is_found_where_it_outweighs_the_latency() {
    let time = |per_kib: f64| run((1, 20, 5), move |_, size| 1.0 + per_kib * f64::from(1 << size));
    let diff = diff(&time(0.001), &time(0.002));
    let [finding] = &diff.findings[..] else { panic!("{:?}", diff.findings) };
    assert!((64 << 10..=256 << 10).contains(&finding.from_bytes), "{finding:?}");
    assert_eq!(finding.to_bytes, 512 << 20);
}

#[test]
fn one_size_and_unequal_replicates_work() {
    let slower = |replicates| run((1, 1, replicates), |_, _| 1.5);
    assert_eq!(findings(&flat((1, 1, 5)), &slower(1)), ["regression sizes 1..1 KiB x1 +50%"]);
    assert_eq!(diff(&flat((1, 1, 2)), &flat((1, 1, 7))).verdict, Verdict::Unchanged);
    assert_eq!(diff(&flat((1, 1, 1)), &slower(1)).verdict, Verdict::Suspect);
}

#[test]
fn with_one_launch_a_side_the_bar_follows_the_size() {
    let shape = (1, 24, 1);
    let new = run(shape, |_, size| match size {
        1 => 10.0,
        4..=7 | 12..=15 => 1.1,
        18..=21 => 1.5,
        _ => 1.0,
    });
    let expected = [
        "regression sizes 262144..2097152 KiB x4 +50%",
        "suspect sizes 2..2 KiB x1 +900%",
        "suspect sizes 4096..32768 KiB x4 +10%",
    ];
    assert_eq!(findings(&flat(shape), &new), expected);
    let sensitivity = diff(&flat(shape), &new).sensitivity;
    assert_eq!((sensitivity.screened_cases, sensitivity.run_percent), (24, None));
}

/// A run of one series and eight sizes, whose launches take these times.
fn launches(times_us: &[f64]) -> Vec<Measured> {
    (0..8).map(|size| measured(0, size, times_us)).collect()
}

const STEADY: [f64; 5] = [100.0, 101.0, 99.0, 100.5, 99.5];

#[test]
fn one_far_slower_launch_on_either_side_hides_nothing() {
    let slower = [120.0, 121.0, 119.0, 120.5, 119.5];
    for (old, new) in [
        (STEADY, [120.0, 121.0, 119.0, 120.5, 240.0]),
        (STEADY, [200.0, 201.0, 199.0, 200.5, 1000.0]),
        ([100.0, 101.0, 99.0, 100.5, 1000.0], slower),
    ] {
        assert_eq!(diff(&launches(&old), &launches(&new)).verdict, Verdict::Regression, "{new:?}");
    }
}

#[test]
fn two_speeds_are_a_finding_and_one_slow_launch_is_none() {
    for slow in 1..=3 {
        let new = Vec::from_iter((0..).zip(STEADY).map(|(n, us)| us + 100.0 * f64::from(n < slow)));
        let found = diff(&launches(&STEADY), &launches(&new)).findings;
        let found = Vec::from_iter(found.iter().map(|it| (it.kind, it.scope, it.slow_launches)));
        let expected = (slow > 1).then_some((Verdict::Suspect, Scope::Launches, Some(slow)));
        assert_eq!(found, Vec::from_iter(expected));
    }
}

#[test]
fn a_longer_tail_is_a_finding_of_its_own() {
    // Of the samples of each replicate, `slow` take twenty times as long.
    let with_tail = |samples: usize, slow: usize| {
        let mut cases = launches(&STEADY);
        let times = [vec![100.0; samples - slow], vec![2000.0; slow]].concat();
        cases.iter_mut().for_each(|case| case.set_tails(|_| times.clone()));
        cases
    };
    for (samples, slow, percentile) in [(40, 4, Some(95)), (200, 4, Some(99)), (9, 2, None)] {
        let diff = diff(&with_tail(samples, 0), &with_tail(samples, slow));
        let found = diff.findings.iter().map(|it| (it.scope, it.percentile, it.change_percent));
        let expected = percentile.map(|_| (Scope::Tail, percentile, Some(1900.0)));
        assert_eq!(Vec::from_iter(found), Vec::from_iter(expected), "{samples} samples");
    }
    // On a busy machine, one size often has stragglers in some of its launches.
    let mut some = with_tail(40, 0);
    some[3].tails_us[0][..3].iter_mut().for_each(|(_, us)| *us *= 20.0);
    assert_eq!(diff(&with_tail(40, 0), &some).verdict, Verdict::Unchanged);
    some[3].tails_us[0][3..].iter_mut().for_each(|(_, us)| *us *= 20.0);
    assert_eq!(findings(&with_tail(40, 0), &some), ["regression tail 8..8 KiB x1 +1900%"]);
    assert_eq!(diff(&with_tail(40, 4), &with_tail(40, 0)).verdict, Verdict::Improvement);
}

#[test]
fn only_earlier_runs_that_pass_count_as_noise() {
    let at = |level: f64| launches(&STEADY.map(|us| us * level));
    let verdict = |levels: &[f64], new: f64| {
        let earlier = Vec::from_iter(levels.iter().map(|&level| at(level)));
        let diff = compare_with_history([&at(1.0), &at(new)], &earlier, &Options::default());
        diff.map(|diff| (diff.verdict, diff.sensitivity.earlier_runs)).unwrap()
    };
    assert_eq!(verdict(&[1.0], 1.08), (Verdict::Regression, 0));
    assert_eq!(verdict(&[1.0, 1.04, 0.96, 1.045, 0.97], 1.08), (Verdict::Inconclusive, 5));
    // Neither the nights after a regression nor a steady decline make it noise.
    assert_eq!(verdict(&[1.0, 1.0, 1.0, 1.4, 1.4], 1.4), (Verdict::Regression, 3));
    assert_eq!(verdict(&[1.0, 1.015, 1.03, 1.045], 1.06), (Verdict::Regression, 4));
}

#[test]
fn replicates_are_advised_only_where_they_help() {
    let noisy = launches(&[100.0, 108.0, 92.0, 104.0, 96.0]);
    let other = launches(&[96.0, 100.0, 108.0, 92.0, 104.0]);
    let options = Options::default();
    let separate = compare([&noisy, &other], &options).unwrap();
    assert_eq!(separate.sensitivity.replicates_needed, None);
    assert!(separate.sensitivity.ruled_out_small_percent > Some(10.0));
    let paired = compare_paired([&noisy, &other], &options).unwrap();
    assert!(paired.sensitivity.replicates_needed > Some(5));
    assert_eq!(paired.undecided().count(), 1);
    assert_eq!(compare_paired([&noisy, &noisy], &options).unwrap().undecided().count(), 0);
}

#[test]
fn statuses_decide_before_times() {
    let (mut old, mut new) = (flat((1, 10, 3)), flat((1, 11, 3)));
    for (size, status) in
        [Status::Failed, Status::Timeout, Status::Wrong, Status::Skipped, Status::Pending]
            .into_iter()
            .enumerate()
    {
        with_status(&mut new[size], status);
    }
    with_status(&mut old[5], Status::Failed);
    with_status(&mut old[6], Status::Skipped);
    with_status(&mut old[7], Status::Skipped);
    with_status(&mut new[7], Status::Skipped);
    new.remove(8);
    let diff = diff(&old, &new);
    assert_eq!(
        text::join(diff.cases.iter().map(|case| case.verdict), " "),
        "regression regression regression regression inconclusive improvement added removed unchanged added"
    );
    assert!(diff.findings.iter().all(|finding| finding.scope == Scope::Status));
}

#[test]
fn an_unfinished_case_can_regress_but_is_never_unchanged() {
    let mut new = run((1, 8, 2), |_, size| if size > 5 { 2.0 } else { 1.0 });
    new.iter_mut().for_each(|case| case.status = Status::Pending);
    let diff = diff(&flat((1, 8, 5)), &new);
    assert_eq!([Verdict::Regression, Verdict::Inconclusive].map(|v| diff.count(v)), [2, 6]);
}

#[test]
fn missing_replicates_and_zero_times_give_no_alarm_and_no_panic() {
    let mut new = flat((2, 9, 4));
    for (index, case) in new.iter_mut().enumerate() {
        case.times_us.retain(|&(number, _)| (index + 1) >> number & 1 == 1);
    }
    new[15] = measured(1, 6, &[0.0; 4]);
    assert_eq!(findings(&flat((2, 9, 1)), &new), [""; 0]);
}

#[test]
fn runs_without_a_common_case_name_the_column() {
    let old = flat((2, 4, 3));
    let new = rekeyed(old.clone(), |key| key.dtype = Dtype::F32);
    let error = compare([&old, &new], &Options::default()).unwrap_err().to_string();
    assert!(error.contains("`dtype` (old: bf16; new: f32); diff --ignore dtype"), "{error}");
    let ignoring = Options { ignore: vec!["dtype".parse().unwrap()], ..Options::default() };
    assert_eq!(compare([&old, &new], &ignoring).unwrap().count(Verdict::Unchanged), 8);

    let new = rekeyed(old.clone(), |key| key.message_bytes += 48);
    let error = compare([&old, &new], &Options::default()).unwrap_err().to_string();
    assert!(error.contains("`message_bytes`"), "{error}");
}

#[test]
fn an_empty_tier_matches_any_but_never_one_of_several() {
    let old = rekeyed(flat((1, 4, 3)), |key| key.topology_tier = None);
    let mut new = flat((1, 4, 3));
    assert_eq!(diff(&old, &new).count(Verdict::Unchanged), 4);

    new.extend(rekeyed(new.clone(), |key| key.topology_tier = Some(0)));
    let error = compare([&old, &new], &Options::default()).unwrap_err().to_string();
    assert!(error.contains("--where topology_tier="), "{error}");
    let selector = ["topology_tier=0".parse().unwrap()].into_iter().collect();
    let chosen = compare([&old, &new], &Options { selector, ..Options::default() }).unwrap();
    assert_eq!(chosen.count(Verdict::Unchanged), 4);
}

#[test]
fn lone_variants_pair_whatever_their_names() {
    let new = rekeyed(flat((1, 4, 3)), |key| key.variant = "tuned".into());
    assert_eq!(diff(&flat((1, 4, 3)), &new).count(Verdict::Unchanged), 4);
}

#[test]
fn stack_changes_count_nodes_and_ignore_what_a_log_does_not_state() {
    let node = |cann: &str, tuning: &[(&str, &str)]| Stack {
        backend: "hccl".into(),
        versions: [("cann".into(), cann.into())].into(),
        tuning: tuning.iter().map(|&(key, value)| (key.into(), value.into())).collect(),
        ..Stack::default()
    };
    let changes = |old: &[Stack], imported, new: &[Stack]| {
        let runs = [Nodes { stacks: old, imported }, Nodes { stacks: new, imported: false }];
        let all = stack::changes(runs).into_iter();
        text::join(all.map(|c| format!("{} {:?} {:?}", c.key, c.old, c.new)), "; ")
    };
    let (old, tuned) = (node("8.2", &[]), node("8.2", &[("HCCL_BUFFSIZE", "400")]));
    let (plain, tuned) = (std::slice::from_ref(&old), &[tuned]);
    assert_eq!(changes(plain, false, tuned), r#"HCCL_BUFFSIZE None Some("400")"#);
    assert_eq!(changes(plain, true, tuned), "");
    assert_eq!(
        changes(&[old.clone(), old.clone()], false, &[old.clone(), node("8.3", &[])]),
        r#"cann Some("8.2") Some("8.2 on 1 node, 8.3 on 1 node")"#
    );
}
