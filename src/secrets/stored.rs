//! Masks every text of a record, so that a field which is added later is covered too.

use toml::Value;

use super::vault::Vault;

/// Runs are matched by these. A plan's names are checked when it is read; the rest is ours.
const IDENTIFIERS: [&str; 8] =
    ["run_id", "name", "variant", "baseline", "backend", "status", "speedup_over", "checksums"];
const VARIABLE_TABLES: [&str; 3] = ["env", "environment", "tuning"];

pub fn mask(vault: &Vault, key: &str, value: &mut Value) {
    match value {
        _ if IDENTIFIERS.contains(&key) => {}
        Value::String(text) => *text = vault.mask(text),
        Value::Array(items) if key == "command" => {
            let arguments = items.iter().filter_map(Value::as_str).map(String::from);
            *value = vault.mask_arguments(&Vec::from_iter(arguments)).into();
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mask(vault, key, item)),
        Value::Table(table) => {
            for (name, item) in table {
                match item {
                    Value::String(text) if VARIABLE_TABLES.contains(&key) => {
                        *text = vault.mask_variable(name, text)
                    }
                    _ => mask(vault, name, item),
                }
            }
        }
        _ => {}
    }
}
