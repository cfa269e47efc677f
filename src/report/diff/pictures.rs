//! Old against new, with the findings marked.

use std::collections::HashMap;

use super::Diff;
use super::view::CaseView;
use crate::analysis::diff::CaseDiff;
use crate::model::units::{percent_change, rough_time};
use crate::model::{CaseId, Status, Verdict, text};
use crate::report::document::{Document, Plots};
use crate::report::naming::{self, Naming};
use crate::report::plot::{self, Axis, Bar, Caption, Chart, ChartMark, PlotLine, Unit, Value};

const SIDES: [&str; 2] = ["old", "new"];
const MOST_CASES_AS_BARS: usize = 16;

/// The plot of the worst finding, and then the others, from the next worst on.
pub fn of(diff: &Diff, document: &mut Document) -> [Plots; 2] {
    let comparison = &diff.comparison;
    // A finding over several series is shown by the one with its worst case.
    let findings = comparison.findings.iter().enumerate();
    let ranks = findings.flat_map(|(rank, finding)| {
        let members = finding.members.iter();
        members.map(move |&case| (comparison.cases[case].case_id, (rank, case != finding.worst)))
    });
    let ranks = HashMap::<CaseId, _>::from_iter(ranks);
    let rank = |case: &CaseDiff| ranks.get(&case.case_id).copied().unwrap_or((usize::MAX, true));

    let has_time = |cases: &&[CaseDiff]| cases.iter().any(|case| times(case) != [None; 2]);
    let (lone, curves): (Vec<_>, Vec<_>) =
        comparison.series().filter(has_time).partition(|cases| cases.len() == 1);
    let mut lone = Vec::from_iter(lone.into_iter().flatten());
    lone.sort_by_key(|case| rank(case));
    let curves = curves.into_iter().map(Vec::from_iter);
    let mut all = Vec::from_iter(curves.chain(lone.chunks(MOST_CASES_AS_BARS).map(Vec::from)));
    all.sort_by_cached_key(|cases| cases.iter().map(|case| rank(case)).min());
    let has_finding = |cases: &Vec<&CaseDiff>| cases.iter().any(|case| case.verdict.is_change());
    let (worst, others) = all.split_at(usize::from(all.first().is_some_and(has_finding)));
    [worst, others].map(|plots| {
        document.add_plots(plots, |cases| {
            let is_curve = cases.len() > 1 && cases[0].key.series() == cases[1].key.series();
            if is_curve { curve(cases, diff) } else { bars(cases, diff) }
        })
    })
}

fn times(case: &CaseDiff) -> [Option<f64>; 2] {
    [case.figures.old_us, case.figures.new_us].map(|us| us.filter(|&us| us > 0.0))
}

fn caption(title: String, key: &str, diff: &Diff) -> Caption {
    let note = diff.note().map(String::as_str);
    Caption { title, remark: text::join(note.into_iter().chain([key]), "; ") }
}

