//! Tables whose keys are the names of environment variables.

use std::collections::BTreeMap;

use serde_json::json;

use super::context::{ReadContext, belongs_at_top};
use super::kinds::{ValueKind, string};
use super::limits;
use super::tree::TomlNode;

pub fn variables<T: 'static>(value: ValueKind<T>) -> ValueKind<BTreeMap<String, T>> {
    let ValueKind { read, write, schema } = value;
    let read = move |table: &TomlNode, context: &mut ReadContext| {
        let entries = context.keep(table.entries())?.iter().filter_map(|entry| {
            let name = &entry.key;
            let message = if context.top_keys.contains(&name.as_str()) {
                belongs_at_top(name)
            } else if name.is_empty()
                || name.starts_with(['+', '-', '@'])
                || name.contains(|c: char| c == '=' || c.is_control() || c.is_whitespace())
            {
                format!("`{name}` cannot be the name of an environment variable")
            } else {
                return Some((name.clone(), read(&entry.node, context)?));
            };
            context.diagnostics.keep(Err(entry.origin.diagnostic(message)))
        });
        Some(entries.collect())
    };
    ValueKind::new(json!({ "type": "object", "additionalProperties": schema }), read, move |all| {
        let written = BTreeMap::iter(all).filter_map(|(name, it)| Some((name.clone(), write(it)?)));
        (!all.is_empty()).then(|| toml::Table::from_iter(written).into())
    })
}

/// The values of one variable in `[env_sweep]`, sorted and without repeats. Each becomes part of
/// a variant's name.
pub fn swept_values() -> ValueKind<Vec<String>> {
    let most = limits::SWEPT_VALUE_BYTES;
    let value = string().and_then(move |value, node, context| {
        if value.contains(char::is_control) || value.len() > most {
            let message =
                format!("a value is one line of at most {most} bytes; give this one a [[variant]]");
            return context.refuse(node, message);
        }
        Some(value)
    });
    value.list().and_then(|mut values, _, _| {
        values.sort_by_cached_key(|value| (value.parse::<i64>().ok(), value.clone()));
        values.dedup();
        Some(values)
    })
}
