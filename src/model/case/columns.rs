//! Declares a case's identifying columns once. Their names, cells, CSV form, spellings and part
//! in the case ID all follow from that.

use crate::model::{RankList, Splits, Word, text, units};

/// The type of an identifying column.
pub trait ColumnValue {
    /// The value as files hold it.
    fn cell(&self) -> String;

    /// The cell for a value as people spell it.
    fn parse_cell(spelling: &str) -> Result<String, String>;
}

impl<W: Word> ColumnValue for W {
    fn cell(&self) -> String {
        self.name().into()
    }

    fn parse_cell(spelling: &str) -> Result<String, String> {
        W::parse(spelling).map(|word| word.cell())
    }
}

impl<T: ColumnValue> ColumnValue for Option<T> {
    fn cell(&self) -> String {
        self.as_ref().map(T::cell).unwrap_or_default()
    }

    fn parse_cell(spelling: &str) -> Result<String, String> {
        T::parse_cell(spelling)
    }
}

macro_rules! displayed {
    ($($type:ty: $parse:expr;)+) => {$(
        impl ColumnValue for $type {
            fn cell(&self) -> String {
                self.to_string()
            }

            fn parse_cell(spelling: &str) -> Result<String, String> {
                $parse(spelling).map(|value: Self| value.cell())
            }
        }
    )+};
}

displayed! {
    String: |text: &str| Ok(text.into());
    bool: text::parse_flag;
    u32: |text: &str| text.parse().map_err(|_| format!("`{text}` is not a whole number"));
    u64: units::parse_size;
    Splits: |text: &str| text.to_owned().try_into();
    RankList: |text: &str| text.to_owned().try_into();
}

/// Declares `CaseKey`: `column: Type where applies = default, always;`.
///
/// A column's cell is empty where the method `applies` is false. The ID covers the cells that are
/// neither empty nor at their default, so a new column changes no existing ID, and a run that
/// lacks the column reads as its default. `always` puts the default into the ID too; it is for
/// the columns of format 1 only.
macro_rules! columns {
    ($(
        $(#[$doc:meta])*
        $column:ident: $type:ty $(where $applies:ident)? = $default:expr $(, $always:ident)?;
    )+) => {
        const COUNT: usize = [$(stringify!($column)),+].len();
        const ALWAYS: [bool; COUNT] = [$(!stringify!($($always)?).is_empty()),+];

        /// The identifying columns, in the order of the files.
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct CaseKey {$($(#[$doc])* pub $column: $type,)+}

        impl Default for CaseKey {
            fn default() -> Self {
                Self { $($column: $default,)+ }
            }
        }

        impl CaseKey {
            pub const COLUMNS: [&str; COUNT] = [$(stringify!($column)),+];
            pub(super) const CELL_PARSERS: [fn(&str) -> Result<String, String>; COUNT] =
                [$(<$type>::parse_cell),+];

            /// The value of each of [`Self::COLUMNS`] as files hold it.
            pub fn cells(&self) -> [String; COUNT] {
                [$(if true $(&& self.$applies())? { self.$column.cell() } else { String::new() }),+]
            }

            fn is_default(&self) -> [bool; COUNT] {
                let default = Self::default();
                [$(self.$column == default.$column),+]
            }
        }

        impl Serialize for CaseKey {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                use serde::ser::SerializeStruct;
                let mut row = serializer.serialize_struct("CaseKey", COUNT)?;
                $(
                    let value = Some(&self.$column) $(.filter(|_| self.$applies()))?;
                    row.serialize_field(stringify!($column), &value)?;
                )+
                row.end()
            }
        }

        impl<'de> Deserialize<'de> for CaseKey {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                #[derive(Deserialize)]
                struct Row {$($column: Option<$type>,)+}

                let row = Row::deserialize(deserializer)?;
                let absent = [$(row.$column.is_none()),+];
                let key = Self { $($column: row.$column.unwrap_or_else(|| $default),)+ };
                let applies = [$(true $(&& key.$applies())?),+];
                match (0..COUNT).find(|&index| absent[index] && applies[index] && ALWAYS[index]) {
                    Some(index) => Err(serde::de::Error::missing_field(Self::COLUMNS[index])),
                    None => Ok(key),
                }
            }
        }
    };
}
pub(super) use columns;
