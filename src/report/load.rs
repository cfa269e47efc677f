//! How busy the machine was during a run, in words.

use crate::model::{ReplicateRow, text};

/// "load average up to 1.2, steal 0.4% of the time". `None` if the run did not record it.
pub fn summary(rows: &[ReplicateRow]) -> Option<String> {
    let load = rows.iter().filter_map(|row| row.load).reduce(f64::max);
    let with_steal = rows.iter().filter_map(|row| row.steal_ms.zip(row.elapsed_ms));
    let steal =
        with_steal.reduce(|a, b| (a.0 + b.0, a.1 + b.1)).filter(|(_, elapsed)| *elapsed > 0.0);
    let parts = [
        load.map(|load| format!("load average up to {load:.1}")),
        steal.map(|(steal, elapsed)| format!("steal {:.1}% of the time", 100.0 * steal / elapsed)),
        retakes(rows),
    ];
    Some(text::join(parts.into_iter().flatten(), "; ")).filter(|words| !words.is_empty())
}

/// `None` if no measurement was disturbed.
pub fn retakes(rows: &[ReplicateRow]) -> Option<String> {
    let retaken = rows.iter().filter(|row| row.discarded_us.is_some()).count();
    let disturbed = rows.iter().filter(|row| row.disturbed == Some(true)).count();
    (retaken + disturbed > 0).then(|| {
        format!(
            "other work took the CPUs: of {} in replicates.csv, {retaken} measured again and \
             {disturbed} kept though disturbed",
            text::count(rows.len(), "row")
        )
    })
}
