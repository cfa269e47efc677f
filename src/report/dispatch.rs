//! The table of what torch adds to each call.

use super::table::TextTable;
use super::view::View;
use crate::analysis::dispatch;

pub fn table(view: &View) -> TextTable {
    let overheads = dispatch::overheads(&Vec::from_iter(view.cases), &view.run.replicates);
    let rows = overheads.into_iter().map(|it| {
        [
            format!("{} over {}", it.torch, it.native),
            it.op.to_string(),
            it.num_devices.to_string(),
            it.bench_mode.to_string(),
            format!("{:.1}", it.us),
            it.interval_us.map(|[low, high]| format!("{low:.1} to {high:.1}")).unwrap_or_default(),
            it.cases.to_string(),
        ]
    });
    TextTable::new(
        ["Variants", "Op", ">Devices", "Mode", ">Overhead (us)", ">95% interval", ">Cases"],
        rows,
    )
}
