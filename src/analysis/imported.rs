//! The figures of an imported case that come from its logs and not from samples.

use std::collections::BTreeSet;

use super::stats::Sorted;
use super::summary::Figures;
use crate::model::units::stored;
use crate::model::{ReplicateRow, Status, text};

impl Figures {
    /// An imported replicate's only sample is a mean, which says nothing about the tail. So the
    /// percentiles and extremes are those that the logs print, and empty where they print none.
    /// A soak keeps few of its samples, and fills the same columns from all of them.
    pub fn use_logged(&mut self, rows: &[&ReplicateRow]) {
        let good = || rows.iter().filter(|row| row.status == Status::Ok && self.replicates > 0);
        let times = |column: fn(&ReplicateRow) -> Option<f64>| {
            Sorted::new(good().filter_map(|row| column(row)).collect())
        };
        let names = |column: fn(&ReplicateRow) -> Option<&String>| {
            let names = BTreeSet::from_iter(good().filter_map(|row| column(row)));
            (!names.is_empty()).then(|| text::join(names, "+"))
        };
        self.min_us = times(|row| row.min_us).quantile(0.0);
        self.p95_us = times(|row| row.p95_us).median().map(stored);
        self.p99_us = times(|row| row.p99_us).median().map(stored);
        self.max_us = times(|row| row.max_us).quantile(1.0);
        self.algorithm = names(|row| row.algorithm.as_ref());
        self.protocol = names(|row| row.protocol.as_ref());
    }
}
