//! A TOML document in which every key and value remembers where it was written.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::diagnostics::{Diagnostic, Diagnostics, Origin};
use super::toml_limits;

#[derive(Clone, Debug)]
pub struct TomlNode {
    pub origin: Origin,
    pub value: TomlValue,
}

#[derive(Clone, Debug)]
pub enum TomlValue {
    /// A string, boolean or date: quoting one makes no difference.
    Scalar(String),
    /// As it was written, since `2.10` or `0xff` may be meant as text, and as a plain decimal.
    Number {
        written: String,
        decimal: String,
    },
    List(Vec<TomlNode>),
    Table(Vec<TomlEntry>),
}

#[derive(Clone, Debug)]
pub struct TomlEntry {
    pub key: String,
    pub origin: Origin,
    pub node: TomlNode,
}

impl TomlNode {
    pub fn entries(&self) -> Result<&[TomlEntry], Diagnostic> {
        match &self.value {
            TomlValue::Table(entries) => Ok(entries),
            _ => Err(self.origin.diagnostic("expected a table of keys and values")),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let TomlValue::Table(entries) = &self.value else { return None };
        entries.iter().find(|entry| entry.is(key)).map(|entry| &entry.node)
    }

    /// The items of a list; any other value is a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            TomlValue::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn text(&self) -> Result<&str, Diagnostic> {
        Err(self.origin.diagnostic(match &self.value {
            TomlValue::Scalar(text) if text.contains('\0') => "a NUL character cannot be used",
            TomlValue::Scalar(text) | TomlValue::Number { written: text, .. } => return Ok(text),
            TomlValue::List(_) => "expected one value, found a list",
            TomlValue::Table(_) => "expected one value, found a table",
        }))
    }
}

impl TomlEntry {
    /// Keys ignore case, and `-` for `_`.
    pub fn is(&self, key: &str) -> bool {
        let fold = |byte: u8| if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() };
        self.key.trim().bytes().map(fold).eq(key.bytes().map(fold))
    }
}

/// As much of the document as can be read, and its syntax errors.
pub fn parse(text: &str) -> (TomlNode, Diagnostics) {
    let Some((span, message)) = toml_limits::excess(text) else { return parse_own(text) };
    let (empty, mut diagnostics) = parse_own("");
    diagnostics.add_syntax(Origin::File(span).diagnostic(message));
    (empty, diagnostics)
}

/// The same for a file that collplan wrote, which may be over the limits of a plan.
pub fn parse_own(text: &str) -> (TomlNode, Diagnostics) {
    let mut diagnostics = Diagnostics::default();
    let (table, errors) = DeTable::parse_recoverable(text);
    for error in errors {
        let pasted = error.span().and_then(|span| pasted_mark(text, span.start));
        let message = format!("{}{}", error.message(), pasted.unwrap_or_default());
        diagnostics.add_syntax(error.span().map_or(Origin::Plan, Origin::File).diagnostic(message));
    }
    (
        TomlNode { origin: Origin::Plan, value: table_of(table.into_inner(), &Origin::File) },
        diagnostics,
    )
}

/// Names the cause of a syntax error that is hard to see: pasted Markdown or a non-ASCII mark.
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

/// A lone TOML value. Every part of it gets `origin`.
pub fn parse_value(text: &str, origin: &Origin) -> Option<TomlNode> {
    if toml_limits::excess(text).is_some() {
        return None;
    }
    DeValue::parse(text).ok().map(|value| node_of(value, &|_| origin.clone()))
}

type OriginOf<'a> = &'a dyn Fn(Range<usize>) -> Origin;

fn table_of(table: DeTable, place: OriginOf) -> TomlValue {
    let mut pairs: Vec<_> = table.into_iter().collect();
    pairs.sort_by_key(|(key, _)| key.span().start);
    let entries = pairs.into_iter().map(|(key, value)| TomlEntry {
        origin: place(key.span()),
        key: key.into_inner().into_owned(),
        node: node_of(value, place),
    });
    TomlValue::Table(entries.collect())
}

fn node_of(value: Spanned<DeValue>, place: OriginOf) -> TomlNode {
    let origin = place(value.span());
    let value = match value.into_inner() {
        DeValue::String(text) => TomlValue::Scalar(text.into_owned()),
        DeValue::Integer(number) => {
            let decimal = i128::from_str_radix(number.as_str(), number.radix());
            number_of(number.to_string(), decimal.ok())
        }
        DeValue::Float(number) => {
            // In much of the world `64.000` is 64000, so it must not pass for 64.
            let value = number.as_str().parse::<f64>().ok();
            number_of(number.as_str().into(), value.filter(|_| !number.as_str().ends_with(".000")))
        }
        DeValue::Boolean(flag) => TomlValue::Scalar(flag.to_string()),
        DeValue::Datetime(time) => TomlValue::Scalar(time.to_string()),
        DeValue::Array(items) => {
            TomlValue::List(items.into_iter().map(|item| node_of(item, place)).collect())
        }
        DeValue::Table(table) => table_of(table, place),
    };
    TomlNode { origin, value }
}

fn number_of(written: String, value: Option<impl ToString>) -> TomlValue {
    TomlValue::Number {
        decimal: value.map_or_else(|| written.clone(), |value| value.to_string()),
        written,
    }
}
