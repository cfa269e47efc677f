//! Plots as SVG. They know nothing of runs: a caller gives them points and words.

mod axis;
mod bars;
mod canvas;
mod lines;
mod theme;

pub use axis::{Axis, Unit};
pub use bars::{Bar, bars};
pub use canvas::Caption;
pub use lines::{Chart, Line, Mark, lines};
pub use theme::MOST_LINES;

/// A figure with its 95% interval, and what to say of it under the pointer.
#[derive(Clone)]
pub struct Value {
    pub value: f64,
    pub interval: Option<(f64, f64)>,
    pub hover: String,
}
