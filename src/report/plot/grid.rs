//! A heat map of changes, with labelled rows and columns.

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::canvas::{self, CAPTION_HEIGHT, Canvas, Caption, Drawn, MARGIN, WIDTH};
use super::theme::{self, FAINT_INK, GRID, HEAT, INK, PAPER, SKY};

const LONGEST_LABEL: i32 = 300;
const LEGEND_HEIGHT: i32 = 30;
const ROW_HEIGHT: i32 = 24;
const WIDEST_TILE: i32 = 64;
/// The opacity of a change that is no finding.
const PALE: f64 = 0.35;

/// Each colour, the change in percent at which it ends, and its text in the legend. They are
/// fixed, so that the maps of different diffs can be compared.
const SCALE: [(RGBColor, f64, &str); 6] = [
    (SKY, -5.0, "faster"),
    (GRID, 5.0, "within 5%"),
    (HEAT[1], 10.0, "up to +10%"),
    (HEAT[2], 25.0, "up to +25%"),
    (HEAT[3], 100.0, "up to +100%"),
    (HEAT[4], f64::INFINITY, "more"),
];

pub struct Tile {
    /// Its row and column.
    pub place: [usize; 2],
    pub percent: Option<f64>,
    pub is_finding: bool,
    pub has_failed: bool,
    pub hover: String,
}

pub fn grid(caption: &Caption, rows: &[String], columns: &[String], tiles: &[Tile]) -> String {
    let widest =
        |labels: &[String]| labels.iter().map(|it| theme::text_width(it)).max().unwrap_or(0);
    let room = widest(rows).min(LONGEST_LABEL);
    let (left, top) = (MARGIN + room + 8, CAPTION_HEIGHT + LEGEND_HEIGHT);
    let width = ((WIDTH - MARGIN - left) / columns.len().max(1) as i32).min(WIDEST_TILE);
    let bottom = top + ROW_HEIGHT * rows.len() as i32;
    let is_upright = widest(columns) > width;
    let label_height = if is_upright { widest(columns) } else { 12 };
    canvas::draw(caption, bottom + 6 + label_height + MARGIN, |canvas| {
        legend(canvas)?;
        for (row, label) in (0..).zip(rows) {
            let y = top + row * ROW_HEIGHT + ROW_HEIGHT / 2;
            canvas.write(label, (left - 8, y), HPos::Right, room, INK)?;
        }
        let font = theme::font(11, FAINT_INK);
        let font = match is_upright {
            true => {
                font.transform(FontTransform::Rotate270).pos(Pos::new(HPos::Right, VPos::Center))
            }
            false => font.pos(Pos::new(HPos::Center, VPos::Top)),
        };
        for (column, label) in (0..).zip(columns) {
            canvas.area.draw_text(label, &font, (left + column * width + width / 2, bottom + 6))?;
        }
        tiles.iter().try_for_each(|tile| {
            let [row, column] = tile.place.map(|at| at as i32);
            tile.draw(canvas, (left + column * width, top + row * ROW_HEIGHT), width)
        })
    })
}

fn legend(canvas: &Canvas) -> Drawn {
    let (mut x, y) = (MARGIN, CAPTION_HEIGHT + 10);
    for (colour, _, text) in SCALE {
        canvas.area.draw(&Rectangle::new([(x, y - 7), (x + 14, y + 7)], colour.filled()))?;
        canvas.write(text, (x + 20, y), HPos::Left, WIDTH, INK)?;
        x += theme::text_width(text) + 36;
    }
    canvas.area.draw(&Cross::new((x + 7, y), 4, INK.stroke_width(2)))?;
    canvas.write("failed", (x + 20, y), HPos::Left, WIDTH, INK)
}

impl Tile {
    fn draw(&self, canvas: &mut Canvas, (x, y): (i32, i32), width: i32) -> Drawn {
        let corners = [(x, y), (x + width - 2, y + ROW_HEIGHT - 2)];
        let step = self.percent.map(|percent| SCALE.partition_point(|&(_, end, _)| end < percent));
        let colour = step.map_or(PAPER, |step| SCALE[step].0);
        let opacity = if self.is_finding { 1.0 } else { PALE };
        canvas.area.draw(&Rectangle::new(corners, colour.mix(opacity).filled()))?;
        if self.is_finding || step.is_none() {
            canvas.area.draw(&Rectangle::new(corners, if self.is_finding { INK } else { GRID }))?;
        }
        canvas.hover(corners[0], corners[1], &self.hover);
        let middle = (x + width / 2 - 1, y + ROW_HEIGHT / 2);
        let ink = match self.is_finding {
            true if step >= Some(SCALE.len() - 2) => PAPER,
            true => INK,
            false => FAINT_INK,
        };
        if self.has_failed {
            return canvas.area.draw(&Cross::new(middle, 4, ink.stroke_width(2)));
        }
        let text = self.percent.map(|percent| match percent.round() as i64 {
            0 => "0".into(),
            percent @ ..100 => format!("{percent:+}"),
            percent => format!("{}x", (percent + 150) / 100),
        });
        match text.filter(|text| theme::text_width(text) < width) {
            Some(text) => canvas.write(&text, middle, HPos::Center, WIDTH, ink),
            None => Ok(()),
        }
    }
}
