//! A panel's cases as a plot.

use super::cases;
use super::panel::Panel;
use super::plot::{self, Axis, Bar, Caption, Chart, ChartMark, PlotLine, Unit, Value};
use super::table::cell;
use crate::analysis::{CaseSummary, Series};
use crate::model::units::{exact_size, factor, rough_time, three_digits};
use crate::model::{Column, Status, text};
use crate::store::Manifest;

pub fn of(panel: &Panel, manifest: &Manifest) -> String {
    let any = |test: fn(&CaseSummary) -> bool| panel.cases().any(|(_, case)| test(case));
    let keys = [
        any(|case| case.figures.ci_low_us.is_some()).then_some("medians with 95% intervals"),
        (panel.has_curves() && any(|case| case.figures.status.is_failure()))
            .then_some("a cross marks a failure"),
    ];
    let caption = caption(&panel.title, manifest, keys.into_iter().flatten());
    if panel.has_curves() {
        curves(panel, &caption)
    } else {
        bars(panel, &caption, manifest.baselines().column())
    }
}

/// `keys` say how to read the plot.
pub fn caption<'a>(
    title: &str,
    manifest: &'a Manifest,
    keys: impl IntoIterator<Item = &'a str>,
) -> Caption {
    let origin = format!("{} on {}", manifest.name, manifest.backend);
    let keys = keys.into_iter().map(str::to_owned);
    let remarks = manifest.note.iter().cloned().chain([origin]).chain(keys);
    Caption { title: title.into(), remark: text::join(remarks, "; ") }
}

fn curves(panel: &Panel, caption: &Caption) -> String {
    let tried = panel.cases().filter(|(_, case)| case.figures.status != Status::Skipped);
    let failed = tried.clone().filter(|(_, case)| case.figures.status.is_failure());
    let marks = failed.map(|(label, case)| ChartMark::Failure {
        x: case.key.message_bytes as f64,
        hover: hover(label, case),
    });
    let chart = |heading, unit, value: fn(&str, &CaseSummary) -> Option<Value>| {
        let line = |(index, (label, series)): (usize, &(String, &Series))| {
            let cases = series.cases.iter();
            let points = cases.map(|case| (case.key.message_bytes as f64, value(label, case)));
            PlotLine { label: index, points: points.collect() }
        };
        let lines: Vec<_> = panel.series.iter().enumerate().map(line).collect();
        // With one rank the bus bandwidth is zero, and gets no chart.
        plot::values(&lines).find(|value| value.value > 0.0)?;
        let mut marks = Vec::from_iter(marks.clone());
        let y = match unit {
            Unit::Factor => {
                marks.push(ChartMark::Level(1.0));
                Axis::ratios(plot::values(&lines), 1.05)
            }
            _ => Axis::logarithmic(plot::values(&lines), unit),
        };
        let x = Axis::sizes(tried.clone().map(|(_, case)| case.key.message_bytes));
        Some(Chart { heading, x_heading: "Message size", x, y, marks, lines })
    };
    let charts = [
        chart("Time", Unit::Microseconds, time),
        chart("Bus bandwidth, GB/s", Unit::Plain, bus),
        chart("Speedup over the baseline", Unit::Factor, speedup),
    ];
    let labels: Vec<_> = panel.series.iter().map(|(label, _)| label.clone()).collect();
    plot::lines(caption, &labels, &Vec::from_iter(charts.into_iter().flatten()))
}

/// A bar's colour shows its value in the column that is `compared`.
fn bars(panel: &Panel, caption: &Caption, compared: Column) -> String {
    let mut kinds = Vec::new();
    let bars = panel.cases().map(|(label, case)| {
        let (figures, kind) = (&case.figures, case.key.cells()[compared.index()].clone());
        let place = kinds.iter().position(|known| *known == kind).unwrap_or_else(|| {
            kinds.push(kind);
            kinds.len() - 1
        });
        let words = [
            figures.median_us.map(rough_time),
            figures.speedup.filter(|&speedup| speedup != 1.0).map(factor),
            (figures.status != Status::Ok).then(|| figures.status.to_string()),
        ];
        let text = text::join(words.into_iter().flatten(), ", ");
        Bar { label: label.into(), kind: place, value: time(label, case), text }
    });
    let heading = match panel.cases().all(|(_, case)| case.key.layers.is_some()) {
        true => "Time for one layer",
        false => "Time for one call",
    };
    plot::bars(caption, heading, Unit::Microseconds, &Vec::from_iter(bars))
}

fn speedup(label: &str, case: &CaseSummary) -> Option<Value> {
    Some(Value { value: case.figures.speedup?, interval: None, hover: hover(label, case) })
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
    let interval = cell(figures.ci_low_us, |_| format!(" ({})", cases::interval(case)));
    plot::hover([
        label.to_owned(),
        cell(case.key.if_sized(case.key.message_bytes), exact_size),
        cell(figures.median_us, |us| rough_time(us) + &interval),
        cell(figures.busbw_gb_per_s, |busbw| format!("{} GB/s", three_digits(busbw))),
        cell(figures.speedup, |speedup| format!("speedup {}", factor(speedup))),
        cell((figures.status != Status::Ok).then_some(figures.status), |status| status.to_string()),
    ])
}
