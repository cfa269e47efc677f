//! What `run --budget` records in the manifest.

use std::collections::HashMap;
use std::time::Duration;

use super::Run;
use super::manifest::BudgetRecord;
use crate::analysis::precision::Precision;

/// How a budget ended a run before it had all the rounds that it needs.
#[derive(Clone, Copy)]
pub enum BudgetCut {
    BetweenRounds,
    InRound(u32),
}

impl BudgetRecord {
    pub fn new(run: &Run, budget: Duration, cut: Option<BudgetCut>) -> Self {
        let mut rows = HashMap::new();
        run.replicates.iter().for_each(|row| *rows.entry(row.replicate).or_insert(0) += 1);
        let planned = run.cases.iter().filter(|case| case.skip_reason.is_none()).count();
        Self {
            seconds: budget.as_secs_f64(),
            whole_rounds: (1..).take_while(|round| rows.get(round) == Some(&planned)).count()
                as u32,
            cut_short: cut.is_some(),
            stopped_round: match cut {
                Some(BudgetCut::InRound(round)) => Some(round),
                _ => None,
            },
            precision: Precision::of(&run.medians()),
        }
    }
}
