//! What makes a case the same case in every run.

mod columns;

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use self::columns::{ColumnValue, columns};
use super::enums::{BenchMode, Buffers, Dtype, Formulation, Op, Overlap, Placement, Redop, Submit};
use super::operation::Operation;
use super::workload::{Collective, Projection, Task, Workload};
use super::{DEFAULT_VARIANT, RankList, Splits, text, units};

// A new column goes before `message_bytes`, so that sorting keeps a series together.
columns! {
    variant: String = DEFAULT_VARIANT.into(), always;
    op: Operation = Op::AllReduce.into(), always;
    dtype: Dtype where has_dtype = Dtype::Bf16, always;
    redop: Option<Redop> = None;
    root: u32 where has_root = 0;
    splits: Splits where has_splits = Splits::Even;
    hccl_alltoall: bool where has_splits = false;
    in_place: bool where has_size = false, always;
    buffers: Buffers where has_size = Buffers::Plain, always;
    num_devices: u32 = 1, always;
    rank_stride: u32 where has_stride = 1;
    /// The plan's `ranks`, unless a stride gives the same.
    rank_list: Option<RankList> = None;
    topology_tier: Option<u32> = None;
    placement: Placement = Placement::First, always;
    group: Option<String> = None;
    bench_mode: BenchMode = BenchMode::Event, always;
    submit: Submit = Submit::Sequential, always;
    width: u32 where is_collective = 1, always;
    replays: Option<u32> = None;
    overlap: Overlap where is_collective = Overlap::None;
    matmul_size: Option<u32> = None;
    /// Whether it was timed in a soak, between a fill and a check.
    soak: bool where is_soak = false;
    message_bytes: u64 where has_size = 0, always;
    tokens: Option<u32> = None;
    formulation: Option<Formulation> = None;
    layers: Option<u32> = None;
    in_features: Option<u32> = None;
    out_features: Option<u32> = None;
    input_stride_factor: Option<u32> = None;
}

impl CaseKey {
    pub fn new(collective: Collective, topology_tier: Option<u32>, bench_mode: BenchMode) -> Self {
        let Collective {
            op,
            dtype,
            redop,
            in_place,
            ranks,
            root,
            splits,
            hccl_alltoall,
            message_bytes,
        } = collective;
        let key = Self { num_devices: ranks, topology_tier, bench_mode, ..Self::default() };
        Self {
            op: op.into(),
            dtype,
            redop,
            root,
            splits,
            hccl_alltoall,
            in_place,
            message_bytes,
            ..key
        }
    }

    pub fn with_projection(self, projection: Projection) -> Self {
        Self {
            op: Operation::Projection,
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

    /// Of a case that the planner made.
    pub fn workload(&self) -> Workload {
        let collectives = self.collective().map(|it| Task::Collectives(it, self.width));
        let task = collectives.or_else(|| self.projection().map(Task::Projection));
        Workload {
            task: task.expect("a projection has its shape"),
            submit: self.submit,
            replays: self.replays.unwrap_or(1),
            buffers: self.buffers,
            matmul_size: self.matmul_size,
        }
    }

    fn is_collective(&self) -> bool {
        self.op.collective().is_some()
    }

    fn has_dtype(&self) -> bool {
        self.op != Op::Barrier
    }

    fn has_root(&self) -> bool {
        self.op.has_root()
    }

    fn has_splits(&self) -> bool {
        self.op == Op::AllToAll
    }

    fn has_size(&self) -> bool {
        self.op.has_size()
    }

    fn is_soak(&self) -> bool {
        self.soak
    }

    fn has_stride(&self) -> bool {
        self.is_collective() && self.rank_list.is_none()
    }

    /// `None` for a projection and a barrier, which have no size.
    pub fn if_sized<T>(&self, value: T) -> Option<T> {
        self.has_size().then_some(value)
    }

    pub fn collective(&self) -> Option<Collective> {
        Some(Collective {
            op: self.op.collective()?,
            dtype: self.dtype,
            redop: self.redop,
            in_place: self.in_place,
            ranks: self.num_devices,
            root: self.root,
            splits: self.splits,
            hccl_alltoall: self.hccl_alltoall,
            message_bytes: self.message_bytes,
        })
    }

    /// Stored runs are matched by this, so what it hashes can never change.
    pub fn id(&self) -> CaseId {
        let mut hash = Sha256::new();
        let is_default = self.is_default();
        for (index, cell) in self.cells().into_iter().enumerate() {
            if !cell.is_empty() && (ALWAYS[index] || !is_default[index]) {
                [Self::COLUMNS[index], "=", &cell, "\n"].iter().for_each(|part| hash.update(part));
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
        let mut title = self.op.to_string();
        title.extend(self.has_dtype().then(|| format!(" {}", self.dtype)));
        if self.variant != DEFAULT_VARIANT {
            title = format!("{}: {title}", self.variant);
        }
        if let Some(redop) = self.redop {
            title += &format!(" {redop}");
        }
        if self.root != 0 {
            title += &format!(" root {}", self.root);
        }
        if self.splits != Splits::Even {
            title += &format!(" (splits {})", text::abridged(self.splits));
        }
        if self.hccl_alltoall {
            title += " (HcclAlltoAll)";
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
        if self.rank_stride > 1 {
            title += &format!(" at stride {}", self.rank_stride);
        }
        title.extend(self.rank_list.map(|ranks| format!(" ({})", text::abridged(ranks))));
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
            title.extend(self.is_collective().then(|| format!(" of {}", self.width)));
        }
        if let Some(replays) = self.replays {
            title += &format!(", {}", text::count(replays, "replay"));
        }
        title.extend(self.matmul_size.map(|size| format!(", with matmul {size}")));
        title.extend(self.soak.then_some(", soak"));
        title
    }
}

impl Display for CaseKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let size = self.if_sized(format!(", {}", units::exact_size(self.message_bytes)));
        write!(f, "{}{}", self.series_title(), size.unwrap_or_default())
    }
}

/// Sixteen hex digits of SHA-256 over the identifying columns.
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
            root: 0,
            splits: crate::model::Splits::Even,
            hccl_alltoall: false,
            message_bytes: 1024,
        };
        let key = CaseKey::new(collective, Some(2), BenchMode::Batch);
        let mut csv = csv::Writer::from_writer(Vec::new());
        csv.serialize(&key).unwrap();
        let expected = format!("{}\n{}\n", CaseKey::COLUMNS.join(","), key.cells().join(","));
        assert_eq!(String::from_utf8(csv.into_inner().unwrap()).unwrap(), expected);
    }
}
