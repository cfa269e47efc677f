//! The `replicates` key.

use serde_json::json;

use super::kinds::{ValueKind, whole};
use super::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replicates {
    Fixed(u32),
    /// Rounds go on until each series is decided.
    Auto,
}

pub fn kind() -> ValueKind<Replicates> {
    let count = whole(1, limits::REPLICATES);
    ValueKind::new(
        json!({ "anyOf": [{ "enum": ["auto", "Auto", "AUTO"] }, count.schema] }),
        move |node, context| match node.text().map(str::trim) {
            Ok(text) if text.eq_ignore_ascii_case("auto") => Some(Replicates::Auto),
            Ok(text) if text.starts_with(char::is_alphabetic) => {
                context.refuse(node, format!("`{text}` is neither a whole number nor \"auto\""))
            }
            _ => (count.read)(node, context).map(Replicates::Fixed),
        },
        |replicates| match *replicates {
            Replicates::Fixed(count) => Some(count.into()),
            Replicates::Auto => Some("auto".into()),
        },
    )
}
