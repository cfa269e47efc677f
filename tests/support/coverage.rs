//! One plan with every op, root, kind of split, dtype, reduction and kind of group, for every back
//! end to run. It needs four devices.

use super::{Row, assert_has};

pub const EVERY_KIND: &str = "replicates = 1
warmup = 2
samples = 1
calls = 2
num_devices = 3
bytes_grid = 1212
dtype = 'f32'
[[sweep]]
ops = ['broadcast', 'reduce', 'gather', 'scatter']
root = [0, 2]
in_place = [false, true]
[[sweep]]
ops = ['gather', 'scatter', 'barrier']
bench_mode = 'batch'
width = 2
[[sweep]]
ops = 'all_to_all'
bytes_grid = [40, '70K']
splits = [[1, 0, 5], [[1, 2, 3], [9, 0, 0], [0, 1, 4]], { skew = 2.0, seed = 1 }]
[[sweep]]
ops = ['all_reduce', 'all_gather']
dtype = ['bf16', 'f16', 'f32', 'f64', 'i8', 'i32', 'u8', 'u32', 'i64', 'u64', 'f8e4m3', 'f8e5m2']
redop = ['sum', 'min', 'max', 'prod', 'avg']
[[sweep]]
ops = 'barrier'
ranks = [[0, 2], [1, 2, 3]]
";

/// Every case is verified, except those that `lacking` gives a reason for. It gets the op, dtype,
/// redop and `in_place` of a row.
#[track_caller]
pub fn assert_verified_unless(rows: &[Row], lacking: impl Fn([&str; 4]) -> Option<&'static str>) {
    assert_eq!(rows.len(), 16 + 3 + 6 + 12 * 6 + 2);
    for row in rows {
        match lacking(["op", "dtype", "redop", "in_place"].map(|column| row[column].as_str())) {
            None => assert_eq!([&row["status"], &row["verified"]], ["ok", "true"], "{row:?}"),
            Some(reason) => {
                assert_eq!(row["status"], "skipped", "{row:?}");
                assert_has(&row["reason"], &[reason]);
            }
        }
    }
}
