//! A panel's cases as a plot.

use super::cases;
use super::panel::Panel;
use super::plot::{self, Axis, Bar, Caption, Chart, Line, Mark, Unit, Value};
use super::table::cell;
use crate::analysis::{CaseSummary, Series};
use crate::model::units::{exact_size, rough_time, three_digits};
use crate::model::{Status, text};
use crate::store::Manifest;

pub fn of(panel: &Panel, manifest: &Manifest) -> String {
    let any = |test: fn(&CaseSummary) -> bool| panel.cases().any(|(_, case)| test(case));
    let keys = [
        any(|case| case.figures.ci_low_us.is_some()).then_some("medians with 95% intervals"),
        (panel.has_curves() && any(|case| case.figures.status.is_failure()))
            .then_some("a cross marks a failure"),
    ];
    let origin = format!("{} on {}", manifest.name, manifest.backend);
    let remarks = [manifest.note.as_deref(), Some(&origin)].into_iter().chain(keys).flatten();
    let caption = Caption { title: panel.title.clone(), remark: text::join(remarks, "; ") };
    if panel.has_curves() { curves(panel, &caption) } else { bars(panel, &caption) }
}

fn curves(panel: &Panel, caption: &Caption) -> String {
    let tried = panel.cases().filter(|(_, case)| case.figures.status != Status::Skipped);
    let failed = tried.clone().filter(|(_, case)| case.figures.status.is_failure());
    let marks = failed.map(|(label, case)| Mark::Failure {
        x: case.key.message_bytes as f64,
        hover: hover(label, case),
    });
    let chart = |heading, unit, value: fn(&str, &CaseSummary) -> Option<Value>| {
        let line = |(index, (label, series)): (usize, &(String, &Series))| {
            let cases = series.cases.iter();
            let points = cases.map(|case| (case.key.message_bytes as f64, value(label, case)));
            Line { label: index, points: points.collect() }
        };
        let lines: Vec<_> = panel.series.iter().enumerate().map(line).collect();
        let values = || lines.iter().flat_map(|line| &line.points).flat_map(|(_, value)| value);
        // One rank has no bus.
        values().find(|value| value.value > 0.0)?;
        Some(Chart {
            heading,
            x_heading: "Message size",
            x: Axis::sizes(tried.clone().map(|(_, case)| case.key.message_bytes)),
            y: Axis::logarithmic(values(), unit),
            marks: marks.clone().collect(),
            lines,
        })
    };
    let charts =
        [chart("Time", Unit::Microseconds, time), chart("Bus bandwidth, GB/s", Unit::Plain, bus)];
    let labels: Vec<_> = panel.series.iter().map(|(label, _)| label.clone()).collect();
    plot::lines(caption, &labels, &Vec::from_iter(charts.into_iter().flatten()))
}

fn bars(panel: &Panel, caption: &Caption) -> String {
    let bars = panel.cases().map(|(label, case)| Bar {
        label: label.into(),
        kind: 0,
        value: time(label, case),
        text: match (case.figures.median_us, case.figures.status) {
            (Some(us), Status::Ok) => rough_time(us),
            (Some(us), status) => format!("{}, {status}", rough_time(us)),
            (None, status) => status.to_string(),
        },
    });
    plot::bars(caption, "Time", Unit::Microseconds, &Vec::from_iter(bars))
}

fn time(label: &str, case: &CaseSummary) -> Option<Value> {
    let figures = &case.figures;
    let interval = figures.ci_low_us.zip(figures.ci_high_us);
    Some(Value { value: figures.median_us?, interval, hover: hover(label, case) })
}

fn bus(label: &str, case: &CaseSummary) -> Option<Value> {
    let (time, busbw) = (time(label, case)?, case.figures.busbw_gb_per_s?);
    let at = |us: f64| busbw * time.value / us;
    Some(Value {
        value: busbw,
        interval: time.interval.map(|(low, high)| (at(high), at(low))),
        ..time
    })
}

fn hover(label: &str, case: &CaseSummary) -> String {
    let figures = &case.figures;
    let interval = cell(figures.ci_low_us, |_| format!(" ({})", cases::interval(figures)));
    let parts = [
        label.to_owned(),
        exact_size(case.key.message_bytes),
        cell(figures.median_us, |us| rough_time(us) + &interval),
        cell(figures.busbw_gb_per_s, |busbw| format!("{} GB/s", three_digits(busbw))),
        cell((figures.status != Status::Ok).then_some(figures.status), |status| status.to_string()),
    ];
    text::join(parts.iter().filter(|part| !part.is_empty()), " · ")
}
