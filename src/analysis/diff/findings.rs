//! Describes the cases that changed together as findings.

use std::ops::Range;

use serde_json::{Map, Value};

use super::measured::PERCENTILES;
use super::method::{Change, Kind, Reach};
use super::{CaseDiff, Finding, percent};
use crate::model::{CaseKey, Column, Scope, Verdict, text};

/// Gives the cases their verdicts. Each change comes with its place in [`PERCENTILES`], if it is
/// one of a tail. A case that is in several goes to a slowdown first, and then to its median.
pub fn of_changes(
    mut changes: Vec<(Change, Option<usize>)>,
    cases: &mut [CaseDiff],
) -> Vec<Finding> {
    changes.sort_by_key(|(change, tail)| (change.kind == Kind::Faster, *tail));
    let each =
        changes.into_iter().filter_map(|(Change { kind, reach, cases: mut moved }, tail)| {
            moved.retain(|&(case, _)| !cases[case].verdict.is_change());
            let &(worst, _) = moved.iter().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))?;
            let kind = match kind {
                Kind::Slower => Verdict::Regression,
                Kind::Suspect | Kind::SuspectMinority => Verdict::Suspect,
                Kind::Faster => Verdict::Improvement,
            };
            let (scope, slow_launches) = match reach {
                _ if tail.is_some() => (Scope::Tail, None),
                Reach::Sizes => (Scope::Sizes, None),
                Reach::Series => (Scope::Series, None),
                Reach::Run => (Scope::Run, None),
                Reach::Launches { slow } => (Scope::Launches, Some(slow)),
            };
            let (members, changes): (Vec<usize>, Vec<f64>) = moved.into_iter().unzip();
            members.iter().for_each(|&case| cases[case].verdict = kind);
            Some(Finding {
                change_percent: crate::analysis::stats::mean(&changes).map(percent),
                percentile: tail.map(|tail| PERCENTILES[tail].percent),
                slow_launches,
                worst,
                ..finding(kind, scope, &members, cases)
            })
        });
    each.collect()
}

/// One for each range of a series whose status changed alike. `series` indexes `cases`.
pub fn of_statuses(series: Range<usize>, cases: &[CaseDiff]) -> Vec<Finding> {
    let state = |index: usize| {
        let CaseDiff { verdict, figures, .. } = &cases[index];
        (*verdict, figures.old_status, figures.new_status)
    };
    let series = Vec::from_iter(series);
    let ranges = series.chunk_by(|&a, &b| state(a) == state(b));
    (ranges.map(|range| (range, state(range[0]).0)))
        .filter(|(_, verdict)| verdict.is_change())
        .map(|(range, kind)| finding(kind, Scope::Status, range, cases))
        .collect()
}

/// Regressions, suspects, improvements. Within each, statuses first and then the largest change.
pub fn sort(findings: &mut [Finding]) {
    let rank = |finding: &Finding| (finding.kind, finding.scope != Scope::Status);
    let size = |finding: &Finding| finding.change_percent.unwrap_or_default().abs();
    findings.sort_by(|a, b| rank(a).cmp(&rank(b)).then(size(b).total_cmp(&size(a))));
}

fn finding(kind: Verdict, scope: Scope, members: &[usize], cases: &[CaseDiff]) -> Finding {
    let members_cases = || members.iter().map(|&index| &cases[index]);
    let sizes = || members_cases().map(|case| case.key.message_bytes);
    let mut series: Vec<_> = members_cases().map(|case| case.key.series()).collect();
    series.dedup();
    Finding {
        kind,
        scope,
        case_ids: members_cases().map(|case| case.case_id).collect(),
        columns: shared_columns(&series),
        title: match &series[..] {
            [one] => one.series_title(),
            _ => format!("the whole run ({})", text::count(series.len(), "series")),
        },
        from_bytes: sizes().min().unwrap_or_default(),
        to_bytes: sizes().max().unwrap_or_default(),
        change_percent: None,
        percentile: None,
        slow_launches: None,
        explanation: Default::default(),
        members: members.into(),
        worst: members[0],
        series_count: series.len(),
    }
}

fn shared_columns(series: &[CaseKey]) -> Map<String, Value> {
    let all: Vec<_> = series.iter().map(|key| serde_json::json!(key)).collect();
    let columns = Column::all().filter(|&column| column != Column::MESSAGE_BYTES).map(Column::name);
    let shared = columns.map(|name| {
        let agree = all.iter().all(|key| key[name] == all[0][name]);
        (name.to_owned(), if agree { all[0][name].clone() } else { Value::Null })
    });
    shared.collect()
}
