//! Tables of keys. A key is declared once, in [`keys!`]. How it is read, its default, its line in
//! `resolved.toml`, its JSON Schema and its part in the plan hash all follow from that.

use serde_json::{Value as Json, json};

use super::context::ReadContext;
use super::kinds::{self, ValueKind};
use super::tree::TomlNode;

/// Declares a struct whose fields are the keys of one TOML table:
/// `field: Type = default, kind, options;`. The doc comment is the description that editors show,
/// the kind comes from [`kinds`], and the options are the builder methods of [`Key`].
///
/// A default never changes, because the plan hash leaves out the keys that have theirs.
macro_rules! keys {
    (
        $(#[$attribute:meta])*
        struct $name:ident {$(
            $(#[doc = $doc:literal])*
            $field:ident: $type:ty = $default:expr, $kind:expr $(, $option:ident($($argument:expr),*))*;
        )+}
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {$($(#[doc = $doc])* pub $field: $type,)+}

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)+ }
            }
        }

        impl $crate::plan::key::KeyTable for $name {
            fn keys() -> &'static [$crate::plan::key::Key<Self>] {
                use $crate::plan::key::Key;
                static KEYS: std::sync::LazyLock<Vec<Key<$name>>> = std::sync::LazyLock::new(|| {
                    vec![$({
                        let (name, doc) = (stringify!($field), concat!($($doc),*));
                        Key::<$name>::new(name, doc, $kind, |it| &it.$field, |it| &mut it.$field)
                            $(.$option($($argument),*))*
                    }),+]
                });
                &KEYS
            }
        }
    };
}
pub(super) use keys;

type Setter<S> = dyn Fn(&mut S, &TomlNode, &mut ReadContext) + Send + Sync;
type Getter<S, T> = dyn Fn(&S) -> T + Send + Sync;

/// One key of the table `S`.
pub struct Key<S> {
    name: &'static str,
    schema: Json,
    read: Box<Setter<S>>,
    write: Box<Getter<S, Option<toml::Value>>>,
    is_default: Box<Getter<S, bool>>,
    hashing: Hashing<S>,
    is_inline: bool,
    is_required: bool,
    applies: fn(&S) -> bool,
}

enum Hashing<S> {
    Never,
    AsWritten,
    /// Its name in the hash, its value there, and that value by default.
    Custom(&'static str, fn(&S) -> Json, Json),
}

impl<S: KeyTable> Key<S> {
    pub fn new<T: Clone + PartialEq + Send + Sync + 'static>(
        name: &'static str,
        doc: &str,
        ValueKind { read, write, mut schema }: ValueKind<T>,
        get: fn(&S) -> &T,
        get_mut: fn(&mut S) -> &mut T,
    ) -> Self {
        let default = get(&S::default()).clone();
        schema["description"] = doc.trim().into();
        if let Some(default) =
            write(&default).filter(|it| !it.is_table() && it.as_str() != Some(""))
        {
            schema["default"] = json!(default);
        }
        Self {
            name,
            schema,
            read: Box::new(move |table, node, context| {
                if let Some(value) = read(node, context) {
                    *get_mut(table) = value;
                }
            }),
            write: Box::new(move |table| write(get(table))),
            is_default: Box::new(move |table| *get(table) == default),
            hashing: Hashing::AsWritten,
            is_inline: false,
            is_required: false,
            applies: |_| true,
        }
    }

    /// For a key whose name is not that of its field.
    pub fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub fn required(mut self) -> Self {
        self.schema.as_object_mut().and_then(|schema| schema.remove("default"));
        Self { is_required: true, is_default: Box::new(|_| false), ..self }
    }

    /// For a table whose keys are written directly in this one.
    pub fn inline(self) -> Self {
        Self { is_inline: true, ..self }
    }

    /// For a key that changes no measurement, or that is hashed in another place.
    pub fn unhashed(self) -> Self {
        Self { hashing: Hashing::Never, ..self }
    }

    /// For a key whose form in released hashes differs from its form in `resolved.toml`.
    pub fn hashed_as(self, name: &'static str, value: fn(&S) -> Json) -> Self {
        Self { hashing: Hashing::Custom(name, value, value(&S::default())), ..self }
    }

    /// Where the key does not apply, `resolved.toml` leaves out its default.
    pub fn applies_if(self, applies: fn(&S) -> bool) -> Self {
        Self { applies, ..self }
    }

    /// Its name and schema, or those of each key of an inline table.
    fn properties(&self) -> Vec<(&str, &Json)> {
        match self.schema["properties"].as_object().filter(|_| self.is_inline) {
            Some(inner) => inner.iter().map(|(name, schema)| (name.as_str(), schema)).collect(),
            None => vec![(self.name, &self.schema)],
        }
    }

    pub fn written(&self, table: &S) -> toml::Table {
        match (self.write)(table) {
            Some(toml::Value::Table(inner)) if self.is_inline => inner,
            value => value.map(|value| (self.name.to_owned(), value)).into_iter().collect(),
        }
    }
}

/// A struct that [`keys!`] declared.
pub trait KeyTable: Default + Send + Sync + 'static {
    fn keys() -> &'static [Key<Self>];

    fn names() -> Vec<&'static str> {
        Self::keys().iter().flat_map(Key::properties).map(|(name, _)| name).collect()
    }

    /// Replaces the values that `table` gives, in the order of declaration. Ignores other keys.
    fn update(&mut self, table: &TomlNode, context: &mut ReadContext) {
        let outer_key = context.key;
        for key in Self::keys() {
            context.key = key.name;
            match table.get(key.name) {
                _ if key.is_inline => (key.read)(self, table, context),
                Some(node) => (key.read)(self, node, context),
                None if key.is_required && table.entries().is_ok() => {
                    context.missing(table, format!("this table has no `{}`", key.name));
                }
                None => {}
            }
        }
        context.key = outer_key;
    }

    /// The same for a table that must have no other keys.
    fn read(mut self, table: &TomlNode, context: &mut ReadContext) -> Self {
        context.check_keys(table, &Self::names());
        self.update(table, context);
        self
    }

    fn write(&self) -> toml::Table {
        let keys = Self::keys().iter().filter(|key| (key.applies)(self) || !(key.is_default)(self));
        keys.flat_map(|key| key.written(self)).collect()
    }

    fn schema() -> Json {
        let required = Self::keys().iter().filter(|key| key.is_required).map(|key| key.name);
        let properties = Self::keys().iter().flat_map(Key::properties);
        kinds::object(properties.map(|(name, schema)| (name, schema.clone())), required)
    }

    /// The hashed keys that differ from their defaults. So a new key changes no existing hash.
    fn hashed(&self) -> Vec<(String, Json)> {
        let mut hashed = Vec::new();
        for key in Self::keys() {
            match &key.hashing {
                Hashing::AsWritten if !(key.is_default)(self) => {
                    hashed
                        .extend(key.written(self).into_iter().map(|(name, it)| (name, json!(it))));
                }
                Hashing::Custom(name, value, default) if value(self) != *default => {
                    hashed.push((name.to_string(), value(self)));
                }
                _ => {}
            }
        }
        hashed
    }

    /// The kind of a key whose value is such a table.
    fn kind() -> ValueKind<Self> {
        ValueKind::new(
            Self::schema(),
            |node, context| Some(Self::default().read(node, context)),
            |table: &Self| Some(table.write().into()),
        )
    }
}
