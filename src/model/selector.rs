//! Picks cases by their identifying columns, for `--where` and `[[expect]]`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::str::FromStr;

use super::{CaseKey, text, units};

/// One of [`CaseKey::COLUMNS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Column(usize);

impl Column {
    pub const VARIANT: Self = Self::named("variant");
    pub const OP: Self = Self::named("op");
    pub const REDOP: Self = Self::named("redop");
    pub const TOPOLOGY_TIER: Self = Self::named("topology_tier");
    pub const MESSAGE_BYTES: Self = Self::named("message_bytes");

    /// For constants, where an unknown name does not compile.
    pub const fn named(name: &str) -> Self {
        let mut index = 0;
        while !CaseKey::COLUMNS[index].as_bytes().eq_ignore_ascii_case(name.as_bytes()) {
            index += 1;
        }
        Self(index)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..CaseKey::COLUMNS.len()).map(Self)
    }

    pub fn name(self) -> &'static str {
        CaseKey::COLUMNS[self.0]
    }

    /// Its place in [`CaseKey::cells`].
    pub fn index(self) -> usize {
        self.0
    }

    /// The cell that files hold for a value as people spell it. An empty value is an empty cell.
    pub fn cell(self, value: &str) -> Result<String, String> {
        if value.is_empty() { Ok(String::new()) } else { CaseKey::CELL_PARSERS[self.0](value) }
    }
}

impl FromStr for Column {
    type Err = String;

    fn from_str(spelling: &str) -> Result<Self, String> {
        column_among(spelling, &[])
    }
}

impl Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What plans and other tools call the columns. They are suggested, but not accepted.
const OTHER_NAMES: [(&str, &str); 9] = [
    ("ranks", "num_devices"),
    ("gpus", "num_devices"),
    ("world_size", "num_devices"),
    ("tier", "topology_tier"),
    ("mode", "bench_mode"),
    ("size", "message_bytes"),
    ("bytes", "message_bytes"),
    ("type", "dtype"),
    ("collective", "op"),
];

fn fold(spelling: &str) -> String {
    spelling.trim().to_lowercase().replace('-', "_")
}

/// `further` are other names that are valid here.
fn column_among(spelling: &str, further: &[&'static str]) -> Result<Column, String> {
    let folded = fold(spelling);
    Column::all().find(|column| column.name() == folded).ok_or_else(|| {
        let valid = || CaseKey::COLUMNS.iter().chain(further).copied();
        let spellings = valid().map(|name| (name, name)).chain(OTHER_NAMES);
        format!(
            "unknown column `{spelling}`; did you mean `{}`? (valid: {})",
            text::nearest_by(&folded, spellings).unwrap_or_default(),
            text::join(valid(), ", ")
        )
    })
}

/// One `COLUMN=VALUE`. The bounds are on `message_bytes`, and include their ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    Is(Column, String),
    FromBytes(u64),
    ToBytes(u64),
}

impl Condition {
    pub const BOUNDS: [&str; 2] = ["from_bytes", "to_bytes"];

    pub fn new(column: &str, value: &str) -> Result<Self, String> {
        let value = value.trim();
        match fold(column).as_str() {
            "from_bytes" => units::parse_size(value).map(Self::FromBytes),
            "to_bytes" => units::parse_size(value).map(Self::ToBytes),
            _ => {
                let column = column_among(column, &Self::BOUNDS)?;
                Ok(Self::Is(column, column.cell(value)?))
            }
        }
    }
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('=') {
            Some((column, value)) if !column.ends_with(['<', '>', '!']) => Self::new(column, value),
            _ => Err("write COLUMN=VALUE, such as op=all_reduce or from_bytes=1MiB".into()),
        }
    }
}

/// A case must meet every column, with any one of the values given for it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selector {
    cells: BTreeMap<Column, BTreeSet<String>>,
    pub from_bytes: Option<u64>,
    pub to_bytes: Option<u64>,
}

