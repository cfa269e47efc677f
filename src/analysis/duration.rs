//! Estimates how long a plan takes, from where the time of an earlier run went.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use crate::matrix::{Case, Matrix};
use crate::model::{CaseId, CaseKey, CaseRow, ReplicateRow, RunPhase, Status, TimeSpent};
use crate::plan::Plan;

/// From this size on, the time of a call is taken to grow with its bytes.
const BANDWIDTH_BOUND_BYTES: u64 = 1 << 20;
/// What a launch costs however many cases it has.
const FIXED: [RunPhase; 4] =
    [RunPhase::Starting, RunPhase::Joining, RunPhase::Allocating, RunPhase::Closing];
/// What grows with a case's buffers, however few samples it takes.
const BY_BYTES: [RunPhase; 3] = [RunPhase::Filling, RunPhase::Verifying, RunPhase::Checking];

/// Field names are those of the JSON.
#[derive(Debug, Serialize)]
pub struct DurationEstimate {
    /// For the planned rounds.
    pub seconds: f64,
    pub round_seconds: f64,
    /// The plan's cases that the earlier run measured.
    pub shared_cases: usize,
    /// Those that it skipped, which count as nothing.
    pub skipped_cases: usize,
    /// The others, which count as the nearest size that it has.
    pub extrapolated_cases: usize,
}

/// The mean milliseconds of a case in one replicate.
#[derive(Clone, Copy, Default)]
struct CaseCost {
    /// Those of the whole launch that it was in.
    launch: f64,
    by_bytes: f64,
    timed: f64,
    rest: f64,
    samples: f64,
    /// The calls of one sample.
    sample: f64,
}

/// What the cases of an earlier run cost.
pub struct EarlierCosts {
    /// By series, then by size.
    series: HashMap<CaseKey, BTreeMap<u64, CaseCost>>,
    /// By the bytes of all buffers, for a case of another series.
    by_arena: BTreeMap<u64, CaseCost>,
    measured: HashSet<CaseId>,
    skipped: HashSet<CaseId>,
    /// Before the first launch, without and with tracing.
    setup_ms: [f64; 2],
}

impl EarlierCosts {
    /// `None` if no good replicate has its time recorded.
    pub fn new(
        cases: &[CaseRow],
        replicates: &[ReplicateRow],
        spent: &[TimeSpent],
    ) -> Option<Self> {
        let good = || replicates.iter().filter(|row| row.status == Status::Ok);
        let costs = case_costs(good(), spent);
        let (mut series, mut by_arena) = (HashMap::<_, BTreeMap<_, _>>::new(), BTreeMap::new());
        for (key, &cost) in cases.iter().filter_map(|case| Some((&case.key, costs.get(&case.id)?)))
        {
            series.entry(key.series()).or_default().insert(key.message_bytes, cost);
            by_arena.insert(key.workload().arena_bytes(), cost);
        }
        let setup = || spent.iter().take_while(|row| row.launch.is_none());
        let all: f64 = setup().map(TimeSpent::total_ms).sum();
        let tracing: f64 = setup().map(|row| row.ms(RunPhase::Tracing)).sum();
        let skipped = cases.iter().filter(|case| case.skip_reason.is_some()).map(|case| case.id);
        (!by_arena.is_empty()).then(|| Self {
            series,
            by_arena,
            measured: good().map(|row| row.case_id).collect(),
            skipped: skipped.collect(),
            setup_ms: [all - tracing, all],
        })
    }

    /// Its launch's fixed cost, and its own.
    fn cost_ms(&self, case: &Case, is_same_plan: bool) -> [f64; 2] {
        let (sizes, bytes) = match self.series.get(&case.key.series()) {
            Some(sizes) => (sizes, case.key.message_bytes),
            None => (&self.by_arena, case.key.workload().arena_bytes()),
        };
        let neighbours =
            sizes.range(..=bytes).next_back().into_iter().chain(sizes.range(bytes..).next());
        let distance = |known: u64| ((known as f64 + 1.0) / (bytes as f64 + 1.0)).ln().abs();
        let nearest = neighbours.min_by(|a, b| distance(*a.0).total_cmp(&distance(*b.0)));
        let (&known, cost) = nearest.expect("no table is empty");
        let [bytes, known] = [bytes, known].map(|it| it.max(BANDWIDTH_BOUND_BYTES) as f64);
        let (growth, allowed) = (bytes / known, case.effort.samples);
        let is_known = is_same_plan && self.measured.contains(&case.id);
        let timed = match is_known || cost.timed == 0.0 {
            true => cost.timed,
            false => {
                let samples = cost.samples.clamp(allowed.least.into(), allowed.most.into());
                let by_count = cost.timed * samples / cost.samples * growth.min(1.0);
                by_count.max(f64::from(allowed.least) * cost.sample * growth)
            }
        };
        [cost.launch, cost.by_bytes * growth + timed + cost.rest]
    }

    /// `None` if the plan has none of the cases that were measured.
    pub fn estimate(
        &self,
        plan: &Plan,
        matrix: &Matrix,
        is_same_plan: bool,
    ) -> Option<DurationEstimate> {
        let among =
            |ids: &HashSet<CaseId>| matrix.runnable().filter(|it| ids.contains(&it.id)).count();
        let [shared_cases, skipped_cases] = [&self.measured, &self.skipped].map(among);
        if shared_cases == 0 {
            return None;
        }
        let mut round_ms = 0.0;
        for launch in matrix.launches(plan) {
            let cases = launch.into_iter().filter(|case| !self.skipped.contains(&case.id));
            let costs = Vec::from_iter(cases.map(|case| self.cost_ms(case, is_same_plan)));
            let [fixed, own] = [0, 1].map(|part| costs.iter().map(|cost| cost[part]).sum::<f64>());
            let own = plan.soak.map_or(own, |soak| soak.as_secs_f64() * 1e3);
            round_ms += if costs.is_empty() { 0.0 } else { fixed / costs.len() as f64 + own };
        }
        let all_ms =
            self.setup_ms[usize::from(plan.trace)] + round_ms * f64::from(plan.planned_rounds());
        Some(DurationEstimate {
            seconds: all_ms.round() / 1e3,
            round_seconds: round_ms.round() / 1e3,
            shared_cases,
            skipped_cases,
            extrapolated_cases: matrix.runnable().count() - shared_cases - skipped_cases,
        })
    }
}

