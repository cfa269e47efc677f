//! Colours and markers. A plot carries its own background, so it is legible on any page, and a
//! line differs from its neighbours in shape as well as in colour.

use plotters::style::{Color, IntoFont, RGBColor, TextStyle};

use crate::model::text;

pub const PAPER: RGBColor = RGBColor(0xff, 0xff, 0xff);
pub const INK: RGBColor = RGBColor(0x1f, 0x23, 0x28);
pub const FAINT_INK: RGBColor = RGBColor(0x59, 0x63, 0x6e);
pub const GRID: RGBColor = RGBColor(0xe3, 0xe7, 0xeb);

// Okabe and Ito's colours, which stay distinct with all common kinds of colour blindness.
pub const BLUE: RGBColor = RGBColor(0x00, 0x72, 0xb2);
pub const VERMILION: RGBColor = RGBColor(0xd5, 0x5e, 0x00);
const ORANGE: RGBColor = RGBColor(0xe6, 0x9f, 0x00);
const GREEN: RGBColor = RGBColor(0x00, 0x9e, 0x73);
const PURPLE: RGBColor = RGBColor(0xcc, 0x79, 0xa7);
pub const SKY: RGBColor = RGBColor(0x56, 0xb4, 0xe9);

/// From a small value to a large one, with rising contrast to the background.
pub const HEAT: [RGBColor; 5] = [
    RGBColor(0xe4, 0xee, 0xf6),
    RGBColor(0xf9, 0xde, 0x9b),
    RGBColor(0xf0, 0xa2, 0x45),
    RGBColor(0xbf, 0x4a, 0x0b),
    RGBColor(0x6b, 0x17, 0x35),
];

/// What a reader who prefers a dark page sees in place of each colour.
const ON_DARK: [(RGBColor, &str); 11] = [
    (PAPER, "#0d1117"),
    (INK, "#e6edf3"),
    (FAINT_INK, "#9ea7b3"),
    (GRID, "#262c36"),
    (BLUE, "#2b8fdb"),
    (SKY, "#a5dcfb"),
    (HEAT[0], "#182635"),
    (HEAT[1], "#4a3f1e"),
    (HEAT[2], "#8a5a17"),
    (HEAT[3], "#ee8434"),
    (HEAT[4], "#ffd6c4"),
];

/// A colour and the corners of a marker.
pub type Pen = (RGBColor, &'static [(i32, i32)]);

const PENS: [Pen; 8] = [
    (BLUE, &[(-1, -4), (1, -4), (4, -1), (4, 1), (1, 4), (-1, 4), (-4, 1), (-4, -1)]),
    (ORANGE, &[(-3, -3), (3, -3), (3, 3), (-3, 3)]),
    (GREEN, &[(0, -5), (5, 4), (-5, 4)]),
    (PURPLE, &[(0, -5), (4, 0), (0, 5), (-4, 0)]),
    (SKY, &[(0, 5), (5, -4), (-5, -4)]),
    (VERMILION, &[(0, -6), (2, -2), (6, 0), (2, 2), (0, 6), (-2, 2), (-6, 0), (-2, -2)]),
    (INK, &[(5, 0), (-4, 4), (-4, -4)]),
    (FAINT_INK, &[(-5, 0), (4, 4), (4, -4)]),
];

/// Enough for a baseline and a sweep over three algorithms and three protocols.
pub const MOST_LINES: usize = 12;

/// When the colours repeat, they get other markers.
pub fn pen(index: usize) -> Pen {
    let count = PENS.len();
    (PENS[index % count].0, PENS[(index + index / count * 3) % count].1)
}

pub fn font(pixels: u32, colour: RGBColor) -> TextStyle<'static> {
    // The SVG back end divides a font's size by this.
    let size = f64::from(pixels) * 1.24;
    ("Helvetica, Arial, sans-serif", size).into_font().color(&colour)
}

/// An upper estimate, since the font is the reader's.
pub fn text_width(text: &str) -> i32 {
    let width = |c: char| match c {
        ' ' | ',' | '.' | 'i' | 'l' | 'r' | 't' | 'f' => 4,
        _ if c.is_ascii_uppercase() => 9,
        _ if c.is_ascii() => 7,
        _ => 13,
    };
    text.chars().map(width).sum()
}

pub fn style_sheet() -> String {
    let rules = ON_DARK.iter().flat_map(|(light, dark)| {
        let (r, g, b) = light.rgb();
        ["fill", "stroke"]
            .map(|paint| format!(".plot [{paint}='#{r:02X}{g:02X}{b:02X}']{{{paint}:{dark}}}"))
    });
    format!("@media screen and (prefers-color-scheme:dark){{{}}}", text::join(rules, ""))
}
