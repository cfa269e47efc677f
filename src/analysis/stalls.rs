//! What counts as a stall, and the stalls among the samples of an ordinary run.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::CaseSummary;
use crate::model::{BackendKind, CaseId, ReplicateRow, SampleRow, Word};

const STALL_FACTOR: f64 = 10.0;
/// A call that loses less has met an interrupt or the like, however short it usually is.
const LEAST_LOST_US: f64 = 250.0;
/// A call that loses this much, and at least its usual time, has stalled however long it usually is.
const ALWAYS_LOST_US: f64 = 100_000.0;

/// The time beyond the `usual_us` from which a sample of so many `calls` has stalled. One of the
/// calls is enough, if the whole sample takes twice as long.
pub fn least_lost_us(usual_us: f64, calls: f64) -> f64 {
    ((STALL_FACTOR - 1.0) * usual_us / calls).clamp(LEAST_LOST_US, ALWAYS_LOST_US).max(usual_us)
}

/// The longest of the samples that stalled in one replicate of a case.
#[derive(Clone, Debug, Serialize)]
pub struct SampleStall {
    pub case_id: CaseId,
    pub replicate: u32,
    pub sample: u32,
    pub duration_us: f64,
    /// The case's.
    pub median_us: f64,
    pub slowest_rank: Option<u32>,
    pub fastest_us: Option<f64>,
    /// In this replicate.
    pub stalled_samples: u32,
}

/// Is shown a run's samples, and keeps those that stalled on an otherwise idle machine.
pub struct StallFinder<'a> {
    /// The replicates that may hold a stall.
    candidates: HashMap<(CaseId, u32), (&'a CaseSummary, &'a ReplicateRow)>,
    found: BTreeMap<(CaseId, u32), SampleStall>,
}

impl<'a> StallFinder<'a> {
    /// A soak lists its own stalls. Where the load is not recorded, the machine may not have been idle.
    pub fn new(cases: &'a [CaseSummary], rows: &'a [ReplicateRow]) -> Self {
        let cases = cases.iter().filter(|case| !case.key.soak);
        let cases: HashMap<_, _> = cases.map(|case| (case.case_id, case)).collect();
        let idle =
            rows.iter().filter(|row| row.elapsed_ms.is_some() && row.disturbed != Some(true));
        let candidates = idle.filter_map(|row| {
            let case = *cases.get(&row.case_id)?;
            lost_us(case, row, case.figures.max_us?)?;
            Some(((row.case_id, row.replicate), (case, row)))
        });
        Self { candidates: candidates.collect(), found: BTreeMap::new() }
    }

    pub fn needs_samples(&self) -> bool {
        !self.candidates.is_empty()
    }

    pub fn add(&mut self, sample: &SampleRow) {
        let key = (sample.case_id, sample.replicate);
        let Some(&(case, row)) = self.candidates.get(&key) else { return };
        if lost_us(case, row, sample.duration_us).is_none_or(|us| was_without_cpu(case, row, us)) {
            return;
        }
        let stall = SampleStall {
            case_id: sample.case_id,
            replicate: sample.replicate,
            sample: sample.sample,
            duration_us: sample.duration_us,
            median_us: case.figures.median_us.unwrap_or_default(),
            slowest_rank: sample.slowest_rank,
            fastest_us: sample.fastest_us,
            stalled_samples: 0,
        };
        let kept = self.found.entry(key).or_insert_with(|| stall.clone());
        let stalled_samples = kept.stalled_samples + 1;
        if stall.duration_us > kept.duration_us {
            *kept = stall;
        }
        kept.stalled_samples = stalled_samples;
    }

    /// The furthest beyond its median comes first.
    pub fn finish(self) -> Vec<SampleStall> {
        let mut all = Vec::from_iter(self.found.into_values());
        let factor = |stall: &SampleStall| stall.duration_us / stall.median_us;
        all.sort_by(|a, b| factor(b).total_cmp(&factor(a)));
        all
    }
}

/// The time that the whole sample lost, if that makes it a stall.
fn lost_us(case: &CaseSummary, row: &ReplicateRow, duration_us: f64) -> Option<f64> {
    let median_us = case.figures.median_us?;
    let calls = f64::from(row.calls.unwrap_or(1)) * row.median_total_us? / row.median_us?;
    Some((duration_us - median_us) * calls)
        .filter(|&us| us >= least_lost_us(median_us * calls, calls))
}

/// Whether CPUs do the work, and a rank was kept from its own for half of the lost time.
fn was_without_cpu(case: &CaseSummary, row: &ReplicateRow, lost_us: f64) -> bool {
    let backend = BackendKind::read(&case.figures.backend);
    let without_ms = row.steal_ms.unwrap_or(0.0) + row.cpu_wait_ms.unwrap_or(0.0);
    !matches!(backend, Some(BackendKind::Nccl | BackendKind::Hccl)) && 2e3 * without_ms >= lost_us
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::{Pooled, summarise};
    use crate::model::{CaseKey, CaseRow, Status};

    #[test]
    fn a_short_call_must_lose_a_time_and_a_long_one_a_factor() {
        assert_eq!([1.0, 1e3, 3e4, 1e6].map(|us| least_lost_us(us, 1.0)), [250.0, 9e3, 1e5, 1e6]);
        assert_eq!([3.0, 100.0].map(|calls| least_lost_us(1e3, calls)), [3e3, 1e3]);
    }

    #[test]
    fn a_sample_is_listed_only_if_the_machine_does_not_explain_it() {
        let key = CaseKey::default();
        let case = CaseRow { id: key.id(), key, skip_reason: None };
        let found = |backend, cpu_wait_ms, disturbed| {
            let row = ReplicateRow {
                median_us: Some(5.0),
                median_total_us: Some(5.0),
                elapsed_ms: Some(50.0),
                cpu_wait_ms: Some(cpu_wait_ms),
                disturbed: Some(disturbed),
                ..ReplicateRow::without_figures(case.id, 1, Status::Ok, String::new())
            };
            let mut summary = summarise(&case, &[&row], 1, Pooled::default(), backend, "");
            summary.figures.max_us = Some(3000.0);
            let (cases, rows) = ([summary], [row]);
            let mut finder = StallFinder::new(&cases, &rows);
            for (duration_us, sample) in [5.0, 100.0, 1500.0, 3000.0, 2000.0].into_iter().zip(1..) {
                let (total_us, host_us, slowest_rank, fastest_us) = Default::default();
                finder.add(&SampleRow {
                    case_id: case.id,
                    replicate: 1,
                    session: 1,
                    sample,
                    duration_us,
                    total_us,
                    host_us,
                    slowest_rank,
                    fastest_us,
                });
            }
            Vec::from_iter(finder.finish().iter().map(|it| (it.sample, it.stalled_samples)))
        };
        assert_eq!(found("mpi", 0.1, false), [(4, 3)]);
        assert_eq!(found("mpi", 3.0, false), []);
        assert_eq!(found("nccl", 3.0, false), [(4, 3)]);
        assert_eq!(found("nccl", 0.0, true), []);
    }
}
