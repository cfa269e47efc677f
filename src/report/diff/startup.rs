//! The start-up of the launches that a diff compares.

use std::collections::HashSet;

use super::Side;
use crate::analysis::diff::Comparison;
use crate::analysis::startup::{self, StartupChange};

pub fn changes(sides: [Side; 2], comparison: &Comparison) -> Vec<StartupChange> {
    let in_both = comparison.cases.iter().filter(|case| case.figures.new_status.is_some());
    let ids = Vec::from_iter(in_both.filter_map(|case| Some([case.old_case_id?, case.case_id])));
    let [old, new] = [0, 1].map(|side| {
        let (run, cases) =
            (sides[side].run, HashSet::<_>::from_iter(ids.iter().map(|it| it[side])));
        let compared = run.replicates.iter().filter(|row| cases.contains(&row.case_id));
        let launches = HashSet::<_>::from_iter(compared.filter_map(|row| row.launch));
        // The diff names a damaged file.
        let mut rows = run.startups().unwrap_or_default();
        rows.retain(|row| launches.contains(&row.launch));
        rows
    });
    startup::compare([&old, &new])
}
