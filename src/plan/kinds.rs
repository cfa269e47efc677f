//! The kinds of value that keys take. A kind reads a value, writes it, and has a JSON Schema that
//! accepts as many spellings as the reader does.

use std::time::Duration;

use serde_json::{Map, Value as Json, json};

use super::context::ReadContext;
use super::limits;
use super::tree::{TomlNode, TomlValue};
use crate::model::{VENDOR_PREFIXES, Word, text, units};

/// Gives `None` after it has recorded a mistake.
type Reader<T> = dyn Fn(&TomlNode, &mut ReadContext) -> Option<T> + Send + Sync;
/// Gives `None` for a value that is written by leaving out the key.
type Writer<T> = dyn Fn(&T) -> Option<toml::Value> + Send + Sync;

pub struct ValueKind<T> {
    pub read: Box<Reader<T>>,
    pub write: Box<Writer<T>>,
    pub schema: Json,
}

impl<T: 'static> ValueKind<T> {
    pub fn new(
        schema: Json,
        read: impl Fn(&TomlNode, &mut ReadContext) -> Option<T> + Send + Sync + 'static,
        write: impl Fn(&T) -> Option<toml::Value> + Send + Sync + 'static,
    ) -> Self {
        Self { read: Box::new(read), write: Box::new(write), schema }
    }

    /// One string, number or boolean. `parse` gets its trimmed text, and its error is the message.
    pub fn scalar(
        schema: Json,
        parse: impl Fn(&str, &TomlNode) -> Result<T, String> + Send + Sync + 'static,
        write: fn(&T) -> toml::Value,
    ) -> Self {
        let read = move |node: &TomlNode, context: &mut ReadContext| {
            let text = context.keep(node.text()).filter(|_| !context.diagnostics.is_full())?;
            parse(text.trim(), node).map_or_else(|message| context.refuse(node, message), Some)
        };
        Self::new(schema, read, move |value| Some(write(value)))
    }

    /// Checks or changes each value after it is read.
    pub fn and_then(
        self,
        check: impl Fn(T, &TomlNode, &mut ReadContext) -> Option<T> + Send + Sync + 'static,
    ) -> Self {
        let Self { read, write, schema } = self;
        Self::new(schema, move |node, context| check(read(node, context)?, node, context), write)
    }

    /// The same value, held in another type.
    pub fn map<U: 'static>(self, into: fn(T) -> U, back: fn(&U) -> Option<&T>) -> ValueKind<U> {
        let Self { read, write, schema } = self;
        let read = move |node: &TomlNode, context: &mut ReadContext| read(node, context).map(into);
        ValueKind::new(schema, read, move |value| write(back(value)?))
    }

    pub fn optional(self) -> ValueKind<Option<T>> {
        self.map(Some, Option::as_ref)
    }

    /// One value or a list, which may be empty. Items with a mistake are left out.
    pub fn any_number(self, most: usize) -> ValueKind<Vec<T>> {
        let Self { read, write, schema } = self;
        ValueKind::new(
            json!({ "anyOf": [schema, { "type": "array", "items": schema }] }),
            move |node, context| match node.items().get(most) {
                Some(excess) => context.refuse(excess, format!("over the limit of {most}")),
                None => Some(node.items().iter().filter_map(|item| read(item, context)).collect()),
            },
            move |values: &Vec<T>| {
                let written: Vec<_> = values.iter().map(&write).collect::<Option<_>>()?;
                (!written.is_empty()).then(|| written.into())
            },
        )
    }

    /// One value or a list that is not empty.
    pub fn list(self) -> ValueKind<Vec<T>> {
        let mut list = self.any_number(usize::MAX);
        list.schema["anyOf"][1]["minItems"] = 1.into();
        list.and_then(|values, node, context| match node.items() {
            [] => context.refuse(node, "it is an empty list; give it a value"),
            _ => Some(values),
        })
    }

    /// Such a list, sorted and without repeats.
    pub fn axis(self) -> ValueKind<Vec<T>>
    where
        T: Ord,
    {
        self.list().and_then(|mut values, _, _| {
            values.sort_unstable();
            values.dedup();
            Some(values)
        })
    }
}

