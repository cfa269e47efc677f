//! A square of every pair, coloured by how much slower it is than the median pair.

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::canvas::{self, CAPTION_HEIGHT, Canvas, Caption, Drawn, MARGIN, WIDTH};
use super::theme::{self, GRID, HEAT, INK, PAPER};

const LONGEST_LABEL: i32 = 150;
const LEGEND_HEIGHT: i32 = 30;
const LARGEST_CELL: i32 = 52;
/// From this size on a cell has room for its figure.
const WRITTEN_CELL: i32 = 40;
/// As many as have room for their labels.
pub const MOST_MEMBERS: usize = 48;

/// Where each colour ends, in percent. They are fixed, so that the maps of different runs can be compared.
const STEPS: [f64; HEAT.len() - 1] = [5.0, 10.0, 25.0, 50.0];

pub struct Cell {
    /// Its places among the labels.
    pub pair: [usize; 2],
    pub percent: Option<f64>,
    pub has_failed: bool,
    pub hover: String,
}

pub fn heat(caption: &Caption, labels: &[String], cells: &[Cell]) -> String {
    let widths = labels.iter().map(|label| theme::text_width(label));
    let room = widths.max().unwrap_or(0).min(LONGEST_LABEL);
    let (left, top) = (MARGIN + room + 8, CAPTION_HEIGHT + LEGEND_HEIGHT);
    let count = labels.len().max(1) as i32;
    let side = ((WIDTH - MARGIN - left) / count).min(LARGEST_CELL);
    let bottom = top + side * count;
    canvas::draw(caption, bottom + room + 8 + MARGIN, |canvas| {
        legend(canvas)?;
        let upright = theme::font(12, INK).transform(FontTransform::Rotate270);
        let upright = upright.pos(Pos::new(HPos::Right, VPos::Center));
        for (at, label) in (0..).zip(labels) {
            let middle = at * side + side / 2;
            canvas.write(label, (left - 8, top + middle), HPos::Right, room, INK)?;
            let label = canvas::shortened(label, room);
            canvas.area.draw_text(&label, &upright, (left + middle, bottom + 8))?;
        }
        canvas
            .area
            .draw(&Rectangle::new([(left - 1, top - 1), (left + side * count, bottom)], GRID))?;
        for cell in cells {
            let [a, b] = cell.pair.map(|at| at as i32 * side);
            cell.draw(canvas, (left + a, top + b), side - 1)?;
            cell.draw(canvas, (left + b, top + a), side - 1)?;
        }
        Ok(())
    })
}

fn legend(canvas: &Canvas) -> Drawn {
    let (mut x, y) = (MARGIN, CAPTION_HEIGHT + 10);
    for (step, colour) in HEAT.into_iter().enumerate() {
        let text = match STEPS.get(step) {
            Some(end) => format!("up to +{end}%"),
            None => "more".into(),
        };
        canvas.area.draw(&Rectangle::new([(x, y - 7), (x + 14, y + 7)], colour.filled()))?;
        canvas.write(&text, (x + 20, y), HPos::Left, WIDTH, INK)?;
        x += theme::text_width(&text) + 36;
    }
    canvas.area.draw(&Cross::new((x + 7, y), 4, INK.stroke_width(2)))?;
    canvas.write("failed", (x + 20, y), HPos::Left, WIDTH, INK)
}

impl Cell {
    fn draw(&self, canvas: &mut Canvas, (x, y): (i32, i32), side: i32) -> Drawn {
        let step = self.percent.map(|percent| STEPS.partition_point(|&end| end < percent));
        let colour = step.map_or(PAPER, |step| HEAT[step]);
        canvas.area.draw(&Rectangle::new([(x, y), (x + side, y + side)], colour.filled()))?;
        canvas.hover((x, y), (x + side, y + side), &self.hover);
        let middle = (x + side / 2, y + side / 2);
        let ink = if step >= Some(HEAT.len() - 2) { PAPER } else { INK };
        match self.percent {
            _ if self.has_failed => canvas.area.draw(&Cross::new(middle, 4, ink.stroke_width(2))),
            Some(percent) if side >= WRITTEN_CELL => {
                let text = format!("{:+}%", percent.round() as i64);
                canvas.write(&text, middle, HPos::Center, WIDTH, ink)
            }
            _ => Ok(()),
        }
    }
}
