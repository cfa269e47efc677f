//! The table of what a traced launch showed of each case.

use super::table::{TextTable, cell};
use super::view::View;
use crate::model::units::exact_size;
use crate::model::{KernelRow, pattern, text};

/// A matrix product's name has hundreds of characters, and `kernels.csv` has them all.
const NAME_LENGTH: usize = 60;

/// A trace that cannot be read is among the view's cautions.
pub fn table(view: &View) -> TextTable {
    let trace = view.run.trace().unwrap_or_default();
    let rows = view.cases.iter().filter_map(|case| {
        let own = trace.get(&case.case_id)?;
        let counts = own.kernels.first()?;
        Some([
            view.label(&case.key),
            cell(case.key.if_sized(case.key.message_bytes), exact_size),
            case.figures.algorithm.clone().unwrap_or_default(),
            case.figures.protocol.clone().unwrap_or_default(),
            own.distinct(|item| item.channels).unwrap_or_default(),
            text::join(counts.expected, ""),
            text::join(counts.seen, ""),
            text::join(own.kernels.iter().filter_map(launches), "; "),
            own.problem().unwrap_or_default().into(),
        ])
    });
    let headings = [
        "Series",
        ">Message",
        "Algorithm",
        "Protocol",
        ">Channels",
        ">Kernels expected",
        ">Kernels seen",
        "Launches",
        "Missed",
    ];
    TextTable::new(headings, rows)
}

/// "4 x name".
fn launches(row: &KernelRow) -> Option<String> {
    let name = row.kernel.as_deref()?;
    // The first part of a mangled name is the function's own, after its length.
    let own = pattern!(r"^_Z(\d+)(.*)")
        .captures(name)
        .and_then(|parts| parts.get(2)?.as_str().get(..parts[1].parse().ok()?));
    let name = own.unwrap_or(name);
    let (kept, cut) = name.split_at(name.floor_char_boundary(NAME_LENGTH));
    Some(format!("{} x {kept}{}", row.launches?, if cut.is_empty() { "" } else { "..." }))
}
