//! One bar for each case, where there are no sizes to draw a line through.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{self, CAPTION_HEIGHT, Caption, MARGIN, WIDTH};
use super::theme::{self, FAINT_INK, GRID, INK};
use super::{Axis, Unit, Value};

const ROW: i32 = 22;
const AXIS_HEIGHT: i32 = 42;

pub struct Bar {
    pub label: String,
    /// Bars with the same number have the same colour.
    pub kind: usize,
    pub value: Option<Value>,
    /// The value in words, or why there is none.
    pub text: String,
}

pub fn bars(caption: &Caption, heading: &str, unit: Unit, bars: &[Bar]) -> String {
    let widest = |text: fn(&Bar) -> &str| {
        bars.iter().map(|bar| theme::text_width(text(bar))).max().unwrap_or(0).min(WIDTH * 2 / 5)
    };
    let (labels, texts) = (widest(|bar| &bar.label), widest(|bar| &bar.text));
    let (left, top) = (MARGIN + labels + 10, CAPTION_HEIGHT + 6);
    let height = ROW * bars.len() as i32 + AXIS_HEIGHT;
    canvas::draw(caption, top + height + 8, |canvas| {
        let area = canvas.area.clone().shrink((left, top), (WIDTH - left - texts - 30, height));
        let axis = Axis::linear(bars.iter().flat_map(|bar| &bar.value), [0.0; 2], unit);
        let mut chart = ChartBuilder::on(&area)
            .x_label_area_size(AXIS_HEIGHT)
            .build_cartesian_2d(axis, 0.0..1.0)?;
        chart
            .configure_mesh()
            .disable_y_mesh()
            .bold_line_style(GRID)
            .axis_style(FAINT_INK)
            .label_style(theme::font(11, FAINT_INK))
            .x_desc(heading)
            .draw()?;
        let place = |value| chart.backend_coord(&(value, 0.0)).0;
        for (row, bar) in (0..).zip(bars) {
            let (y, mut end) = (top + row * ROW + ROW / 2, left);
            canvas.write(&bar.label, (left - 10, y), HPos::Right, labels, INK)?;
            if let Some(value) = &bar.value {
                end = place(value.value);
                let colour = theme::pen(bar.kind).0;
                canvas
                    .area
                    .draw(&Rectangle::new([(left, y - 7), (end, y + 7)], colour.filled()))?;
                if let Some((low, high)) = value.interval {
                    canvas.stroke([(place(low), y), (place(high), y)], INK.stroke_width(2))?;
                    end = place(high);
                }
                canvas.hover((MARGIN, y - ROW / 2), (WIDTH - MARGIN, y + ROW / 2), &value.hover);
            }
            canvas.write(&bar.text, (end + 8, y), HPos::Left, texts, INK)?;
        }
        Ok(())
    })
}
