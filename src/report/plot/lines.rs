//! Line charts side by side, under one legend.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{self, CAPTION_HEIGHT, Canvas, Caption, Drawn, MARGIN, WIDTH};
use super::theme::{self, FAINT_INK, GRID, INK, Pen, VERMILION};
use super::{Axis, Value};

const CHART_HEIGHT: i32 = 330;
const LEGEND_ROW: i32 = 20;
/// A longer line goes through all of its points, and marks only some.
const MOST_MARKERS: usize = 48;

pub struct Chart {
    pub heading: &'static str,
    pub x_heading: &'static str,
    pub x: Axis,
    pub y: Axis,
    pub lines: Vec<Line>,
    pub marks: Vec<Mark>,
}

pub struct Line {
    /// Its place in the legend.
    pub label: usize,
    /// A point without a value breaks the line.
    pub points: Vec<(f64, Option<Value>)>,
}

#[derive(Clone)]
pub enum Mark {
    /// A cross on the axis, where a case failed.
    Failure { x: f64, hover: String },
}

pub fn lines(caption: &Caption, labels: &[String], charts: &[Chart]) -> String {
    let legend = lay_out(labels);
    let top = legend.last().map_or(CAPTION_HEIGHT, |&(_, y)| y + LEGEND_ROW / 2);
    canvas::draw(caption, top + CHART_HEIGHT, |canvas| {
        for (index, (label, &(x, y))) in labels.iter().zip(&legend).enumerate() {
            let pen = theme::pen(index);
            canvas.stroke([(x, y), (x + 22, y)], pen.0.stroke_width(2))?;
            canvas.marker((x + 11, y), pen)?;
            canvas.write(label, (x + 28, y), HPos::Left, WIDTH - MARGIN - x - 28, INK)?;
        }
        let width = WIDTH / charts.len().max(1) as i32;
        (0..).zip(charts).try_for_each(|(at, chart)| chart.draw(canvas, (at * width, top), width))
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
        canvas.write(self.heading, (left + MARGIN, top + 16), HPos::Left, width, INK)?;
        let area = canvas.area.clone().shrink((left, top + 34), (width - 26, CHART_HEIGHT - 42));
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
        self.marks.iter().try_for_each(|mark| mark.draw(canvas, place))?;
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
    for stretch in points.split(Option::is_none).filter(|stretch| stretch.len() > 1) {
        let mut path: Vec<_> = stretch.iter().flatten().map(|(x, y)| place(*x, y.value)).collect();
        path.dedup();
        canvas.stroke(path, pen.0.stroke_width(2))?;
    }
    let count = points.iter().flatten().count();
    for &(at, value) in points.iter().flatten().step_by(count.div_ceil(MOST_MARKERS).max(1)) {
        let (x, y) = place(at, value.value);
        if let Some((low, high)) = value.interval {
            canvas.stroke([place(at, low), place(at, high)], pen.0.mix(0.55).stroke_width(2))?;
        }
        canvas.marker((x, y), pen)?;
        canvas.hover((x - 6, y - 6), (x + 6, y + 6), &value.hover);
    }
    Ok(())
}

impl Mark {
    fn draw(&self, canvas: &mut Canvas, place: impl Fn(f64, f64) -> (i32, i32)) -> Drawn {
        match self {
            Self::Failure { x, hover } => {
                let (x, y) = place(*x, f64::NEG_INFINITY);
                canvas.hover((x - 6, y - 15), (x + 6, y - 3), hover);
                canvas.area.draw(&Cross::new((x, y - 9), 4, VERMILION.stroke_width(2)))
            }
        }
    }
}
