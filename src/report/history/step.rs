//! A job's communication per step, from run to run.

use super::HistoryFigures;
use crate::model::units::rough_time;
use crate::report::plot::{self, Axis, Chart, ChartMark, PlotLine, Unit, Value};

pub const TITLE: &str = "Communication per step";

/// "41.2 ms" or "at least 41.2 ms".
pub fn words(run: &HistoryFigures) -> Option<String> {
    let at_least = if run.step_at_least == Some(true) { "at least " } else { "" };
    run.step_us.map(|us| format!("{at_least}{}", rough_time(us)))
}

/// A step that lacks a call would look like an improvement, so it leaves a gap.
pub fn chart(runs: &[&HistoryFigures], marks: Vec<ChartMark>) -> Option<Chart> {
    let points = runs.iter().map(|run| {
        let value = run.step_us.filter(|&us| us > 0.0 && run.step_at_least == Some(false));
        let hover =
            [Some(format!("run {}", run.number)), run.label.clone(), words(run), run.note.clone()];
        let hover = plot::hover(hover.map(Option::unwrap_or_default));
        let interval = run.step_ci_low_us.zip(run.step_ci_high_us);
        (run.number as f64, value.map(|value| Value { value, interval, hover }))
    });
    let lines = vec![PlotLine { label: 0, points: points.collect() }];
    plot::values(&lines).next()?;
    let (x, y) =
        (Axis::counted(runs.len()), Axis::logarithmic(plot::values(&lines), Unit::Microseconds));
    Some(Chart { heading: TITLE, x_heading: "Run", x, y, lines, marks })
}
