//! Words the cases that changed together as findings.

use serde_json::{Map, Value};

use super::method::{Direction, Move, Reach};
use super::{CaseDiff, Finding, percent};
use crate::model::{CaseKey, Column, Scope, Verdict, text};

pub fn of_move(moved: &Move, cases: &[CaseDiff]) -> Finding {
    let kind = match moved.direction {
        Direction::Slower => Verdict::Regression,
        Direction::Faster => Verdict::Improvement,
    };
    let scope = match moved.reach {
        Reach::Sizes => Scope::Sizes,
        Reach::Series => Scope::Series,
        Reach::Run => Scope::Run,
    };
    let change = |index: usize| cases[index].figures.change().unwrap_or_default();
    let mean =
        moved.cases.iter().map(|&index| change(index)).sum::<f64>() / moved.cases.len() as f64;
    let worst = moved.cases.iter().max_by(|&&a, &&b| change(a).abs().total_cmp(&change(b).abs()));
    let finding = finding(kind, scope, &moved.cases, cases);
    Finding {
        change_percent: Some(percent(mean)),
        worst: *worst.unwrap_or(&finding.worst),
        ..finding
    }
}

/// One for each stretch of a series whose status changed alike. `series` indexes `cases`.
pub fn of_statuses(series: &[usize], cases: &[CaseDiff]) -> Vec<Finding> {
    let state = |index: usize| {
        let CaseDiff { verdict, figures, .. } = &cases[index];
        (*verdict, figures.old_status, figures.new_status)
    };
    let stretches = series.chunk_by(|&a, &b| state(a) == state(b));
    (stretches.map(|stretch| (stretch, state(stretch[0]).0)))
        .filter(|(_, verdict)| verdict.is_change())
        .map(|(stretch, kind)| finding(kind, Scope::Status, stretch, cases))
        .collect()
}

/// Regressions first; among them what broke, then the whole run, then by size of change.
pub fn sort(findings: &mut [Finding]) {
    let rank = |finding: &Finding| {
        (finding.kind, finding.scope != Scope::Status, finding.scope != Scope::Run)
    };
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
