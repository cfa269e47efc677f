//! The plan hash, which is the same for all plans that ask for the same measurements.

use std::collections::{BTreeMap, BTreeSet};

use super::key::KeyTable;
use super::settings::Plan;
use crate::model::{short_hash, text};

impl Plan {
    /// Of one line of settings, then one line for each point with its sizes. Run IDs depend on
    /// every byte of those lines.
    pub fn hash(&self) -> String {
        let mut sizes = BTreeMap::<String, BTreeSet<u64>>::new();
        for sweep in &self.sweeps {
            for point in sweep.points() {
                sizes.entry(line(&point)).or_default().extend(sweep.sizes(point.op));
            }
        }
        let settings = line(self) + &line(&self.sessions);
        let points =
            sizes.iter().map(|(point, sizes)| format!("{point}bytes={}", text::join(sizes, ",")));
        short_hash(&text::join(std::iter::once(settings).chain(points), "\n"))
    }
}

fn line(table: &impl KeyTable) -> String {
    table.hashed().iter().map(|(key, value)| format!("{key}={value} ")).collect()
}
