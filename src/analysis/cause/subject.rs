//! A finding that is to be explained, among the other sizes of its series.

use crate::analysis::diff::{CaseDiff, Comparison, Finding};
use crate::model::Verdict;

pub struct Subject<'a> {
    pub finding: &'a Finding,
    /// Each series that has a case of the finding, by size. Only cases of both runs are in it.
    pub series: Vec<Vec<SubjectCase<'a>>>,
}

#[derive(Clone, Copy)]
pub struct SubjectCase<'a> {
    pub diff: &'a CaseDiff,
    pub is_in_finding: bool,
}

impl<'a> Subject<'a> {
    pub fn new(finding: &'a Finding, comparison: &'a Comparison) -> Self {
        let mut members = finding.members.clone();
        members.sort_unstable();
        let mut spans = Vec::from_iter(members.iter().map(|&case| comparison.span_of(case)));
        spans.dedup();
        let case = |place| SubjectCase {
            diff: &comparison.cases[place],
            is_in_finding: members.binary_search(&place).is_ok(),
        };
        let is_in_both = |case: &SubjectCase| case.diff.verdict <= Verdict::Unchanged;
        let series = spans.into_iter().map(|span| span.map(case).filter(is_in_both).collect());
        Self { finding, series: series.collect() }
    }
}
