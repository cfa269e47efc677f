//! The schema of each kind of value, as lenient as the reader is.

use serde_json::{Map, Value, json};

use crate::model::{VENDOR_PREFIXES, Word, text};
use crate::plan::limits;

/// A key, its meaning and its kind.
pub type Key = (&'static str, &'static str, Value);

pub fn table(keys: impl IntoIterator<Item = Key>, required: &[&str]) -> Value {
    let described = keys.into_iter().map(|(key, meaning, mut kind)| {
        kind["description"] = meaning.into();
        (key.to_owned(), kind)
    });
    let properties = Map::from_iter(described);
    let mut table =
        json!({ "type": "object", "properties": properties, "additionalProperties": false });
    if !required.is_empty() {
        table["required"] = required.into();
    }
    table
}

/// A table whose keys are the names of variables.
pub fn variables(value: Value) -> Value {
    json!({ "type": "object", "additionalProperties": value })
}

pub fn one_or_list(item: Value) -> Value {
    json!({ "anyOf": [item, { "type": "array", "items": item, "minItems": 1 }] })
}

/// One value or a list, which may be empty.
pub fn any_number_of(item: Value) -> Value {
    json!({ "anyOf": [item, { "type": "array", "items": item }] })
}

pub fn or_range(value: Value) -> Value {
    let factor = json!({ "type": ["number", "string"], "exclusiveMinimum": 1 });
    let keys = [
        ("from", "The first value", value.clone()),
        ("to", "The last value, included", value.clone()),
        ("step", "What is added from one value to the next", value.clone()),
        ("factor", "What each value is multiplied by to give the next", factor),
    ];
    let mut range = table(keys, &["from", "to"]);
    range["oneOf"] = json!([{ "required": ["step"] }, { "required": ["factor"] }]);
    json!({ "anyOf": [value, range] })
}

pub fn scalar() -> Value {
    json!({ "type": ["string", "number", "boolean"] })
}

pub fn name() -> Value {
    let pattern = "^[A-Za-z0-9_][A-Za-z0-9._-]*$";
    json!({ "type": ["string", "number"], "pattern": pattern, "maxLength": text::MAX_NAME_LENGTH })
}

pub fn flag() -> Value {
    json!({ "type": ["boolean", "string"], "pattern": format!("^{}$", spelled(["true", "false"])) })
}

pub fn whole(least: u32, most: u32) -> Value {
    json!({ "type": ["integer", "string"], "pattern": "^ *[0-9]+ *$", "minimum": least, "maximum": most })
}

pub fn figure() -> Value {
    json!({ "type": ["number", "string"], "pattern": "^ *[0-9.eE+-]+ *$", "minimum": 0 })
}

pub fn size() -> Value {
    json!({
        "type": ["integer", "string"],
        "pattern": "^[0-9._ ]+([kKmMgGtT][iI]?[bB]?|[bB]([yY][tT][eE][sS]?)?)? *$",
        "minimum": 1,
        "maximum": limits::SIZE_BYTES,
        "examples": ["4KiB", "1.5M"],
    })
}

pub fn duration() -> Value {
    json!({ "type": "string", "pattern": "^( *[0-9.]+ *[A-Za-zµ]+)+ *$", "examples": ["50ms", "60s"] })
}

/// Editors offer the names, and let the other spellings pass.
pub fn word<W: Word>() -> Value {
    let names = Vec::from_iter(W::ALL.iter().map(|word| word.name()));
    let aliases = W::ALL.iter().flat_map(|word| word.aliases()).copied();
    let (vendor, spellings) =
        (spelled(VENDOR_PREFIXES), spelled(names.iter().copied().chain(aliases)));
    let pattern = format!("^{vendor}?{spellings}{}?$", spelled(["perf"]));
    json!({ "anyOf": [{ "enum": names }, { "type": "string", "pattern": pattern }] })
}

/// Any of the words, in any case and with any separators. A schema's patterns have no flags.
fn spelled<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let word = |word: &str| {
        let letters = word.chars().filter(|c| c.is_alphanumeric());
        String::from_iter(letters.map(|c| format!("[{c}{}][-_. ]*", c.to_uppercase())))
    };
    format!("({})", text::join(words.into_iter().map(word), "|"))
}
