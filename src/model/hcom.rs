//! The tables that Ascend's performance simulator reads: one CSV file for each op.

use super::{CaseKey, Dtype, Op, Operation, Splits};

pub const HEADER: [&str; 6] =
    ["message_bytes", "num_devices", "dtype", "topology_tier", "Duration(us)", "bandwidth_gbps"];

/// Says how the tables in its folder were made, because they cannot hold comments.
pub const PROVENANCE_FILE: &str = "provenance.toml";

/// The name under which a stack's `used` facts hold HCCL's expansion mode.
pub const EXPANSION_MODE: &str = "expansion_mode";
pub const EXPANSION_VARIABLE: &str = "HCCL_OP_EXPANSION_MODE";

/// The table of cases with `hccl_alltoall`, which the simulator reads for a fused mixture of experts.
pub const ALLTOALL_TABLE: &str = "hcom_alltoall_.csv";

/// Each op that has a table. A file is named after its operator in CANN.
pub const TABLES: [(Op, &str); 6] = [
    (Op::AllReduce, "hcom_allReduce_.csv"),
    (Op::AllGather, "hcom_allGather_.csv"),
    (Op::ReduceScatter, "hcom_reduceScatter_.csv"),
    (Op::AllToAll, "hcom_alltoallv_.csv"),
    (Op::AllToAll, ALLTOALL_TABLE),
    (Op::Broadcast, "hcom_broadcast_.csv"),
];

/// What the simulator finds a row by. Rows are sorted by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowKey {
    pub table: &'static str,
    pub num_devices: u32,
    pub topology_tier: Option<u32>,
    pub message_bytes: u64,
}

impl RowKey {
    /// `None` if no table holds such a case.
    pub fn of(key: &CaseKey) -> Option<Self> {
        let is_its_table = |&(op, table): &(Op, &str)| {
            key.op == op && key.hccl_alltoall == (table == ALLTOALL_TABLE)
        };
        let (_, table) = TABLES.into_iter().find(is_its_table)?;
        if key.splits != Splits::Even || key.matmul_size.is_some() {
            return None;
        }
        let &CaseKey { num_devices, topology_tier, message_bytes, .. } = key;
        Some(Self { table, num_devices, topology_tier, message_bytes })
    }

    /// Whether the two differ at most in size, so that the simulator interpolates between them.
    pub fn is_same_curve(&self, other: &Self) -> bool {
        Self { message_bytes: other.message_bytes, ..*self } == *other
    }
}

/// The entry of [`TABLES`] for a file, also under a name like `Copy of hcom_allreduce (2).csv`.
pub fn table_of_file(name: &str) -> Option<(Op, &'static str)> {
    let name = name.to_lowercase();
    let is_named = |table: &str| name.contains(table.to_lowercase().trim_end_matches("_.csv"));
    TABLES.into_iter().find(|(_, table)| is_named(table))
}

/// The tables do not say so, but their collector sums in place.
pub fn is_in_place(op: impl Into<Operation>) -> bool {
    op.into() == Op::AllReduce
}

/// [`super::Word::read`] reads these names.
pub fn dtype_name(dtype: Dtype) -> &'static str {
    match dtype {
        Dtype::Bf16 => "DT_BF16",
        Dtype::F16 => "DT_FP16",
        Dtype::F32 => "DT_FLOAT",
        Dtype::F64 => "DT_DOUBLE",
        Dtype::I8 => "DT_INT8",
        Dtype::I32 => "DT_INT32",
        Dtype::U8 => "DT_UINT8",
        Dtype::U32 => "DT_UINT32",
        Dtype::I64 => "DT_INT64",
        Dtype::U64 => "DT_UINT64",
        Dtype::F8e4m3 => "DT_FLOAT8_E4M3FN",
        Dtype::F8e5m2 => "DT_FLOAT8_E5M2",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Word;

    #[test]
    fn every_name_that_is_written_reads_back() {
        for &dtype in Dtype::ALL {
            assert_eq!(Dtype::read(dtype_name(dtype)), Some(dtype));
        }
        for (op, table) in TABLES {
            assert_eq!(table_of_file(table), Some((op, table)));
        }
    }
}
