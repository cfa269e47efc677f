//! Plots as SVG. They do not depend on runs: the caller passes points and labels.

mod axis;
mod bars;
mod canvas;
mod grid;
mod heat;
mod lines;
mod mark;
mod theme;

pub use axis::{Axis, Unit};
pub use bars::{Bar, bars};
pub use canvas::Caption;
pub use grid::{Tile, grid};
pub use heat::{Cell, MOST_MEMBERS, heat};
pub use lines::{Chart, PlotLine, lines, values};
pub use mark::ChartMark;
pub use theme::MOST_LINES;

/// A figure with its 95% interval, and what to say of it under the pointer.
#[derive(Clone)]
pub struct Value {
    pub value: f64,
    pub interval: Option<(f64, f64)>,
    pub hover: String,
}

/// The parts that are not empty, as one line.
pub fn hover(parts: impl IntoIterator<Item = String>) -> String {
    crate::model::text::join(parts.into_iter().filter(|part| !part.is_empty()), " · ")
}
