//! What a run shows of rare faults: its soaks, or else its stalls and how many calls it verified.

use std::collections::HashMap;

use serde::Serialize;

use super::soak::SoakFindings;
use super::table::{TextTable, cell};
use crate::analysis::CaseSummary;
use crate::analysis::stalls::{SampleStall, StallFinder};
use crate::model::text::count;
use crate::model::units::{factor, rough_time};
use crate::model::{CaseId, CaseKey, ReplicateRow};
use crate::store::Run;

/// The soaks that get all their sentences on the terminal.
const MOST_SOAKS_IN_FULL: usize = 2;

/// Field names are those of the run's JSON.
#[derive(Serialize)]
pub struct RareFaults<'a> {
    /// `None` if the run did not count them.
    total_calls: Option<u64>,
    verified_calls: Option<u64>,
    stalls: Vec<SampleStall>,
    pub(super) soaks: Vec<SoakFindings<'a>>,
    /// Why the soaks could not be read.
    #[serde(skip)]
    damage: Option<String>,
    #[serde(skip)]
    keys: HashMap<CaseId, &'a CaseKey>,
}

impl<'a> RareFaults<'a> {
    pub fn new(run: &'a Run, cases: &'a [CaseSummary]) -> Self {
        let mut finder = StallFinder::new(cases, &run.replicates);
        if finder.needs_samples() {
            // The summary was made from the same file, so it can be read.
            let _ = run.each_sample(|sample| finder.add(sample));
        }
        let (records, damage) = match run.soaks() {
            Ok(records) => (records, None),
            Err(error) => (Vec::new(), Some(format!("The soak cannot be shown: {error}."))),
        };
        let sum = |column: fn(&ReplicateRow) -> Option<u64>| match run.is_soak() {
            // A soak that failed or was cut short has no such columns.
            true => damage.is_none().then(|| records.iter().map(|it| it.calls()).sum()),
            false => run.replicates.iter().filter_map(column).reduce(u64::saturating_add),
        };
        Self {
            total_calls: sum(|row| row.total_calls),
            verified_calls: sum(|row| row.verified_calls),
            stalls: finder.finish(),
            soaks: SoakFindings::all(run, records),
            damage,
            keys: cases.iter().map(|case| (case.case_id, &case.key)).collect(),
        }
    }

    /// For an ordinary run, or one whose soaks cannot be read.
    pub fn sentences(&self) -> Vec<String> {
        let counts = self.verified_calls.zip(self.total_calls).filter(|_| self.soaks.is_empty());
        let verified = counts.filter(|&(_, all)| all > 0).map(|(verified, all)| {
            format!("{verified} of {} were verified; a soak checks every call.", count(all, "call"))
        });
        let stalled = self.stalls.first().map(|worst| {
            let samples: u32 = self.stalls.iter().map(|stall| stall.stalled_samples).sum();
            format!(
                "{} stalled on an idle machine. The worst took {}, {} the median{}: {}.",
                count(samples, "sample"),
                rough_time(worst.duration_us),
                factor(worst.duration_us / worst.median_us),
                cell(worst.slowest_rank, |rank| format!(", as rank {rank} measured it")),
                self.keys[&worst.case_id],
            )
        });
        self.damage.iter().cloned().chain(stalled).chain(verified).collect()
    }

    /// All that the terminal shows.
    pub fn lines(&self) -> Vec<String> {
        let (shown, rest) = self.soaks.split_at(self.soaks.len().min(MOST_SOAKS_IN_FULL));
        let soaks = shown.iter().map(|it| format!("{}: {}", it.title, it.findings.join("\n  ")));
        let rest = (!rest.is_empty()).then(|| {
            let wrong = rest.iter().filter(|soak| soak.record.wrong_calls() > 0).count();
            format!(
                "The report has {}, {wrong} of them with wrong calls.",
                count(rest.len(), "more soak")
            )
        });
        soaks.chain(rest).chain(self.sentences()).collect()
    }

    pub(super) fn stall_table(&self) -> TextTable {
        let rows = self.stalls.iter().map(|stall| {
            [
                self.keys[&stall.case_id].to_string(),
                rough_time(stall.duration_us),
                factor(stall.duration_us / stall.median_us),
                cell(stall.slowest_rank, |rank| rank.to_string()),
                cell(stall.fastest_us, rough_time),
                stall.replicate.to_string(),
                stall.sample.to_string(),
                stall.stalled_samples.to_string(),
            ]
        });
        let headings = [
            "Case",
            ">Time",
            ">Of the median",
            ">Measured on rank",
            ">On the fastest rank",
            ">Replicate",
            ">Sample",
            ">Stalled samples",
        ];
        TextTable::new(headings, rows)
    }
}