fn curve(cases: &[&CaseDiff], diff: &Diff) -> (String, String) {
    let line = |label, value: &dyn Fn(&CaseDiff) -> Option<Value>| PlotLine {
        label,
        points: cases.iter().map(|case| (case.key.message_bytes as f64, value(case))).collect(),
    };
    let chart = |heading, y: &dyn Fn(&[PlotLine]) -> Axis, lines: Vec<PlotLine>, marks| Chart {
        heading,
        x_heading: "Message size",
        x: Axis::sizes(cases.iter().map(|case| case.key.message_bytes)),
        y: y(&lines),
        lines,
        marks,
    };
    let both = [0, 1].map(|side| line(side, &|case| time(case, side)));
    let log = |lines: &[PlotLine]| Axis::logarithmic(plot::values(lines), Unit::Microseconds);
    let mut charts = vec![chart("Median time", &log, both.into(), findings(cases))];

    let threshold = diff.comparison.threshold_percent;
    if cases.iter().any(|case| case.figures.change_percent.is_some()) {
        let ratios = |lines: &[PlotLine]| Axis::ratios(plot::values(lines), ratio(threshold));
        let band = ChartMark::Band(ratio(-threshold).max(f64::MIN_POSITIVE), ratio(threshold));
        let marks = [vec![band], findings(cases)].concat();
        charts.push(chart("New time over old", &ratios, vec![line(1, &change)], marks));
    }
    // The medians of a series with a longer tail may show nothing, so the tail comes first.
    let is_here = |id: &CaseId| cases.iter().any(|case| case.case_id == *id);
    let tails = diff.comparison.findings.iter().filter(|finding| finding.percentile.is_some());
    let tail = tails.filter(|it| it.case_ids.iter().any(is_here)).find_map(|it| it.percentile);
    if let Some(percentile) = tail {
        let tail = |case: &CaseDiff, side: usize| {
            let value = case.figures.tail_us(percentile)[side]?;
            let hover = format!("p{percentile} {} · {}", rough_time(value), CaseView::hover(case));
            Some(Value { value, interval: None, hover })
        };
        let both = [0, 1].map(|side| line(side, &|case| tail(case, side)));
        let heading = if percentile == 95 { "95th percentile" } else { "99th percentile" };
        charts.insert(0, chart(heading, &log, both.into(), findings(cases)));
    }
    let key =
        format!("findings are shaded; ratios have 95% intervals; the grey band is ±{threshold}%");
    let caption = caption(cases[0].key.series_title(), &key, diff);
    let labels = [(SIDES[0], &diff.old), (SIDES[1], &diff.new)].map(|(side, run)| {
        let name = run.variant.as_ref().or(run.label.as_ref());
        format!(
            "{side}: {}",
            name.cloned().unwrap_or_else(|| run.started.format("%F %R UTC").to_string())
        )
    });
    let svg = plot::lines(&caption, &labels, &charts);
    (caption.title, svg)
}

fn findings(cases: &[&CaseDiff]) -> Vec<ChartMark> {
    let size = |case: &CaseDiff| case.key.message_bytes as f64;
    let passed = |case: &CaseDiff| {
        [case.figures.old_status, case.figures.new_status].map(|status| status == Some(Status::Ok))
    };
    let ranges = cases.chunk_by(|a, b| (a.verdict, passed(a)) == (b.verdict, passed(b)));
    let spans = ranges.filter(|cases| cases[0].verdict.is_change()).map(|cases| ChartMark::Span {
        from: size(cases[0]),
        to: size(cases[cases.len() - 1]),
        is_bad: cases[0].verdict != Verdict::Improvement,
        word: match (cases[0].verdict, passed(cases[0])) {
            (Verdict::Regression, [_, false]) => "failed",
            (Verdict::Regression, _) => "slower",
            (Verdict::Suspect, _) => "suspect",
            (_, [false, _]) => "fixed",
            _ => "faster",
        },
    });
    let failed =
        cases.iter().filter(|case| case.figures.new_status.is_some_and(Status::is_failure));
    spans
        .chain(
            failed.map(|case| ChartMark::Failure { x: size(case), hover: CaseView::hover(case) }),
        )
        .collect()
}

fn bars(cases: &[&CaseDiff], diff: &Diff) -> (String, String) {
    let (naming, varying) =
        (Naming::default(), naming::varying(cases.iter().map(|case| &case.key)));
    let bars = cases.iter().flat_map(|case| {
        let CaseView { old, new, .. } = CaseView::new(case);
        let change = case.figures.change_percent.map(percent_change);
        let found = case.verdict.is_change().then(|| case.verdict.to_string());
        let new = text::join([new].into_iter().chain(change).chain(found), ", ");
        let texts = [(naming.label(&case.key, &varying), old), (String::new(), new)];
        (0..).zip(texts).map(|(side, (label, text))| Bar {
            label,
            kind: side,
            value: time(case, side),
            text: format!("{}: {text}", SIDES[side]),
        })
    });
    let caption = caption(naming.rest(&cases[0].key, &varying), "old against new", diff);
    let svg = plot::bars(&caption, "Time", Unit::Microseconds, &Vec::from_iter(bars));
    (caption.title, svg)
}

fn time(case: &CaseDiff, side: usize) -> Option<Value> {
    Some(Value { value: times(case)[side]?, interval: None, hover: CaseView::hover(case) })
}

fn ratio(percent: f64) -> f64 {
    1.0 + percent / 100.0
}

fn change(case: &CaseDiff) -> Option<Value> {
    let interval = case.figures.ci_low_percent.zip(case.figures.ci_high_percent);
    Some(Value {
        value: ratio(case.figures.change_percent?),
        interval: interval.map(|(low, high)| (ratio(low), ratio(high))),
        hover: CaseView::hover(case),
    })
}
