//! A TOML document in which every key and value remembers where it was written.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::diagnostics::{Diagnostic, Diagnostics};
use super::toml_limits;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    File(Range<usize>),
    /// A command-line option, as it was typed.
    Flag(String),
    /// The plan as a whole.
    Plan,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub origin: Origin,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    /// A string, boolean or date: quoting one makes no difference.
    Scalar(String),
    /// As it was written, since `2.10` or `0xff` may be meant as text, and as a plain decimal.
    Number {
        written: String,
        plain: String,
    },
    List(Vec<Node>),
    Table(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub origin: Origin,
    pub node: Node,
}

impl Origin {
    pub fn diagnostic(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic { origin: self.clone(), message: message.into() }
    }
}

impl Entry {
    /// Keys ignore case, and `-` for `_`.
    pub fn is(&self, key: &str) -> bool {
        let fold = |byte: u8| if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() };
        self.key.trim().bytes().map(fold).eq(key.bytes().map(fold))
    }
}

/// As much of the document as can be read; syntax errors go to `mistakes`.
pub fn parse(text: &str, diagnostics: &mut Diagnostics) -> Node {
    if let Some((span, message)) = toml_limits::excess(text) {
        diagnostics.add_syntax(Origin::File(span).diagnostic(message));
        return Node { origin: Origin::Plan, value: Value::Table(Vec::new()) };
    }
    parse_own(text, diagnostics)
}

/// The same for a file that collplan wrote, which spells out more than a plan may hold.
pub fn parse_own(text: &str, diagnostics: &mut Diagnostics) -> Node {
    let (table, errors) = DeTable::parse_recoverable(text);
    for error in errors {
        let pasted = error.span().and_then(|span| pasted_mark(text, span.start));
        let message = format!("{}{}", error.message(), pasted.unwrap_or_default());
        diagnostics.add_syntax(error.span().map_or(Origin::Plan, Origin::File).diagnostic(message));
    }
    Node { origin: Origin::Plan, value: table_of(table.into_inner(), &Origin::File) }
}

/// Names what a web page or an input method has left at a syntax error, where that is hard to see.
fn pasted_mark(text: &str, at: usize) -> Option<String> {
    let (before, after) = text.split_at_checked(at)?;
    let before = &before[before.floor_char_boundary(at.saturating_sub("```toml".len()))..];
    if before.rsplit('\n').next()?.starts_with("```") {
        return Some("; this line is Markdown, so remove it".into());
    }
    let mut near = after.chars().take(2).chain(before.chars().next_back());
    let mark = near.find(|c| !c.is_ascii() && !c.is_alphanumeric())?;
    let code = u32::from(mark);
    Some(format!("; U+{code:04X} here only looks like a plain blank or mark, so type it again"))
}

/// A lone TOML value, all of which is said to come from `origin`.
pub fn parse_value(text: &str, origin: &Origin) -> Option<Node> {
    if toml_limits::excess(text).is_some() {
        return None;
    }
    DeValue::parse(text).ok().map(|value| node_of(value, &|_| origin.clone()))
}

type Place<'a> = &'a dyn Fn(Range<usize>) -> Origin;

fn table_of(table: DeTable, place: Place) -> Value {
    let mut pairs: Vec<_> = table.into_iter().collect();
    pairs.sort_by_key(|(key, _)| key.span().start);
    let entries = pairs.into_iter().map(|(key, value)| Entry {
        origin: place(key.span()),
        key: key.into_inner().into_owned(),
        node: node_of(value, place),
    });
    Value::Table(entries.collect())
}

fn node_of(value: Spanned<DeValue>, place: Place) -> Node {
    let origin = place(value.span());
    let value = match value.into_inner() {
        DeValue::String(text) => Value::Scalar(text.into_owned()),
        DeValue::Integer(number) => {
            let decimal = i128::from_str_radix(number.as_str(), number.radix());
            number_of(number.to_string(), decimal.ok())
        }
        DeValue::Float(number) => {
            // In much of the world `64.000` is 64000, so it must not pass for 64.
            let value = number.as_str().parse::<f64>().ok();
            number_of(number.as_str().into(), value.filter(|_| !number.as_str().ends_with(".000")))
        }
        DeValue::Boolean(flag) => Value::Scalar(flag.to_string()),
        DeValue::Datetime(time) => Value::Scalar(time.to_string()),
        DeValue::Array(items) => {
            Value::List(items.into_iter().map(|item| node_of(item, place)).collect())
        }
        DeValue::Table(table) => table_of(table, place),
    };
    Node { origin, value }
}

fn number_of(written: String, value: Option<impl ToString>) -> Value {
    Value::Number {
        plain: value.map_or_else(|| written.clone(), |value| value.to_string()),
        written,
    }
}
