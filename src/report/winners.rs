//! The table of winners by size range, which is the result of a run that compares settings.

use super::comparison;
use super::rankings::Rankings;
use super::table::TextTable;
use super::view::View;

impl View<'_> {
    /// `None` unless variants set variables, and there are sizes and replicates to compare.
    pub fn winners(&self) -> Option<TextTable> {
        let manifest = &self.run.manifest;
        let is_tuning = manifest.variants.iter().any(|variant| !variant.env.is_empty())
            && manifest.replicates > 1
            && self.series.iter().any(|series| series.cases.len() > 1);
        let ranges = is_tuning.then(|| Rankings::best(self))??;
        let (mut table, baseline) =
            (comparison::best(&ranges, self), &ranges.first()?.figures.baseline);
        // The last column names the baseline, which the answers below the table do too.
        if ranges.iter().all(|range| range.figures.baseline == *baseline) {
            table.columns.pop();
            table.rows.iter_mut().for_each(|row| drop(row.pop()));
        }
        Some(table)
    }
}
