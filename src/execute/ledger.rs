//! Turns what happened to a group's cases in one round into rows, and saves them.

use std::collections::BTreeSet;

use super::launch::{Blame, Blamed};
use super::measure::{self, Sampled, Warmed};
use super::setback::Setback;
use super::{Fitted, Observer};
use crate::analysis::stats::Sorted;
use crate::error::Result;
use crate::matrix::{Berth, Case, Group, Session};
use crate::model::units::stored;
use crate::model::{Outcome, RankRow, ReplicateRow, SampleRow, Status, text};
use crate::store::Writer;

pub struct Ledger<'a> {
    fitted: &'a Fitted,
    pub writer: &'a mut Writer,
    pub observer: &'a mut dyn Observer,
    replicate: u32,
    berths: Vec<Berth>,
    /// The cases that have no outcome yet.
    open: BTreeSet<usize>,
    unsaved: Vec<Outcome>,
    pub launch: Option<u32>,
    /// Whether this launch's device holds its stream.
    pub gated: bool,
    /// Whether this launch has got anything done.
    pub progressed: bool,
}

impl<'a> Ledger<'a> {
    pub fn new(
        fitted: &'a Fitted,
        group: &Group,
        replicate: u32,
        writer: &'a mut Writer,
        observer: &'a mut dyn Observer,
    ) -> Self {
        let cases = group.sessions.iter().flat_map(|session| session.cases.iter().copied());
        let open =
            cases.filter(|&case| writer.wants(fitted.matrix.cases[case].id, replicate)).collect();
        let berths = fitted.machine.berths(group.ranks.iter());
        Self {
            fitted,
            writer,
            observer,
            replicate,
            berths,
            open,
            unsaved: Vec::new(),
            launch: None,
            gated: false,
            progressed: false,
        }
    }

    pub fn case(&self, case: usize) -> &'a Case {
        &self.fitted.matrix.cases[case]
    }

    pub fn berths(&self) -> &[Berth] {
        &self.berths
    }

    pub fn all_open(&self) -> Vec<usize> {
        self.open.iter().copied().collect()
    }

    /// The session's cases that have no outcome yet, in its order.
    pub fn open(&self, session: &Session) -> std::vec::IntoIter<usize> {
        Vec::from_iter(session.cases.iter().copied().filter(|case| self.open.contains(case)))
            .into_iter()
    }

    pub fn note_progress(&mut self) {
        self.progressed = true;
    }

    /// Does `work` on a case. A wrong result is entered; any other setback ends the launch.
    pub fn unless_wrong<T>(
        &mut self,
        case: usize,
        work: impl FnOnce(&Case) -> std::result::Result<T, Setback>,
    ) -> Blamed<Option<T>> {
        self.observer.working_on(self.replicate, self.case(case));
        match work(self.case(case)) {
            Ok(value) => Ok(Some(value)),
            Err(wrong @ Setback::Wrong(_)) => {
                self.enter_setback(case, &wrong);
                self.note_progress();
                Ok(None)
            }
            Err(setback) => Err(Blame { cases: vec![case], setback }),
        }
    }

    pub fn enter_setback(&mut self, case: usize, setback: &Setback) {
        self.enter_without_figures(case, setback.status(), &setback.to_string());
    }

    pub fn enter_without_figures(&mut self, case: usize, status: Status, reason: &str) {
        let row = ReplicateRow::without_figures(
            self.case(case).id,
            self.replicate,
            status,
            text::cell(reason),
        );
        self.enter(case, row, Vec::new(), |_| Vec::new());
    }

    pub fn enter_sampled(&mut self, case: usize, session: u32, sampled: Sampled) {
        let rows = sampled.samples.iter().zip(1..).map(|(sample, number)| {
            let (place, timing) = measure::slowest(sample);
            let host_us = sample.iter().map(|timing| timing.host_us).fold(0.0, f64::max);
            SampleRow {
                host_us: Some(stored(host_us)),
                slowest_rank: Some(self.berths[place].rank),
                ..self.sample_row(case, session, number, timing.total_us)
            }
        });
        let rows: Vec<_> = rows.collect();
        let key = &self.case(case).key;
        let is_event = key.bench_mode == crate::model::BenchMode::Event;
        let row = ReplicateRow {
            calls: Some(sampled.calls),
            gated: is_event.then_some(self.gated && key.workload().fits_behind_gate()),
            ..self.good_row(case, sampled.warmed, &rows)
        };
        self.enter(case, row, rows, |place| {
            sampled.samples.iter().map(|sample| sample[place].total_us).collect()
        });
    }

    /// `records` are the first rank's, each with the number of its session.
    pub fn enter_profiled(&mut self, case: usize, warmed: Warmed, records: &[(u32, f64)]) {
        let rows = records
            .iter()
            .zip(1..)
            .map(|(&(session, us), number)| self.sample_row(case, session, number, us));
        let rows: Vec<_> = rows.collect();
        let row = self.good_row(case, warmed, &rows);
        self.enter(case, row, rows, |place| {
            records.iter().filter(|_| place == 0).map(|&(_, us)| us).collect()
        });
    }

    fn duration_us(&self, case: usize, total_us: f64) -> f64 {
        total_us / f64::from(self.case(case).key.workload().units())
    }

    fn sample_row(&self, case: usize, session: u32, sample: u32, us: f64) -> SampleRow {
        SampleRow {
            case_id: self.case(case).id,
            replicate: self.replicate,
            session,
            sample,
            duration_us: stored(self.duration_us(case, us)),
            total_us: Some(stored(us)),
            host_us: None,
            slowest_rank: None,
        }
    }

    fn good_row(&self, case: usize, warmed: Warmed, samples: &[SampleRow]) -> ReplicateRow {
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
            calls: Some(1),
            warmup: Some(warmed.warmup),
            ..ReplicateRow::without_figures(
                self.case(case).id,
                self.replicate,
                Status::Ok,
                String::new(),
            )
        }
    }

    /// `times_of` gives the samples of the rank at a place in the group.
    fn enter(
        &mut self,
        case: usize,
        row: ReplicateRow,
        samples: Vec<SampleRow>,
        times_of: impl Fn(usize) -> Vec<f64>,
    ) {
        if !self.open.remove(&case) {
            return;
        }
        self.progressed |= row.status == Status::Ok;
        let ranks = self.berths.iter().enumerate().map(|(place, &Berth { rank, node, device })| {
            let durations = times_of(place).into_iter().map(|us| self.duration_us(case, us));
            let times = Sorted::new(durations.collect());
            RankRow {
                case_id: row.case_id,
                replicate: row.replicate,
                rank,
                host: text::cell(self.fitted.machine.host(node).unwrap_or_default()),
                device,
                status: row.status,
                samples: times.len() as u32,
                median_us: times.median().map(stored),
                min_us: times.quantile(0.0).map(stored),
                max_us: times.quantile(1.0).map(stored),
            }
        });
        let ranks = slowest_of_each_host(ranks.collect());
        self.observer.finished(self.case(case), &row);
        self.unsaved.push(Outcome {
            replicate: ReplicateRow { launch: self.launch, ..row },
            samples,
            ranks,
        });
    }

    pub fn save(&mut self) -> Result<()> {
        self.writer.append(&std::mem::take(&mut self.unsaved))
    }
}

/// Across nodes only a host's slowest rank is kept, since 768 rows a replicate would swamp a run.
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
