//! Line charts, two in each row, under one legend.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{self, CAPTION_HEIGHT, Canvas, Caption, Drawn, MARGIN, WIDTH};
use super::theme::{self, FAINT_INK, GRID, INK, Pen};
use super::{Axis, ChartMark, Value, mark};

const CHART_HEIGHT: i32 = 330;
const LEGEND_ROW: i32 = 20;
/// The length in pixels of an interval that is not worth drawing.
const HIDDEN_BY_MARKER: i32 = 6;
/// Longer ones are drawn faintly, or those of two replicates would hide the lines.
const LONG_INTERVAL: i32 = 70;
/// A longer line goes through all of its points, and marks only some.
const MOST_MARKERS: usize = 48;

pub struct Chart {
    pub heading: &'static str,
    pub x_heading: &'static str,
    pub x: Axis,
    pub y: Axis,
    pub lines: Vec<PlotLine>,
    pub marks: Vec<ChartMark>,
}

pub struct PlotLine {
    /// Its place in the legend.
    pub label: usize,
    /// A point without a value breaks the line.
    pub points: Vec<(f64, Option<Value>)>,
}

pub fn values(lines: &[PlotLine]) -> impl Iterator<Item = &Value> {
    lines.iter().flat_map(|line| &line.points).flat_map(|(_, value)| value)
}

pub fn lines(caption: &Caption, labels: &[String], charts: &[Chart]) -> String {
    let legend = lay_out(labels);
    let top = legend.last().map_or(CAPTION_HEIGHT, |&(_, y)| y + LEGEND_ROW / 2);
    let rows = charts.len().div_ceil(2) as i32;
    canvas::draw(caption, top + rows * CHART_HEIGHT, |canvas| {
        for (index, (label, &(x, y))) in labels.iter().zip(&legend).enumerate() {
            let pen = theme::pen(index);
            canvas.stroke([(x, y), (x + 22, y)], pen.0.stroke_width(2))?;
            canvas.marker((x + 11, y), pen)?;
            canvas.write(label, (x + 28, y), HPos::Left, WIDTH - MARGIN - x - 28, INK)?;
        }
        for (row, charts) in (0..).zip(charts.chunks(2)) {
            let width = WIDTH / charts.len() as i32;
            for (column, chart) in (0..).zip(charts) {
                chart.draw(canvas, (column * width, top + row * CHART_HEIGHT), width)?;
            }
        }
        Ok(())
    })
}

/// Where each entry of the legend starts. One line needs none.
fn lay_out(labels: &[String]) -> Vec<(i32, i32)> {
    let (mut x, mut y) = (MARGIN, CAPTION_HEIGHT + LEGEND_ROW / 2);
    let place = |label: &String| {
        let width = theme::text_width(label) + 50;
        if x > MARGIN && x + width > WIDTH {
            (x, y) = (MARGIN, y + LEGEND_ROW);
        }
        x += width;
        (x - width, y)
    };
    labels.iter().filter(|label| !label.is_empty()).map(place).collect()
}

impl Chart {
    fn draw(&self, canvas: &mut Canvas, (left, top): (i32, i32), width: i32) -> Drawn {
        canvas.write(self.heading, (left + MARGIN, top + 14), HPos::Left, width, INK)?;
        let area = canvas.area.clone().shrink((left, top + 40), (width - 26, CHART_HEIGHT - 48));
        let mut chart = ChartBuilder::on(&area)
            .x_label_area_size(42)
            .y_label_area_size(64)
            .build_cartesian_2d(self.x.clone(), self.y.clone())?;
        chart
            .configure_mesh()
            .bold_line_style(GRID)
            .axis_style(FAINT_INK)
            .label_style(theme::font(11, FAINT_INK))
            .x_desc(self.x_heading)
            .draw()?;
        let place = |x, y| chart.backend_coord(&(x, y));
        mark::draw_all(&self.marks, canvas, place)?;
        for line in &self.lines {
            let shown =
                line.points.iter().filter(|(x, _)| self.x.can_show(*x)).map(|(x, value)| {
                    value
                        .as_ref()
                        .filter(|value| self.y.can_show(value.value))
                        .map(|value| (*x, value))
                });
            draw_line(canvas, &Vec::from_iter(shown), theme::pen(line.label), place)?;
        }
        Ok(())
    }
}

fn draw_line(
    canvas: &mut Canvas,
    points: &[Option<(f64, &Value)>],
    pen: Pen,
    place: impl Fn(f64, f64) -> (i32, i32),
) -> Drawn {
    for segment in points.split(Option::is_none).filter(|segment| segment.len() > 1) {
        let mut path: Vec<_> = segment.iter().flatten().map(|(x, y)| place(*x, y.value)).collect();
        path.dedup();
        canvas.stroke(path, pen.0.stroke_width(2))?;
    }
    let count = points.iter().flatten().count();
    for &(at, value) in points.iter().flatten().step_by(count.div_ceil(MOST_MARKERS).max(1)) {
        let (x, y) = place(at, value.value);
        if let Some((low, high)) = value.interval {
            let [low, high] = [low, high].map(|end| place(at, end));
            match low.1 - high.1 {
                ..HIDDEN_BY_MARKER => {}
                LONG_INTERVAL.. => canvas.stroke([low, high], pen.0.mix(0.3))?,
                _ => canvas.stroke([low, high], pen.0.mix(0.55).stroke_width(2))?,
            }
        }
        canvas.marker((x, y), pen)?;
        canvas.hover((x - 6, y - 6), (x + 6, y + 6), &value.hover);
    }
    Ok(())
}
