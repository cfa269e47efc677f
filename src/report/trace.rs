//! The table of how the library ran each case.

use super::naming;
use super::table::{TextTable, cell};
use super::view::View;
use crate::analysis::{CaseSummary, Figures};
use crate::model::units::exact_size;
use crate::model::{KernelRow, pattern, text};

/// A matrix product's name has hundreds of characters, and `kernels.csv` has them all.
const NAME_LENGTH: usize = 60;

/// A trace that cannot be read is among the view's cautions.
pub fn table(view: &View) -> TextTable {
    if !view.run.is_traced() {
        return choices(view);
    }
    let trace = view.run.trace().unwrap_or_default();
    let rows = view.cases.iter().filter_map(|case| {
        let own = trace.get(&case.case_id)?;
        let counts = own.kernels.first()?;
        Some([
            view.label(&case.key),
            cell(case.key.if_sized(case.key.message_bytes), exact_size),
            case.figures.algorithm.clone().unwrap_or_default(),
            case.figures.protocol.clone().unwrap_or_default(),
            case.figures.channels.clone().unwrap_or_default(),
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

/// A row for each range of sizes with one algorithm and protocol.
fn choices(view: &View) -> TextTable {
    let choice = |case: &CaseSummary| {
        let Figures { algorithm, protocol, unused_setting, .. } = &case.figures;
        [algorithm, protocol, unused_setting].map(|cell| cell.clone().unwrap_or_default())
    };
    let all = view.measured_series();
    let ranges = all.iter().flat_map(|series| series.cases.chunk_by(|a, b| choice(a) == choice(b)));
    let rows = ranges.filter_map(|cases| {
        let (first, last) = (cases[0], cases[cases.len() - 1]);
        first.figures.algorithm.as_ref().or(first.figures.protocol.as_ref())?;
        let [algorithm, protocol, unused] = choice(first);
        let sizes = naming::size_range(first.key.message_bytes, last.key.message_bytes);
        let counts = cases.iter().filter_map(|case| case.figures.channels.as_ref()?.parse().ok());
        let channels = match counts.clone().min().zip(counts.max()) {
            Some((least, most)) => text::span(least, most),
            None => first.figures.channels.clone().unwrap_or_default(),
        };
        let sizes = first.key.if_sized(sizes).unwrap_or_default();
        Some([view.label(&first.key), sizes, algorithm, protocol, channels, unused])
    });
    let headings = ["Series", ">Message sizes", "Algorithm", "Protocol", ">Channels", "Not used"];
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
