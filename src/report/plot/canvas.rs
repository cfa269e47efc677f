//! What every plot has: a background, a caption, and values under the pointer.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::theme::{self, FAINT_INK, INK, PAPER};
use crate::model::text;

/// About what a git host shows without scaling.
pub const WIDTH: i32 = 900;
pub const MARGIN: i32 = 14;
pub const CAPTION_HEIGHT: i32 = 52;

pub type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// A plot may be shared without its report, so it has its own title and cautions.
pub struct Caption {
    pub title: String,
    pub remark: String,
}

pub struct Canvas<'a> {
    pub area: DrawingArea<SVGBackend<'a>, Shift>,
    /// plotters cannot give a shape a title, so these are added to what it wrote.
    hovers: String,
}

pub fn draw(caption: &Caption, height: i32, content: impl FnOnce(&mut Canvas) -> Drawn) -> String {
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (WIDTH as u32, height as u32)).into_drawing_area();
    let mut canvas = Canvas { area, hovers: String::new() };
    let drawn = canvas.caption(caption).and_then(|()| content(&mut canvas));
    drawn.expect("writing to a string cannot fail");
    let hovers = std::mem::take(&mut canvas.hovers);
    drop(canvas);

    let (opening, rest) = svg.split_once('>').expect("plotters writes an svg element");
    format!(
        "{opening} class=\"plot\" role=\"img\" aria-label=\"{}\">\n<style>{}</style>{}\
         <g class=\"hovers\" fill-opacity=\"0\">\n{hovers}</g>\n</svg>\n",
        escaped(&caption.title),
        theme::style_sheet(),
        rest.trim_end().trim_end_matches("</svg>"),
    )
}

impl Canvas<'_> {
    fn caption(&self, caption: &Caption) -> Drawn {
        self.area.fill(&PAPER)?;
        let room = WIDTH - 2 * MARGIN;
        let title = shortened(&caption.title, room * 12 / 15);
        self.area.draw_text(&title, &theme::font(15, INK), (MARGIN, 12))?;
        self.write(&caption.remark, (MARGIN, 39), HPos::Left, room, FAINT_INK)
    }

    /// Small text, centred on the height of `at` and cut to the `room` that there is.
    pub fn write(&self, text: &str, at: (i32, i32), side: HPos, room: i32, ink: RGBColor) -> Drawn {
        let style = theme::font(12, ink).pos(Pos::new(side, VPos::Center));
        self.area.draw_text(&shortened(text, room), &style, at)
    }

    pub fn marker(&self, (x, y): (i32, i32), (colour, corners): theme::Pen) -> Drawn {
        let corners = Vec::from_iter(corners.iter().map(|(right, down)| (x + right, y + down)));
        self.area.draw(&Polygon::new(corners, colour))
    }

    pub fn stroke(
        &self,
        through: impl Into<Vec<(i32, i32)>>,
        style: impl Into<ShapeStyle>,
    ) -> Drawn {
        self.area.draw(&PathElement::new(through, style))
    }

    /// Shows the text while the pointer is between the two corners.
    pub fn hover(&mut self, (left, top): (i32, i32), (right, bottom): (i32, i32), text: &str) {
        let (width, height) = (right - left, bottom - top);
        self.hovers += &format!(
            "<rect x=\"{left}\" y=\"{top}\" width=\"{width}\" height=\"{height}\"><title>{}</title></rect>\n",
            escaped(text)
        );
    }
}

/// One line that XML can hold, which rules out the two non-characters as well as controls.
fn plain(text: &str) -> String {
    text::one_line(&text.replace(['\u{fffe}', '\u{ffff}'], " "))
}

/// Cuts out the middle, because similar names often differ at their ends.
pub fn shortened(text: &str, room: i32) -> String {
    let text = plain(text);
    let width = theme::text_width(&text);
    if width <= room {
        return text;
    }
    let chars = Vec::from_iter(text.chars());
    let half = (chars.len() * room.max(0) as usize / width as usize / 2).saturating_sub(1);
    String::from_iter(chars[..half].iter().chain(&['…']).chain(&chars[chars.len() - half..]))
}

fn escaped(text: &str) -> String {
    let mut bytes = Vec::new();
    tera::escape_html(&plain(text), &mut bytes).expect("writing to a vector cannot fail");
    String::from_utf8(bytes).expect("escaping keeps text whole")
}