/// The schema of a table that has only these keys.
pub fn object<'a>(
    properties: impl IntoIterator<Item = (&'a str, Json)>,
    required: impl IntoIterator<Item = &'a str>,
) -> Json {
    let properties = Map::from_iter(properties.into_iter().map(|(key, it)| (key.to_owned(), it)));
    let required = Vec::from_iter(required);
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

pub fn described(mut schema: Json, description: &str) -> Json {
    schema["description"] = description.into();
    schema
}

/// Text exactly as it is written.
pub fn string() -> ValueKind<String> {
    ValueKind::new(
        json!({ "type": ["string", "number", "boolean"] }),
        |node, context| context.keep(node.text()).map(str::to_owned),
        |text: &String| Some(text.as_str().into()),
    )
}

/// Trimmed text that is not empty.
pub fn filled() -> ValueKind<String> {
    string().and_then(|text, node, context| match text.trim() {
        "" => context.refuse(node, "it is empty"),
        trimmed => Some(trimmed.into()),
    })
}

/// Text that may become part of a path.
pub fn name() -> ValueKind<String> {
    let pattern = "^[A-Za-z0-9_][A-Za-z0-9._-]*$";
    ValueKind::scalar(
        json!({ "type": ["string", "number"], "pattern": pattern, "maxLength": text::MAX_NAME_LENGTH }),
        |name, _| text::check_name(name),
        |name| name.as_str().into(),
    )
}

pub fn flag() -> ValueKind<bool> {
    let pattern = format!("^{}$", spelled(["true", "false"]));
    let schema = json!({ "type": ["boolean", "string"], "pattern": pattern });
    ValueKind::scalar(schema, |text, _| text::parse_flag(text), |&flag| flag.into())
}

/// `1e6`, `0x1000` and `4096.0` are whole numbers.
fn decimal<'a>(text: &'a str, node: &'a TomlNode) -> &'a str {
    match &node.value {
        TomlValue::Number { decimal, .. } => decimal,
        _ => text,
    }
}

pub fn whole(least: u32, most: u32) -> ValueKind<u32> {
    ValueKind::scalar(
        json!({ "type": ["integer", "string"], "pattern": "^ *[0-9]+ *$", "minimum": least, "maximum": most }),
        move |text, node| {
            let number = decimal(text, node).parse().ok().filter(|it| (least..=most).contains(it));
            number.ok_or_else(|| {
                format!("`{text}` is not a whole number from {least} to the limit of {most}")
            })
        },
        |&number| number.into(),
    )
}

/// `auto` is `None`.
pub fn or_auto(count: ValueKind<u32>) -> ValueKind<Option<u32>> {
    ValueKind::new(
        json!({ "anyOf": [{ "enum": ["auto", "Auto", "AUTO"] }, count.schema] }),
        move |node, context| match node.text().map(str::trim) {
            Ok(text) if text.eq_ignore_ascii_case("auto") => Some(None),
            Ok(text) if text.starts_with(char::is_alphabetic) => {
                context.refuse(node, format!("`{text}` is neither a whole number nor \"auto\""))
            }
            _ => (count.read)(node, context).map(Some),
        },
        |count| Some(count.map_or("auto".into(), Into::into)),
    )
}

/// A finite number of 0 or more. The key's name gives its unit.
pub fn number() -> ValueKind<f64> {
    ValueKind::scalar(
        json!({ "type": ["number", "string"], "pattern": "^ *[0-9.eE+-]+ *$", "minimum": 0 }),
        |text, _| {
            let number = text.parse().ok().filter(|&it: &f64| it >= 0.0 && it.is_finite());
            number.ok_or_else(|| {
                format!("`{text}` is not a number of 0 or more, such as 150 or 2.5, without a unit")
            })
        },
        |&number| number.into(),
    )
}

pub fn size() -> ValueKind<u64> {
    let schema = json!({
        "type": ["integer", "string"],
        "pattern": "^[0-9._ ]+([kKmMgGtT][iI]?[bB]?|[bB]([yY][tT][eE][sS]?)?)? *$",
        "minimum": 1,
        "maximum": limits::SIZE_BYTES,
        "examples": ["4KiB", "1.5M"],
    });
    let limit = units::exact_size(limits::SIZE_BYTES);
    let parse = move |text: &str, node: &TomlNode| match units::parse_size(decimal(text, node))? {
        0 => Err(format!("`{text}` is zero bytes; a size is at least 1")),
        bytes @ ..=limits::SIZE_BYTES => Ok(bytes),
        _ => Err(format!("`{text}` is over the limit of {limit}")),
    };
    ValueKind::scalar(schema, parse, |&bytes| written_size(bytes))
}

pub fn written_size(bytes: u64) -> toml::Value {
    units::exact_size(bytes).replace(' ', "").into()
}

pub fn parse_time(text: &str) -> Result<Duration, String> {
    let limit = humantime::format_duration(limits::TIME);
    match humantime::parse_duration(&text.to_lowercase()) {
        Ok(Duration::ZERO) => Err("a time must be above zero".into()),
        Ok(time) if time <= limits::TIME => Ok(time),
        Ok(_) => Err(format!("`{text}` is over the limit of {limit}")),
        Err(_) if text.parse::<f64>().is_ok_and(|number| number > 0.0) => {
            Err(format!("`{text}` needs a unit, such as \"{text}s\" or \"{text}ms\""))
        }
        Err(_) => {
            Err(format!("`{text}` is not a time; write one like \"50ms\", \"60s\" or \"5min\""))
        }
    }
}

pub fn duration() -> ValueKind<Duration> {
    ValueKind::scalar(
        json!({ "type": "string", "pattern": "^( *[0-9.]+ *[A-Za-zµ]+)+ *$", "examples": ["50ms", "60s"] }),
        |text, _| parse_time(text),
        |&time| humantime::format_duration(time).to_string().into(),
    )
}

/// A tier of the grid, by its number or by one of `tier_names`.
pub fn tier() -> ValueKind<u32> {
    let read = |node: &TomlNode, context: &mut ReadContext| {
        let text = context.keep(node.text()).filter(|_| !context.diagnostics.is_full())?.trim();
        let names = || context.tier_names.iter().map(String::as_str);
        let named = names().position(|name| name.eq_ignore_ascii_case(text));
        let message = match (text.parse().ok().or(named.map(|tier| tier as u32)), context.tiers) {
            (Some(tier), Some(tiers)) if tier >= tiers => format!(
                "there is no tier {tier}: the grid has tiers 0 to {}, one for each axis of `grid_shape`",
                tiers - 1
            ),
            (Some(tier), _) => return Some(tier),
            (None, _) => match text::nearest(text, names()) {
                Some(name) => format!("unknown tier `{text}`; did you mean `{name}`?"),
                None => format!("`{text}` is neither a tier's number nor one of `tier_names`"),
            },
        };
        context.refuse(node, message)
    };
    let schema = json!({ "type": ["integer", "string"], "minimum": 0, "exclusiveMaximum": limits::GRID_AXES });
    ValueKind::new(schema, read, |&tier| Some(tier.into()))
}

/// A value of an enum. Editors offer the stored names, and accept the other spellings.
pub fn word<W: Word>() -> ValueKind<W> {
    let names = Vec::from_iter(W::ALL.iter().map(|word| word.name()));
    let aliases = W::ALL.iter().flat_map(|word| word.aliases()).copied();
    let spellings = spelled(names.iter().copied().chain(aliases));
    let pattern = format!("^{}?{spellings}{}?$", spelled(VENDOR_PREFIXES), spelled(["perf"]));
    let schema = json!({ "anyOf": [{ "enum": names }, { "type": "string", "pattern": pattern }] });
    ValueKind::scalar(schema, |text, _| W::parse(text), |word| word.name().into())
}

/// Any of the words, in any case and with any separators. A schema's patterns have no flags.
fn spelled<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let word = |word: &str| {
        let letters = word.chars().filter(|c| c.is_alphanumeric());
        String::from_iter(letters.map(|c| format!("[{c}{}][-_. ]*", c.to_uppercase())))
    };
    format!("({})", text::join(words.into_iter().map(word), "|"))
}
