//! One case of one run, as a diff needs it.

use crate::analysis::CaseSummary;
use crate::analysis::stats::Sorted;
use crate::model::{CaseId, CaseKey, CaseRow, ReplicateRow, Status};

/// A percentile that is compared, with the samples that it needs in each replicate and in all of them.
#[derive(Clone, Copy)]
pub struct Percentile {
    pub percent: u32,
    least_each: usize,
    least_in_all: usize,
}

pub const PERCENTILES: [Percentile; 2] = [
    Percentile { percent: 95, least_each: 10, least_in_all: 50 },
    Percentile { percent: 99, least_each: 100, least_in_all: 200 },
];

/// Each replicate's number and time.
pub type Times = Vec<(u32, f64)>;

#[derive(Clone, Debug)]
pub struct Measured {
    pub id: CaseId,
    pub key: CaseKey,
    pub status: Status,
    pub reason: String,
    pub median_us: Option<f64>,
    /// The median of each good replicate.
    pub times_us: Times,
    /// The [`PERCENTILES`] of each good replicate, where they are known.
    pub tails_us: [Times; PERCENTILES.len()],
    /// The launch of its first replicate.
    pub launch: Option<u32>,
}

impl Measured {
    pub fn pending(CaseRow { id, key, .. }: CaseRow) -> Self {
        let (reason, times_us, tails_us) = Default::default();
        let (status, median_us, launch) = (Status::Pending, None, None);
        Self { id, key, status, reason, median_us, times_us, tails_us, launch }
    }

    pub fn all(summary: Vec<CaseSummary>, rows: &[ReplicateRow]) -> Vec<Self> {
        let by_case = crate::analysis::by_case(rows);
        let cases = summary.into_iter().map(|CaseSummary { case_id, key, figures }| {
            let rows = by_case.get(&case_id).into_iter().flatten();
            // The summary gives no figures for a case that was ever wrong.
            let good = rows.filter(|row| row.status == Status::Ok && figures.median_us.is_some());
            let column = |us: fn(&ReplicateRow) -> Option<f64>| -> Times {
                good.clone().filter_map(|row| Some((row.replicate, us(row)?))).collect()
            };
            Self {
                id: case_id,
                key,
                times_us: column(|row| row.median_us),
                tails_us: [column(|row| row.p95_us), column(|row| row.p99_us)],
                launch: good.clone().find_map(|row| row.launch),
                status: figures.status,
                reason: figures.reason,
                median_us: figures.median_us,
            }
        });
        cases.collect()
    }

    /// Whether a replicate with so many samples can have a tail.
    pub fn can_have_tail(samples: u32) -> bool {
        samples as usize >= PERCENTILES[0].least_each
    }

    /// Takes the tails from the samples of each replicate, where there are enough.
    pub fn set_tails(&mut self, mut samples_of: impl FnMut(u32) -> Vec<f64>) {
        let samples = self.times_us.iter().map(|&(n, _)| (n, Sorted::new(samples_of(n))));
        let samples = Vec::from_iter(samples);
        for (tails, percentile) in self.tails_us.iter_mut().zip(PERCENTILES) {
            // Noisy replicates get the most samples, so those alone would give a biased tail.
            let counts = samples.iter().map(|(_, own)| own.len());
            let is_enough = counts.clone().all(|count| count >= percentile.least_each);
            if is_enough && counts.sum::<usize>() >= percentile.least_in_all {
                let fraction = f64::from(percentile.percent) / 100.0;
                let each =
                    samples.iter().filter_map(|(n, own)| Some((*n, own.quantile(fraction)?)));
                *tails = each.collect();
            }
        }
    }
}
