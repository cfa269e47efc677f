//! What the two JSON formats share.

use serde::de::DeserializeOwned;

use super::limits;
use super::lines::{LogSection, Parsed, pattern};

/// Why a document cannot be read.
pub struct JsonError {
    pub line: usize,
    pub is_cut_short: bool,
    pub message: String,
}

/// Where the next document begins. Shell lines and Markdown may stand between documents.
pub fn start(text: &str) -> Option<&str> {
    let found = pattern!(r"(?m)^[ \t]*(?:\[\s*)?\{").find(text)?;
    Some(text[found.start()..].trim_start())
}

/// Every document up to the first error, since `cat` and appending put several in one file.
pub fn documents<T: DeserializeOwned>(section: LogSection) -> Parsed<Vec<Result<T, JsonError>>> {
    if section.text.bytes().filter(|&byte| byte == b',').count() > limits::JSON_VALUES {
        return Err(format!("it is over the limit of {} JSON values", limits::JSON_VALUES));
    }
    let mut documents = Vec::new();
    let mut rest = section.text;
    while let Some(text) = start(rest) {
        let mut stream = serde_json::Deserializer::from_str(text).into_iter();
        let Some(document) = stream.next() else { break };
        rest = if document.is_ok() { &text[stream.byte_offset()..] } else { "" };
        documents.push(document.map_err(|error| {
            let above = &section.text[..section.text.len() - text.len()];
            json_error(&error, section.first_line + above.matches('\n').count())
        }));
        limits::check_timings(documents.len())?;
    }
    if documents.is_empty() {
        return Err(format!("line {}: the start of the JSON is missing", section.first_line));
    }
    Ok(documents)
}

fn json_error(error: &serde_json::Error, first_line: usize) -> JsonError {
    let line = first_line + error.line().saturating_sub(1);
    let said = error.to_string();
    let cause = match said.split(" at line ").next().unwrap_or_default() {
        _ if error.is_eof() => "it is cut short",
        // Such a message quotes the value, which may be a secret from the environment.
        cause if cause.starts_with("invalid") && error.is_data() => "a value has the wrong type",
        cause => cause,
    };
    let message =
        format!("line {line}, column {}: the JSON cannot be read: {cause}", error.column());
    JsonError { line, is_cut_short: error.is_eof(), message }
}

/// A number that may also be written as text such as `"nan"` or `"N/A"`, or as null.
#[derive(Clone, Copy, Default, serde::Deserialize)]
#[serde(from = "serde_json::Value")]
pub struct JsonNumber(pub Option<f64>);

impl From<serde_json::Value> for JsonNumber {
    fn from(value: serde_json::Value) -> Self {
        Self(value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()))
    }
}
