//! Every row of an `op_summary` table, for a trace.

use std::path::Path;

use super::summary;
use crate::model::KernelLaunch;
use crate::model::pattern;

pub fn read(file: &Path) -> Result<Vec<KernelLaunch>, Box<dyn std::error::Error>> {
    let mut table = summary::open(file)?;
    let header = table.headers()?.clone();
    let name = summary::column(&header, summary::NAME)?;
    let blocks = summary::column(&header, ["Block Dim", "Block Num"]).ok();
    let rows = table.records().map(|row| {
        let row = row?;
        let name = row.get(name).unwrap_or_default();
        let blocks = blocks.filter(|_| row.len() == header.len()).map(|at| &row[at]);
        Ok(KernelLaunch {
            // Drop the numbers of the call, so that launches of one kernel have one name.
            name: pattern!(r"(?:_+[0-9]+)+$").replace(name, "").into(),
            grid: blocks.filter(|cell| cell.parse().is_ok_and(|n: u32| n > 0)).map(Into::into),
            block: None,
            is_collective: summary::is_collective(name),
        })
    });
    rows.collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_kernel_is_listed_and_only_a_collectives_own_row_is_one() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let rows = "Block Dim,Op Name\n0,hcom_reduce__5_1_1\n8,hcom_reduce_AivKernel\n\
                    40,aclnnMm_Transpose_0\n24,aclnnMm_MatMulV2\n";
        std::fs::write(&file, rows).unwrap();
        let kernels = super::read(file.path()).unwrap();
        let kernels =
            kernels.iter().map(|one| (&*one.name, one.grid.as_deref(), one.is_collective));
        let expected = [
            ("hcom_reduce", None, true),
            ("hcom_reduce_AivKernel", Some("8"), false),
            ("aclnnMm_Transpose", Some("40"), false),
            ("aclnnMm_MatMulV2", Some("24"), false),
        ];
        assert_eq!(Vec::from_iter(kernels), expected);
    }
}
