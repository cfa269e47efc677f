//! A diff for a terminal.

use super::output;
use super::screen::Screen;
use crate::model::text;
use crate::report::TextTable;
use crate::report::diff::{Diff, DiffView, FindingView};

pub const REST: &str = "collplan diff OLD NEW --format markdown";
const MAX_DETAIL_CHARS: usize = 78;

pub fn add(screen: &mut Screen, diff: &Diff) {
    screen.rest_is_in(REST);
    let view = DiffView::new(diff);
    // The verdict of the times would mislead in front of another reason.
    let about_times = diff.reasons.first().is_none_or(|reason| reason.kind.is_verdict());
    let verdict = if about_times { format!("{}: ", view.verdict) } else { String::new() };
    let lead = format!("{}  {verdict}{}", view.decision.to_uppercase(), view.headline);
    let step = view.step.as_ref().map(|step| step.claim.clone());
    let lead = [lead].into_iter().chain(step).chain([view.counts]).chain(view.reasons);
    let plain = |line: String| line.replace(char::is_control, " ");
    screen.text(text::join(lead.map(plain), "\n"));
    screen.problems("", view.cautions.into_iter().map(plain).collect());
    let step = view.step.map(|step| super::job::details(step, super::job::MOST_CALLS));
    screen.text(step.unwrap_or_default());
    if view.stack_changes.is_empty() {
        screen.text("No stack change in what the runs record.".into());
    }
    screen.table("", TextTable::whole(["stack change", "old", "new"], view.stack_changes));
    screen.table("", TextTable::whole(["also differs", "old", "new"], view.other_changes));
    add_findings(screen, &view.findings);
    let unmatched = view.unmatched.iter();
    let unmatched = unmatched.map(|one| format!("{}: {}: {}", one.verdict, one.series, one.sizes));
    screen.list("", unmatched.collect());
    match view.startup {
        Some(sentence) if view.startup_table.rows.is_empty() => screen.text(sentence),
        Some(sentence) => screen.table(&sentence, view.startup_table),
        None => {}
    }
    let runs = [format!("old: {}", view.old), format!("new: {}", view.new)];
    let lines = view.unrecorded.iter().chain(&view.unconfirmed).chain(&view.sensitivity);
    let lines = lines.chain(&view.notes).chain(&runs);
    screen.text(text::join(lines.map(|line| text::one_line(line)), "\n"));
}

/// A table, in which each row is followed by its evidence.
fn add_findings(screen: &mut Screen, findings: &[FindingView]) {
    let rows = findings.iter().map(|finding| {
        [
            finding.kind.to_string(),
            finding.change.clone(),
            finding.series.clone(),
            finding.sizes.clone(),
            shortened(&finding.detail),
        ]
    });
    let table = TextTable::whole(["finding", ">time", "series", "sizes", "worst case"], rows);
    let (headings, rows) = output::headings_and_rows(&table);
    let entries = rows.into_iter().zip(findings).map(|(row, finding)| {
        let evidence = finding.evidence.iter().map(|it| format!("      {}", text::one_line(it)));
        text::join([row].into_iter().chain(evidence), "\n")
    });
    screen.problems(&headings, entries.collect());
}

fn shortened(detail: &str) -> String {
    match detail.char_indices().nth(MAX_DETAIL_CHARS) {
        Some((end, _)) => format!("{}...", &detail[..end]),
        None => detail.into(),
    }
}
