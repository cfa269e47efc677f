//! Turns one replicate of one case into the rows of the measurement files.

use std::ops::Range;

use super::measure::{self, OverlapTimes, Sampled, Warmed};
use crate::analysis::stats::Sorted;
use crate::matrix::{Case, Machine, RankLocation};
use crate::model::units::stored;
use crate::model::{Outcome, RankRow, ReplicateRow, SampleRow, Status, text};

/// One call in kernel mode.
pub struct ProfiledCall {
    pub session: u32,
    /// Its duration on the first rank of each communicator of the launch.
    pub us: Vec<f64>,
}

pub struct RowBuilder<'a> {
    pub machine: &'a Machine,
    pub case: &'a Case,
    pub replicate: u32,
    pub launch: Option<u32>,
    /// The ranks that the case's time comes from.
    pub locations: &'a [RankLocation],
    /// Added, with wrapping, to a session number of the launch's first group.
    pub session_offset: u32,
}

impl RowBuilder<'_> {
    pub fn without_figures(&self, status: Status, reason: &str) -> Outcome {
        self.outcome(self.blank(status, text::cell(reason)), Vec::new(), |_| Vec::new())
    }

    /// `indices` are those of the case's ranks in each sample.
    pub fn sampled(&self, session: u32, sampled: &Sampled, indices: Range<usize>) -> Outcome {
        let samples = || sampled.samples.iter().map(|sample| &sample[indices.clone()]);
        let rows = samples().zip(1..).map(|(sample, number)| {
            let (index, timing) = measure::slowest(sample);
            let host_us = sample.iter().map(|timing| timing.host_us).fold(0.0, f64::max);
            let least_us = sample.iter().map(|timing| timing.total_us).fold(f64::MAX, f64::min);
            SampleRow {
                fastest_us: Some(stored(self.duration_us(least_us))),
                host_us: Some(stored(host_us)),
                slowest_rank: Some(self.locations[index].rank),
                ..self.sample(session, number, timing.total_us)
            }
        });
        let rows = Vec::from_iter(rows);
        let overlap = sampled.overlap.as_ref();
        let alone_us = |times: &OverlapTimes| {
            let slowest = |sample: &Vec<_>| measure::slowest(&sample[indices.clone()]).1.total_us;
            Sorted::new(times.alone.iter().map(slowest).collect()).median()
        };
        let longest =
            |times: &[f64]| stored(times[indices.clone()].iter().copied().fold(0.0, f64::max));
        let row = ReplicateRow {
            alone_us: overlap.and_then(alone_us).map(|us| stored(self.duration_us(us))),
            matmul_us: overlap.map(|times| longest(&times.matmul_us)),
            matmul_alone_us: overlap.map(|times| longest(&times.matmul_alone_us)),
            gated: sampled.gated,
            ..self.good(sampled.warmed, &rows, sampled.calls, sampled.is_last_verified)
        };
        self.outcome(row, rows, |index| samples().map(|sample| sample[index].total_us).collect())
    }

    /// Where the case is of several communicators, the slowest counts.
    pub fn profiled(
        &self,
        warmed: Warmed,
        records: &[ProfiledCall],
        indices: Range<usize>,
    ) -> Outcome {
        let size = self.case.key.num_devices as usize;
        let own =
            || records.iter().map(|record| &record.us[indices.start / size..indices.end / size]);
        let rows = records.iter().zip(own()).zip(1..).map(|((record, own), number)| {
            self.sample(record.session, number, own.iter().copied().fold(0.0, f64::max))
        });
        let rows = Vec::from_iter(rows);
        self.outcome(self.good(warmed, &rows, 1, false), rows, |index| {
            own().filter(|_| index % size == 0).map(|own| own[index / size]).collect()
        })
    }

    fn duration_us(&self, total_us: f64) -> f64 {
        total_us / f64::from(self.case.key.workload().units())
    }

    pub fn sample(&self, session: u32, sample: u32, us: f64) -> SampleRow {
        SampleRow {
            case_id: self.case.id,
            replicate: self.replicate,
            session: session.wrapping_add(self.session_offset),
            sample,
            duration_us: stored(self.duration_us(us)),
            total_us: Some(stored(us)),
            host_us: None,
            slowest_rank: None,
            fastest_us: None,
        }
    }

    pub fn blank(&self, status: Status, reason: String) -> ReplicateRow {
        let row = ReplicateRow::without_figures(self.case.id, self.replicate, status, reason);
        ReplicateRow { launch: self.launch, ..row }
    }

    fn good(
        &self,
        warmed: Warmed,
        samples: &[SampleRow],
        calls: u32,
        is_last_verified: bool,
    ) -> ReplicateRow {
        let verified_calls = 2 * u64::from(warmed.calls_per_check);
        let timed_calls = samples.len() as u64 * u64::from(calls);
        let other_calls = u64::from(warmed.warmup) + timed_calls - u64::from(is_last_verified);
        let median = |column: fn(&SampleRow) -> Option<f64>| {
            Sorted::new(samples.iter().filter_map(column).collect()).median().map(stored)
        };
        ReplicateRow {
            verified: true,
            samples: samples.len() as u32,
            median_us: median(|sample| Some(sample.duration_us)),
            median_total_us: median(|sample| sample.total_us),
            median_host_us: median(|sample| sample.host_us),
            first_call_us: Some(stored(warmed.first_call_us)),
            capture_us: warmed.capture.map(|capture| stored(capture.us)),
            graph_nodes: warmed.capture.and_then(|capture| capture.nodes),
            calls: Some(calls),
            total_calls: Some(verified_calls + other_calls),
            verified_calls: Some(verified_calls),
            warmup: Some(warmed.warmup),
            ..self.blank(Status::Ok, String::new())
        }
    }

    /// `times_of` gives the samples of the rank at an index among the case's ranks.
    pub fn outcome(
        &self,
        row: ReplicateRow,
        samples: Vec<SampleRow>,
        times_of: impl Fn(usize) -> Vec<f64>,
    ) -> Outcome {
        let ranks = self.locations.iter().enumerate().map(
            |(index, &RankLocation { rank, node, device })| {
                let durations = times_of(index).into_iter().map(|us| self.duration_us(us));
                let times = Sorted::new(durations.collect());
                RankRow {
                    case_id: row.case_id,
                    replicate: row.replicate,
                    rank,
                    host: text::cell(self.machine.host(node).unwrap_or_default()),
                    device,
                    status: row.status,
                    samples: times.len() as u32,
                    median_us: times.median().map(stored),
                    min_us: times.quantile(0.0).map(stored),
                    max_us: times.quantile(1.0).map(stored),
                }
            },
        );
        let mut ranks = Vec::from_iter(ranks);
        ranks.sort_by_key(|row| row.rank);
        Outcome { replicate: row, samples, ranks: slowest_of_each_host(ranks) }
    }
}

/// Across nodes only a host's slowest rank is kept, since 768 rows a replicate would make a run too large.
fn slowest_of_each_host(ranks: Vec<RankRow>) -> Vec<RankRow> {
    if ranks.iter().all(|row| row.host == ranks[0].host) {
        return ranks;
    }
    let time = |row: &RankRow| row.median_us.unwrap_or(0.0);
    let hosts = ranks.chunk_by(|a, b| a.host == b.host);
    hosts
        .filter_map(|rows| rows.iter().min_by(|a, b| time(b).total_cmp(&time(a))).cloned())
        .collect()
}
