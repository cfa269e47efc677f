//! Dispatch overhead: how much longer a call takes through torch than on a native back end.

use std::collections::{BTreeMap, HashMap};

use super::{CaseSummary, by_case, stats};
use crate::model::{BackendKind, BenchMode, CaseKey, Op, ReplicateRow, Status, Word};

/// Above this size the noise of the transfer hides a fixed cost.
const SMALL_BYTES: u64 = 64 << 10;

pub struct DispatchOverhead<'a> {
    pub torch: &'a str,
    pub native: &'a str,
    pub op: Op,
    pub num_devices: u32,
    pub bench_mode: BenchMode,
    pub us: f64,
    /// 95%. `None` with one replicate.
    pub interval_us: Option<[f64; 2]>,
    pub cases: usize,
}

/// For each torch variant against each native one, by op and device count. In each replicate it is
/// the median difference over the small sizes; the figure is the mean of the replicates.
pub fn overheads<'a>(
    cases: &[&'a CaseSummary],
    rows: &[ReplicateRow],
) -> Vec<DispatchOverhead<'a>> {
    let is_torch = |case: &CaseSummary| case.figures.backend == BackendKind::Torch.name();
    if !cases.iter().any(|case| is_torch(case)) {
        return Vec::new();
    }
    // A kernel's duration holds no dispatch.
    let timed = cases.iter().filter(|case| {
        case.figures.status == Status::Ok
            && case.key.bench_mode != BenchMode::Kernel
            && BackendKind::read(&case.figures.backend).is_some()
    });
    let mut alike = HashMap::<_, Vec<&CaseSummary>>::new();
    for &case in timed {
        let key = CaseKey { variant: String::new(), ..case.key.clone() };
        alike.entry(key.cells()).or_default().push(case);
    }
    let mut groups = BTreeMap::<_, Vec<[&CaseSummary; 2]>>::new();
    for alike in alike.values() {
        for &torch in alike.iter().filter(|case| is_torch(case)) {
            let Some(collective) = torch.key.collective() else { continue };
            for &native in alike.iter().filter(|case| !is_torch(case)) {
                let variants = [&*torch.key.variant, &*native.key.variant];
                groups
                    .entry((variants, collective.op, collective.ranks))
                    .or_default()
                    .push([torch, native]);
            }
        }
    }
    let rows = by_case(rows);
    let overhead = |(([torch, native], op, num_devices), mut pairs): (
        ([&'a str; 2], _, _),
        Vec<[&CaseSummary; 2]>,
    )| {
        // A batch can hide dispatch behind earlier calls, so `event` is preferred.
        let bench_mode = pairs.iter().map(|[case, _]| case.key.bench_mode).min()?;
        pairs.retain(|[case, _]| case.key.bench_mode == bench_mode);
        let largest = pairs.iter().map(|[case, _]| case.key.message_bytes).min()?.max(SMALL_BYTES);
        pairs.retain(|[case, _]| case.key.message_bytes <= largest);
        let mut differences = BTreeMap::<u32, Vec<f64>>::new();
        for pair in &pairs {
            let [torch, native] = pair.map(|case| {
                let own = rows.get(&case.case_id).into_iter().flatten();
                BTreeMap::from_iter(own.filter_map(|row| Some((row.replicate, row.median_us?))))
            });
            for (replicate, us) in torch {
                differences
                    .entry(replicate)
                    .or_default()
                    .extend(native.get(&replicate).map(|it| us - it));
            }
        }
        let differences = Vec::from_iter(differences.into_values().filter_map(stats::median));
        let us = stats::mean(&differences)?;
        let interval_us = half_width(&differences).map(|half| [us - half, us + half]);
        Some(DispatchOverhead {
            torch,
            native,
            op,
            num_devices,
            bench_mode,
            us,
            interval_us,
            cases: pairs.len(),
        })
    };
    groups.into_iter().filter_map(overhead).collect()
}

/// Of the 95% interval of the mean.
fn half_width(values: &[f64]) -> Option<f64> {
    let (count, deviation) = (values.len() as f64, stats::stddev(values)?);
    Some(stats::student_95(count - 1.0)? * deviation / count.sqrt())
}
