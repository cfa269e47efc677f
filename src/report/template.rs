//! Renders Tera templates so that every inserted value stays plain text.

use std::io::{self, Write};

use serde::Serialize;
use tera::{Context, Kwargs, State, Tera};

use crate::error::{Error, Result};
use crate::model::{text, units};

macro_rules! built_in {
    ($($name:literal,)+) => {
        &[$(($name, include_str!(concat!("../../templates/", $name)))),+]
    };
}

/// Compiled in, so that the binary works wherever it is copied.
const BUILT_IN: &[(&str, &str)] = built_in![
    "report.md",
    "diff.md",
    "history.md",
    "parts/answer.md",
    "parts/components.md",
    "parts/reading.md",
    "parts/remarks.md",
    "parts/results.md",
    "parts/devices.md",
    "parts/dispatch.md",
    "parts/overlap.md",
    "parts/soak.md",
    "parts/stalls.md",
    "parts/scaling.md",
    "parts/step.md",
    "parts/time.md",
    "parts/trace.md",
    "page/page.html",
];

/// A template of the user's. It may include the built-in ones.
pub struct Template {
    pub name: String,
    pub text: String,
}

pub fn render(name: &str, context: &impl Serialize) -> Result<String> {
    engine(name).render(name, &values(context)?).map_err(|error| render_error(name, error))
}

impl Template {
    pub fn is_html(&self) -> bool {
        is_html(&self.name)
    }

    pub fn render(&self, context: &impl Serialize) -> Result<String> {
        // Without a folder in its name, a `report.md` would replace the one that it includes.
        let name = if self.name.contains('/') { &self.name } else { &format!("./{}", self.name) };
        let (mut tera, values) = (engine(name), values(context)?);
        let rendered = tera.add_raw_template(name, &self.text);
        rendered
            .and_then(|()| tera.render(name, &values))
            .map_err(|error| render_error(name, error))
    }
}

fn is_html(name: &str) -> bool {
    name.to_lowercase().trim_end_matches(".tera").ends_with(".html")
}

fn engine(name: &str) -> Tera {
    let mut tera = Tera::new();
    tera.autoescape_on([""]);
    if !is_html(name) {
        tera.set_escape_fn(escape);
    }
    tera.register_filter("size", |bytes: u64, _: Kwargs, _: &State| units::exact_size(bytes));
    tera.register_filter("time", |us: f64, _: Kwargs, _: &State| units::rough_time(us));
    tera.register_filter("digits", |value: f64, _: Kwargs, _: &State| units::three_digits(value));
    tera.register_filter("in_html", |text: &str, _: Kwargs, _: &State| in_html(text));
    tera.add_raw_templates(BUILT_IN.iter().copied()).expect("the built-in templates are valid");
    tera
}

fn values(context: &impl Serialize) -> Result<Context> {
    Context::from_serialize(context).map_err(|error| render_error("a template", error))
}

fn render_error(name: &str, error: tera::Error) -> Error {
    let error = error.to_string();
    Error::Input(format!("cannot render {name}: {}", error.trim_start_matches("error: ")))
}

/// For text between HTML tags in Markdown, where a backslash escapes nothing.
fn in_html(text: &str) -> String {
    let written = |c: char| match c.is_alphanumeric() || " ,.:_-=()".contains(c) {
        true => c.to_string(),
        false => format!("&#{};", u32::from(c)),
    };
    text::one_line(text).chars().map(written).collect()
}

fn escape(text: &str, out: &mut dyn Write) -> io::Result<()> {
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        // Inside a word an underscore marks nothing, and `all_reduce` should read as it is typed.
        let inside_word = || {
            text[..at].ends_with(char::is_alphanumeric)
                && text[at + 1..].starts_with(char::is_alphanumeric)
        };
        // At the start of a line these would begin a list or a rule.
        let starts_block = || {
            let (before, after) = (&text[..at], &text[at + 1..]);
            match c {
                '-' | '+' => at == 0 && after.starts_with([' ', '-']),
                _ => at > 0 && after.starts_with(' ') && before.bytes().all(|b| b.is_ascii_digit()),
            }
        };
        match c {
            '-' | '+' | '.' | ')' if starts_block() => escaped.extend(['\\', c]),
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '_' if inside_word() => escaped.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' => escaped.extend(['\\', c]),
            _ if c.is_control() => escaped.push(' '),
            _ => escaped.push(c),
        }
    }
    out.write_all(escaped.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rendered(name: &str, value: &str) -> String {
        let template = Template { name: name.into(), text: "{{ value }}".into() };
        template.render(&serde_json::json!({ "value": value })).unwrap()
    }

    #[test]
    fn outside_text_cannot_break_a_table_or_become_markup() {
        for (value, escaped) in [
            ("all_reduce|\n<b>_x_ [a](b)\u{1b}", r"all_reduce\| &lt;b&gt;\_x\_ \[a\](b) "),
            ("- a", r"\- a"),
            ("---", r"\---"),
            ("12. a", r"12\. a"),
            ("-1.5%", "-1.5%"),
        ] {
            assert_eq!(rendered("own.txt", value), escaped);
        }
        assert_eq!(rendered("own.html", "<b>|\""), "&lt;b&gt;|&quot;");
    }
}
