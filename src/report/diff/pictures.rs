//! Old against new, with the findings marked.

use super::Diff;
use super::view::CaseView;
use crate::analysis::diff::CaseDiff;
use crate::model::units::percent_change;
use crate::model::{Status, Verdict, text};
use crate::report::document::{Document, Plots};
use crate::report::naming::{self, Naming};
use crate::report::plot::{self, Axis, Bar, Caption, Chart, Line, Mark, Unit, Value};

const SIDES: [&str; 2] = ["old", "new"];
const MOST_CASES_AS_BARS: usize = 16;

/// Those with a finding come first.
pub fn of(diff: &Diff, document: &mut Document) -> Plots {
    let has_time = |cases: &&[CaseDiff]| cases.iter().any(|case| times(case) != [None; 2]);
    let mut all = Vec::from_iter(diff.comparison.series().filter(has_time));
    all.sort_by_key(|cases| worst(cases.iter()));
    let (lone, curves): (Vec<_>, Vec<_>) = all.into_iter().partition(|cases| cases.len() == 1);
    let lone = Vec::from_iter(lone.into_iter().flatten());
    let curves = curves.into_iter().map(Vec::from_iter);
    let mut all = Vec::from_iter(curves.chain(lone.chunks(MOST_CASES_AS_BARS).map(Vec::from)));
    all.sort_by_key(|cases| worst(cases.iter().copied()));
    document.add_plots(&all, |cases| {
        let is_curve = cases.len() > 1 && cases[0].key.series() == cases[1].key.series();
        if is_curve { curve(cases, diff) } else { bars(cases, diff) }
    })
}

fn worst<'a>(cases: impl Iterator<Item = &'a CaseDiff>) -> Option<Verdict> {
    cases.map(|case| case.verdict.min(Verdict::Inconclusive)).min()
}

fn times(case: &CaseDiff) -> [Option<f64>; 2] {
    [case.figures.old_us, case.figures.new_us].map(|us| us.filter(|&us| us > 0.0))
}

fn caption(title: String, key: &str, diff: &Diff) -> Caption {
    let note = diff.note().map(String::as_str);
    Caption { title, remark: text::join(note.into_iter().chain([key]), "; ") }
}

fn curve(cases: &[&CaseDiff], diff: &Diff) -> (String, String) {
    let line = |label, value: &dyn Fn(&CaseDiff) -> Option<Value>| Line {
        label,
        points: cases.iter().map(|case| (case.key.message_bytes as f64, value(case))).collect(),
    };
    let chart = |heading, y: &dyn Fn(&[Line]) -> Axis, lines: Vec<Line>, marks| Chart {
        heading,
        x_heading: "Message size",
        x: Axis::sizes(cases.iter().map(|case| case.key.message_bytes)),
        y: y(&lines),
        lines,
        marks,
    };
    let both = [0, 1].map(|side| line(side, &|case| time(case, side)));
    let log = |lines: &[Line]| Axis::logarithmic(plot::values(lines), Unit::Microseconds);
    let mut charts = vec![chart("Time", &log, both.into(), findings(cases))];

    let threshold = diff.comparison.threshold_percent;
    if cases.iter().any(|case| case.figures.change_percent.is_some()) {
        let ends = [-2.0 * threshold, 2.0 * threshold];
        let linear = |lines: &[Line]| Axis::linear(plot::values(lines), ends, Unit::Percent);
        let marks = [vec![Mark::Band(-threshold, threshold)], findings(cases)].concat();
        charts.push(chart("Change of time", &linear, vec![line(1, &change)], marks));
    }
    let key =
        format!("findings are shaded; changes have 95% intervals; the grey band is ±{threshold}%");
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

fn findings(cases: &[&CaseDiff]) -> Vec<Mark> {
    let size = |case: &CaseDiff| case.key.message_bytes as f64;
    let passed = |case: &CaseDiff| {
        [case.figures.old_status, case.figures.new_status].map(|status| status == Some(Status::Ok))
    };
    let stretches = cases.chunk_by(|a, b| (a.verdict, passed(a)) == (b.verdict, passed(b)));
    let spans = stretches.filter(|cases| cases[0].verdict.is_change()).map(|cases| Mark::Span {
        from: size(cases[0]),
        to: size(cases[cases.len() - 1]),
        is_bad: cases[0].verdict == Verdict::Regression,
        word: match (cases[0].verdict, passed(cases[0])) {
            (Verdict::Regression, [_, false]) => "broke",
            (Verdict::Regression, _) => "slower",
            (_, [false, _]) => "mended",
            _ => "faster",
        },
    });
    let failed =
        cases.iter().filter(|case| case.figures.new_status.is_some_and(Status::is_failure));
    spans.chain(failed.map(|case| Mark::Failure { x: size(case), hover: hover(case) })).collect()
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
    Some(Value { value: times(case)[side]?, interval: None, hover: hover(case) })
}

fn change(case: &CaseDiff) -> Option<Value> {
    let interval = case.figures.ci_low_percent.zip(case.figures.ci_high_percent);
    Some(Value { value: case.figures.change_percent?, interval, hover: hover(case) })
}

fn hover(case: &CaseDiff) -> String {
    let CaseView { message, old, new, change, interval, verdict } = CaseView::new(case);
    let interval = case.figures.ci_low_percent.map(|_| format!(" ({interval})"));
    plot::hover([
        case.key.if_collective(message).unwrap_or_default(),
        format!("{old} to {new}"),
        case.figures
            .change_percent
            .map(|_| change + &interval.unwrap_or_default())
            .unwrap_or_default(),
        verdict.to_string(),
    ])
}
