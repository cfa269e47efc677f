//! What the two JSON formats share.

use serde::de::DeserializeOwned;

use super::limits;
use super::log::Parsed;

/// Every document of the text, since `cat` and appending put several in one file.
pub fn documents<T: DeserializeOwned>(text: &str) -> Parsed<Vec<serde_json::Result<T>>> {
    if text.bytes().filter(|&byte| byte == b',').count() > limits::JSON_VALUES {
        return Err(format!("it is over the limit of {} JSON values", limits::JSON_VALUES));
    }
    let stream = serde_json::Deserializer::from_str(text).into_iter();
    let mut documents = Vec::new();
    for document in stream {
        let is_last = document.is_err();
        documents.push(document);
        limits::check_timings(documents.len())?;
        if is_last {
            break;
        }
    }
    Ok(documents)
}

/// A figure that may be written as a number, as text such as `"nan"` or `"N/A"`, or as null.
#[derive(Clone, Copy, Default, serde::Deserialize)]
#[serde(from = "serde_json::Value")]
pub struct Figure(pub Option<f64>);

impl From<serde_json::Value> for Figure {
    fn from(value: serde_json::Value) -> Self {
        Self(value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()))
    }
}