impl FromIterator<Condition> for Selector {
    fn from_iter<I: IntoIterator<Item = Condition>>(conditions: I) -> Self {
        let mut selector = Self::default();
        for condition in conditions {
            match condition {
                Condition::Is(column, cell) => {
                    selector.cells.entry(column).or_default().insert(cell);
                }
                Condition::FromBytes(bytes) => {
                    selector.from_bytes = selector.from_bytes.max(Some(bytes));
                }
                Condition::ToBytes(bytes) => {
                    selector.to_bytes = Some(selector.to_bytes.map_or(bytes, |to| to.min(bytes)));
                }
            }
        }
        selector
    }
}

impl Selector {
    /// Whether it selects every case.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn selects(&self, key: &CaseKey) -> bool {
        let sizes = self.from_bytes.unwrap_or(0)..=self.to_bytes.unwrap_or(u64::MAX);
        if !sizes.contains(&key.message_bytes) {
            return false;
        }
        self.cells.is_empty() || {
            let cells = key.cells();
            self.cells.iter().all(|(column, wanted)| wanted.contains(&cells[column.0]))
        }
    }

    /// Whether a case with this cell can be selected.
    pub fn allows(&self, column: Column, cell: &str) -> bool {
        self.cells.get(&column).is_none_or(|wanted| wanted.contains(cell))
    }

    pub fn without(&self, column: Column) -> Self {
        let mut wider = self.clone();
        wider.cells.remove(&column);
        wider
    }

    /// Each column with its values, as files hold them.
    pub fn columns(&self) -> impl Iterator<Item = (Column, &BTreeSet<String>)> {
        self.cells.iter().map(|(column, cells)| (*column, cells))
    }
}

/// "op=all_gather or all_reduce, num_devices=8, from 1 MiB".
impl Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("every case");
        }
        let columns =
            self.columns().map(|(column, cells)| format!("{column}={}", text::join(cells, " or ")));
        let bounds = [("from", self.from_bytes), ("up to", self.to_bytes)]
            .into_iter()
            .filter_map(|(word, bytes)| Some(format!("{word} {}", units::exact_size(bytes?))));
        f.write_str(&text::join(columns.chain(bounds), ", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{BenchMode, Collective, Dtype, Op};

    fn selects(conditions: &[&str]) -> bool {
        let collective =
            Collective { message_bytes: 1 << 20, ..Collective::new(Op::AllGather, Dtype::Bf16, 8) };
        let selector: Selector = conditions.iter().map(|text| text.parse().unwrap()).collect();
        selector.selects(&CaseKey::new(collective, Some(1), BenchMode::Event))
    }

    #[test]
    fn other_tools_spellings_select() {
        assert!(selects(&[]));
        assert!(selects(&["op=AllGather", "DTYPE = torch.bfloat16", "num-devices=08", "redop="]));
        assert!(selects(&["message_bytes=1M", "in_place=False", "from_bytes=1M", "to_bytes=1MB"]));
        assert!(!selects(&["op=allgather", "num_devices=4"]));
        assert!(!selects(&["from_bytes=1025K"]));
        assert!(!selects(&["to_bytes=1K", "to_bytes=1G"]));
    }

    #[test]
    fn a_column_given_twice_takes_either_value() {
        assert!(selects(&["op=all_reduce", "op=all_gather"]));
    }

    #[test]
    fn a_mistake_gets_a_suggestion() {
        for (text, advice) in [
            ("num_devcies=8", "did you mean `num_devices`"),
            ("ranks=8", "did you mean `num_devices`"),
            ("op=all_gahter", "did you mean `all_gather`"),
            ("num_devices=eight", "not a whole number"),
            ("message_bytes>=1M", "from_bytes=1MiB"),
            ("all_reduce", "COLUMN=VALUE"),
        ] {
            assert!(text.parse::<Condition>().unwrap_err().contains(advice), "{text}");
        }
    }
}
