//! What makes a case the same case in every run.

use std::fmt::{self, Display};

use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest, Sha256};

use super::enums::{Buffers, Placement, Submit};
use super::{BenchMode, Dtype, Formulation, Op, Projection, Redop, Task, Workload, text, units};

/// One collective call, as a back end needs to know it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Collective {
    pub op: Op,
    pub dtype: Dtype,
    /// `None` where the op reduces nothing.
    pub redop: Option<Redop>,
    pub in_place: bool,
    pub ranks: u32,
    pub message_bytes: u64,
}

/// The identifying columns, in the order of the files. `None` is a column that does not apply.
///
/// Four more do not apply to a projection. They keep their defaults here, and are empty in files.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub struct CaseKey {
    pub variant: String,
    pub op: Op,
    pub dtype: Dtype,
    pub redop: Option<Redop>,
    #[serde(deserialize_with = "or_default")]
    pub in_place: bool,
    #[serde(deserialize_with = "or_plain")]
    pub buffers: Buffers,
    pub num_devices: u32,
    pub topology_tier: Option<u32>,
    pub placement: Placement,
    pub group: Option<String>,
    pub bench_mode: BenchMode,
    pub submit: Submit,
    #[serde(deserialize_with = "or_one")]
    pub width: u32,
    pub replays: Option<u32>,
    #[serde(deserialize_with = "or_default")]
    pub message_bytes: u64,
    pub tokens: Option<u32>,
    pub formulation: Option<Formulation>,
    pub layers: Option<u32>,
    pub in_features: Option<u32>,
    pub out_features: Option<u32>,
    pub input_stride_factor: Option<u32>,
}

impl CaseKey {
    pub const COLUMNS: [&str; 21] = [
        "variant",
        "op",
        "dtype",
        "redop",
        "in_place",
        "buffers",
        "num_devices",
        "topology_tier",
        "placement",
        "group",
        "bench_mode",
        "submit",
        "width",
        "replays",
        "message_bytes",
        "tokens",
        "formulation",
        "layers",
        "in_features",
        "out_features",
        "input_stride_factor",
    ];

    pub fn new(collective: Collective, topology_tier: Option<u32>, bench_mode: BenchMode) -> Self {
        Self {
            variant: super::DEFAULT_VARIANT.into(),
            op: collective.op,
            dtype: collective.dtype,
            redop: collective.redop,
            in_place: collective.in_place,
            buffers: Buffers::Plain,
            num_devices: collective.ranks,
            topology_tier,
            placement: Placement::First,
            group: None,
            bench_mode,
            submit: Submit::Sequential,
            width: 1,
            replays: None,
            message_bytes: collective.message_bytes,
            tokens: None,
            formulation: None,
            layers: None,
            in_features: None,
            out_features: None,
            input_stride_factor: None,
        }
    }

    pub fn with_projection(self, projection: Projection) -> Self {
        Self {
            topology_tier: None,
            tokens: Some(projection.tokens),
            formulation: Some(projection.formulation),
            layers: Some(projection.layers),
            in_features: Some(projection.in_features),
            out_features: Some(projection.out_features),
            input_stride_factor: Some(projection.input_stride_factor),
            ..self
        }
    }

    pub fn projection(&self) -> Option<Projection> {
        Some(Projection {
            dtype: self.dtype,
            formulation: self.formulation?,
            tokens: self.tokens?,
            layers: self.layers?,
            in_features: self.in_features?,
            out_features: self.out_features?,
            input_stride_factor: self.input_stride_factor?,
        })
    }

    pub fn workload(&self) -> Workload {
        let collectives = Task::Collectives(self.collective(), self.width);
        Workload {
            task: self.projection().map_or(collectives, Task::Projection),
            submit: self.submit,
            replays: self.replays.unwrap_or(1),
            buffers: self.buffers,
        }
    }

    /// `None` for a projection.
    pub fn if_collective<T>(&self, value: T) -> Option<T> {
        (self.op != Op::Projection).then_some(value)
    }

    /// For a projection, one that sends nothing and has no bandwidth.
    pub fn collective(&self) -> Collective {
        Collective {
            op: self.op,
            dtype: self.dtype,
            redop: self.redop,
            in_place: self.in_place,
            ranks: self.num_devices,
            message_bytes: self.message_bytes,
        }
    }

    /// The value of each of [`Self::COLUMNS`] as files hold it.
    pub fn cells(&self) -> [String; 21] {
        fn optional(value: &Option<impl ToString>) -> String {
            value.as_ref().map(ToString::to_string).unwrap_or_default()
        }
        [
            self.variant.clone(),
            self.op.to_string(),
            self.dtype.to_string(),
            optional(&self.redop),
            optional(&self.if_collective(self.in_place)),
            optional(&self.if_collective(self.buffers)),
            self.num_devices.to_string(),
            optional(&self.topology_tier),
            self.placement.to_string(),
            optional(&self.group),
            self.bench_mode.to_string(),
            self.submit.to_string(),
            optional(&self.if_collective(self.width)),
            optional(&self.replays),
            optional(&self.if_collective(self.message_bytes)),
            optional(&self.tokens),
            optional(&self.formulation),
            optional(&self.layers),
            optional(&self.in_features),
            optional(&self.out_features),
            optional(&self.input_stride_factor),
        ]
    }

