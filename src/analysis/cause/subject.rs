//! A finding that is to be explained, among the other sizes of its series.

use crate::analysis::diff::{CaseDiff, Comparison, Finding};
use crate::model::{CaseId, CaseKey};

pub struct Subject<'a> {
    pub finding: &'a Finding,
    /// Each series that has a case of the finding, by size. Only cases of both runs are in it.
    pub series: Vec<Vec<SubjectCase<'a>>>,
}

#[derive(Clone, Copy)]
pub struct SubjectCase<'a> {
    pub diff: &'a CaseDiff,
    /// In the old run and in the new.
    pub ids: [CaseId; 2],
    pub is_in_finding: bool,
}

impl<'a> Subject<'a> {
    pub fn new(finding: &'a Finding, comparison: &'a Comparison) -> Self {
        let mut members = finding.members.clone();
        members.sort_unstable();
        let mut spans = Vec::from_iter(members.iter().map(|&case| comparison.span_of(case)));
        spans.dedup();
        let case = |place: usize| {
            let diff = &comparison.cases[place];
            let ids = [diff.old_case_id?, diff.figures.new_status.map(|_| diff.case_id)?];
            Some(SubjectCase { diff, ids, is_in_finding: members.binary_search(&place).is_ok() })
        };
        let series = spans.into_iter().map(|span| span.filter_map(case).collect());
        Self { finding, series: series.collect() }
    }

    /// The finding's cases, each with its ID in the old run and in the new.
    pub fn own(&self) -> impl Iterator<Item = (&'a CaseDiff, [CaseId; 2])> {
        let own = self.series.iter().flatten().filter(|case| case.is_in_finding);
        own.map(|case| (case.diff, case.ids))
    }
}

/// The columns of a key that say which ranks run it.
pub fn group_of(key: &CaseKey) -> CaseKey {
    let &CaseKey { num_devices, rank_stride, rank_list, placement, .. } = key;
    let group = key.group.clone();
    CaseKey { num_devices, rank_stride, rank_list, placement, group, ..CaseKey::default() }
}

/// Where something was not recorded, if it is lacking in the old run or in the new.
pub fn in_runs(is_lacking: [bool; 2]) -> Option<&'static str> {
    match is_lacking {
        [true, true] => Some("in either run"),
        [true, false] => Some("in the old run"),
        [false, true] => Some("in the new run"),
        [false, false] => None,
    }
}