fn sum_ms(row: &TimeSpent, phases: &[RunPhase]) -> f64 {
    phases.iter().map(|&phase| row.ms(phase)).sum()
}

/// What a launch spent outside its cases, such as on exports, is divided among them.
fn case_costs<'a>(
    good: impl Iterator<Item = &'a ReplicateRow>,
    spent: &[TimeSpent],
) -> HashMap<CaseId, CaseCost> {
    let rows: HashMap<_, _> = spent.iter().map(|row| ((row.launch, row.case_id), row)).collect();
    let mut cases_in = HashMap::new();
    rows.keys().for_each(|&(launch, case)| {
        *cases_in.entry(launch).or_insert(0.0) += f64::from(case.is_some())
    });
    let mut each = HashMap::<_, Vec<_>>::new();
    for row in good.filter(|row| row.launch.is_some()) {
        let [own, launch] = [Some(row.case_id), None].map(|case| rows.get(&(row.launch, case)));
        let Some((own, launch)) = own.zip(launch) else { continue };
        let (fixed, by_bytes) = (sum_ms(launch, &FIXED), sum_ms(own, &BY_BYTES));
        let (timed, share) =
            (own.ms(RunPhase::Timed), (launch.total_ms() - fixed) / cases_in[&row.launch]);
        let call_us = row.median_total_us.or(row.median_us).unwrap_or_default();
        each.entry(row.case_id).or_default().push(CaseCost {
            launch: fixed,
            by_bytes,
            timed,
            rest: own.total_ms() - by_bytes - timed + share,
            samples: row.samples.max(1).into(),
            sample: call_us * f64::from(row.calls.unwrap_or(1)) / 1e3,
        });
    }
    let mean = |all: &[CaseCost]| {
        let of = |part: fn(&CaseCost) -> f64| all.iter().map(part).sum::<f64>() / all.len() as f64;
        CaseCost {
            launch: of(|it| it.launch),
            by_bytes: of(|it| it.by_bytes),
            timed: of(|it| it.timed),
            rest: of(|it| it.rest),
            samples: of(|it| it.samples),
            sample: of(|it| it.sample),
        }
    };
    each.into_iter().map(|(case, all)| (case, mean(&all))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::Machine;

    fn planned(keys: &str) -> (Plan, Matrix) {
        let plan = Plan::of(&format!("ops = 'all_reduce'\n{keys}"));
        let matrix = Matrix::new(&plan, &Machine::default()).unwrap();
        (plan, matrix)
    }

    #[test]
    fn launches_cases_sizes_and_samples_each_add_their_own_time() {
        let (_, old) = planned("num_devices = 2\nbytes_grid = ['1K', '4M']");
        let cases = Vec::from_iter(old.cases.iter().map(Case::row));
        let row = |launch, case_id, phases: &[(RunPhase, f64)]| {
            let mut row = TimeSpent { launch, replicate: launch, case_id, ..TimeSpent::default() };
            phases.iter().for_each(|&(phase, ms)| row.add(phase, ms));
            row
        };
        let spent = [
            row(None, None, &[(RunPhase::Probing, 500.0), (RunPhase::Tracing, 9000.0)]),
            row(Some(1), None, &[(RunPhase::Joining, 1000.0), (RunPhase::Saving, 20.0)]),
            row(Some(1), Some(cases[0].id), &[(RunPhase::Timed, 40.0)]),
            row(
                Some(1),
                Some(cases[1].id),
                &[(RunPhase::Timed, 100.0), (RunPhase::Checking, 30.0)],
            ),
        ];
        let replicates = [(0, 1.0), (1, 10_000.0)].map(|(case, us)| ReplicateRow {
            launch: Some(1),
            samples: 10,
            median_us: Some(us),
            ..ReplicateRow::without_figures(cases[case].id, 1, Status::Ok, String::new())
        });
        let costs = EarlierCosts::new(&cases, &replicates, &spent).unwrap();
        let estimate = |keys: &str| {
            let (plan, matrix) = planned(&format!("replicates = 2\n{keys}"));
            let estimate = costs.estimate(&plan, &matrix, false)?;
            assert!((estimate.seconds - 0.5 - 2.0 * estimate.round_seconds).abs() < 0.002);
            Some((estimate.round_seconds, estimate.extrapolated_cases))
        };
        for (keys, expected) in [
            ("num_devices = 2\nsamples = 10\nbytes_grid = ['1K', '4M']", Some((1.19, 0))),
            ("num_devices = 2\nsamples = 10\nbytes_grid = '1K'", Some((1.05, 0))),
            ("num_devices = 2\nsamples = 30\nbytes_grid = '4M'", Some((1.34, 0))),
            ("num_devices = 2\nsamples = 10\nbytes_grid = ['1K', '2K', '8M']", Some((1.37, 2))),
            ("num_devices = [2, 4]\nsamples = 10\nbytes_grid = '1K'", Some((2.1, 1))),
            ("num_devices = 4\nbytes_grid = '1K'", None),
        ] {
            assert_eq!(estimate(keys), expected, "{keys}");
        }
    }
}
