//! Renders Tera templates to Markdown in which every inserted value stays plain text.

use std::io::{self, Write};

use serde::Serialize;
use tera::{Context, Tera};

use crate::error::{Error, Result};

/// `name` ends in `.md`.
pub fn render(name: &str, template: &str, view: &impl Serialize) -> Result<String> {
    let mut tera = Tera::new();
    tera.autoescape_on([".md"]);
    tera.set_escape_fn(escape);
    tera.add_raw_template(name, template)
        .and_then(|()| tera.render(name, &Context::from_serialize(view)?))
        .map_err(|error| Error::Input(format!("cannot render {name}: {error}")))
}

fn escape(text: &str, out: &mut dyn Write) -> io::Result<()> {
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        // Inside a word an underscore marks nothing, and `all_reduce` should read as it is typed.
        let inside_word = || {
            text[..at].ends_with(char::is_alphanumeric)
                && text[at + 1..].starts_with(char::is_alphanumeric)
        };
        match c {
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

    #[test]
    fn outside_text_cannot_break_a_table_or_become_markup() {
        let view = serde_json::json!({ "text": "all_reduce|\n<b>_x_ [a](b)\u{1b}" });
        assert_eq!(
            render("t.md", "| {{ text }} |", &view).unwrap(),
            r"| all_reduce\| &lt;b&gt;\_x\_ \[a\](b)  |"
        );
    }
}
