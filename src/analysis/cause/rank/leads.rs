//! By how much the slowest ranks of each launch lead the others.

use std::collections::HashMap;
use std::rc::Rc;

use crate::model::{CaseId, RankRow, Status};

/// At most one in this many ranks can lead. The next slowest is the one that they are measured
/// from, so the ranks along a ring or the leaves of a tree do not stand out.
const ONE_IN: usize = 4;

/// A rank of a group on one node, or a host of a group across nodes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Participant {
    pub host: Rc<str>,
    pub rank: Option<u32>,
}

pub struct Lead {
    pub participant: Participant,
    /// For a host, its slowest rank and that rank's device.
    pub rank_and_device: (u32, u32),
    /// The logarithm of its time over that of the others.
    pub log_ratio: f64,
    pub gap_us: f64,
}

/// One case in one launch.
pub struct Spread {
    pub replicate: u32,
    pub participants: usize,
    /// The slowest first. Empty for a single rank.
    pub leads: Vec<Lead>,
}

/// The spreads of a run's cases, made from the rows of `ranks.csv`.
pub struct RankLeads {
    time_of: fn(&RankRow) -> Option<f64>,
    /// The rows of the replicate that is being read.
    open: Vec<RankRow>,
    by_case: HashMap<CaseId, Vec<Spread>>,
}

impl RankLeads {
    pub fn new(time_of: fn(&RankRow) -> Option<f64>) -> Self {
        Self { time_of, open: Vec::new(), by_case: HashMap::new() }
    }

    /// The rows of a replicate must follow each other.
    pub fn add(&mut self, row: RankRow) {
        let launch = |row: &RankRow| (row.case_id, row.replicate);
        if self.open.first().is_some_and(|first| launch(first) != launch(&row)) {
            self.close();
        }
        if row.status == Status::Ok && (self.time_of)(&row) > Some(0.0) {
            self.open.push(row);
        }
    }

    /// After the last row.
    pub fn close(&mut self) {
        let time = |row: &RankRow| (self.time_of)(row).unwrap_or_default();
        self.open.sort_by(|a, b| time(b).total_cmp(&time(a)));
        let rows = &self.open[..];
        let Some(first) = rows.first() else { return };
        let is_one_host = rows.iter().all(|row| row.host == first.host);
        let count = (rows.len() / ONE_IN).max(1).min(rows.len() - 1);
        let leads = rows[..count].iter().map(|row| Lead {
            participant: Participant {
                host: row.host.as_str().into(),
                rank: is_one_host.then_some(row.rank),
            },
            rank_and_device: (row.rank, row.device),
            log_ratio: (time(row) / time(&rows[count])).ln(),
            gap_us: time(row) - time(&rows[count]),
        });
        let spread =
            Spread { replicate: first.replicate, participants: rows.len(), leads: leads.collect() };
        self.by_case.entry(first.case_id).or_default().push(spread);
        self.open.clear();
    }

    pub(super) fn of(&self, case: CaseId) -> &[Spread] {
        self.by_case.get(&case).map_or(&[], Vec::as_slice)
    }
}
