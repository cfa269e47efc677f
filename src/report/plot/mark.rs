//! What is drawn behind a chart's lines to point something out.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{Canvas, Drawn};
use super::theme::{self, FAINT_INK, INK, VERMILION};

/// How far a span reaches beyond its first and last points.
const OVERHANG: i32 = 8;
const LONGEST_WORD: i32 = 110;

#[derive(Clone)]
pub enum ChartMark {
    /// A cross on the axis, where a case failed.
    Failure { x: f64, hover: String },
    /// A shaded range of the x axis, with a word above it.
    Span { from: f64, to: f64, is_bad: bool, word: &'static str },
    /// A vertical line, with a word above it.
    Rule { x: f64, word: String, hover: String },
    /// A shaded range of the y axis.
    Band(f64, f64),
    /// A horizontal line.
    Level(f64),
}

/// `place` gives a point's pixel, and keeps it inside the chart.
pub fn draw_all(
    marks: &[ChartMark],
    canvas: &mut Canvas,
    place: impl Fn(f64, f64) -> (i32, i32),
) -> Drawn {
    let [(left, bottom), (right, top)] = [f64::MIN, f64::MAX].map(|end| place(end, end));
    let (across, down) = (|x| place(x, f64::MAX).0, |y| place(f64::MAX, y).1);
    let mut taken: Vec<(i32, i32)> = Vec::new();
    for mark in marks {
        let shade = |corners, colour: RGBColor| Rectangle::new(corners, colour.mix(0.16).filled());
        let mut above = None;
        match mark {
            ChartMark::Failure { x, hover } => {
                let x = across(*x);
                canvas.hover((x - 6, bottom - 15), (x + 6, bottom - 3), hover);
                canvas.area.draw(&Cross::new((x, bottom - 9), 4, VERMILION.stroke_width(2)))?;
            }
            ChartMark::Span { from, to, is_bad, word } => {
                let (from, to) = (across(*from) - OVERHANG, across(*to) + OVERHANG);
                let colour = if *is_bad { VERMILION } else { theme::BLUE };
                canvas.area.draw(&shade([(from, top), (to, bottom)], colour))?;
                above = Some(((from + to) / 2, *word));
            }
            ChartMark::Rule { x, word, hover } => {
                let x = across(*x);
                canvas.hover((x - 6, top), (x + 6, bottom), hover);
                canvas.stroke([(x, top), (x, bottom)], INK)?;
                above = Some((x, word));
            }
            ChartMark::Band(low, high) => {
                canvas.area.draw(&shade([(left, down(*high)), (right, down(*low))], FAINT_INK))?;
            }
            ChartMark::Level(y) => {
                canvas.stroke([(left, down(*y)), (right, down(*y))], FAINT_INK)?
            }
        }
        // A word that would overlap another is left out.
        if let Some((x, word)) = above {
            let half = theme::text_width(word).min(LONGEST_WORD) / 2;
            if taken.iter().all(|&(other, reach)| (x - other).abs() > half + reach) {
                canvas.write(word, (x, top - 8), HPos::Center, LONGEST_WORD, INK)?;
                taken.push((x, half));
            }
        }
    }
    Ok(())
}
