//! Each series from run to run, with the changes of the stack marked.

use super::{History, HistoryEntry};
use crate::analysis::SeriesFigures;
use crate::model::units::{percent_change, rough_time, three_digits};
use crate::model::{Verdict, Word, text};
use crate::report::document::{Document, Plots};
use crate::report::panel::grouped;
use crate::report::plot::{self, Axis, Caption, Chart, ChartMark, PlotLine, Unit, Value};
use crate::report::table::cell;

/// Their full titles must fit the legend.
const MAX_SERIES_IN_A_PLOT: usize = 4;

pub fn of(history: &History, document: &mut Document) -> Plots {
    let entries = history.runs.iter().flat_map(|run| &run.series);
    let measured = entries.filter(|series| series.figures.latency_floor_us > Some(0.0));
    let titles = Vec::from_iter(measured.map(|series| &series.title));
    let titles = grouped(&titles, |title| title).into_iter().map(|alike| alike[0].clone());
    let titles = Vec::from_iter(titles);
    let each = titles.chunks(MAX_SERIES_IN_A_PLOT).map(Some);
    let is_compared = history.runs.iter().any(|run| run.figures.change_percent.is_some());
    let runs = Vec::from_iter(history.runs.iter().map(|run| &run.figures));
    let step = || super::step::chart(&runs, rules(history).collect());
    let has_overview = is_compared || step().is_some();
    let plots = Vec::from_iter(has_overview.then_some(None).into_iter().chain(each));
    document.add_plots(&plots, |titles| match titles {
        None => {
            let charts = step().into_iter().chain(is_compared.then(|| changes(history)));
            picture(history, "all cases", &[], charts.collect())
        }
        Some(titles) => picture(history, "by series", titles, figures(history, titles)),
    })
}

fn rules(history: &History) -> impl Iterator<Item = ChartMark> {
    history.runs.iter().filter(|run| !run.stack_changes.is_empty()).map(|run| {
        let number = run.figures.number;
        let hover = format!("before run {number}: {}", text::join(&run.stack_changes, "; "));
        ChartMark::Rule { x: number as f64 - 0.5, word: run.stack_changes[0].key.clone(), hover }
    })
}

/// The mean over all cases, since the floor and the peak miss a regression at the sizes between them.
fn changes(history: &History) -> Chart {
    let all = history.runs.iter().map(|run| &run.figures);
    let points = all.clone().map(|run| {
        let value = run.change_percent.map(|value| {
            let change =
                cell(run.compared_with, |old| format!("{} since run {old}", percent_change(value)));
            let verdict = cell(run.verdict, |verdict| verdict.to_string());
            Value {
                value,
                interval: None,
                hover: plot::hover([format!("run {}", run.number), change, verdict]),
            }
        });
        (run.number as f64, value)
    });
    let found = all.filter_map(|run| {
        let (verdict, x) = (run.verdict.filter(|it| it.is_change())?, run.number as f64);
        Some(ChartMark::Span {
            from: x,
            to: x,
            is_bad: verdict == Verdict::Regression,
            word: verdict.name(),
        })
    });
    let lines = vec![PlotLine { label: 0, points: points.collect() }];
    Chart {
        heading: "Mean change of time from the run before",
        x_heading: "Run",
        x: Axis::counted(history.runs.len()),
        y: Axis::linear(plot::values(&lines), [-5.0, 5.0], Unit::Percent),
        lines,
        marks: found.chain(rules(history)).collect(),
    }
}

fn figures(history: &History, titles: &[String]) -> Vec<Chart> {
    let chart = |heading, unit, figure: fn(&SeriesFigures) -> Option<f64>| {
        let lines = titles.iter().enumerate().map(|(label, title)| {
            let points = history.runs.iter();
            let points = points.map(|run| (run.figures.number as f64, value(run, title, figure)));
            PlotLine { label, points: points.collect() }
        });
        let lines = Vec::from_iter(lines);
        plot::values(&lines).find(|value| value.value > 0.0)?;
        let (x, y) =
            (Axis::counted(history.runs.len()), Axis::logarithmic(plot::values(&lines), unit));
        Some(Chart { heading, x_heading: "Run", x, y, lines, marks: rules(history).collect() })
    };
    let charts = [
        chart("Latency floor", Unit::Microseconds, |figures| figures.latency_floor_us),
        chart("Peak bus bandwidth, GB/s", Unit::Plain, |figures| figures.peak_busbw_gb_per_s),
    ];
    charts.into_iter().flatten().collect()
}

fn picture(history: &History, of: &str, labels: &[String], charts: Vec<Chart>) -> (String, String) {
    let noted = history.runs.iter().filter(|run| run.figures.note.is_some());
    let noted = text::number_list(noted.map(|run| run.figures.number as u32));
    let remarks = [
        (!noted.is_empty()).then(|| format!("see the note on run {noted}")),
        Some(history.selector.clone()),
        rules(history).next().map(|_| "a vertical line marks a change of the stack".into()),
    ];
    let title = format!("History of {}, {of}", history.name);
    let caption = Caption { title, remark: text::join(remarks.iter().flatten(), "; ") };
    let svg = plot::lines(&caption, labels, &charts);
    (caption.title, svg)
}

fn value(
    run: &HistoryEntry,
    title: &str,
    figure: fn(&SeriesFigures) -> Option<f64>,
) -> Option<Value> {
    let figures = &run.series.iter().find(|series| series.title == title)?.figures;
    let hover = plot::hover([
        format!("run {}", run.figures.number),
        run.figures.label.clone().unwrap_or_default(),
        title.into(),
        cell(figures.latency_floor_us, rough_time),
        cell(figures.peak_busbw_gb_per_s, |peak| format!("{} GB/s", three_digits(peak))),
        run.figures.note.clone().unwrap_or_default(),
    ]);
    Some(Value { value: figure(figures)?, interval: None, hover })
}
