//! The tables that Ascend's performance simulator reads: one CSV file for each op.

use super::{Dtype, Op};

pub const HEADER: [&str; 6] =
    ["message_bytes", "num_devices", "dtype", "topology_tier", "Duration(us)", "bandwidth_gbps"];

/// Stands beside exported tables and says how they were made, since they take no comments.
pub const PROVENANCE_FILE: &str = "provenance.toml";

/// The name under which a stack's `used` facts hold HCCL's expansion mode.
pub const EXPANSION_MODE: &str = "expansion_mode";

/// Each op that has a table, with the name of its operator in CANN.
pub const OPERATORS: [(Op, &str); 5] = [
    (Op::AllReduce, "hcom_allReduce_"),
    (Op::AllGather, "hcom_allGather_"),
    (Op::ReduceScatter, "hcom_reduceScatter_"),
    (Op::AllToAll, "hcom_alltoallv_"),
    (Op::Broadcast, "hcom_broadcast_"),
];

pub fn file_name(op: Op) -> Option<String> {
    OPERATORS.iter().find(|table| table.0 == op).map(|(_, operator)| format!("{operator}.csv"))
}

/// The op of a table, also under a name like `Copy of hcom_allreduce (2).csv`.
pub fn op_of_file(name: &str) -> Option<Op> {
    let name = name.to_lowercase();
    let is_named = |operator: &str| name.contains(operator.to_lowercase().trim_end_matches('_'));
    OPERATORS.iter().find(|(_, operator)| is_named(operator)).map(|&(op, _)| op)
}

/// The tables do not say so, but their collector sums in place.
pub fn is_in_place(op: Op) -> bool {
    op == Op::AllReduce
}

/// [`super::Word::read`] is the way back.
pub fn dtype_name(dtype: Dtype) -> &'static str {
    match dtype {
        Dtype::Bf16 => "DT_BF16",
        Dtype::F16 => "DT_FP16",
        Dtype::F32 => "DT_FLOAT",
        Dtype::F64 => "DT_DOUBLE",
        Dtype::I8 => "DT_INT8",
        Dtype::I32 => "DT_INT32",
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
        for (op, _) in OPERATORS {
            assert_eq!(op_of_file(&file_name(op).unwrap()), Some(op));
        }
    }
}