    /// Stored runs are matched by this, so what it hashes can never change.
    pub fn id(&self) -> CaseId {
        let mut hash = Sha256::new();
        for (column, cell) in Self::COLUMNS.iter().zip(self.cells()) {
            if !cell.is_empty() {
                [column, "=", &cell, "\n"].iter().for_each(|part| hash.update(part));
            }
        }
        CaseId(hash.finalize()[..8].iter().fold(0, |id, &byte| id << 8 | u64::from(byte)))
    }

    /// The key that all cases of this one's series share.
    pub fn series(&self) -> Self {
        Self { message_bytes: 0, ..self.clone() }
    }

    /// "all_reduce bf16 sum, 8 ranks, tier 1, event".
    pub fn series_title(&self) -> String {
        let mut title = format!("{} {}", self.op, self.dtype);
        if self.variant != super::DEFAULT_VARIANT {
            title = format!("{}: {title}", self.variant);
        }
        if let Some(redop) = self.redop {
            title += &format!(" {redop}");
        }
        if self.in_place {
            title += " in place";
        }
        if self.buffers != Buffers::Plain {
            title += &format!(", {} buffers", self.buffers);
        }
        title += &match self.projection() {
            Some(projection) => format!(" {projection}"),
            None => format!(", {}", text::count(self.num_devices, "rank")),
        };
        if let Some(tier) = self.topology_tier {
            title += &format!(", tier {tier}");
        }
        match &self.group {
            Some(group) => title += &format!(", {group}"),
            None if self.placement != Placement::First => title += &format!(", {}", self.placement),
            None => {}
        }
        title += &format!(", {}", self.bench_mode);
        if self.submit != Submit::Sequential || self.width > 1 {
            title += &format!(", {}", self.submit);
            title.extend(self.if_collective(format!(" of {}", self.width)));
        }
        if let Some(replays) = self.replays {
            title += &format!(", {}", text::count(replays, "replay"));
        }
        title
    }
}

impl Display for CaseKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let size = self.if_collective(format!(", {}", units::exact_size(self.message_bytes)));
        write!(f, "{}{}", self.series_title(), size.unwrap_or_default())
    }
}

impl Serialize for CaseKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut row = serializer.serialize_struct("CaseKey", Self::COLUMNS.len())?;
        macro_rules! columns {
            ($($column:ident $(: $filter:ident)?),+) => {$(
                let value = &self.$column;
                $(let value = &self.$filter(value);)?
                row.serialize_field(stringify!($column), value)?;
            )+};
        }
        columns! {
            variant, op, dtype, redop, in_place: if_collective, buffers: if_collective,
            num_devices, topology_tier, placement, group, bench_mode, submit, width: if_collective,
            replays, message_bytes: if_collective, tokens, formulation, layers, in_features,
            out_features, input_stride_factor
        }
        row.end()
    }
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    cell: D,
) -> Result<T, D::Error> {
    Option::deserialize(cell).map(Option::unwrap_or_default)
}

fn or_plain<'de, D: Deserializer<'de>>(cell: D) -> Result<Buffers, D::Error> {
    Ok(Option::deserialize(cell)?.unwrap_or(Buffers::Plain))
}

fn or_one<'de, D: Deserializer<'de>>(cell: D) -> Result<u32, D::Error> {
    Ok(Option::deserialize(cell)?.unwrap_or(1))
}

/// Sixteen hex digits of SHA-256 over the identifying columns that are not empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct CaseId(u64);

impl Display for CaseId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<CaseId> for String {
    fn from(id: CaseId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for CaseId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let id = u64::from_str_radix(&text, 16).ok().filter(|_| text.len() == 16);
        id.map(Self).ok_or_else(|| format!("`{text}` is not a case_id"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hashed_cells_are_the_stored_ones() {
        let collective = Collective {
            op: Op::Reduce,
            dtype: Dtype::F32,
            redop: Some(Redop::Max),
            in_place: true,
            ranks: 4,
            message_bytes: 1024,
        };
        let key = CaseKey::new(collective, Some(2), BenchMode::Batch);
        let mut csv = csv::Writer::from_writer(Vec::new());
        csv.serialize(&key).unwrap();
        let expected = format!("{}\n{}\n", CaseKey::COLUMNS.join(","), key.cells().join(","));
        assert_eq!(String::from_utf8(csv.into_inner().unwrap()).unwrap(), expected);
    }
}
