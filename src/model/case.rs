//! What makes a case the same case in every run.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::words::{Buffers, Placement, Submit};
use super::{BenchMode, Dtype, Op, Redop, text, units};

/// One collective call, as a back end needs to know it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CaseKey {
    pub variant: String,
    pub op: Op,
    pub dtype: Dtype,
    pub redop: Option<Redop>,
    pub in_place: bool,
    pub buffers: Buffers,
    pub num_devices: u32,
    pub topology_tier: Option<u32>,
    pub placement: Placement,
    pub group: Option<String>,
    pub bench_mode: BenchMode,
    pub submit: Submit,
    pub width: u32,
    pub replays: Option<u32>,
    pub message_bytes: u64,
    pub tokens: Option<u32>,
    pub formulation: Option<String>,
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
            self.in_place.to_string(),
            self.buffers.to_string(),
            self.num_devices.to_string(),
            optional(&self.topology_tier),
            self.placement.to_string(),
            optional(&self.group),
            self.bench_mode.to_string(),
            self.submit.to_string(),
            self.width.to_string(),
            optional(&self.replays),
            self.message_bytes.to_string(),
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
        title += &format!(", {}", text::count(self.num_devices, "rank"));
        if let Some(tier) = self.topology_tier {
            title += &format!(", tier {tier}");
        }
        title += &format!(", {}", self.bench_mode);
        if self.submit != Submit::Sequential {
            title += &format!(", {} of {}", self.submit, self.width);
        }
        if let Some(replays) = self.replays {
            title += &format!(", {}", text::count(replays, "replay"));
        }
        title
    }
}

impl Display for CaseKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, {}", self.series_title(), units::exact_size(self.message_bytes))
    }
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
